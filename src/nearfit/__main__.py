"""python -m nearfit"""

from nearfit.cli import main

main()

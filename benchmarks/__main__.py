"""Print the figures in the docs, as Markdown. Run nothing else meanwhile."""

import argparse
import importlib
import os
import platform
from importlib.metadata import version

SUITES = (
    "peers",
    "others",
    "scale",
    "startup",
    "kernels",
    "cluster",
    "accuracy",
    "paper",
    "pictures",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--only", default="", help="run only the jobs whose names hold this text")
    arguments = parser.parse_args()
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scipy", "numba", "scikit-learn")
    )
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, "
        f"{libraries}"
    )
    for suite in arguments.suites:
        print(f"\n## {suite}\n")
        importlib.import_module(f"benchmarks.{suite}").run(arguments.only)

"""The command line. Commands import the library only when they run, so that help is quick."""

import os
import signal
import socket
import sys
import threading
import time
import warnings
from itertools import zip_longest
from typing import Annotated, Any

import typer

import nearfit
from nearfit.cli import apply, compare, demo, embed, recognize, smooth
from nearfit.cli.flags import spell
from nearfit.cli.results import say
from nearfit.runtime import progress
from nearfit.runtime.garbage import collect_seldom

_GRACE_SECONDS = 1.5

app = typer.Typer(
    help="Learn from neighbours: smooth, embed, compare and recognise.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    smooth.smooth,
    embed.embed,
    compare.compare,
    recognize.recognize,
    apply.apply,
    demo.demo,
):
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nearfit {nearfit.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command. What the user can put right is reported without a traceback."""
    progress.always_announce = True
    # Leaving by an exception removes any half-written file.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    if arguments is None:
        _enforce_signals()
        collect_seldom()
        arguments = sys.argv[1:]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(_with_implied_values(arguments), prog_name="nearfit")
    except OSError as error:
        _fail(f"{error.filename or 'Output'}: {error.strerror or error}. {_remedy(error)}")
    except ValueError as error:
        _fail(spell(error))
    except MemoryError:
        _fail("The machine ran out of memory. Try fewer rows, columns or neighbours.")


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    """The line of source that raised a warning means nothing to a command's user."""
    say(f"warning: {spell(message)}")


def _enforce_signals() -> None:
    """Python acts on Ctrl-C only between calls, and one sparse factorisation can take a minute."""
    listener, speaker = socket.socketpair()
    speaker.setblocking(False)
    signal.set_wakeup_fd(speaker.detach())

    def watch() -> None:
        while (number := listener.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
            pass
        time.sleep(_GRACE_SECONDS)
        os._exit(128 + number)

    threading.Thread(target=watch, daemon=True).start()


def _with_implied_values(arguments: list[str]) -> list[str]:
    """Give a bare --robust or --slope its value. Typer has no options whose value is optional."""
    completed = []
    for argument, following in zip_longest(arguments, arguments[1:], fillvalue="-"):
        if argument == "--robust" and not following.isdecimal():
            argument = "--robust=3"
        elif argument == "--slope" and (following.startswith("-") or os.path.exists(following)):
            argument = "--slope=day"
        completed.append(argument)
    return completed


def _remedy(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "Check the name and the folder."
    return "Check the permissions and the free space, or use another place."


def _fail(message: str) -> None:
    say(f"error: {message}")
    try:
        sys.stdout.flush()
    except OSError:
        # Python would report the same failure again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(1)

"""Flags that several commands share, as annotations for their parameters."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from nearfit.tables.options import ReadOptions

_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "whitespace": " ",
    "comma": ",",
    "semicolon": ";",
}


def option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar)


def source(help: str, metavar: str) -> Any:
    return typer.Argument(help=help, metavar=metavar, show_default=False)


Out = Annotated[
    Path | None, option("Write the table here: .csv, .xlsx, .parquet or .npy.", metavar="FILE")
]
Plot = Annotated[Path | None, option("Draw a picture: .png, .svg or .pdf.", metavar="FILE")]
Report = Annotated[Path | None, option("Write a self-contained HTML report.", metavar="FILE")]
Save = Annotated[Path | None, option("Save the model, for `nearfit apply`.", metavar="FILE")]
Columns = Annotated[
    str | None,
    option(
        "The features, by name or number: a,b or 2-9. By default, all the measurements.",
        metavar="COLS",
    ),
]
ImageSize = Annotated[
    str | None,
    option("The size of the image in each row, such as 20x28. By default, square.", metavar="WxH"),
]
Features = Annotated[
    str | None,
    option(
        "Describe each image with a pretrained network, in place of its pixels: dinov2, or a "
        "folder that holds a model. This suits ordinary photographs.",
        metavar="dinov2|FOLDER",
    ),
]
MetricName = Annotated[str, option("Such as cosine, manhattan or precomputed.", metavar="NAME")]
Scale = Annotated[
    bool | None,
    option("Whether to standardise the columns. By default, only if their units differ."),
]
Pca = Annotated[int | None, option("First reduce the rows to N principal components.", metavar="N")]
Scheduler = Annotated[
    str | None, option("Run on the Dask cluster at this address.", metavar="ADDRESS")
]
Band = Annotated[
    str, option("A band for the curve, or for new observations.", metavar="confidence|prediction")
]
Jobs = Annotated[int, option("The number of threads; -1 uses all cores.", metavar="N")]

Keep = Annotated[
    str | None,
    option(
        "The input's columns to repeat in the output, or none. By default, all.", metavar="COLS"
    ),
]


def _reading_options(
    *,
    exclude: Annotated[
        str | None, option("Columns that are never chosen as inputs.", metavar="COLS")
    ] = None,
    missing: Annotated[
        str | None,
        option("More values that mean missing, such as -999,ND; or none.", metavar="VALUES"),
    ] = None,
    array: Annotated[
        str | None, option("The array or sheet to read, of several.", "--array", metavar="NAME")
    ] = None,
    transpose: Annotated[
        bool, option("The file has a sample in each column.", "--transpose")
    ] = False,
    header: Annotated[bool | None, option("Whether the table has a row of names.")] = None,
    header_row: Annotated[int | None, option("The row that holds the names.", metavar="N")] = None,
    skip: Annotated[int, option("Ignore this many rows at the top.", metavar="N")] = 0,
    last_row: Annotated[int | None, option("The last row of data.", metavar="N")] = None,
    encoding: Annotated[
        str | None, option("The text encoding, such as utf-8 or gbk.", metavar="NAME")
    ] = None,
    sep: Annotated[
        str | None, option("The separator: a character, tab or space.", metavar="CHAR")
    ] = None,
    decimal: Annotated[str | None, option("The decimal mark.", metavar=".|,")] = None,
    dates: Annotated[
        str | None, option("The order of dates such as 03/04/2020.", metavar="dmy|mdy|ymd")
    ] = None,
) -> ReadOptions:
    """The flags that say how to read a file. `reads_tables` adds them to a command."""
    return ReadOptions(
        encoding=encoding,
        sep=None if sep is None else _SEPARATOR_NAMES.get(sep.lower(), sep),
        decimal=decimal,
        date_order=dates,
        missing=() if missing is None else tuple(word.strip() for word in missing.split(",")),
        header=header,
        header_row=header_row,
        skip=skip,
        last_row=last_row,
        array=array,
        transpose=transpose,
        exclude=exclude,
    )


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that say how to read a file, gathered in its `reading`."""
    added = inspect.signature(_reading_options).parameters

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        reading = _reading_options(**{name: arguments.pop(name) for name in added})
        command(reading=reading, **arguments)

    # Typer finds a command's flags in its signature.
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters = [*own, *added.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def number_or_word(text: str, kind: type = int) -> Any:
    """A number if the text is one. The library judges any other word."""
    try:
        return kind(text)
    except ValueError:
        return text.strip()


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A client of the cluster at `address`, if there is one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise ValueError(
            "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    except OSError:
        raise ValueError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from None
    with client:
        if not client.nthreads():
            raise ValueError(
                f"The scheduler at {address} has no workers. Start some with `dask worker`."
            )
        yield client

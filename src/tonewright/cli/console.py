"""Results go to stdout; progress and errors go to stderr."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from tonewright.errors import InputError

if TYPE_CHECKING:
    from rich.progress import Progress


def note(message: object) -> None:
    """Print one line. File names stay text: control characters in them are shown, not obeyed."""
    print(_printable(message), file=sys.stderr, flush=True)


def _printable(message: object) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(message))


def complain(problem: object) -> None:
    note(f"tonewright: {problem}")


def print_path(path: Path) -> None:
    """Print a result's path byte for byte, for scripts. On a terminal it is text, above any bar."""
    if sys.stdout.isatty():
        print(_printable(path), flush=True)
    else:
        typer.echo(os.fsencode(path))


def progress_bar() -> "Progress":
    """A bar that shows only on a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )


@contextmanager
def checking_usage() -> Iterator[None]:
    """Settings refused inside the block end the command with status 2."""
    try:
        yield
    except InputError as error:
        complain(error)
        raise typer.Exit(2) from None

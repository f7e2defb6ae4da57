"""What a command prints: results to stdout, and progress and errors to stderr."""

import gc
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import typer

from tonewright.errors import InputError, TonewrightError
from tonewright.io.atomic import remove_leftovers
from tonewright.progress import listening


def note(message: object) -> None:
    """Print one line. File names stay text: control characters in them are shown, not obeyed."""
    print(printable(message), file=sys.stderr, flush=True)


def printable(message: object) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(message))


def complain(problem: object) -> None:
    note(f"tonewright: {problem}")


def print_path(path: Path) -> None:
    """Print a result's path byte for byte, for scripts. On a terminal it is text, above any bar."""
    if sys.stdout.isatty():
        print(printable(path), flush=True)
    else:
        typer.echo(os.fsencode(path))


@contextmanager
def checking_usage() -> Iterator[None]:
    """Settings refused inside the block end the command with status 2."""
    try:
        yield
    except InputError as error:
        complain(error)
        raise typer.Exit(2) from None


@contextmanager
def showing_progress() -> Iterator[Callable[[Iterable, str, int], Iterable]]:
    """On a terminal, show a bar for the stage that the work reports.

    Yields a function of some items, their title and their number, which counts them on another bar.
    """
    if not sys.stderr.isatty():
        yield lambda items, *_: items
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    whole, part = (bar.add_task("", visible=False) for _ in range(2))

    def show(stage: str, done: int, steps: int) -> None:
        # The time left is worked out from the stage's own pace.
        if done < bar.tasks[part].completed:
            bar.reset(part)
        bar.update(part, description=stage, completed=done, total=steps, visible=done < steps)

    def counted(items: Iterable, title: str, total: int) -> Iterator:
        bar.reset(whole, description=title, total=total, visible=True)
        for item in items:
            yield item
            bar.advance(whole)
            bar.update(part, visible=False)

    with bar, listening(show):
        yield counted


def report_outcomes(
    title: str,
    outcomes: Iterable[tuple[Any, bool | TonewrightError]],
    total: int,
    problems: Sequence[TonewrightError] = (),
    remark: str = "",
) -> NoReturn:
    """Print what comes of each job as it is done, and end the command with its status."""
    tally = Counter(written=0, skipped=0, failed=len(problems))
    finished = []
    for problem in problems:
        complain(problem)
    with showing_progress() as counted:
        for job, outcome in counted(outcomes, title, total):
            if isinstance(outcome, TonewrightError):
                complain(outcome)
                tally["failed"] += 1
            else:
                tally["written" if outcome else "skipped"] += 1
                if not outcome and total + len(problems) == 1:
                    note(f"{job.target}: already done, skipped")
                finished.append(job.target)
                print_path(job.target)
            if total > 1:
                gc.collect(0)
    remove_leftovers(finished)
    if tally.total() > 1 or remark:
        counts = [f"{count} {outcome}" for outcome, count in tally.items()]
        note(", ".join(filter(None, [*counts, remark])))
    raise typer.Exit(1 if tally["failed"] else 0)

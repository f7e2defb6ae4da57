"""Run a command's jobs to the end, whatever fails, and report on them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

import typer

from tonewright.cli.console import complain, note, print_path, progress_bar
from tonewright.errors import TonewrightError

if TYPE_CHECKING:
    from tonewright.batch.plan import Job


def run_jobs(
    description: str,
    jobs: Sequence["Job"],
    perform: Callable[["Job"], bool],
    problems: Sequence[TonewrightError],
) -> NoReturn:
    """`perform` gives False for a job that was already done. Ends the command with its status."""
    tally = Counter(written=0, skipped=0, failed=len(problems))
    for problem in problems:
        complain(problem)
    with progress_bar() as bar:
        for job in bar.track(jobs, description=description):
            try:
                written = perform(job)
            except TonewrightError as error:
                complain(error)
                tally["failed"] += 1
                continue
            tally["written" if written else "skipped"] += 1
            if not written:
                note(f"{job.target}: already done, skipped")
            print_path(job.target)
    if tally.total() > 1:
        note(", ".join(f"{count} {outcome}" for outcome, count in tally.items()))
    raise typer.Exit(1 if tally["failed"] else 0)

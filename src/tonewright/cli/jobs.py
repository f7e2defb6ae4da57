"""Run a command's jobs to the end, whatever fails, and report on them."""

import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import typer

from tonewright.cli.console import complain, note, print_path, progress_bar
from tonewright.errors import TonewrightError
from tonewright.jobs.notices import noticing
from tonewright.progress import listening

if TYPE_CHECKING:
    from tonewright.jobs.batch.outcomes import Outcome
    from tonewright.jobs.plan import Job


def run_jobs(
    description: str,
    jobs: Sequence["Job"],
    perform: Callable[["Job"], bool],
    problems: Sequence[TonewrightError],
) -> NoReturn:
    """Do each job, and end the command. `perform` gives False for one that was already done."""
    from tonewright.jobs.batch.workers import attempt

    outcomes = ((job, attempt(perform, job)) for job in jobs)
    report_outcomes(description, outcomes, len(jobs), problems)


def report_outcomes(
    description: str,
    outcomes: Iterable["Outcome"],
    total: int,
    problems: Sequence[TonewrightError],
    remark: str = "",
) -> NoReturn:
    """Follow the work as it is done, and end the command with its status."""
    from tonewright.io.atomic import remove_leftovers

    tally = Counter(written=0, skipped=0, failed=len(problems))
    finished = []
    for problem in problems:
        complain(problem)
    with _showing(description, total) as advance, noticing(note):
        for job, outcome in outcomes:
            advance()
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


@contextmanager
def _showing(description: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar for the jobs, and one for the stage under way. Yields what to call after each job."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    with progress_bar() as bar:
        whole, part = bar.add_task(description, total=total), bar.add_task("", visible=False)

        def show(stage: str, done: int, steps: int) -> None:
            # The time left is worked out from the stage's own pace.
            if done < bar.tasks[part].completed:
                bar.reset(part)
            bar.update(part, description=stage, completed=done, total=steps, visible=done < steps)

        def advance() -> None:
            bar.advance(whole)
            bar.update(part, visible=False)

        with listening(show):
            yield advance

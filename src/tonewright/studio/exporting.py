"""Exports, through the same mappers and replacement rules as `tonewright map` and `merge`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Literal

from tonewright import progress
from tonewright.errors import FileError, TonewrightError
from tonewright.jobs.batch.mapper import Mapper
from tonewright.jobs.digest import digest
from tonewright.jobs.merge.files import BracketMapper
from tonewright.jobs.notices import noticing
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Outdated, Replacement
from tonewright.studio.downloads import Downloads, free_name
from tonewright.studio.entries import readable, version
from tonewright.studio.export_plan import PlannedExport
from tonewright.studio.library import Library
from tonewright.studio.messages import Export, Values
from tonewright.studio.tasks import Cancelled, Task, holding


@dataclass(frozen=True)
class Outcome:
    picture: str
    name: str
    status: Literal["saved", "unchanged", "downloaded", "outdated", "failed"]
    """An outdated one has an earlier export in its way, which the user may agree to replace."""
    problem: str = ""
    version: str = ""
    """Of that earlier export."""
    other_source: bool = False


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    notices: list[str]
    cancelled: bool
    download: str | None
    output: Values
    destination: str


class Exporter:
    def __init__(self, library: Library, downloads: Downloads) -> None:
        self._library, self._downloads = library, downloads
        self._exporting = Lock()

    def export(self, asked: Export, planned: Sequence[PlannedExport], task: Task) -> Report:
        outcomes: list[Outcome] = []
        notices: list[str] = []
        download = None
        with suppress(Cancelled), holding(self._exporting, "Waiting for another export"):
            outbox = self._library.new_scratch_folder()
            replacement = Replacement(self._library.files(), overwrite=False)
            with suppress(Cancelled), noticing(notices.append):
                for done, each in enumerate(planned):
                    with progress.listening(partial(_report, task, done, len(planned))):
                        progress.report("", 0, 0)
                        outcomes.append(self._export_one(asked, each, outbox, replacement))
            download = self._downloads.offer(outbox)
        notices = [self._library.plainly(text) for text in notices]
        cancelled = len(outcomes) < len(planned)
        return Report(outcomes, notices, cancelled, download, asked.output, asked.destination)

    def _export_one(
        self, asked: Export, planned: PlannedExport, outbox: Path, replacement: Replacement
    ) -> Outcome:
        entry = planned.entry
        target = free_name(outbox, planned.target) if planned.download else planned.target
        name = readable(str(Path(planned.folder.name if planned.folder else "", target.name)))
        outcome = partial(Outcome, entry.key, name)
        try:
            # It may be long since the export was planned, and links can change.
            self._library.picture(entry.key)
            if not planned.download and _through_a_link(target, entry.path.parent):
                raise FileError(name, "is a link or lies behind one, and is left alone")
            try:
                written = _write(planned, target, replacement, overwrite=False)
            except Outdated as refusal:
                other = refusal.record.source_sha256 != digest(entry.files)
                found = version(target)
                if asked.replace.get(entry.key) != found and (other or not asked.overwrite):
                    origin = _origin(refusal.record.source_name, entry.file) if other else ""
                    problem = f"{name}: {origin or 'an earlier export of this picture'}"
                    return outcome("outdated", problem, found, other)
                written = _write(planned, target, replacement, overwrite=True)
        except TonewrightError as error:
            # The advice is for the command line.
            cause, advice, _ = self._library.plainly(error).partition("; to replace it")
            return outcome("failed", cause + ("; move or rename it" if advice else ""))
        return outcome("downloaded" if planned.download else "saved" if written else "unchanged")


def _write(planned: PlannedExport, target: Path, rules: Replacement, *, overwrite: bool) -> bool:
    rules.overwrite = overwrite
    if not planned.entry.frames:
        return Mapper(planned.settings, rules).map_file(Job(planned.entry.file, target))
    mapper = BracketMapper(planned.settings, rules, align=True, deghost=True)
    return mapper.merge_bracket(planned.entry.files, target, named=False)


def _origin(recorded_name: str, source: Path) -> str:
    if recorded_name == source.name:
        return f"made from other content under the name {readable(source.name)}"
    return "made from another source" + (f", {readable(recorded_name)}" if recorded_name else "")


def _report(task: Task, done: int, count: int, _stage: str, step: int, steps: int) -> None:
    share = step / steps if steps else 0
    task.report(f"Exporting {done + 1} of {count}", round(100 * (done + share)), 100 * count)


def _through_a_link(target: Path, folder: Path) -> bool:
    """`folder` is known to be real."""
    return any(os.path.islink(path) for path in {target, target.parent} - {folder})  # noqa: PTH114

"""Exports: where each picture goes, and the queue that writes them as `map` and `merge` do."""

import itertools
import os
import shutil
import time
import traceback
import zipfile
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body
from fastapi.responses import FileResponse

from tonewright import progress
from tonewright.errors import FileError, InputError, TonewrightError
from tonewright.io.atomic import atomic_path
from tonewright.io.checksum import digest
from tonewright.jobs.merge.files import BracketMapper
from tonewright.jobs.notices import noticing
from tonewright.jobs.plan import Job, plan
from tonewright.jobs.replacement import Outdated, Replacement
from tonewright.jobs.settings import Settings
from tonewright.studio.library import Entry, Library, new_key, readable, real, version
from tonewright.studio.messages import SUBFOLDER, Export
from tonewright.studio.tasks import Cancelled, Task, TaskRunner

ABANDONED_SECONDS = 5
"""A report that its own tab leaves for this long goes to any other."""
_ARCHIVE = "tonewright.zip"
# A download that was never fetched is kept until the studio stops.
_FETCHED_KEPT = 4


@dataclass(frozen=True)
class PlannedExport:
    """One picture of an export: the one source of its file and of its command."""

    entry: Entry
    settings: Settings
    folder: Path | None
    """The command's `-o`, or None for beside the input."""
    target: Path
    """What the command writes."""
    download: bool


def plan_exports(
    export: Export, library: Library
) -> tuple[list[PlannedExport], dict[str, TonewrightError]]:
    """What to write, and by key why a picture cannot be exported. If none can, that is raised."""
    chosen: dict[Entry, Settings] = {}
    problems: dict[str, TonewrightError] = {}
    for edit in export.edits:
        if export.shape and not edit.settings.get("crop"):
            edit = edit.model_copy(update={"settings": edit.settings | {"crop": export.shape}})
        try:
            entry = library.picture(edit.picture)
            chosen[entry], suffix = edit.resolve(library, export.output)
        except TonewrightError as error:
            problems[edit.picture] = error
    if not chosen:
        raise next(iter(problems.values()))
    folder_for = cache(partial(_output_folder, export, library))
    folders = {each: folder_for(None if each.uploaded else each.path.parent) for each in chosen}
    if template := next(iter(chosen.values())).name:
        # It numbers the whole export. A bracket counts as its first frame.
        targets = targets_of([each.file for each in chosen], Path(), suffix, template)
        names = {each: targets[each.file].name for each in chosen}
    else:
        names = _usual_names(folders, suffix, library)
    planned = []
    for entry, folder in folders.items():
        target = (folder or entry.path.parent) / names[entry]
        download = export.destination == "download" or (entry.uploaded and folder is None)
        planned.append(PlannedExport(entry, chosen[entry], folder, target, download))
    return planned, problems


def _output_folder(export: Export, library: Library, beside: Path | None) -> Path | None:
    """The command's `-o` for the pictures in the folder `beside`, or with None for dropped ones."""
    if export.destination != "folder":
        return beside / SUBFOLDER if beside and export.destination == "subfolder" else None
    folder = Path(os.path.expanduser(export.folder.strip().strip('"')))  # noqa: PTH111 - no raise
    if not export.folder.strip():
        raise InputError("name the folder to save in")
    if not folder.is_absolute() and (beside := beside or library.folder(None)) is None:
        raise InputError("for dropped files, give the folder's whole path, or start it with ~")
    return real(Path(beside or "", folder))


def targets_of(
    sources: Sequence[Path], folder: Path | None, suffix: str, template: str | None = None
) -> dict[Path, Path]:
    """What one `map` of these sources would write."""
    jobs = plan(sources, None if folder is None else f"{folder}/", suffix, name=template)
    return {job.source: job.target for job in jobs}


def _usual_names(
    folders: dict[Entry, Path | None], suffix: str, library: Library
) -> dict[Entry, str]:
    """The names that `map` gives in the whole folder, where scene.hdr gives way to scene.exr."""

    @cache
    def neighbours(folder: Path | None, output: Path | None) -> dict[Path, Path]:
        entries = library.uploads() if folder is None else library.scan(folder).versions
        return _remembered_targets(tuple(each.file for each in entries), output, suffix)

    names = {}
    for entry, output in folders.items():
        taken = neighbours(None if entry.uploaded else entry.path.parent, output)
        target = taken.get(entry.file) if not entry.frames else None
        target = target or targets_of([entry.path], output, suffix)[entry.path]
        if entry.frames and target in taken.values():
            # A merged EXR of the same name lies beside the frames.
            longer = entry.path.with_stem(f"{entry.path.stem}_frames")
            target = targets_of([longer], output, suffix)[longer]
        names[entry] = target.name
    return names


_remembered_targets = lru_cache(maxsize=4)(targets_of)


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


@dataclass
class Report:
    """What came of an export, filled in as it runs."""

    asked: dict[str, Any]
    """The request without its pictures, for the page to repeat if the user agrees to replace."""
    outcomes: list[Outcome]
    notices: list[str] = field(default_factory=list)
    cancelled: bool = True
    download: str | None = None


class ExportQueue:
    """Exports run one at a time in the order asked. The page polls, and holds no connection."""

    def __init__(self, library: Library, tasks: TaskRunner) -> None:
        self._library, self._tasks = library, tasks
        self._downloads: dict[str, Path] = {}
        self._fetched: dict[str, None] = {}
        self._queue: dict[str, tuple[Task, Future[None], Report]] = {}
        self._seen_ended: dict[str, float] = {}
        self._in_the_way: dict[tuple[str, str], Path] = {}
        """By picture and version, each file that the user was asked about replacing."""

    def __len__(self) -> int:
        return len(self._queue)

    def submit(self, asked: Export) -> str:
        """Queue an export, and give its key."""
        planned, problems = plan_exports(asked, self._library)
        for index, each in enumerate(planned):
            # Among fewer pictures, a template would give other numbers.
            agreed = each.entry.key, asked.replace.get(each.entry.key, "")
            planned[index] = replace(each, target=self._in_the_way.get(agreed, each.target))
        plainly = self._library.plainly
        failed = [Outcome(key, "", "failed", plainly(error)) for key, error in problems.items()]
        report, key = Report(asked.model_dump(exclude={"edits", "replace"}), failed), new_key()
        task, ended = self._tasks.enqueue(partial(self._export, asked, planned, report))
        self._queue[key] = task, ended, report
        return key

    async def cancel(self, key: str) -> None:
        if key in self._queue:
            task, ended, _ = self._queue[key]
            task.cancelled = True
            ended.cancel()

    async def collect(self, own: list[str], abandoned: Annotated[bool, Body()] = False) -> dict:
        """The exports still to finish, in order, and the reports that are due, each only once.

        Due are those of a tab's `own` exports and, if it asks, those that another has `abandoned`.
        """
        pending, reports, now = {}, {}, time.monotonic()
        for key, (task, ended, report) in list(self._queue.items()):
            if not ended.done():
                pending[key] = task
                continue
            is_abandoned = now - self._seen_ended.setdefault(key, now) >= ABANDONED_SECONDS
            if key in own or (abandoned and is_abandoned):
                reports[key] = report
                del self._queue[key], self._seen_ended[key]
        return {"pending": list(pending.items()), "reports": reports}

    def download(self, key: str) -> FileResponse:
        if key not in self._downloads:
            raise InputError("that download is gone; export again")
        self._fetched[key] = None
        return FileResponse(self._downloads[key], filename=readable(self._downloads[key].name))

    def _offer(self, outbox: Path) -> str | None:
        """The key of the folder's one file, or of an archive of them all. None if it is empty."""
        if not (files := sorted(outbox.iterdir())):
            outbox.rmdir()
            return None
        self._downloads[outbox.name] = files[0] if len(files) == 1 else _pack(files)
        for old in list(self._fetched)[:-_FETCHED_KEPT]:
            del self._fetched[old]
            shutil.rmtree(self._downloads.pop(old).parent, ignore_errors=True)
        return outbox.name

    def _export(
        self, asked: Export, planned: Sequence[PlannedExport], report: Report, task: Task
    ) -> None:
        def remark(text: object) -> None:
            report.notices.append(self._library.plainly(text))

        try:
            outbox = self._library.new_scratch_folder()
            replacement = Replacement(self._library.files(), overwrite=False)
            with suppress(Cancelled), noticing(remark):
                for done, each in enumerate(planned):
                    with progress.listening(partial(_report, task, done, len(planned))):
                        progress.report("", 0, 0)
                        report.outcomes.append(self._export_one(asked, each, outbox, replacement))
                report.cancelled = False
            report.download = self._offer(outbox)
        except Exception as error:
            # No request is waiting that would show this.
            traceback.print_exc()
            remark(f"The export stopped: {error}")

    def _export_one(
        self, asked: Export, planned: PlannedExport, outbox: Path, replacement: Replacement
    ) -> Outcome:
        entry = planned.entry
        target = _free_name(outbox, planned.target) if planned.download else planned.target
        name = readable(str(Path(planned.folder.name if planned.folder else "", target.name)))
        outcome = partial(Outcome, entry.key, name)
        try:
            # It may be long since the export was planned, and links can change.
            self._library.picture(entry.key)
            # The picture's own folder is known to be no link.
            places = set() if planned.download else {target, target.parent} - {entry.path.parent}
            if any(map(os.path.islink, places)):
                raise FileError(name, "is a link or lies behind one, and is left alone")
            job = Job(entry.file, target, frames=tuple(frame.file for frame in entry.frames))
            mapper, replacement.overwrite = BracketMapper(planned.settings, replacement), False
            try:
                written = mapper.map_file(job)
            except Outdated as refusal:
                other = refusal.record.source_sha256 != digest(entry.files)
                found = version(target)
                if asked.replace.get(entry.key) != found and (other or not asked.overwrite):
                    origin = _origin(refusal.record.source_name, entry.file) if other else ""
                    problem = f"{name}: {origin or 'an earlier export of this picture'}"
                    self._in_the_way[entry.key, found] = target
                    return outcome("outdated", problem, found, other)
                replacement.overwrite = True
                written = mapper.map_file(job)
        except TonewrightError as error:
            # The advice is for the command line.
            cause, advice, _ = self._library.plainly(error).partition("; to replace it")
            return outcome("failed", cause + ("; move or rename it" if advice else ""))
        return outcome("downloaded" if planned.download else "saved" if written else "unchanged")


def _origin(recorded_name: str, source: Path) -> str:
    if recorded_name == source.name:
        return f"made from other content under the name {readable(source.name)}"
    return "made from another source" + (f", {readable(recorded_name)}" if recorded_name else "")


def _report(task: Task, done: int, count: int, _stage: str, step: int, steps: int) -> None:
    share = step / steps if steps else 0
    task.report(f"Exporting {done + 1} of {count}", round(100 * (done + share)), 100 * count)


def _free_name(outbox: Path, target: Path) -> Path:
    """A path in `outbox` for the target, numbered if its name is taken."""
    numbered = (f"{target.stem}_{number}{target.suffix}" for number in itertools.count(2))
    names = itertools.chain([target.name], numbered)
    taken = {file.name.casefold() for file in outbox.iterdir()}
    return outbox / next(name for name in names if name.casefold() not in taken)


def _pack(files: list[Path]) -> Path:
    archive = files[0].parent / _ARCHIVE
    with atomic_path(archive) as partial, zipfile.ZipFile(partial, "w") as packed:
        for file in files:
            packed.write(file, readable(file.name).replace("\\", "_"))
            file.unlink()
    return archive

"""When an output may take the place of a file that already exists.

A file that is not an intact output of Tonewright is left alone, unless the user names that very
file and says to overwrite it. A copy then goes to `replaced/` first.
"""

import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tonewright.errors import FileError
from tonewright.image.rows import Image
from tonewright.image.scene import Scene
from tonewright.io import atomic
from tonewright.io.atomic import FileVersion, Overtaken, atomic_path, file_identity, make_folder
from tonewright.io.metadata.additions import Additions
from tonewright.io.write.record import Output, Record, inspect_image
from tonewright.io.write.writer import Encoder
from tonewright.jobs.notices import notice

Inspect = Callable[[Path], Output | None]

_KEPT_FOLDER = "replaced"


class Outdated(FileError):
    """An output of Tonewright is in the way, and `overwrite` would replace it."""

    record: Record


@dataclass
class Claim:
    """Permission to write one output file, given after checking what is already there."""

    target: Path
    record: Record
    found: FileVersion
    """The version of the file that is there, which alone may be replaced."""
    inspect: Inspect
    additions: Additions | None = None
    """The user's tags on the file that is there, if it shows the same source."""
    keep_copy: bool = False
    written: bool = False

    def write(self, picture: Image | Scene, **options: Any) -> bool:
        """Write with the options of `tonewright.write`. False if another run did the same first."""
        name, suffix = str(self.target), self.target.suffix.lower()
        encoder = Encoder(
            name, suffix, record=vars(self.record), additions=self.additions, **options
        )
        with self.part_file() as partial:
            encoder.encode(picture, partial)
        return self.written

    @contextmanager
    def part_file(self) -> Iterator[Path]:
        """Yield a hidden file, which becomes the target if the block finishes."""
        make_folder(self.target.parent)
        is_same_source = self.additions is not None
        try:
            with atomic_path(self.target, self.found, keep_tags=is_same_source) as partial:
                yield partial
                if self.keep_copy and self.target.is_file():
                    self._copy_aside()
            self.written = True
        except Overtaken:
            if not _is_done(self.inspect(self.target), self.record):
                raise

    def _copy_aside(self) -> None:
        folder, stem = self.target.parent / _KEPT_FOLDER, self.target.stem
        stems = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        copies = (folder / f"{each}{self.target.suffix}" for each in stems)
        copy = next(each for each in copies if not os.path.lexists(each))
        make_folder(folder)
        with atomic_path(copy, None) as partial:
            shutil.copy2(self.target, partial)
        notice(f"{self.target}: the file that was there is kept as {copy}")


class Replacement:
    """The rules that keep a command from losing anyone's file."""

    def __init__(self, inputs: Iterable[Path], *, overwrite: bool) -> None:
        self._inputs = {file_identity(path) for path in inputs} - {None}
        self.overwrite = overwrite

    def protect_inputs(self, target: Path) -> None:
        """Raise a FileError if the target is one of the inputs."""
        if file_identity(target) in self._inputs:
            raise FileError(target, "is an input, and an input is never replaced")

    def claim(
        self, target: Path, record: Record, *, named: bool, inspect: Inspect = inspect_image
    ) -> Claim | None:
        """Ask to write `target`: None if it is already done, and an error if it must stay."""
        claim = Claim(target, record, atomic.file_version(target), inspect)
        if claim.found is None:
            return claim
        self.protect_inputs(target)
        earlier = inspect(target)
        if _is_done(earlier, record):
            return None
        if atomic.is_read_only(target):
            raise FileError(target, "is read-only, and is left alone")
        if cause := _why_protected(earlier, record):
            if named and self.overwrite:
                return replace(claim, keep_copy=True)
            how = "add --overwrite" if named else "name it with -o and add --overwrite"
            raise FileError(target, f"{cause}; to replace it, {how}")
        assert earlier is not None
        if not self.overwrite:
            why = "from another source or settings"
            if _differs_by_release(earlier.record, record):
                why = "by another version of Tonewright"
            refusal = Outdated(target, f"was made {why}; add --overwrite")
            refusal.record = earlier.record
            raise refusal
        if earlier.record.source_sha256 == record.source_sha256:
            return replace(claim, additions=earlier.additions)
        # A title or a position describes the old picture, so it stays with a copy of that.
        return replace(claim, keep_copy=bool(earlier.additions))


def _is_done(output: Output | None, record: Record) -> bool:
    return output is not None and output.record == record and output.condition == "intact"


def _differs_by_release(earlier: Record, record: Record) -> bool:
    """Whether only the renderer differs, and with it perhaps the model that ships."""
    settings = [each.settings | {"model": ""} for each in (earlier, record)]
    is_alike = earlier.source_sha256 == record.source_sha256 and settings[0] == settings[1]
    return is_alike and earlier.renderer != record.renderer


def _why_protected(earlier: Output | None, record: Record) -> str:
    """Why replacing the file could lose someone's work, or "" if it could not."""
    if earlier is None:
        return "exists and Tonewright did not write it"
    if earlier.condition == "changed":
        return "has been edited or damaged since Tonewright wrote it"
    if added := earlier.additions:
        if record.settings.get("strip_metadata"):
            return "has been given tags that --strip-metadata would lose"
        if added.has_location and record.settings.get("strip_location"):
            return "has been given tags that --strip-location would lose"
    return ""

"""When an output may take the place of a file that already exists."""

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
from tonewright.io.atomic import (
    FileVersion,
    Overtaken,
    atomic_path,
    file_version,
    is_read_only,
    make_folder,
)
from tonewright.io.video.additions import VideoAdditions
from tonewright.io.write.additions import Additions
from tonewright.io.write.encoder import Encoder
from tonewright.jobs.notices import notice
from tonewright.jobs.record import Output, Record, inspect_image

Inspect = Callable[[Path], Output | None]

# Beside an output, for a copy of one that cannot be shown to be unedited.
_KEPT_FOLDER = "replaced"


class Outdated(FileError):
    """An output of Tonewright is in the way, and `overwrite` would replace it."""

    record: Record


@dataclass
class Claim:
    """Leave to write a target, for as long as it stays as it was found."""

    target: Path
    record: Record
    found: FileVersion
    inspect: Inspect
    additions: Additions | VideoAdditions | None = None
    keep_copy: bool = False
    written: bool = False

    def write(self, picture: Image | Scene, **options: Any) -> bool:
        """`options` are those of `tonewright.write`. False if another run did the same first."""
        name, suffix = str(self.target), self.target.suffix.lower()
        assert not isinstance(self.additions, VideoAdditions)
        encoder = Encoder(
            name, suffix, software=str(self.record), additions=self.additions, **options
        )
        with self.part_file() as partial:
            encoder.encode(picture, partial)
        return self.written

    @contextmanager
    def part_file(self) -> Iterator[Path]:
        """Yield a hidden file, which becomes the target if the block finishes."""
        make_folder(self.target.parent)
        try:
            with atomic_path(self.target, self.found) as partial:
                yield partial
                if self.keep_copy:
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
        notice(f"{self.target}: one from release 0.1.0, perhaps retouched, is kept as {copy}")


class Replacement:
    """The rules that keep a command from losing anyone's file."""

    def __init__(self, inputs: Iterable[Path], *, overwrite: bool) -> None:
        self._inputs = {_identity(path) for path in inputs} - {None}
        self.overwrite = overwrite

    def protect_inputs(self, target: Path) -> None:
        if _identity(target) in self._inputs:
            raise FileError(target, "is an input, and an input is never replaced")

    def claim(
        self, target: Path, record: Record, *, named: bool, inspect: Inspect = inspect_image
    ) -> Claim | None:
        """None if `target` already holds this result; an error if it must not be replaced."""
        claim = Claim(target, record, file_version(target), inspect)
        if claim.found is None:
            return claim
        self.protect_inputs(target)
        earlier = inspect(target)
        if _is_done(earlier, record):
            return None
        if is_read_only(target):
            raise FileError(target, "is read-only, and is left alone")
        if cause := _why_precious(earlier, record):
            if named and self.overwrite:
                return claim
            how = "add --overwrite" if named else "name it with -o and add --overwrite"
            raise FileError(target, f"{cause}; to replace it, {how}")
        assert earlier is not None
        if not self.overwrite:
            refusal = Outdated(target, f"{_why_outdated(earlier, record)}; add --overwrite")
            refusal.record = earlier.record
            raise refusal
        if earlier.condition != "unsealed":
            return replace(claim, additions=earlier.additions)
        # Such a file does not tell its source's tags from the user's. The copy keeps both.
        same_tags = earlier.record.source_sha256 == record.source_sha256 and not _strips(record)
        return replace(claim, additions=earlier.additions if same_tags else None, keep_copy=True)


def _is_done(output: Output | None, record: Record) -> bool:
    return output is not None and output.record == record and output.condition == "intact"


def _why_precious(earlier: Output | None, record: Record) -> str:
    """Empty if replacing the file loses no one's work."""
    if earlier is None:
        return "exists and Tonewright did not write it"
    if earlier.condition == "changed":
        return "has been edited or damaged since Tonewright wrote it"
    if earlier.additions and _strips(record) and earlier.condition != "unsealed":
        return "has been given tags that --strip-metadata would lose"
    has_location = getattr(earlier.additions, "has_location", bool(earlier.additions))
    if has_location and record.settings.get("strip_location"):
        return "has been given tags that --strip-location would lose"
    return ""


def _why_outdated(earlier: Output, record: Record) -> str:
    if earlier.condition == "damaged":
        return "is damaged"
    if replace(earlier.record, renderer=record.renderer) == record:
        return "was made by another version of Tonewright"
    return "was made from another source or settings"


def _strips(record: Record) -> bool:
    return bool(record.settings.get("strip_metadata"))


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every link to a file and every spelling of its name."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino

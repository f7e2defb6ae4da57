"""Files that pass through the browser: uploads, and exports that wait to be downloaded."""

import filecmp
import itertools
import os
import shutil
import zipfile
from collections.abc import AsyncIterator
from pathlib import Path

from tonewright.errors import FileError, InputError
from tonewright.io.atomic import atomic_path, make_folder
from tonewright.io.read.reader import INPUT_SUFFIXES
from tonewright.jobs.digest import digest
from tonewright.jobs.sidecar import data_folder
from tonewright.jobs.sidecar_folder import writable_home
from tonewright.studio.library import MEGABYTE, Entry, Library, readable
from tonewright.tone.look import is_look, load_look

# All uploads together may be this many times the limit for one.
_TOTAL_SHARE = 8
# Each file costs the disk something, however small it is.
_LEAST_CHARGE = 4096
_ARCHIVE = "tonewright.zip"
# One that was never fetched is kept until the studio stops.
_FETCHED_KEPT = 4


class TooLarge(FileError):
    """An upload past a limit."""


class Uploads:
    def __init__(self, library: Library, limit: int) -> None:
        """`limit` is in bytes, for one file."""
        self._library, self.limit = library, limit
        self._sizes: dict[Path, int] = {}

    async def receive(self, name: str, size: int, chunks: AsyncIterator[bytes]) -> Entry:
        """Keep a picture or a look, once. One that is refused or cut short leaves nothing."""
        if name in ("", "..") or "\0" in name or Path(name).name != name:
            raise InputError("an upload's name must be a plain file name")
        self._check_room(name, size)
        folder = self._library.new_scratch_folder()
        self._sizes[folder] = max(size, _LEAST_CHARGE)
        try:
            await _save(folder / name, chunks)
            return self._admit(folder / name)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def _check_room(self, name: str, size: int) -> None:
        def refusal(what: str, limit: int) -> TooLarge:
            return TooLarge(
                name,
                f"{what} limited to {limit / MEGABYTE:g} MB; "
                "start the studio with the file's folder, or raise --upload-limit",
            )

        if size > self.limit:
            raise refusal("a dropped file is", self.limit)
        kept = filter(os.path.exists, self._sizes)
        self._sizes = {folder: self._sizes[folder] for folder in kept}
        if size + sum(self._sizes.values()) > _TOTAL_SHARE * self.limit:
            raise refusal("all dropped files together are", _TOTAL_SHARE * self.limit)

    def _admit(self, file: Path) -> Entry:
        if file.suffix.lower() in INPUT_SUFFIXES:
            for earlier in self._library.uploads():
                if earlier.file.name == file.name and filecmp.cmp(earlier.file, file, False):
                    shutil.rmtree(file.parent)
                    return earlier
            return self._library.add_upload(file)
        if not is_look(file):
            raise FileError(file, "not an image in a supported format, or a look")
        load_look(file)
        return self._library.add_model(self._keep_look(file))

    def _keep_look(self, file: Path) -> Path:
        """Saved edits and copied commands name a look by its path, so it must outlast the studio.

        It goes with the shoot, and under its digest, so that it replaces no look of the same name.
        """
        folder = self._library.folder(None)
        home = data_folder() if folder is None else writable_home(folder)
        kept = home / "looks" / digest([file])[:8] / file.name
        make_folder(kept.parent)
        with atomic_path(kept) as partial:
            partial.write_bytes(file.read_bytes())
        shutil.rmtree(file.parent)
        return kept


async def _save(file: Path, chunks: AsyncIterator[bytes]) -> None:
    try:
        with file.open("xb") as kept:
            async for chunk in chunks:
                kept.write(chunk)
    except OSError as error:
        raise FileError(file, f"cannot keep it: {error.strerror}") from error


class Downloads:
    def __init__(self) -> None:
        self._files: dict[str, Path] = {}
        self._fetched: dict[str, None] = {}

    def offer(self, outbox: Path) -> str | None:
        """The key of the folder's one file, or of an archive of them all. None if it is empty."""
        files = sorted(outbox.iterdir())
        if not files:
            outbox.rmdir()
            return None
        self._files[outbox.name] = files[0] if len(files) == 1 else _pack(files)
        for old in list(self._fetched)[:-_FETCHED_KEPT]:
            del self._fetched[old]
            shutil.rmtree(self._files.pop(old).parent, ignore_errors=True)
        return outbox.name

    def fetch(self, key: str) -> Path:
        if key not in self._files:
            raise InputError("that download is gone; export again")
        self._fetched[key] = None
        return self._files[key]


def free_name(outbox: Path, target: Path) -> Path:
    """A path in `outbox` for the target, numbered if its name is taken."""
    stems = (f"{target.stem}_{number}" for number in itertools.count(2))
    names = (f"{stem}{target.suffix}" for stem in itertools.chain([target.stem], stems))
    taken = {file.name.casefold() for file in outbox.iterdir()}
    return outbox / next(name for name in names if name.casefold() not in taken)


def _pack(files: list[Path]) -> Path:
    archive = files[0].parent / _ARCHIVE
    with atomic_path(archive) as partial, zipfile.ZipFile(partial, "w") as packed:
        for file in files:
            packed.write(file, readable(file.name).replace("\\", "_"))
            file.unlink()
    return archive

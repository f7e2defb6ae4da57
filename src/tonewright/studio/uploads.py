"""Files that are dropped on the page."""

import filecmp
import shutil
from collections.abc import AsyncIterator
from pathlib import Path

from tonewright.errors import FileError, InputError
from tonewright.io.atomic import atomic_path, make_folder
from tonewright.io.checksum import digest
from tonewright.io.read.reader import INPUT_SUFFIXES
from tonewright.jobs.sidecar import data_folder
from tonewright.jobs.sidecar_folder import writable_home
from tonewright.studio.library import MEGABYTE, Entry, Library
from tonewright.tone.look import is_look, load_look

# All uploads together may be this many times the limit for one.
_TOTAL_SHARE = 8
# Each file costs the disk something, however small it is.
_LEAST_CHARGE = 4096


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
            with (folder / name).open("xb") as kept:
                async for chunk in chunks:
                    kept.write(chunk)
            return self._admit(folder / name)
        except BaseException as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, OSError):
                raise FileError(name, f"cannot keep it: {error.strerror}") from error
            raise

    def _check_room(self, name: str, size: int) -> None:
        self._sizes = {folder: each for folder, each in self._sizes.items() if folder.exists()}
        total = size + sum(self._sizes.values())
        for what, needed, limit in (
            ("a dropped file is", size, self.limit),
            ("all dropped files together are", total, _TOTAL_SHARE * self.limit),
        ):
            if needed > limit:
                advice = "start the studio with the file's folder, or raise --upload-limit"
                raise TooLarge(name, f"{what} limited to {limit / MEGABYTE:g} MB; {advice}")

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

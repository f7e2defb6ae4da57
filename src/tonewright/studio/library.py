"""The files that the studio may read. The page knows them by random keys, and never by path."""

import hashlib
import os
import re
import secrets
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock

from tonewright.errors import FileError, InputError
from tonewright.io.read.reader import find_images
from tonewright.jobs.edits import refuse_download
from tonewright.jobs.plan import counting_order, without_outputs
from tonewright.tone.look import is_look

MEGABYTE = 1_000_000
CONFIG_SUFFIXES = (".ocio", ".ocioz")


@dataclass(frozen=True)
class Entry:
    """A picture, or a file that a setting names."""

    key: str
    file: Path
    """Where the studio reads it. For a bracket, its first frame."""
    path: Path
    """What a command calls it: for an upload, whose folder a browser never tells, its bare name.
    A bracket's only gives its exports their name and folder."""
    frames: tuple["Entry", ...] = ()

    @property
    def uploaded(self) -> bool:
        return not self.path.is_absolute()

    @property
    def name(self) -> str:
        return readable(self.path.stem if self.frames else self.path.name)

    @property
    def files(self) -> list[Path]:
        return [each.file for each in self.frames or [self]]


def version(*files: Path) -> str:
    """A text that changes when one of the files is saved again, or goes missing."""
    versions = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            versions.append(f"{status.st_mtime_ns}-{status.st_size}-{status.st_ino}")
    return " ".join(versions) or "missing"


def readable(name: str) -> str:
    """The name with a mark in place of each control character, and each byte that is not UTF-8."""
    return re.sub(r"[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", "\ufffd", name)


def name_order(path: Path) -> list[int | str]:
    return counting_order(path.name.casefold())


def new_key() -> str:
    return secrets.token_hex(8)


def real(path: Path) -> Path:
    """The path with its links followed. Unlike Path.resolve, this does not raise on a loop."""
    return Path(os.path.realpath(path))


@dataclass(frozen=True)
class Scan:
    """What a folder held when it was last listed."""

    versions: dict[Entry, str] = field(default_factory=dict)
    """Of each picture file."""
    subfolders: list[Path] = field(default_factory=list)
    links_left_out: int = 0


class Library:
    def __init__(self, opened: Path | None, models: Sequence[Path], scratch: Path) -> None:
        """`scratch` is a private folder, which the caller removes."""
        self.scratch = scratch
        self._bounds = None if opened is None else real(opened)
        self.root = self._bounds if opened is not None and opened.is_dir() else None
        self._single = None if opened is None or self.root else real(opened.parent) / opened.name
        self._keys: defaultdict[Path, str] = defaultdict(new_key)
        self._pictures: dict[str, Entry] = {}
        self._models: dict[str, Entry] = {}
        self._folders: dict[str, Path] = {}
        self._scans: dict[Path, Scan] = {}
        self._named: set[Path] = set()
        """Files that the user chose, which may lie outside of what was opened."""
        self._lock = RLock()
        self._offered = {self.add_model(path.absolute()).key for path in models}
        """The models on the command line. Only these may download their base."""
        self._gone: dict[str, str] = {}
        """By key, the names of the pictures that were closed or have left their folder."""

    def picture(self, key: str) -> Entry:
        if key not in self._pictures and key in self._gone:
            raise InputError(f"{self._gone[key]} is no longer open")
        return self._checked(self._pictures.get(key))

    def model(self, key: str) -> Entry:
        # A scan forgets the folder's looks before it finds them again.
        with self._lock:
            entry = self._checked(self._models.get(key))
        if key not in self._offered:
            refuse_download(entry.file)
        return entry

    def folder(self, key: str | None) -> Path | None:
        """For a key that is unknown or a folder that is gone, the one that the studio began in."""
        folder = self._folders.get(key or "")
        if folder is not None and os.path.isdir(folder) and self.holds(folder):  # noqa: PTH112
            return folder
        return self.root if self._single is None else self._single.parent

    def folder_key(self, folder: Path) -> str:
        with self._lock:
            self._folders[self._keys[folder]] = folder
            return self._keys[folder]

    def uploads(self) -> list[Entry]:
        with self._lock:
            return [each for each in self._pictures.values() if each.uploaded and not each.frames]

    def models(self) -> list[Entry]:
        """Looks, trained models and OpenColorIO configs: the files that a setting can name."""
        with self._lock:
            return sorted(self._models.values(), key=lambda entry: name_order(entry.path))

    def files(self) -> list[Path]:
        """Every input, frames included."""
        with self._lock:
            return [entry.file for entry in self._pictures.values()]

    def add_upload(self, file: Path) -> Entry:
        return self._add(self._pictures, Entry(new_key(), file, Path(file.name)))

    def add_model(self, file: Path) -> Entry:
        with self._lock:
            if self._keys[file] not in self._models:
                self._named.add(file)
            return self._add_file(self._models, file)

    def add_bracket(self, frames: Sequence[Entry]) -> Entry:
        """An entry for these frames, in name order. The same frames always give the same key."""
        first = frames[0].path
        folder = Path() if any(frame.uploaded for frame in frames) else first.parent
        key = hashlib.sha256("".join(sorted(each.key for each in frames)).encode()).hexdigest()[:16]
        path = folder / f"{first.stem}_merged.bracket"
        return self._add(self._pictures, Entry(key, frames[0].file, path, tuple(frames)))

    def close_upload(self, key: str) -> None:
        with self._lock:
            if self._pictures.get(key) not in self.uploads():
                raise InputError("only a dropped file can be closed")
            entry = self._pictures.pop(key)
            self._gone[key] = entry.name
        shutil.rmtree(entry.file.parent, ignore_errors=True)

    def new_scratch_folder(self) -> Path:
        """Make a temporary folder. Each upload gets one, so that it can keep its name."""
        folder = self.scratch / new_key()
        folder.mkdir()
        return folder

    def scan(self, folder: Path | None) -> Scan:
        """List a folder as `map` would, without the links that lead out of what was opened."""
        if folder is None:
            return Scan()
        with self._lock:
            if self._single is not None:
                return Scan(self._note_pictures(folder, [self._single]))
            try:
                images, everything = set(find_images(folder)), sorted(folder.iterdir())
            except OSError as error:
                raise FileError(folder, error.strerror) from error
            inside = [path for path in everything if self.holds(path) and path.name[0] != "."]
            self._note_models(folder, [path for path in inside if path not in images])
            pictures = without_outputs([path for path in inside if path in images])
            # A link to a folder could only lead to one that is listed anyway.
            subfolders = [path for path in inside if os.path.isdir(path) and path == real(path)]  # noqa: PTH112
            scan = self._scans[folder] = Scan(
                self._note_pictures(folder, pictures),
                sorted(subfolders, key=name_order),
                len(images.difference(inside)),
            )
            return scan

    def holds(self, path: Path) -> bool:
        """Whether the path, with every link followed, lies within what was opened."""
        return self._bounds is not None and real(path).is_relative_to(self._bounds)

    def plainly(self, problem: object) -> str:
        """The message with files by their names, as the filmstrip shows them."""
        separator = re.escape(os.sep)
        folders = [f"{re.escape(str(self.scratch))}{separator}\\w+"]
        folders += [re.escape(str(self.root))] if self.root and self.root.name else []
        return readable(re.sub(f"(?:{'|'.join(folders)}){separator}", "", str(problem)))

    def _note_pictures(self, folder: Path, files: Sequence[Path]) -> dict[Entry, str]:
        """Give each file an entry. A renamed one keeps its key, and so its Undo steps."""
        now = {file: version(file) for file in files if os.path.isfile(file)}  # noqa: PTH113
        earlier = self._scans.get(folder, Scan()).versions
        changed = {stamp: each for each, stamp in earlier.items() if now.get(each.file) != stamp}
        unchanged = {each.file for each, stamp in earlier.items() if now.get(each.file) == stamp}
        for entry in (each for each in earlier if each.file not in now):
            self._pictures.pop(entry.key, None)
            self._gone[entry.key] = entry.name
        # Two files may have swapped names, so all old names go before any new one comes.
        self._keys |= {
            file: self._keys.pop(changed.pop(stamp).file)
            for file, stamp in now.items()
            if file not in unchanged and stamp in changed
        }
        return {self._add_file(self._pictures, file): stamp for file, stamp in now.items()}

    def _note_models(self, folder: Path, candidates: Sequence[Path]) -> None:
        for key, entry in list(self._models.items()):
            if entry.file.parent == folder and entry.file not in self._named:
                del self._models[key]
        for file in candidates:
            if file.suffix.lower() in CONFIG_SUFFIXES or is_look(file):
                self._add_file(self._models, file)

    def _add_file(self, known: dict[str, Entry], file: Path) -> Entry:
        return self._add(known, Entry(self._keys[file], file, file))

    def _add(self, known: dict[str, Entry], entry: Entry) -> Entry:
        with self._lock:
            known[entry.key] = entry
        return entry

    def _checked(self, entry: Entry | None) -> Entry:
        """The entry, unless it is closed, or has become a link out of what was opened."""
        if entry is None:
            raise InputError("that file is no longer open")
        for each in entry.frames or [entry]:
            if not (each.uploaded or each.file in self._named or self.holds(each.file)):
                raise FileError(each.file, "is a link that leads out of the opened path")
        return entry

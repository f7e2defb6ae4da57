"""The file that holds the edit of one picture or bracket."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, get_args

from platformdirs import user_data_path

from tonewright.errors import FileError, InputError
from tonewright.io.atomic import atomic_path, make_folder
from tonewright.io.read.reader import RAW_SUFFIXES
from tonewright.jobs.settings import GROUPS, Settings
from tonewright.options import options_of

FORMAT, VERSION = "tonewright-edit", 2
"""Version 1 held the absolute path of each look, model and config. It knew no lens correction, so
its frames on RAW files fit only the uncorrected picture."""
BRACKET_ENDING = ".bracket.json"
_LARGEST_BYTES = 1 << 20
_NAME_BYTES = 160
_SAMPLES, _SAMPLE_BYTES = 16, 4096

Edit = dict[str, Any]
"""The settings that differ from the defaults, under their options' names."""


_HOLDERS: list[Any] = [Settings, *GROUPS.values()]
_DEFAULTS = Settings().flat()
OPTIONS = {name: each for holder in _HOLDERS for name, each in options_of(holder).items()}
SETTING_TYPES: dict[str, Any] = {
    each.name: next(iter(get_args(each.type)), each.type)
    for holder in _HOLDERS
    for each in fields(holder)
    if each.name in _DEFAULTS
}
EDITED_TYPES = {
    name: SETTING_TYPES[name] for name, each in OPTIONS.items() if each.panel != "Output"
}
"""The settings that belong to a picture, and not to one export of it."""


def data_folder() -> Path:
    return user_data_path("tonewright", appauthor=False)


class Source(NamedTuple):
    """A picture's file, or one frame's, as it was when the edit was saved."""

    name: str
    size: int
    fingerprint: str

    @classmethod
    def of(cls, path: Path) -> "Source":
        """Fingerprint a file by samples, so that a whole shoot is recognised in a moment."""
        if not os.path.isfile(path):  # noqa: PTH113 - never raises
            raise FileError(path, "no such file")
        try:
            with path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                running = hashlib.sha256(str(size).encode())
                for index in range(_SAMPLES):
                    file.seek(max(size - _SAMPLE_BYTES, 0) * index // (_SAMPLES - 1))
                    running.update(file.read(_SAMPLE_BYTES))
        except OSError as error:
            raise FileError(path, error.strerror) from error
        return cls(path.name, size, running.hexdigest()[:16])


@dataclass(frozen=True, eq=False)
class Sidecar:
    sources: tuple[Source, ...]
    edit: Edit
    split: bool = False
    """The user took these frames apart: they are no bracket, whatever their EXIF says."""
    copies: tuple[str, ...] = ()
    """Other files that had the same content, and so are not these under a new name."""

    @property
    def file_name(self) -> str:
        return ".".join(name_parts(self.sources)) + ending(self.sources)


def name_parts(sources: Sequence[Source]) -> tuple[str, str]:
    """What a sidecar is called: by name and by content, so that two never share a file."""
    name = os.fsencode(sources[0].name)[:_NAME_BYTES].decode(errors="ignore")
    contents = "".join(sorted(source.fingerprint for source in sources))
    return name, hashlib.sha256(contents.encode()).hexdigest()[:12]


def ending(sources: Sequence[object]) -> str:
    return BRACKET_ENDING if len(sources) > 1 else ".json"


def as_edit(values: Mapping[str, Any]) -> Edit:
    """Check the values, give them the command line's types, and leave out the defaults."""
    for name in values.keys() - EDITED_TYPES.keys():
        raise InputError(f"unknown setting {name!r}")
    return Settings.of(**typed(values)).changed()


def typed(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that are not defaults, with 1 as 1.0 where an output's record would have that."""
    return {name: _as_type(name, each) for name, each in values.items() if each != _DEFAULTS[name]}


def _as_type(name: str, value: Any) -> Any:
    # `gain_map` alone has no declaration.
    kind, declared = SETTING_TYPES[name], OPTIONS.get(name)
    if kind is float and type(value) is int:
        return float(value)
    words = declared.words if declared else ("auto",)
    if isinstance(value, str) and (value in words or (declared and declared.parse)):
        return value
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        raise InputError(f"{name} cannot be {value!r}")
    return value


def read_sidecar(path: Path, folder: Path) -> Sidecar:
    """Read a sidecar of any version. `folder` is that of its pictures."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
            raise ValueError
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError
        if stored["version"] > VERSION or stored["settings"].keys() - EDITED_TYPES.keys():
            raise FileError(path, "this saved edit needs a newer Tonewright")
        sources = tuple(Source(**each) for each in stored["sources"])
        if not sources or not all(map(_is_sound, sources)):
            raise ValueError
        copies = tuple(map(str, stored.get("copies", ())))
        values = {
            name: _find(value, folder) if EDITED_TYPES[name] is Path else value
            for name, value in stored["settings"].items()
        }
        if stored["version"] == 1 and _was_framed_on_raw(sources, values):
            values["lens"] = False
        return Sidecar(sources, as_edit(values), stored.get("split") is True, copies)
    except OSError as error:
        raise FileError(path, f"cannot read this saved edit: {error.strerror}") from error
    except InputError as error:
        raise FileError(path, f"this saved edit is damaged: {error}") from error
    except (ValueError, TypeError, KeyError, AttributeError, RuntimeError, OverflowError) as error:
        raise FileError(path, "this saved edit is damaged") from error


def _was_framed_on_raw(sources: Sequence[Source], values: Mapping[str, Any]) -> bool:
    is_raw = Path(sources[0].name).suffix.lower() in RAW_SUFFIXES
    return is_raw and not values.keys().isdisjoint(("crop", "straighten", "perspective"))


def _is_sound(source: Source) -> bool:
    return tuple(map(type, source)) == (str, int, str) and Path(source.name).name == source.name


def write_sidecar(path: Path, sidecar: Sidecar, folder: Path) -> None:
    stored = {
        "format": FORMAT,
        "version": VERSION,
        "sources": [source._asdict() for source in sidecar.sources],
        **({"split": True} if sidecar.split else {}),
        **({"copies": sidecar.copies} if sidecar.copies else {}),
        "settings": {
            name: _places(value, folder) if isinstance(value, Path) else value
            for name, value in sidecar.edit.items()
        },
    }
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(stored, indent=2) + "\n", encoding="ascii")


def _places(file: Path, folder: Path) -> dict[str, str]:
    """Say how to find a look, model or config again, without showing where the user keeps things.

    The relative path finds one that moves with the shoot. One that stays behind is found through a
    bookmark, which is a file in the user's own data folder.
    """
    file, places = Path(os.path.abspath(file)), {"name": file.name}  # noqa: PTH100 - drops ".."
    # On Windows no relative path leads to another drive.
    with suppress(ValueError):
        shared = Path(os.path.commonpath([file, folder]))
        # A path by way of the root, or of the users' folder, is as telling as a whole one.
        if shared == folder or shared not in (Path(file.anchor), *Path.home().parents):
            places["relative"] = Path(os.path.relpath(file, folder)).as_posix()
    if not file.is_relative_to(folder):
        places["bookmark"] = hashlib.sha256(os.fsencode(file)).hexdigest()[:16]
        bookmark = _bookmark(places["bookmark"])
        if not bookmark.exists():
            make_folder(bookmark.parent)
            with atomic_path(bookmark) as partial:
                partial.write_bytes(os.fsencode(file))
    return places


def _bookmark(key: str) -> Path:
    return data_folder() / "bookmarks" / f"{int(key, 16):016x}"


def _find(places: dict[str, str], folder: Path) -> Path:
    """The first of `_places` that holds a file; if none does, the one to report as missing."""
    paths = [folder / places[kind] for kind in ("relative", "absolute", "name") if kind in places]
    # On Windows, even to look at a path on someone else's server is to connect to it.
    paths = [each for each in paths if each.drive == folder.drive or len(each.drive) <= 2]
    if "bookmark" in places:
        with suppress(OSError):
            paths.insert(-1, Path(os.fsdecode(_bookmark(places["bookmark"]).read_bytes())))
    if not paths:
        raise InputError("it names a file on another computer")
    paths = [Path(os.path.normpath(each)) for each in paths]
    return next(filter(os.path.isfile, paths), paths[0])

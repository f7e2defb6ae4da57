"""A folder's sidecars: where they lie, and which picture each belongs to.

A picture is known by its content. If no file has that content any more, the file of the same name
is taken for a new version of it, provided that it was written after the edit. Anything less certain
is a `Doubt`, for the user to settle.
"""

import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tonewright.errors import FileError
from tonewright.io.atomic import file_identity, file_version, make_folder
from tonewright.jobs.sidecar import (
    Edit,
    Sidecar,
    Source,
    data_folder,
    ending,
    name_parts,
    read_sidecar,
    write_sidecar,
)

SIDECAR_FOLDER = ".tonewright"
_SEARCHES_WITHOUT_INDEX = 20
_BRACKET_MARK = ".bracket"
_NAME_PARTS = re.compile(r"(.*)\.([0-9a-f]{12})(\.bracket)?", re.DOTALL)
_SIDECAR_NAME = re.compile(_NAME_PARTS.pattern + r"\.json", re.DOTALL)


def homes_of(folder: Path) -> list[Path]:
    """Where a folder's edits are kept: in it, or else in the user's data folder."""
    own = hashlib.sha256(os.fsencode(os.path.realpath(folder))).hexdigest()[:16]
    return [folder / SIDECAR_FOLDER, data_folder() / "edits" / own]


def writable_home(folder: Path) -> Path:
    inside, private = homes_of(folder)
    # Root could write anyway, but the owner's wish stands. Windows marks writable folders so too.
    locked = os.name == "posix" and not folder.stat().st_mode & 0o222
    if not (locked or inside.is_symlink()):
        with suppress(OSError):
            inside.mkdir(exist_ok=True)
            if os.access(inside, os.W_OK):
                return inside
    make_folder(private)
    return private


@dataclass(frozen=True)
class Doubt:
    """A saved edit that is not used, because the picture `name` may or may not be its owner."""

    name: str
    sidecar: Sidecar
    reason: str


class _Evidence(IntEnum):
    """How well a file matches the one that an edit was saved for, from worst to best."""

    DOUBTFUL = 0
    REWRITTEN = 1
    RENAMED = 2
    UNCHANGED = 3


class _Match(NamedTuple):
    evidence: _Evidence
    names: list[str]
    """What the file may be called now: nothing if it is gone, and several only in doubt."""


class _Owned(NamedTuple):
    """A sidecar, and its files as they are called now."""

    evidence: _Evidence
    path: Path
    sidecar: Sidecar
    names: list[str]
    """In order, without the files that are gone or in doubt."""
    in_doubt: set[str]


class _Home:
    """The sidecars in one place. Their file names tell which to read for a picture."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = {name for name in _listing(path) if name.endswith(".json")}
        self._by_part: defaultdict[str, list[str]] = defaultdict(list)
        self._not_indexed, self._searches = list(self.files), 0

    def add(self, name: str) -> None:
        self.files.add(name)
        self._not_indexed.append(name)

    def mentioning(self, part: str) -> list[Path]:
        """The sidecars whose names hold this picture's name, digest, or the mark of a bracket."""
        self._searches += 1
        # For one picture, a search is several times quicker than making the index.
        while self._searches > _SEARCHES_WITHOUT_INDEX and self._not_indexed:
            for each in _parts(name := self._not_indexed.pop()):
                self._by_part[each].append(name)
        found = [name for name in self._not_indexed if part in name and part in _parts(name)]
        return [self.path / name for name in self.files.intersection(found + self._by_part[part])]


class SidecarFolder:
    """The edits of the pictures in one folder. `names` are a picture's, or a bracket's in order."""

    def __init__(self, folder: Path, remember: Callable[..., Any]) -> None:
        """`remember(version, read, *paths)` calls `read`, unless it has for that file version."""
        self._folder, self._remember = folder, remember
        # The user's own come first: they stand in for any that a read-only folder holds.
        self._homes = [_Home(path) for path in reversed(homes_of(folder))]
        self._source, self._same_content = cache(self._fingerprint), cache(self._find_same_content)
        self._owned = cache(self._find_owner)
        self._found: dict[tuple[str, ...], list[_Owned]] = {}

    def sidecar_of(self, names: list[str]) -> Sidecar | None:
        return next((each.sidecar for each in self._certain(names)), None)

    def is_rewritten(self, names: list[str]) -> bool:
        """Whether these files have their edit by name alone, since their content has changed."""
        return any(each.evidence == _Evidence.REWRITTEN for each in self._certain(names)[:1])

    def doubts(self, names: list[str]) -> list[Doubt]:
        """The edits that may be meant for these files, and are not used for them."""
        doubts, certain = [], self._certain(names)
        near = [each for home in self._homes for each in self._near(home, names)]
        for path in near:
            with suppress(FileError):
                sidecar = self._read(read_sidecar, path, self._folder)
                if _is_stray(path, sidecar) and [each.name for each in sidecar.sources] == names:
                    reason = f"{path.name} is a conflicting copy of its edit, and is not used"
                    doubts.append(Doubt(names[0], sidecar, reason))
        if len(names) > 1:
            # A frame whose owner is in doubt has been left out of its bracket.
            return doubts + [
                Doubt(
                    name, each.sidecar, f"may be a frame of {names[0]}'s bracket, and is left out"
                )
                for each in certain[:1]
                for name in sorted(each.in_doubt)
            ]
        for owned in [] if certain else filter(None, map(self._owned, near)):
            if owned.sidecar.edit and names[0] in {*owned.in_doubt, *owned.names}:
                saved = owned.sidecar.sources[0].name
                which = "another file of this name" if saved == names[0] else saved
                reason = f"an edit that was saved for {which} may not be its own, and is not used"
                doubts.append(Doubt(names[0], owned.sidecar, reason))
        return doubts

    def brackets(self) -> list[list[str]]:
        found: list[list[str]] = []
        taken: set[str] = set()
        for names in map(list, sorted(self._brackets_by_frames)):
            with suppress(FileError):
                sidecar = self.sidecar_of(names) if len(names) > 1 else None
                if sidecar and not sidecar.split and taken.isdisjoint(names):
                    found.append(names)
                    taken.update(names)
        return found

    def unreadable(self) -> Iterator[FileError]:
        for path in (home.path / name for home in self._homes for name in sorted(home.files)):
            try:
                self._owned(path)
            except FileError as error:
                yield error

    def save(self, names: list[str], edit: Edit | None, split: bool) -> None:
        """Write the sidecar. With no edit, none is left, unless it is needed to hide another."""
        sources = tuple(Source.of(self._folder / name) for name in names)
        earlier = self._certain(names)
        if edit is None and not earlier and not self.doubts(names):
            return
        sidecar = Sidecar(sources, edit or {}, split, self._copies(sources, earlier))
        path = writable_home(self._folder) / sidecar.file_name
        write_sidecar(path, sidecar, self._folder)
        home = next(each for each in self._homes if each.path == path.parent)
        # A folder that could not take the new sidecar is left as it is.
        deletable = [each.path for each in self._homes[: self._homes.index(home) + 1]]
        for old in (each.path for each in earlier if each.path.parent in deletable):
            # Where case does not count, an earlier name may be this very file.
            if file_identity(old) != file_identity(path):
                self._delete(old)
        home.files.discard(path.name)
        self._forget_owners()
        if edit is None and not self._certain(names) and not self.doubts(names):
            self._delete(path)
        else:
            home.add(path.name)
        self._forget_owners()

    def follow(self, names: list[str]) -> None:
        """Save the edit again if its files have a new name or content."""
        for owned in self._certain(names)[:1]:
            if owned.evidence < _Evidence.UNCHANGED and len(names) == len(owned.sidecar.sources):
                self.save(names, owned.sidecar.edit, owned.sidecar.split)

    def _certain(self, names: list[str]) -> list[_Owned]:
        """From each home, the sidecar that is surely these files'. The first one counts."""
        if tuple(names) in self._found:
            return self._found[tuple(names)]
        found = []
        for home in self._homes:
            owners = filter(
                None, map(self._owned, self._exact(home, names) or self._near(home, names))
            )
            mine = [each for each in owners if each.names == names]
            if len(names) > 1 and not mine:
                mine = self._brackets_by_frames.get(tuple(names), [])
                mine = [each for each in mine if each.path.parent == home.path]
            best = max((each.evidence for each in mine), default=None)
            if len(mine := [each for each in mine if each.evidence == best]) == 1:
                found += mine
        self._found[tuple(names)] = found
        return found

    def _name_parts(self, names: list[str]) -> tuple[str, ...]:
        sources = [source for name in names if (source := self._source(name))]
        return name_parts(sources) if len(sources) == len(names) else ()

    def _exact(self, home: _Home, names: list[str]) -> list[Path]:
        """The sidecar that was saved for just these names and contents, if there is one."""
        name = ".".join(self._name_parts(names)) + ending(names) if home.files else ""
        return [home.path / name] if name in home.files and self._owned(home.path / name) else []

    def _near(self, home: _Home, names: list[str]) -> list[Path]:
        """The sidecars that may be these files', by their names. An exact one rules out renames."""
        if not home.files:
            return []
        parts = self._name_parts(names)[: 1 if self._exact(home, names) else 2]
        paths = {path for part in parts for path in home.mentioning(part)}
        return sorted(path for path in paths if _is_brackets(path.name) == (len(names) > 1))

    @cached_property
    def _brackets_by_frames(self) -> dict[tuple[str, ...], list[_Owned]]:
        found = defaultdict(list)
        for path in sorted(path for home in self._homes for path in home.mentioning(_BRACKET_MARK)):
            with suppress(FileError):
                if (owned := self._owned(path)) and len(owned.sidecar.sources) > 1:
                    found[tuple(owned.names)].append(owned)
        return found

    def _find_owner(self, path: Path) -> _Owned | None:
        """Find a sidecar's files. None if it has vanished, or some other program named it."""
        if not (_SIDECAR_NAME.fullmatch(path.name) and os.path.lexists(path)):
            return None
        sidecar = self._read(read_sidecar, path, self._folder)
        if _is_stray(path, sidecar):
            return None
        matches = [self._match(each, sidecar, path) for each in sidecar.sources]
        names = {each.names[0] for each in matches if each.evidence}
        in_doubt = {name for each in matches if not each.evidence for name in each.names}
        evidence = min(each.evidence for each in matches)
        return _Owned(evidence, path, sidecar, sorted(names), in_doubt - names)

    def _match(self, saved: Source, sidecar: Sidecar, path: Path) -> _Match:
        """Find the file that `saved` describes."""
        if (there := self._source(saved.name)) == saved:
            return _Match(_Evidence.UNCHANGED, [saved.name])
        unchanged = {each.name for each in sidecar.sources if each == self._source(each.name)}
        taken = unchanged.union(sidecar.copies)
        twins = sorted(self._same_content(saved.size)[saved.fingerprint] - taken)
        if len(sidecar.sources) == 1:
            twins = [each for each in twins if not self._has_own_sidecar(each, path.parent)]
        if twins:
            return _Match(_Evidence.RENAMED if len(twins) == 1 else _Evidence.DOUBTFUL, twins)
        if there is None or there.fingerprint in {each.fingerprint for each in sidecar.sources}:
            return _Match(_Evidence.DOUBTFUL, [])
        # Renaming keeps a file's date, so an older file is some other picture under this name.
        is_newer = _modified(self._folder / saved.name) >= _modified(path)
        return _Match(_Evidence.REWRITTEN if is_newer else _Evidence.DOUBTFUL, [saved.name])

    def _has_own_sidecar(self, name: str, home: Path) -> bool:
        file = ".".join(self._name_parts([name])) + ending([name])
        return any(file in each.files for each in self._homes if each.path == home)

    def _copies(self, sources: Sequence[Source], earlier: list[_Owned]) -> tuple[str, ...]:
        """The other files with the same content. A search is needed only if the folder changed."""
        for owned in earlier[:1]:
            if owned.sidecar.sources == sources and _modified(self._folder) < _modified(owned.path):
                return owned.sidecar.copies
        twins = (self._same_content(each.size)[each.fingerprint] for each in sources)
        return tuple(sorted(set().union(*twins) - {each.name for each in sources}))

    def _find_same_content(self, size: int) -> defaultdict[str, set[str]]:
        """The names of the files of this size, by fingerprint."""
        names = defaultdict(set)
        for source in filter(None, map(self._source, self._names_by_size[size])):
            names[source.fingerprint].add(source.name)
        return names

    @cached_property
    def _names_by_size(self) -> defaultdict[int, list[str]]:
        names = defaultdict(list)
        for name in _listing(self._folder):
            with suppress(OSError):
                names[(self._folder / name).stat().st_size].append(name)
        return names

    def _fingerprint(self, name: str) -> Source | None:
        with suppress(FileError):
            return self._read(Source.of, self._folder / name)
        return None

    def _read(self, read: Callable[..., Any], path: Path, *more: Path) -> Any:
        """Read a picture's fingerprint, or a sidecar, once for each version of its file."""
        return self._remember(file_version(path, follow_links=True), read, path, *more)

    def _forget_owners(self) -> None:
        self._owned.cache_clear()
        self._found.clear()
        vars(self).pop("_brackets_by_frames", None)

    def _delete(self, path: Path) -> None:
        with suppress(OSError):
            path.unlink(missing_ok=True)
            next(home for home in self._homes if home.path == path.parent).files.discard(path.name)
            path.parent.rmdir()


def _parts(file_name: str) -> list[str]:
    """The name, digest and any bracket mark in a sidecar's name, also in a sync tool's copy."""
    found = _NAME_PARTS.match(file_name)
    return list(filter(None, found.groups())) if found else []


def _is_brackets(file_name: str) -> bool:
    return _BRACKET_MARK in _parts(file_name)


def _is_stray(path: Path, sidecar: Sidecar) -> bool:
    """Whether a sidecar has another name than we gave it, as a sync tool's conflicting copy has."""
    ours, found = (unicodedata.normalize("NFC", each) for each in (sidecar.file_name, path.name))
    return ours.casefold() != found.casefold()


def _listing(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name[0] != "."]  # noqa: PTH208 - quicker
    except OSError:
        return []


def _modified(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return 0

"""The edits and brackets of what is open. The sidecars hold them, and every tab reads those."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Any

from tonewright.brackets.merge import in_name_order
from tonewright.brackets.settings import Merging
from tonewright.errors import FileError, InputError, TonewrightError
from tonewright.image.geometry import Geometry
from tonewright.io.atomic import make_folder
from tonewright.io.read.reader import layer_names
from tonewright.io.refusals import BASE_LAYER
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.sidecar import (
    BRACKET_ENDING,
    Edit,
    Sidecar,
    Source,
    as_edit,
    data_folder,
    ending,
    name_parts,
    read_sidecar,
    write_sidecar,
)
from tonewright.jobs.sidecar_folder import Doubt, homes_of
from tonewright.options import options_of
from tonewright.studio.brackets import hidden_by
from tonewright.studio.library import Entry, Library, Scan, name_order, version_or_missing
from tonewright.studio.messages import READING, Grouping, Values

_LAYERED_SUFFIXES = (".exr", ".sxr")


@dataclass(frozen=True)
class Contents:
    scan: Scan
    edits: dict[Entry, Edit] = field(default_factory=dict)
    """For each picture, in the filmstrip's order. A bracket stands in for its frames."""
    problems: list[FileError] = field(default_factory=list)
    rewritten: list[Entry] = field(default_factory=list)
    """The pictures whose edits have just passed to a new version of their file."""
    doubts: list[tuple[Entry, Doubt]] = field(default_factory=list)


class EditStore:
    def __init__(self, library: Library) -> None:
        self._library, self._saved, self._dropped = library, SavedEdits(), DroppedEdits()
        self._unsaved: dict[str, dict[str, Any]] = {}
        """By picture, the changes that could not be written yet."""
        self._changes = 0
        self.lock = RLock()

    def contents(self, folder: Path | None) -> Contents:
        with self.lock:
            self._saved.refresh()
            contents = Contents(self._library.scan(folder))
            if folder is not None and self._library.root is not None:
                contents.problems.extend(self._saved.unreadable(folder))
            for entry in self._shown(folder, contents.scan):
                edit: Edit = {}
                try:
                    edit = self._saved_edit(entry)
                    if edit and not entry.uploaded and self._saved.is_rewritten(entry.files):
                        contents.rewritten.append(entry)
                except FileError as error:
                    if error.args not in [each.args for each in contents.problems]:
                        contents.problems.append(error)
                contents.edits[entry] = edit | self._unsaved.get(entry.key, {})
                if not entry.uploaded:
                    self._saved.follow(entry.files)
                    contents.doubts.extend(
                        (entry, each) for each in self._saved.doubts(entry.files)
                    )
            return contents

    def _shown(self, folder: Path | None, scan: Scan) -> list[Entry]:
        """The pictures in the filmstrip's order, with each saved bracket in place of its frames."""
        entries = {each.file: each for each in [*scan.versions, *self._library.uploads()]}
        groups = self._saved.brackets(folder) if folder and len(scan.versions) > 1 else []
        groups += self._dropped.brackets([each.file for each in self._library.uploads()])
        brackets = [
            self._library.add_bracket([entries[file] for file in in_name_order(group)])
            for group in groups
            if entries.keys() >= set(group)
        ]
        hidden = hidden_by(brackets, list(entries.values()))
        shown = [*brackets, *(each for each in entries.values() if each not in hidden)]
        return sorted(shown, key=lambda each: (each.uploaded, name_order(each.path)))

    def stamp(self, folder: Path | None) -> str:
        """A text that is quick to get, and differs once the folder or an edit has changed."""
        return self.stamp_of_files(folder) + self.stamp_of_edits(folder)

    def stamp_of_files(self, folder: Path | None) -> str:
        watched = [*([folder] if folder else []), *(each.file for each in self._library.models())]
        return _digest([each.key for each in self._library.uploads()], watched)

    def stamp_of_edits(self, folder: Path | None) -> str:
        return _digest(self._changes, homes_of(folder) if folder else [])

    def change(self, changes: Mapping[Entry, Mapping[str, Any]]) -> list[TonewrightError]:
        """Set only these settings, so that two tabs keep each other's. Gives what was not saved."""
        with self.lock:
            self._saved.refresh()
            self._changes += 1
            return [error for each in changes if (error := self._save(each, changes[each]))]

    def is_unsaved(self, entry: Entry) -> bool:
        return entry.key in self._unsaved

    def retry(self) -> list[TonewrightError]:
        """Try again to write the changes that could not be saved. Gives what still cannot."""
        problems = []
        with self.lock:
            self._saved.refresh()
            for key in list(self._unsaved):
                with suppress(TonewrightError):
                    if error := self._save(self._library.picture(key), {}):
                        problems.append(error)
                    else:
                        self._changes += 1
        return problems

    def _save(self, entry: Entry, values: Mapping[str, Any]) -> TonewrightError | None:
        changes = self._unsaved.get(entry.key, {}) | dict(values)
        try:
            as_edit(changes)
            edit = as_edit(self._saved_edit(entry) | changes)
            # A late change from another tab must not merge a bracket again.
            split = bool(entry.frames) and self.grouping_of(entry.frames) != "merged"
            self._store_of(entry).save(entry.files, edit, split=split)
        except FileError as error:
            self._unsaved[entry.key] = changes
            return error
        except InputError as error:
            return error
        self._unsaved.pop(entry.key, None)
        return None

    def grouping_of(self, frames: Sequence[Entry]) -> Grouping:
        with self.lock:
            sidecar = self._store_of(frames[0]).sidecar_of([each.file for each in frames])
        return "none" if sidecar is None else "split" if sidecar.split else "merged"

    def regroup(self, bracket: Entry, grouping: Grouping) -> Grouping:
        """Merge or split a bracket, and give its earlier grouping. Its edit outlasts a split."""
        if len({frame.uploaded or frame.file.parent for frame in bracket.frames}) > 1:
            raise InputError("a bracket's frames must all be dropped, or all lie in one folder")
        with self.lock:
            self._saved.refresh()
            earlier, edit = self.grouping_of(bracket.frames), self._saved_edit(bracket)
            if grouping == "none" and not edit:
                self._store_of(bracket).forget(bracket.files)
            else:
                self._store_of(bracket).save(bracket.files, edit, split=grouping != "merged")
            self._changes += 1
        return earlier

    def _saved_edit(self, entry: Entry) -> Edit:
        sidecar = self._store_of(entry).sidecar_of(entry.files)
        return {} if sidecar is None else sidecar.edit

    def _store_of(self, entry: Entry) -> "SavedEdits | DroppedEdits":
        return self._dropped if entry.uploaded else self._saved


def _digest(state: object, watched: Sequence[Path]) -> str:
    text = repr([state, *map(version_or_missing, watched)])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class DroppedEdits:
    """Like `SavedEdits`, for dropped files, which have no folder and are known by content."""

    def __init__(self) -> None:
        self._home = data_folder() / "edits" / "dropped"
        self._source = lru_cache(maxsize=None)(Source.of)

    def sidecar_of(self, files: Sequence[Path]) -> Sidecar | None:
        path = self._path(files)
        return read_sidecar(path, self._home) if path.exists() else None

    def brackets(self, files: Sequence[Path]) -> list[list[Path]]:
        """The saved brackets that have all their frames among these."""
        unused = {self._source(file).fingerprint: file for file in files}
        found = []
        for path in sorted(self._home.glob(f"*{BRACKET_ENDING}")) if unused else ():
            with suppress(FileError):
                sidecar = read_sidecar(path, self._home)
                wanted = {source.fingerprint for source in sidecar.sources}
                if not sidecar.split and len(wanted) > 1 and wanted <= unused.keys():
                    found.append([unused.pop(fingerprint) for fingerprint in wanted])
        return found

    def save(self, files: Sequence[Path], edit: Edit, *, split: bool = False) -> None:
        if not edit and len(files) == 1:
            return self.forget(files)
        # This raises for a sidecar that must be left alone.
        self.sidecar_of(files)
        make_folder(self._home)
        sidecar = Sidecar(tuple(map(self._source, files)), edit, split)
        write_sidecar(self._path(files), sidecar, self._home)

    def forget(self, files: Sequence[Path]) -> None:
        if self.sidecar_of(files) is not None:
            self._path(files).unlink(missing_ok=True)

    def _path(self, files: Sequence[Path]) -> Path:
        _, contents = name_parts([self._source(file) for file in files])
        return self._home / (contents + ending(files))


def layers_of(entry: Entry) -> dict[str, str]:
    """The title of each layer that can be chosen."""
    if entry.file.suffix.lower() in _LAYERED_SUFFIXES:
        return {name: name for name in layer_names(entry.file)}
    return {BASE_LAYER: "Without a gain map"}


def copied(settings: Values, source: Entry, receiver: Entry) -> Values:
    """What Apply gives to another picture: the settings that suit it.

    A frame suits only its own picture, and a way of reading only a file of the same kind.
    """
    kept = options_of(Geometry).keys() - {"lens"}
    if source.path.suffix.lower() != receiver.path.suffix.lower():
        kept.update(READING, options_of(Merging))
    if settings.get("layer") is not None and settings["layer"] not in layers_of(receiver):
        kept.add("layer")
    return {name: value for name, value in settings.items() if name not in kept}

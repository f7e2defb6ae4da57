"""The edits and brackets of what is open. The sidecars hold them, and every tab reads those."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from threading import RLock
from typing import Any

from tonewright.brackets.merge import MOST_FRAMES, as_bracket, in_name_order
from tonewright.brackets.settings import Merging
from tonewright.errors import FileError, InputError, TonewrightError
from tonewright.image.development import Geometry
from tonewright.io.atomic import make_folder
from tonewright.io.read.reader import RAW_SUFFIXES, layer_names
from tonewright.io.refusals import BASE_LAYER
from tonewright.jobs import sidecar
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.merge.shoot import group_files, is_merged, without_twins
from tonewright.jobs.sidecar_folder import homes_of
from tonewright.options import options_of
from tonewright.studio.library import Entry, Library, Scan, name_order, version
from tonewright.studio.messages import READING, Bracket, Grouping, PictureEdit, Values, with_paths

_LAYERED_SUFFIXES = (".exr", ".sxr")


class EditStore:
    def __init__(self, library: Library) -> None:
        self._library, self.saved, self._dropped = library, SavedEdits(), DroppedEdits()
        self.unsaved: dict[str, dict[str, Any]] = {}
        """By picture, the changes that could not be written yet."""
        self._changes = 0
        self.lock = RLock()

    def shown(self, folder: Path | None, scan: Scan) -> list[Entry]:
        """The pictures in the filmstrip's order, with each saved bracket in place of its frames."""
        entries = {each.file: each for each in [*scan.versions, *self._library.uploads()]}
        groups = self.saved.brackets(folder) if folder and len(scan.versions) > 1 else []
        groups += self._dropped.brackets([each.file for each in self._library.uploads()])
        brackets = [
            self._library.add_bracket([entries[file] for file in in_name_order(group)])
            for group in groups
            if entries.keys() >= set(group)
        ]
        # A bracket also stands in for the JPEG twins of its frames.
        frames = [frame for bracket in brackets for frame in bracket.frames]
        developed = {entries[file] for file in entries if file.suffix.lower() not in RAW_SUFFIXES}
        twins = developed.difference(_originals([*frames, *developed]))
        hidden = {*frames, *(each for each in twins if not is_merged(each.file))}
        shown = [*brackets, *(each for each in entries.values() if each not in hidden)]
        return sorted(shown, key=lambda each: (each.uploaded, name_order(each.path)))

    def stamp(self, folder: Path | None) -> str:
        """A text that is quick to get, and differs once the folder or an edit has changed."""
        return self._stamp_of_files(folder) + self._stamp_of_edits(folder)

    def _stamp_of_files(self, folder: Path | None) -> str:
        watched = [*([folder] if folder else []), *(each.file for each in self._library.models())]
        return " ".join([version(*watched), *(each.key for each in self._library.uploads())])

    def _stamp_of_edits(self, folder: Path | None) -> str:
        return f" {self._changes} {version(*homes_of(folder)) if folder else ''}"

    def change(self, changes: Mapping[str, Values], folder: Path | None) -> dict[str, object]:
        """Set only these settings, by picture, so that two tabs keep each other's.

        Gives what was not saved, and the folder's stamps from before and after.
        """
        library, problems = self._library, []
        with self.lock:
            # The tab skips to the later stamp, which must not cover a file that changes meanwhile.
            files, before = self._stamp_of_files(folder), self._stamp_of_edits(folder)
            self.saved.refresh()
            self._changes += 1
            for key, values in changes.items():
                try:
                    self._save(library.picture(key), with_paths(values, library))
                except TonewrightError as error:
                    problems.append(library.plainly(error))
            stamps = [files + before, files + self._stamp_of_edits(folder)]
        return {"problems": list(dict.fromkeys(problems)), "stamps": stamps}

    def retry(self) -> list[TonewrightError]:
        """Try again to write the changes that could not be saved. Gives what still cannot."""
        problems = []
        with self.lock:
            self.saved.refresh()
            for key in list(self.unsaved):
                try:
                    self._save(self._library.picture(key), {})
                    self._changes += 1
                except TonewrightError as error:
                    problems.append(error)
        return problems

    def _save(self, entry: Entry, values: Mapping[str, Any]) -> None:
        changes = self.unsaved.get(entry.key, {}) | dict(values)
        sidecar.as_edit(changes)
        try:
            edit = sidecar.as_edit(self.saved_edit(entry) | changes)
            # A late change from another tab must not merge a bracket again.
            split = bool(entry.frames) and self._grouping_of(entry.frames) != "merged"
            self._store_of(entry).save(entry.files, edit, split=split)
        except FileError:
            self.unsaved[entry.key] = changes
            raise
        self.unsaved.pop(entry.key, None)

    def find_brackets(self, keys: Sequence[str]) -> dict[str, object]:
        """The brackets that `merge` would find by EXIF, and how many more the user has split."""
        pictures = _originals([self._library.picture(key) for key in keys])
        by_file = {each.file: each for each in pictures if not is_merged(each.file)}
        groups = (each for each in group_files(list(by_file)).brackets if len(each) <= MOST_FRAMES)
        found = [[by_file[file] for file in each] for each in groups]
        new = [[f.key for f in frames] for frames in found if self._grouping_of(frames) != "split"]
        return {"brackets": new, "split": len(found) - len(new)}

    def _grouping_of(self, frames: Sequence[Entry]) -> Grouping:
        with self.lock:
            saved = self._store_of(frames[0]).sidecar_of([each.file for each in frames])
        return "none" if saved is None else "split" if saved.split else "merged"

    def regroup(self, asked: Bracket) -> dict[str, object]:
        """Merge or split a bracket, and give its earlier grouping. Its edit outlasts a split."""
        pictures = [self._library.picture(key) for key in asked.frames]
        if any(each.frames for each in pictures):
            raise InputError("a merged bracket cannot be a frame of another; split it first")
        by_file = {each.file: each for each in _originals(pictures)}
        bracket = self._library.add_bracket([by_file[file] for file in as_bracket(list(by_file))])
        if len({frame.uploaded or frame.file.parent for frame in bracket.frames}) > 1:
            raise InputError("a bracket's frames must all be dropped, or all lie in one folder")
        with self.lock:
            self.saved.refresh()
            earlier, edit = self._grouping_of(bracket.frames), self.saved_edit(bracket)
            if asked.grouping == "none" and not edit:
                self._store_of(bracket).forget(bracket.files)
            else:
                self._store_of(bracket).save(bracket.files, edit, split=asked.grouping != "merged")
            self._changes += 1
        frames = [frame.key for frame in bracket.frames]
        return {"key": bracket.key, "frames": frames, "earlier": earlier}

    def saved_edit(self, entry: Entry) -> sidecar.Edit:
        saved = self._store_of(entry).sidecar_of(entry.files)
        return {} if saved is None else saved.edit

    def _store_of(self, entry: Entry) -> "SavedEdits | DroppedEdits":
        return self._dropped if entry.uploaded else self.saved


def _originals(pictures: Sequence[Entry]) -> list[Entry]:
    """The pictures without JPEG twins, by `path`: each dropped `file` has a folder of its own."""
    kept = set(without_twins([each.path for each in pictures]))
    return [each for each in pictures if each.path in kept]


class DroppedEdits:
    """Like `SavedEdits`, for dropped files, which have no folder and are known by content."""

    def __init__(self) -> None:
        self._home = sidecar.data_folder() / "edits" / "dropped"
        self._source = cache(sidecar.Source.of)

    def sidecar_of(self, files: Sequence[Path]) -> sidecar.Sidecar | None:
        path = self._path(files)
        return sidecar.read_sidecar(path, self._home) if path.exists() else None

    def brackets(self, files: Sequence[Path]) -> list[list[Path]]:
        """The saved brackets that have all their frames among these."""
        unused = {self._source(file).fingerprint: file for file in files}
        found = []
        for path in sorted(self._home.glob(f"*{sidecar.BRACKET_ENDING}")) if unused else ():
            with suppress(FileError):
                saved = sidecar.read_sidecar(path, self._home)
                wanted = {source.fingerprint for source in saved.sources}
                if not saved.split and len(wanted) > 1 and wanted <= unused.keys():
                    found.append([unused.pop(fingerprint) for fingerprint in wanted])
        return found

    def save(self, files: Sequence[Path], edit: sidecar.Edit, *, split: bool = False) -> None:
        if not edit and len(files) == 1:
            return self.forget(files)
        # This raises for a sidecar that must be left alone.
        self.sidecar_of(files)
        make_folder(self._home)
        saved = sidecar.Sidecar(tuple(map(self._source, files)), edit, split)
        sidecar.write_sidecar(self._path(files), saved, self._home)

    def forget(self, files: Sequence[Path]) -> None:
        if self.sidecar_of(files) is not None:
            self._path(files).unlink(missing_ok=True)

    def _path(self, files: Sequence[Path]) -> Path:
        _, contents = sidecar.name_parts([self._source(file) for file in files])
        return self._home / (contents + sidecar.ending(files))


def layers_of(entry: Entry) -> dict[str, str]:
    """The title of each layer that can be chosen."""
    if entry.file.suffix.lower() in _LAYERED_SUFFIXES:
        return {name: name for name in layer_names(entry.file)}
    return {BASE_LAYER: "Without a gain map"}


def copies(library: Library, edit: PictureEdit, pictures: list[str]) -> dict[str, Values]:
    """What Apply gives to each of these pictures: the settings of the edit that suit it.

    A frame suits only its own picture, and a way of reading only a file of the same kind.
    """
    settings, source, given = edit.settings, library.picture(edit.picture), {}
    for receiver in map(library.picture, pictures):
        kept = options_of(Geometry).keys() - {"lens"}
        if source.path.suffix.lower() != receiver.path.suffix.lower():
            kept.update(READING, options_of(Merging))
        if settings.get("layer") is not None and settings["layer"] not in layers_of(receiver):
            kept.add("layer")
        given[receiver.key] = {name: value for name, value in settings.items() if name not in kept}
    return given

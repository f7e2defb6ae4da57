"""Brackets in the filmstrip: which pictures make one, and its radiance once it is merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from tonewright.brackets.merge import MOST_FRAMES, as_bracket, merge
from tonewright.errors import InputError
from tonewright.image.scene import Scene
from tonewright.io.read.reader import RAW_SUFFIXES
from tonewright.jobs.merge.shoot import group_files, is_merged, without_twins
from tonewright.studio.library import Entry, new_key
from tonewright.studio.tasks import holding

# Past this many bytes the oldest merges are deleted, and made again if they are needed.
DISK_BUDGET = 4_000_000_000


def as_frames(pictures: Sequence[Entry]) -> list[Entry]:
    """The pictures as a bracket's frames: in name order, and without RAW files' JPEG twins."""
    if any(each.frames for each in pictures):
        raise InputError("a merged bracket cannot be a frame of another; split it first")
    by_file = {each.file: each for each in _originals(pictures)}
    return [by_file[file] for file in as_bracket(list(by_file))]


def find_by_exif(pictures: Sequence[Entry]) -> list[list[Entry]]:
    """The brackets that `merge` would find. An unreadable file says so when it is shown."""
    by_file = {each.file: each for each in _originals(pictures) if not is_merged(each.file)}
    brackets = group_files(list(by_file)).brackets
    return [[by_file[file] for file in each] for each in brackets if len(each) <= MOST_FRAMES]


def hidden_by(brackets: Sequence[Entry], pictures: Sequence[Entry]) -> set[Entry]:
    """The pictures that these brackets stand in for: their frames, and those frames' twins."""
    frames = [frame for bracket in brackets for frame in bracket.frames]
    developed = {each for each in pictures if each.file.suffix.lower() not in RAW_SUFFIXES}
    twins = developed.difference(_originals([*frames, *developed]))
    return {*frames, *(each for each in twins if not is_merged(each.file))}


def _originals(pictures: Sequence[Entry]) -> list[Entry]:
    """The pictures without JPEG twins, by `path`: each dropped `file` has a folder of its own."""
    kept = set(without_twins([each.path for each in pictures]))
    return [each for each in pictures if each.path in kept]


@dataclass(frozen=True)
class _Kept:
    version: object
    file: Path
    without_pixels: Scene


class Merges:
    """A bracket is merged when it is first shown, and its radiance then waits on disk."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._merging = folder, Lock()
        self._kept: dict[str, _Kept] = {}
        """The oldest comes first."""

    def scene(self, bracket: Entry, version: object, options: dict[str, Any]) -> Scene:
        """The bracket's radiance. `version` changes with its frames, and with the `options`."""
        with holding(self._merging, f"Merging {len(bracket.frames)} frames"):
            kept = self._kept.get(bracket.key)
            if kept is not None and kept.version == version:
                return replace(kept.without_pixels, rgb=np.load(kept.file))
            scene = merge(bracket.files, **options)
            self._drop(bracket.key)
            self._keep(bracket.key, version, scene)
            return scene

    def _keep(self, key: str, version: object, scene: Scene) -> None:
        file = self._folder / f"{new_key()}.npy"
        try:
            np.save(file, scene.rgb)
        except OSError:
            # On a full disk the bracket is merged each time.
            file.unlink(missing_ok=True)
            return
        self._kept[key] = _Kept(version, file, replace(scene, rgb=scene.rgb[:0].copy()))
        for old in list(self._kept)[:-1]:
            if sum(each.file.stat().st_size for each in self._kept.values()) > DISK_BUDGET:
                self._drop(old)

    def _drop(self, key: str) -> None:
        if (kept := self._kept.pop(key, None)) is not None:
            kept.file.unlink(missing_ok=True)

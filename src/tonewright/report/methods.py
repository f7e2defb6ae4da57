"""The things compared: Tonewright's operators, and folders of other tools' pictures."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from tonewright.arrays import Array
from tonewright.errors import FileError, InputError
from tonewright.image.panorama import settle_panorama
from tonewright.image.scene import Scene
from tonewright.io.read.reader import find_images
from tonewright.jobs.plan import gather
from tonewright.metrics.pictures import read_picture, size_text
from tonewright.operators.registry import OPERATORS, load_operator, operator_files
from tonewright.pipeline import render
from tonewright.tone.controls import Controls

DEFAULT_OPERATORS = tuple(
    name for name, each in OPERATORS.items() if not each.slow and "view" not in each.options
)
NO_OPERATOR = "none"
_SEPARATORS = "_-. "
_FINISHED_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


class OperatorMethod:
    """An operator at its default settings, as `map` would write it to an 8-bit PNG."""

    def __init__(self, name: str, operator: str, model: Path | None = None) -> None:
        self.name = name
        self.files = operator_files(operator, model)
        self._operator = load_operator(operator, model)

    def picture(self, source: Path, scene: Scene) -> Array:
        return render(settle_panorama(scene), self._operator, Controls(), keep_alpha=False)


class FolderMethod:
    """Pictures named after their scenes, with or without one ending that they all share."""

    def __init__(self, name: str, folder: Path, sources: Sequence[Path]) -> None:
        self.name, self._folder = name, folder
        self._scene_stems = Counter(map(_stem, sources))
        scenes = {os.path.realpath(source) for source in sources}
        by_stem = defaultdict(list)
        for path in list_images(folder):
            if os.path.realpath(path) not in scenes:
                by_stem[_stem(path)].append(path)
        ending = self._shared_ending(list(by_stem))
        self._pictures = {stem: by_stem[stem + ending] for stem in self._scene_stems}
        self.files = [path for paths in self._pictures.values() for path in paths]

    def picture(self, source: Path, scene: Scene) -> Array:
        found = self._pictures[_stem(source)]
        if not found:
            raise FileError(self._folder, f"holds no picture of {source.name}")
        if self._scene_stems[_stem(source)] > 1:
            raise FileError(found[0], f"could show {source.name} or another scene of that name")
        if len(found) > 1:
            raise FileError(found[0], f"this or {found[1].name} could show {source.name}")
        picture = read_picture(found[0])
        if picture.shape[:2] != scene.rgb.shape[:2]:
            sizes = f"{size_text(picture)}, but its source is {size_text(scene.rgb)}"
            raise FileError(found[0], f"the picture is {sizes}")
        return picture

    def _shared_ending(self, stems: list[str]) -> str:
        """What most pictures' names add to their scenes' names, such as `_drago`."""
        endings = Counter(
            stem[cut:]
            for stem in stems
            for cut in range(1, len(stem) + 1)
            if stem[cut : cut + 1] in _SEPARATORS and stem[:cut] in self._scene_stems
        )
        if not endings:
            raise FileError(self._folder, "no picture in it is named after one of the scenes")
        best = sorted(each for each, count in endings.items() if count == max(endings.values()))
        if len(best) > 1 and best[0]:
            raise FileError(
                self._folder,
                f"has names that end in {best[0]!r} and in {best[1]!r}; give each set a folder",
            )
        return best[0]


Method = OperatorMethod | FolderMethod
"""Each has a `name`, a `picture` of a scene, and the `files` that its pictures depend on."""


def load_methods(
    sources: Sequence[Path],
    operators: Sequence[str] = (),
    models: Sequence[Path] = (),
    folders: Sequence[str] = (),
) -> list[Method]:
    """What the user asked to compare. Each of `folders` is FOLDER or NAME=FOLDER."""
    names = [name for name in operators or DEFAULT_OPERATORS if name != NO_OPERATOR]
    methods: list[Method] = [OperatorMethod(name, name) for name in names]
    for model in models:
        # Every training run gives its model the same file name, so the folder tells them apart.
        name = f"{model.resolve().parent.name}/{model.name}"
        methods.append(OperatorMethod(name, "natural", model))
    for text in folders:
        name, _, folder = text.partition("=")
        if not (name and folder) or os.path.isdir(text):  # noqa: PTH112 - Path.is_dir can raise
            name, folder = Path(text).resolve().name, text
        methods.append(FolderMethod(name, Path(folder), sources))
    if not methods:
        raise InputError("nothing to compare; add --operator, --model or --against")
    for name, count in Counter(method.name for method in methods).items():
        if count > 1:
            raise InputError(f"two methods are called {name}; name a folder as NAME=FOLDER")
    return methods


def find_scenes(folder: Path) -> list[Path]:
    """The folder's images, without Tonewright's outputs or a JPEG that lies beside its HDR file."""
    list_images(folder)
    found, problems = gather([folder])
    if problems:
        raise problems[0]
    hdr = [path for path in found if path.suffix.lower() not in _FINISHED_SUFFIXES]
    stems = set(map(_stem, hdr))
    return sorted({*hdr, *(path for path in found if _stem(path) not in stems)})


def list_images(folder: Path) -> list[Path]:
    if not (found := find_images(folder)):
        raise FileError(folder, "the folder holds no images")
    return found


def _stem(path: Path) -> str:
    return unicodedata.normalize("NFC", path.stem)

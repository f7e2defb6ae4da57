"""Score every method's picture of every scene."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tonewright.arrays import Floats, Pixels
from tonewright.errors import FileError, InputError, TonewrightError
from tonewright.image.scene import Scene
from tonewright.io.read.reader import read
from tonewright.metrics import tmqi_with_map
from tonewright.metrics.pictures import read_picture
from tonewright.metrics.pixfid import Inception, Reference
from tonewright.metrics.scorer import Scorer, Scores, mean_scores
from tonewright.report import views
from tonewright.report.methods import Method

PREVIEW_SIDE = 900

OnProblem = Callable[[TonewrightError], None]


@dataclass(frozen=True)
class Rendition:
    """One method's picture of one scene: its scores, and its images as data URLs."""

    scores: Scores
    preview: str
    fidelity_map: str
    crops: list[str]
    features: Floats | None


@dataclass
class SceneResult:
    name: str
    crops: list[views.Crop]
    renditions: dict[str, Rendition] = field(default_factory=dict)


class Comparison:
    """Collects scores and images one scene at a time, so that it holds one full-size scene."""

    def __init__(self, methods: Sequence[Method], scorer: Scorer, on_problem: OnProblem) -> None:
        self.methods, self.scorer = methods, scorer
        self.scenes: list[SceneResult] = []
        self.photographs = 0
        self._on_problem = on_problem
        self._inception: Inception | None = None
        self._reference: Reference | None = None

    def set_reference(self, photographs: Iterable[Path], inception: Inception) -> None:
        """Add pixFID against these photographs. Call it before adding scenes."""
        features = []
        for path in photographs:
            try:
                features.append(inception(read_picture(path)))
            except TonewrightError as error:
                self._on_problem(_naming(path, error))
        self._inception, self._reference = inception, Reference(features)
        self.photographs = len(features)

    def add(self, source: Path) -> None:
        try:
            scene = read(source)
            result = SceneResult(source.name, views.choose_crops(scene.rgb))
            for name, picture in pictures_of(source, scene, self.methods, self._on_problem):
                result.renditions[name] = self._assess(scene, picture, result.crops)
        except TonewrightError as error:
            self._on_problem(_naming(source, error))
            return
        if result.renditions:
            self.scenes.append(result)

    def complete_scenes(self) -> list[SceneResult]:
        """The scenes that every method has a picture of. Only they enter the means."""
        return [scene for scene in self.scenes if len(scene.renditions) == len(self.methods)]

    def means(self) -> dict[str, Scores]:
        scenes = [scene.renditions for scene in self.complete_scenes()]
        means = mean_scores([{name: each[name].scores for name in each} for each in scenes])
        if self._reference is not None:
            for name, scores in means.items():
                features = [cells for each in scenes if (cells := each[name].features) is not None]
                distance = self._reference.pixfid(features)
                scores.update(zip(("pixfid", "pixfid_low", "pixfid_high"), distance, strict=True))
        return means

    def _assess(self, scene: Scene, picture: Pixels, crops: list[views.Crop]) -> Rendition:
        index, fidelity = tmqi_with_map(scene, picture)
        return Rendition(
            scores=index._asdict() | self.scorer(picture),
            preview=views.preview(picture, PREVIEW_SIDE),
            fidelity_map=views.fidelity_preview(fidelity, PREVIEW_SIDE // 2),
            crops=[views.crop(picture, place) for place in crops],
            features=None if self._inception is None else self._inception(picture),
        )


def pictures_of(
    source: Path, scene: Scene, methods: Sequence[Method], on_problem: OnProblem
) -> Iterator[tuple[str, Pixels]]:
    """Each method's name and picture. A method that fails is reported and passed over."""
    for method in methods:
        try:
            yield method.name, method.picture(source, scene)
        except TonewrightError as error:
            on_problem(_naming(source, error))


def _naming(path: Path, error: TonewrightError) -> TonewrightError:
    """The error, with this file's name if it names none."""
    return FileError(path, error) if isinstance(error, InputError) else error

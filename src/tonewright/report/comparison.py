"""Make every method's picture of every scene, and score them or gather them for a blind study."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tonewright.arrays import Array
from tonewright.errors import FileError, TonewrightError
from tonewright.image.scene import Scene
from tonewright.io.read.reader import read
from tonewright.metrics import tmqi_with_map
from tonewright.metrics.pictures import read_picture
from tonewright.metrics.pixfid import Inception, Reference
from tonewright.metrics.scorer import Scorer, mean_scores
from tonewright.progress import report
from tonewright.report import views
from tonewright.report.methods import Method

_PREVIEW_SIDE, _STUDY_SIDE = 900, 1600


class Comparison:
    """Holds one full-size scene at a time. What fails is told to `on_problem`, and left out."""

    def __init__(self, methods: Sequence[Method], on_problem: Callable[[FileError], None]) -> None:
        self._methods, self._on_problem = methods, on_problem
        self.problems: list[str] = []
        self._inception: Inception | None = None
        self._reference: Reference | None = None
        self._photographs = 0

    def trials(self, sources: Iterable[Path]) -> list[dict[str, Any]]:
        """For each scene that every method has a picture of, the methods' names and data URLs."""
        trials = []
        for source in sources:
            with self._reporting_failure(source):
                pictures = [
                    (views.visible(name), views.preview(picture, _STUDY_SIDE))
                    for name, picture in self._pictures(source, read(source))
                ]
                if len(pictures) == len(self._methods):
                    trials.append({"image": views.visible(source.name), "pictures": pictures})
        return trials

    def set_reference(self, photographs: Iterable[Path], inception: Inception) -> None:
        """Add pixFID against these photographs to the scores."""
        features = []
        for path in photographs:
            with self._reporting_failure(path):
                features.append(inception(read_picture(path)))
        self._inception, self._reference = inception, Reference(features)
        self._photographs = len(features)

    def score(self, sources: Iterable[Path], scorer: Scorer) -> list[dict[str, Any]]:
        """Each scene's name and crops, and by method its scores and its images as data URLs."""
        scenes = []
        for source in sources:
            with self._reporting_failure(source):
                scene, renditions = read(source), {}
                crops = views.choose_crops(scene.rgb)
                for name, picture in self._pictures(source, scene):
                    index, fidelity = tmqi_with_map(scene, picture)
                    renditions[name] = {
                        "scores": index._asdict() | scorer(picture),
                        "preview": views.preview(picture, _PREVIEW_SIDE),
                        "fidelity_map": views.fidelity_preview(fidelity, _PREVIEW_SIDE // 2),
                        "crops": [views.crop(picture, place) for place in crops],
                        "features": self._inception and self._inception(picture),
                    }
                if renditions:
                    scenes.append({"name": source.name, "crops": crops, "renditions": renditions})
        return scenes

    def table(self, scenes: Sequence[dict[str, Any]], scorer: Scorer) -> dict[str, Any]:
        """What `--json` prints. Only scenes that every method has a picture of enter the means."""
        images = {
            scene["name"]: {name: each["scores"] for name, each in scene["renditions"].items()}
            for scene in scenes
        }
        complete = [scene for scene in scenes if len(scene["renditions"]) == len(self._methods)]
        means = mean_scores([images[scene["name"]] for scene in complete])
        if self._reference is not None:
            report("Summing up", 0, 1)
            for name, scores in means.items():
                own = [scene["renditions"][name]["features"] for scene in complete]
                keys = "pixfid", "pixfid_low", "pixfid_high"
                scores.update(zip(keys, self._reference.pixfid(own), strict=True))
        return {
            "niqe_model": scorer.niqe_model.name,
            "reference_photographs": self._photographs,
            "images_in_means": len(complete),
            "means": means,
            "images": images,
            "problems": self.problems,
        }

    def _pictures(self, source: Path, scene: Scene) -> Iterator[tuple[str, Array]]:
        for method in self._methods:
            with self._reporting_failure(source):
                yield method.name, method.picture(source, scene)

    @contextmanager
    def _reporting_failure(self, path: Path) -> Iterator[None]:
        """An error ends only the block. One that names no file is laid on `path`."""
        try:
            yield
        except TonewrightError as error:
            named, cause = error.args if isinstance(error, FileError) else (path, error)
            self._on_problem(FileError(named, cause))
            # A page gets passed on, so it names a file without the folders above it.
            self.problems.append(f"{Path(named).name}: {cause}")

"""The quality benchmark's measurements, each kept under a digest of the files that decide it."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from trials import measure_range

from tonewright import read
from tonewright.io.atomic import atomic_path
from tonewright.io.checksum import digest
from tonewright.metrics import tmqi
from tonewright.metrics.niqe import SHIPPED_MODEL
from tonewright.metrics.pictures import read_picture
from tonewright.metrics.pixfid import Inception, Reference
from tonewright.metrics.scorer import Scorer, Scores


class Judge:
    def __init__(
        self,
        cache: Path,
        photographs: Sequence[Path],
        published_niqe: Path | None,
        btmqi_model: Path | None,
    ) -> None:
        cache.mkdir(parents=True, exist_ok=True)
        self._cache, self._photographs = cache, photographs
        self._models = [path for path in (SHIPPED_MODEL, published_niqe, btmqi_model) if path]
        self._scorer = Scorer(btmqi_model=btmqi_model)
        self._published = Scorer(published_niqe) if published_niqe else None
        self._inception = Inception() if photographs else None

    def scores(self, scene: Path, picture: Path) -> Scores:
        def measure() -> Scores:
            pixels = read_picture(picture)
            scores = tmqi(read(scene), pixels)._asdict() | self._scorer(pixels)
            if self._published:
                scores["published_niqe"] = self._published(pixels)["niqe"]
            return scores | measure_range(pixels / 257)._asdict()

        return self._remembered([scene, picture, *self._models], measure)

    def pixfid(self, pictures: Sequence[Path]) -> Scores:
        def measure() -> Scores:
            features = map(self._inception, map(read_picture, pictures))
            return self._reference.pixfid(features)._asdict()

        return self._remembered([*pictures, *self._photographs], measure) if self._inception else {}

    @cached_property
    def _reference(self) -> Reference:
        return Reference(map(self._inception, map(read_picture, self._photographs)))

    def _remembered(self, files: Sequence[Path], measure: Callable[[], Scores]) -> Scores:
        path = self._cache / f"{digest(files)}.json"
        if not path.exists():
            text = json.dumps(measure())
            with atomic_path(path) as partial:
                partial.write_text(text)
        return json.loads(path.read_text())

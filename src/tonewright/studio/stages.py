"""The pipeline of `map`, with each step's result kept, so that a slider repeats only `apply`."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from tonewright.image.backdrop import Colour
from tonewright.image.fringes import defringed
from tonewright.image.geometry import AUTO, Geometry
from tonewright.image.panorama import settle_panorama
from tonewright.image.reframe import levelled, placement
from tonewright.image.scene import Scene
from tonewright.image.strips import reporting
from tonewright.io.read.reader import read
from tonewright.io.write.background import BLACK
from tonewright.jobs.settings import Settings
from tonewright.operators.base import Operator, tileable
from tonewright.operators.registry import OPERATORS, VIEW, load_operator
from tonewright.pipeline import prepare
from tonewright.studio import draft
from tonewright.studio.brackets import Merges
from tonewright.studio.draft import shrink
from tonewright.studio.library import MEGABYTE, Library, version
from tonewright.studio.messages import READING
from tonewright.studio.tasks import holding
from tonewright.tone.denoise import denoised
from tonewright.tone.development import Development
from tonewright.tone.field import ToneField
from tonewright.tone.look import is_look, load_look
from tonewright.tone.reduce import reduce
from tonewright.tone.white_balance import WhiteBalancer, balanced

Value = TypeVar("Value")
# So that tiny results do not pile up without end.
_LEAST_CHARGE = 1 << 16


class Cache:
    """Costly results, within a budget of bytes. Those used longest ago go first."""

    def __init__(self, budget: int, *, always_keep: int = 1) -> None:
        """The `always_keep` results that were used last stay, even if they pass the budget."""
        self._budget, self._always_keep = budget, always_keep
        self._kept: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = Lock()

    def get(
        self,
        key: Hashable,
        make: Callable[[], Value],
        guard: AbstractContextManager | None = None,
        *,
        keep: bool = True,
    ) -> Value:
        """The kept result, or a new one from `make`.

        That runs within `guard`, so a second thread that needs the same result waits for it.
        Without `keep`, the call changes nothing about what is kept.
        """
        if (value := self.find(key, keep)) is not None:
            return value
        with guard or nullcontext():
            if (value := self.find(key, keep)) is None:
                value = make()
                if keep:
                    self._store(key, value)
        return value

    def find(self, key: Hashable, touch: bool = True) -> Any:
        """None if nothing is kept under the key."""
        with self._lock:
            if key not in self._kept:
                return None
            if touch:
                self._kept.move_to_end(key)
            return self._kept[key][0]

    def latest_first(self) -> list[Any]:
        with self._lock:
            return [value for value, _ in reversed(self._kept.values())]

    def _store(self, key: Hashable, value: object) -> None:
        with self._lock:
            self._kept[key] = value, max(_bytes_of(value), _LEAST_CHARGE)
            self._kept.move_to_end(key)
            while (
                len(self._kept) > self._always_keep
                and sum(size for _, size in self._kept.values()) > self._budget
            ):
                self._kept.popitem(last=False)


def _bytes_of(value: object) -> int:
    if is_dataclass(value):
        return sum(_bytes_of(getattr(value, field.name)) for field in fields(value))
    return value.nbytes if isinstance(value, np.ndarray) else 0


@dataclass(frozen=True)
class Source:
    """A scene as it was read. `key` tells it from every other."""

    key: tuple
    scene: Scene
    over_black: bool
    """The export loses the scene's alpha, and has black behind it."""
    keep: bool
    """A thumbnail must not push the picture being edited out of memory."""

    @property
    def is_from_camera(self) -> bool:
        return self.scene.exposure is not None and self.scene.exposure.kind == "camera"


@dataclass(frozen=True)
class Mapped:
    """The operator's result, and what the scene had been through."""

    key: tuple
    field: ToneField
    shape: tuple[int, int]
    development: Development
    geometry: Geometry
    rough: bool = False

    def is_for(self, settings: Settings) -> bool:
        same = (self.development, self.geometry) == (settings.development, settings.geometry)
        return same and not self.rough


class Stages:
    def __init__(self, library: Library) -> None:
        self._library, self._merges = library, Merges(library.new_scratch_folder())
        self._scenes = Cache(600 * MEGABYTE)
        self._proxies = Cache(100 * MEGABYTE)
        self._balancers = Cache(0, always_keep=1)
        self._denoised = Cache(0, always_keep=1)
        # Both sides of a comparison are in use at once.
        self._prepared = Cache(0, always_keep=2)
        self._fields = Cache(150 * MEGABYTE, always_keep=2)
        self._overviews = Cache(30 * MEGABYTE, always_keep=2)
        self._finishes = Cache(50 * MEGABYTE, always_keep=6)
        self._levels = Cache(MEGABYTE)
        self._reading, self._shrinking, self._preparing = Lock(), Lock(), Lock()
        self._operating: defaultdict[str, Lock] = defaultdict(Lock)

    def source(
        self, picture: str, settings: Settings, behind: Colour | None, *, keep: bool
    ) -> Source:
        """Read a picture, or merge a bracket."""
        entry = self._library.picture(picture)
        how = {name: getattr(settings, name) for name in READING}
        how["ocio"] = settings.input_ocio
        how |= asdict(settings.merging) if entry.frames else {}
        files = [version(each) for each in how.values() if isinstance(each, Path)]
        key = (entry.key, entry.version(), *how.values(), *files)
        scene = self._scenes.get(
            key,
            lambda: (
                self._merges.scene(entry, key, how) if entry.frames else read(entry.file, **how)
            ),
            holding(self._reading, "Reading"),
            keep=keep,
        )
        return Source(key, scene, scene.alpha is not None and behind == BLACK, keep)

    def small(self, source: Source) -> Source:
        """A copy of the source with no more pixels than a draft."""
        height, width = source.scene.rgb.shape[:2]
        scale = min((draft.DRAFT_PIXELS / (height * width)) ** 0.5, 1)
        size = (max(1, round(side * scale)) for side in (width, height))
        guard = holding(self._shrinking, "Rendering")
        proxy = self._proxies.get(
            source.key, lambda: shrink(source.scene, *size), guard, keep=source.keep
        )
        return replace(source, key=(source.key, "small"), scene=proxy, keep=False)

    def balancer(self, source: Source) -> WhiteBalancer:
        return self._balancers.get(
            source.key, lambda: WhiteBalancer(source.scene), keep=source.keep
        )

    def denoised_if_ready(self, source: Source, settings: Settings) -> Scene | None:
        return self._denoised.find(_cleaning(source, settings))

    def is_prepared(self, source: Source, settings: Settings) -> bool:
        return self._prepared.find(_preparation(source, settings)) is not None

    def prepared(self, source: Source, settings: Settings) -> Scene:
        """The scene after `prepare`: developed, and in its frame."""

        def make() -> Scene:
            clean = self._clean(source, settings)
            rest = replace(settings.development, denoise=0)
            scene = prepare(clean, settings.metering, rest, settings.geometry, settings.preset)
            return settle_panorama(scene, settings.panorama)

        guard = holding(self._preparing, "Preparing")
        return self._prepared.get(_preparation(source, settings), make, guard, keep=source.keep)

    def levelled(self, source: Source, settings: Settings) -> Settings:
        """The settings with the numbers that `prepare` would find for a perspective of auto."""
        if settings.geometry.perspective != AUTO:
            return settings

        def find() -> Geometry:
            scene = balanced(self._clean(source, settings), settings.development)
            return levelled(scene, settings.geometry)

        key, guard = _preparation(source, settings), holding(self._preparing, "Finding lines")
        return replace(settings, geometry=self._levels.get(key, find, guard))

    def _clean(self, source: Source, settings: Settings) -> Scene:
        """The first steps of `prepare`, which are too slow to repeat for each new frame."""

        def make() -> Scene:
            scene = defringed(source.scene) if settings.geometry.lens else source.scene
            return denoised(scene, settings.development.denoise)

        return self._denoised.get(_cleaning(source, settings), make, keep=source.keep)

    def mapped(self, source: Source, settings: Settings) -> Mapped:
        """Run the operator on the prepared scene."""
        key = _mapping(source, settings), settings.development, settings.geometry

        def operate() -> Mapped:
            scene, operator = (
                self.prepared(source, settings),
                _operator(*_operator_choice(settings)),
            )
            reduced = reduce(
                scene, operator.spec, full_size=settings.full_size, over_black=source.over_black
            )
            # An operator reports its own progress.
            with reporting(None):
                field = (tileable(operator).unlifted if settings.full_size else operator)(reduced)
            return Mapped(key, field, scene.rgb.shape[:2], settings.development, settings.geometry)

        guard = holding(self._operating[settings.operator], "Mapping")
        return self._fields.get(key, operate, guard, keep=source.keep)

    def for_draft(self, source: Source, settings: Settings) -> Mapped:
        """The settings' own field if it is kept, and else the latest that covers their frame."""
        mapping, shape = _mapping(source, settings), source.scene.rgb.shape[:2]
        alike = [each for each in self._fields.latest_first() if each.key[0] == mapping]
        if not alike:
            return self.mapped(source, settings)
        alike.sort(key=lambda each: (not each.is_for(settings), each.geometry != settings.geometry))
        wanted = placement(shape, settings.geometry)
        covering = (each for each in alike if draft.covers(placement(shape, each.geometry), wanted))
        return next(covering, None) or self.overview(source, settings)

    def overview(self, source: Source, settings: Settings) -> Mapped:
        """A rough field of the whole source, for a draft that leaves the frames mapped so far."""
        aim = {"metering": settings.metering, "preset": settings.preset}
        quick = Settings.of(**aim, denoise=0, lens=settings.geometry.lens)
        if not OPERATORS[settings.operator].slow:
            chosen = ("operator", "model", "view", "ocio")
            quick = replace(quick, **{name: getattr(settings, name) for name in chosen})
        key = _mapping(source, quick), quick.geometry, "overview"
        return self._overviews.get(
            key, lambda: replace(self.mapped(self.small(source), quick), key=key, rough=True)
        )

    def finished(self, source: Source, mapped: Mapped, settings: Settings) -> ToneField:
        """The field with the look and the detail control, which need no run of the operator."""
        field, detail = mapped.field, settings.controls.detail
        look = load_look(settings.model) if settings.model and is_look(settings.model) else None
        key = mapped.key, look
        if look is not None:
            field = self._finishes.get(key, lambda: look.finish(mapped.field), keep=source.keep)
        return self._finishes.get(
            (key, detail), lambda: field.with_detail(detail), keep=source.keep
        )


def _cleaning(source: Source, settings: Settings) -> tuple:
    return source.key, settings.development.denoise, settings.geometry.lens


def _preparation(source: Source, settings: Settings) -> tuple:
    """All that decides a prepared scene."""
    aim = settings.metering, settings.preset
    return source.key, *aim, settings.development, settings.geometry, settings.panorama


def _mapping(source: Source, settings: Settings) -> tuple:
    """All that decides a field, besides the development and the geometry."""
    options = settings.metering, settings.preset, settings.panorama, settings.full_size
    return source.key, source.over_black, _operator_choice(settings), *options


def _operator_choice(settings: Settings) -> tuple:
    """The arguments of `_operator`. A look is left out, since it is applied afterwards."""
    model = None if settings.model is None or is_look(settings.model) else settings.model
    ocio = settings.ocio if settings.operator == VIEW else None
    versions = tuple(version(file) for file in (model, ocio) if file)
    return settings.operator, model, settings.steps, settings.seed, settings.view, ocio, versions


@lru_cache(maxsize=4)
def _operator(
    name: str,
    model: Path | None,
    steps: int | None,
    seed: int,
    view: str | None,
    ocio: Path | None,
    _versions: tuple[str, ...],
) -> Operator:
    return load_operator(name, model, steps=steps, seed=seed, view=view, ocio=ocio)

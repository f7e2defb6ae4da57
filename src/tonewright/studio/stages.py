"""The pipeline of `map`, with each step's result kept, so that a slider repeats only `apply`."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from functools import lru_cache, partial
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, Self, TypeVar

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Array, Planes
from tonewright.brackets.merge import merge
from tonewright.image.development import AUTO, Development, Geometry
from tonewright.image.fringes import defringed
from tonewright.image.kernels.loop import as_float32
from tonewright.image.panorama import settle_panorama
from tonewright.image.quantise import Colour
from tonewright.image.reframe import Placement, each_image, levelled, placement
from tonewright.image.resample import area_average
from tonewright.image.rows import Image, Rows, cropped, whole
from tonewright.image.scene import Scene
from tonewright.image.sharpen import REACH, amount_for, sharpened
from tonewright.image.strips import reporting, widened
from tonewright.io.colorspace.primaries import from_rec709
from tonewright.io.read.reader import read
from tonewright.io.write.pixels import BLACK
from tonewright.jobs.settings import Settings
from tonewright.operators.base import Operator, tileable
from tonewright.operators.registry import VIEW, load_operator
from tonewright.pipeline import picture_rows, prepare
from tonewright.progress import report
from tonewright.studio.library import MEGABYTE, Entry, version
from tonewright.studio.messages import READING
from tonewright.tone.apply import shaded_rows
from tonewright.tone.denoise import denoised
from tonewright.tone.field import ToneField
from tonewright.tone.framing import EMPTY_ALPHA
from tonewright.tone.look import is_look, load_look
from tonewright.tone.reduce import reduce
from tonewright.tone.white_balance import WhiteBalancer, balanced

Value = TypeVar("Value")
Box = tuple[int, int, int, int]
"""Left, top, width and height."""
# Two cores render this many within a slider's 100 ms, with time left to show them.
DRAFT_PIXELS = 400_000
# So that tiny results do not pile up without end.
_MOST_KEPT = 64
_POLL_SECONDS = 0.02
_LARGEST_ROOT = np.float32(0.999 * FLOAT_MAX**0.25)
_BYTES = np.dtype(np.uint8)


class Cache:
    """Costly results, within a budget of bytes. Those used longest ago go first."""

    def __init__(self, budget: int = 0, stage: str = "Rendering", *, always_keep: int = 1) -> None:
        """The `always_keep` results that were used last stay, even if they pass the budget."""
        self._budget, self._stage, self._always_keep = budget, stage, always_keep
        self._kept: dict[Hashable, tuple[Any, int]] = {}
        self._lock, self._queues = Lock(), defaultdict[str, Lock](Lock)

    def get(
        self, key: Hashable, make: Callable[[], Value], keep: bool = True, queue: str = ""
    ) -> Value:
        """The kept result, or a new one from `make`. Without `keep`, what is kept stays as it is.

        The threads of one `queue` make results in turn, so that none is made twice.
        """
        with ExitStack() as held:
            if (value := self.find(key)) is None:
                # Reporting raises once the work is cancelled, which then never starts.
                while not self._queues[queue].acquire(timeout=_POLL_SECONDS):
                    report(self._stage, 0, 0)
                held.callback(self._queues[queue].release)
                report(self._stage, 0, 0)
                value = make() if (value := self.find(key)) is None else value
            return self.store(key, value) if keep else value

    def find(self, key: Hashable) -> Any:
        """None if nothing is kept under the key."""
        with self._lock:
            return self._kept.get(key, (None, 0))[0]

    def latest_first(self) -> list[Any]:
        with self._lock:
            return [value for value, _ in reversed(self._kept.values())]

    def store(self, key: Hashable, value: Value) -> Value:
        with self._lock:
            self._kept.pop(key, None)
            self._kept[key] = value, max(_bytes_of(value), self._budget // _MOST_KEPT)
            for oldest in list(self._kept)[: -self._always_keep]:
                if sum(size for _, size in self._kept.values()) >= self._budget:
                    del self._kept[oldest]
        return value


def _bytes_of(value: object) -> int:
    if is_dataclass(value):
        return sum(_bytes_of(getattr(value, field.name)) for field in fields(value))
    return value.nbytes if isinstance(value, np.ndarray) else 0


MERGES = Cache(4000 * MEGABYTE)  # On disk.
_SCENES = Cache(600 * MEGABYTE, "Reading")
_SMALL_COPIES = Cache(100 * MEGABYTE)
_BALANCERS = Cache()
_DENOISED = Cache(0, "Preparing")
_LEVELS = Cache(MEGABYTE, "Finding lines")
# Both sides of a comparison are in use at once.
_PREPARED = Cache(0, "Preparing", always_keep=2)
_FIELDS = Cache(150 * MEGABYTE, "Mapping", always_keep=2)
_FINISHES = Cache(50 * MEGABYTE, always_keep=6)


@dataclass(frozen=True)
class Mapped:
    """The operator's result, and what the scene had been through."""

    key: tuple
    field: ToneField
    development: Development | None
    """None for a rough field, which is that of no settings."""
    geometry: Geometry

    def is_for(self, settings: Settings) -> bool:
        return (self.development, self.geometry) == (settings.development, settings.geometry)


@dataclass(frozen=True)
class Stages:
    """One picture under one set of settings. Each method gives the result of a step."""

    scene: Scene
    """As it was read."""
    key: tuple
    """Tells that scene from every other."""
    settings: Settings
    behind: Colour | None
    """What takes the place of the scene's alpha in the export. None keeps it."""
    keep: bool
    """A thumbnail must not push the picture being edited out of memory."""

    @classmethod
    def of(cls, entry: Entry, settings: Settings, behind: Colour | None, keep: bool) -> Self:
        """Read a picture, or merge a bracket."""
        how = {name: getattr(settings, name) for name in READING}
        how["ocio"] = settings.input_ocio
        how |= asdict(settings.merging) if entry.frames else {}
        named = [each for each in how.values() if isinstance(each, Path)]
        key = entry.key, version(*entry.files, *named), *how.values()

        def load() -> Scene:
            if not entry.frames:
                return read(entry.file, **how)
            if (scene := MERGES.find(key)) is None:
                report(f"Merging {len(entry.frames)} frames", 0, 0)
                scene = merge(entry.files, **how)
                # On a full disk the bracket is merged each time.
                with suppress(OSError):
                    scene = MERGES.store(key, _on_disk(scene))
            return scene

        return cls(_SCENES.get(key, load, keep), key, settings, behind, keep)

    def changed(self, **values: Any) -> Self:
        """The same picture, with these options set."""
        return replace(self, settings=Settings.of(**self.settings.flat() | values))

    def small(self) -> Self:
        """The same for a copy of the scene that has no more pixels than a draft."""
        height, width = self.scene.rgb.shape[:2]
        scale = min((DRAFT_PIXELS / (height * width)) ** 0.5, 1)
        size = (max(1, round(side * scale)) for side in (width, height))
        copy = _SMALL_COPIES.get(self.key, lambda: shrink(self.scene, *size), self.keep)
        return replace(self, scene=copy, key=(self.key, "small"), keep=False)

    def frame(self, geometry: Geometry | None = None) -> Placement:
        """Where the settings' frame, or that of this geometry, lies in the scene."""
        return placement(self.scene.rgb.shape[:2], geometry or self.settings.geometry)

    def balancer(self) -> WhiteBalancer:
        return _BALANCERS.get(self.key, lambda: WhiteBalancer(self.scene), self.keep)

    def denoised(self, *, if_ready: bool = False) -> Any:
        """The first steps of `prepare`, which are too slow to repeat for each new frame."""
        amount, lens = self.settings.development.denoise, self.settings.geometry.lens
        key, scene = (self.key, amount, lens), self.scene
        if if_ready:
            return _DENOISED.find(key)
        return _DENOISED.get(
            key, lambda: denoised(defringed(scene) if lens else scene, amount), self.keep
        )

    def levelled(self) -> Self:
        """The same, with the numbers that `prepare` would find for a perspective of auto."""
        development, geometry = self.settings.development, self.settings.geometry
        if geometry.perspective != AUTO:
            return self
        geometry = _LEVELS.get(
            self._preparation, lambda: levelled(balanced(self.denoised(), development), geometry)
        )
        return replace(self, settings=replace(self.settings, geometry=geometry))

    def is_prepared(self) -> bool:
        return _PREPARED.find(self._preparation) is not None

    def prepared(self) -> Scene:
        """The scene after `prepare`: developed, and in its frame."""
        settings = self.settings

        def make() -> Scene:
            clean, rest = self.denoised(), replace(settings.development, denoise=0)
            scene = prepare(clean, settings.metering, rest, settings.geometry, settings.preset)
            return settle_panorama(scene, settings.panorama)

        return _PREPARED.get(self._preparation, make, self.keep)

    def mapped(self) -> Mapped:
        """Run the operator on the prepared scene."""
        settings, full_size = self.settings, self.settings.full_size
        key = self.mapping, settings.development, settings.geometry

        def make() -> Mapped:
            scene, operator = self.prepared(), _operator(self._operator_choice)
            reduced = reduce(scene, operator.spec, full_size=full_size, over_black=self._over_black)
            # An operator reports its own progress.
            with reporting(None):
                field = (tileable(operator).unlifted if full_size else operator)(reduced)
            return Mapped(key, field, settings.development, settings.geometry)

        return _FIELDS.get(key, make, self.keep, queue=settings.operator)

    def mapped_before(self) -> list[Mapped]:
        """The kept fields that differ at most in development and geometry, the latest first."""
        mapping = self.mapping
        return [each for each in _FIELDS.latest_first() if each.key[0] == mapping]

    def finished(self, mapped: Mapped) -> ToneField:
        """The field with the look and the detail control, which need no run of the operator."""
        model, detail, field = self.settings.model, self.settings.controls.detail, mapped.field
        if look := load_look(model) if model and is_look(model) else None:
            field = _FINISHES.get((mapped.key, look), partial(look.finish, field), self.keep)
        key = mapped.key, look, detail
        return _FINISHES.get(key, partial(field.with_detail, detail), self.keep)

    def picture(self, scene: Scene, field: ToneField, size: int | None = None) -> Rows:
        """What `map` would render from this scene and its `finished` field."""
        return picture_rows(
            scene,
            field,
            replace(self.settings.controls, detail=1.0),
            size=size,
            dtype=_BYTES,
            keep_alpha=self.behind != BLACK,
            primaries=from_rec709(self.settings.gamut),
            background=self.behind,
        )

    def part_of_picture(self, field: ToneField, box: Box) -> Array:
        """A box of the prepared scene's `picture`, without the work of the columns beside it."""
        region = slice(box[1], box[1] + box[3]), slice(box[0], box[0] + box[2])
        scene, controls = self.prepared(), replace(self.settings.controls, detail=1.0)
        alpha = None if self.behind == BLACK else scene.alpha
        if alpha is not None and self.behind is not None:
            # The dither of a picture that is laid over a colour starts at its corner.
            return whole(cropped(self.picture(scene, field), region))
        rendition = None if scene.exposure is None else scene.exposure.rendition
        shade = partial(
            shaded_rows, rendition=rendition, primaries=from_rec709(self.settings.gamut)
        )
        if not (amount := amount_for(scene, controls.sharpen)):
            return whole(shade(scene.rgb, alpha, field, controls, _BYTES, region=region))
        wider, inner = zip(*map(widened, region, (REACH, REACH), scene.rgb.shape), strict=False)
        shaded = shade(scene.rgb, alpha, field, controls, np.dtype(np.float32), region=wider)
        return whole(sharpened(shaded, amount, _BYTES, (wider[0].start, wider[1].start)))[inner]

    @property
    def mapping(self) -> tuple:
        """All that decides a field, besides the development and the geometry."""
        options = attrgetter("metering", "preset", "panorama", "full_size")(self.settings)
        return self.key, self._over_black, self._operator_choice, options

    @property
    def _preparation(self) -> tuple:
        """All that decides a prepared scene."""
        options = attrgetter("metering", "preset", "development", "geometry", "panorama")
        return self.key, options(self.settings)

    @property
    def _over_black(self) -> bool:
        return self.scene.alpha is not None and self.behind == BLACK

    @property
    def _operator_choice(self) -> tuple:
        """All that decides an operator. A look is left out, since it is applied afterwards."""
        settings = self.settings
        model = None if settings.model is None or is_look(settings.model) else settings.model
        ocio = settings.ocio if settings.operator == VIEW else None
        files = version(*filter(None, (model, ocio)))
        return settings.operator, model, settings.steps, settings.seed, settings.view, ocio, files


@lru_cache(maxsize=4)
def _operator(choice: tuple) -> Operator:
    name, model, steps, seed, view, ocio, _ = choice
    return load_operator(name, model, steps=steps, seed=seed, view=view, ocio=ocio)


def _on_disk(scene: Scene) -> Scene:
    """The scene with its light in a nameless file, which lasts as long as the scene does."""
    with TemporaryFile() as file:
        scene.rgb.tofile(file)
        mapped = np.memmap(file, scene.rgb.dtype, "c", shape=scene.rgb.shape)
    return replace(scene, rgb=np.asarray(mapped))


def shrink(scene: Scene, width: int, height: int) -> Scene:
    """A smaller copy of the scene, for drafts and thumbnails.

    It averages fourth roots, which is close to shrinking the finished picture. Averaging the light
    itself would make every highlight swell.
    """
    shapes, alpha = (scene.rgb.shape[:2], (height, width)), scene.alpha

    def roots(image: Image, strip: slice) -> Planes:
        light = as_float32(image[strip])
        # A wide-gamut colour keeps its negative channel.
        planes = cv2.split(np.copysign(np.sqrt(np.sqrt(np.abs(light))), light))
        if alpha is None:
            return [*planes, np.ones((len(light), 1), np.float32)]
        # The root of the straight colour, weighted by its alpha.
        opacity = as_float32(alpha[strip]).clip(0, 1)
        weight = np.where(opacity > EMPTY_ALPHA, opacity**0.75, 0)
        return [*(plane * weight for plane in planes), opacity]

    def shrunk(image: Image) -> Array:
        if len(image.shape) == 2:
            return area_average(lambda strip: [as_float32(image[strip])], 1, *shapes)[0]
        *planes, opacity = area_average(partial(roots, image), 4, *shapes)[..., None]
        root = np.dstack(planes) / np.maximum(opacity, EMPTY_ALPHA)
        root = root.clip(-_LARGEST_ROOT, _LARGEST_ROOT)
        return np.copysign(np.square(np.square(root)), root) * opacity.clip(0, 1)

    return each_image(scene, shrunk)

"""The first pass: from the full image to luminance at the working size."""

import functools
import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from tonewright.arrays import FLOAT_MAX, Array, smoothstep
from tonewright.image.filters import area_resize
from tonewright.image.kernels.loop import run
from tonewright.image.panorama import looks_like_panorama, poles_converge, telling_columns
from tonewright.image.resample import area_average
from tonewright.image.rgb import luminance as luminance_of
from tonewright.image.rows import Rows, cropped
from tonewright.image.scene import AnyScene, StatedExposure, StreamedScene
from tonewright.io.read.linearise import is_opaque
from tonewright.tone.coverage import brightest_luma, code_step, noise_floor, without_outliers
from tonewright.tone.curve import Curve, fit_curve, fit_robust_curve, stated_curve
from tonewright.tone.framing import WHOLE, Framing, fourth_root, frame
from tonewright.tone.spec import SIDE_MULTIPLE, OperatorSpec

_MAX_ASPECT = 16
# A noise floor counts for little in the exposure, and lies in the curve's toe, which flattens it.
_FLOOR_WEIGHT, _TOE_OVER_NOISE = 0.25, 25.0
# The share of the frame at which it starts to raise the toe, and fully does.
_FLOOR_SHARE = (0.02, 0.15)
# Along each side: the pixels that tell the colour, and whether the light was stored as codes.
_SAMPLES = 256
# As fourth roots of light. Less than these is grain, which the operator must see.
# A hot pixel's over every neighbour's: where those are even, and where they are most uneven.
_HOT = 2.5**0.25, 1000**0.25
# Every neighbour's over a dead pixel's.
_DEAD = 10**0.25


@dataclass(frozen=True)
class Reduced:
    """What an operator sees of a scene."""

    luminance: Array
    coverage: Array
    """How much each pixel counts in the image's statistics, from 0 to 1."""
    curve: Curve
    window: tuple[slice, slice] = (WHOLE, WHOLE)
    """The part of the full image that this shows. The rest is empty."""
    wraps: bool = False
    """The left and right edges meet."""
    code: float = 0.0
    """The step between the darkest values of a quantised image. 0 if they are continuous."""
    bar_light: float = 0.0
    """As in `Framing`."""
    exposure: StatedExposure | None = None
    """What the file states, if the operator follows that. It holds no rendition."""
    rendition: "Reduced | None" = None
    """The ordinary picture of a gain-map photograph."""
    colour: Array | None = None
    """A small map of RGB over luminance. None is grey."""
    preset: str | None = None
    """As in `Scene`."""

    @cached_property
    def compressed(self) -> Array:
        return self.curve(self.luminance)

    @cached_property
    def light(self) -> Array:
        """The compressed luminance in natural-log units, with white near 0."""
        return (self.compressed - 1) * np.float32(self.curve.span)

    def shrunk(self, factor: int) -> "Reduced":
        """The scene with the same curve, averaged down as the full image was."""
        if factor == 1:
            return self
        shape = [side // factor for side in self.coverage.shape]
        root = area_resize(np.sqrt(np.sqrt(self.luminance)), *shape)
        coverage = area_resize(self.coverage, *shape)
        return replace(self, luminance=(root * root) * (root * root), coverage=coverage)

    def within_codes(self, luma: Array) -> Array:
        """The luma, held down wherever the steps of quantised light would show."""
        return np.minimum(luma, brightest_luma(self.luminance, self.code)) if self.code else luma

    @classmethod
    def fit(
        cls, luminance: Array, spec: OperatorSpec, weight: Array | None = None, code: float = 0.0
    ) -> "Reduced":
        """Fit the curve to luminance that is already at the working size."""
        coverage = _coverage(luminance, weight)
        if spec.compression != "robust":
            return cls(luminance, coverage, fit_curve(luminance[coverage > 0.25], spec))
        noise = 0.0
        if spec.noise_floor and (floor := noise_floor(luminance, coverage)).any():
            noise = float(np.average(luminance, weights=floor))
            noise *= float(smoothstep(floor.mean(), *_FLOOR_SHARE))
            coverage = coverage * _FLOOR_WEIGHT**floor
        coverage = without_outliers(luminance, coverage, code)
        curve = fit_robust_curve(luminance, coverage, spec).with_toe(_TOE_OVER_NOISE * noise)
        return cls(luminance, coverage, curve, code=code)


def working_shape(height: int, width: int, working_size: int) -> tuple[int, int]:
    """The shape with about the image's proportions and the area of a `working_size` square."""
    stretch = math.sqrt(min(max(width / height, 1 / _MAX_ASPECT), _MAX_ASPECT))
    rows, columns = (
        max(1, round(side / SIDE_MULTIPLE)) * SIDE_MULTIPLE
        for side in (working_size / stretch, working_size * stretch)
    )
    return rows, columns


def reduce(
    scene: AnyScene, spec: OperatorSpec, *, full_size: bool = False, over_black: bool = False
) -> Reduced:
    """Shrink the scene's luminance to the working size, unless `full_size`, and fit its curve.

    With `over_black` that is the premultiplied light, emission included, and not the surfaces'.
    """
    framing = frame(scene, spec, over_black=over_black)
    return reduce_framed(scene, framing, spec, full_size=full_size)


def reduce_framed(
    scene: AnyScene, framing: Framing, spec: OperatorSpec, *, full_size: bool = False
) -> Reduced:
    """`reduce`, in one pass over the window."""
    rgb = cropped(scene.rgb, framing.window)
    alpha = scene.alpha if framing.uses_alpha else None
    alpha = None if alpha is None else cropped(alpha, framing.window)
    height, width = rgb.shape[:2]
    rows, columns = (
        (height, width) if full_size else working_shape(height, width, spec.working_size)
    )

    samples = np.zeros((_SAMPLES, _SAMPLES, 3), np.float32)
    down, across = (
        (2 * np.arange(_SAMPLES) + 1) * side // (2 * _SAMPLES) for side in rgb.shape[:2]
    )

    def root_and_weight(strip: slice) -> tuple[Array, Array]:
        around = slice(max(strip.start - 1, 0), min(strip.stop + 1, height))
        inner = slice(strip.start - around.start, strip.stop - around.start)
        light, opacity = rgb[around], None if alpha is None else alpha[around]
        taken = slice(*np.searchsorted(down, [strip.start, strip.stop]))
        samples[taken] = light[down[taken, None] - around.start, across]
        padded = np.empty((strip.stop - strip.start + 2, width + 2), np.float32)
        roots = padded[1 - inner.start :][: len(light), 1:-1]
        run(fourth_root, roots, light, opacity if framing.glow is None else None)
        root = _despeckled(padded, strip, height, framing.wraps)
        if opacity is not None:
            weight = run(_weight, np.empty_like(root), roots[inner], opacity[inner], framing.glow)
        elif roots[inner].min() > 0:
            return root, np.ones((len(root), 1), np.float32)
        else:
            weight = run(_weight, np.empty_like(root), roots[inner], 1.0, None)
        return root * weight, weight

    no_larger = (min(rows, height), min(columns, width))
    root, weight = (
        area_resize(area_resize(each, rows, each.shape[1]), rows, columns)
        for each in area_average(root_and_weight, 2, (height, width), no_larger)
    )
    root = np.minimum(_unweighted(root, weight), np.float32(0.999 * FLOAT_MAX**0.25))
    luminance, exposure = np.square(np.square(root)), scene.exposure if spec.stated else None
    if exposure is not None and exposure.is_certain:
        reduced = Reduced(luminance, _coverage(luminance, weight), stated_curve(exposure.white))
    else:
        reduced = Reduced.fit(
            luminance, spec, weight, scene.code_step or code_step(samples[..., 1])
        )
        reduced = replace(reduced, colour=_colour_map(samples))
    rendition = None
    if exposure is not None and exposure.rendition is not None:
        picture, exposure = exposure.rendition, replace(exposure, rendition=None)
        ordinary = replace(scene, rgb=picture, exposure=exposure)  # type: ignore[arg-type]
        rendition = reduce_framed(ordinary, framing, spec, full_size=full_size)
    return replace(
        reduced,
        window=framing.window,
        wraps=framing.wraps,
        bar_light=framing.bar_light,
        exposure=exposure,
        rendition=rendition,
        preset=scene.preset,
    )


def _colour_map(samples: Array) -> Array:
    # As roots, so that neither a glint nor the noise of black decides the colour around it.
    roots = np.sqrt(np.maximum(samples, 0))
    small = cv2.resize(roots, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) + 1e-20
    small = np.square(small / small.max(axis=2, keepdims=True))
    return small / luminance_of(small)[..., None]


def _coverage(luminance: Array, weight: Array | None) -> Array:
    coverage = (luminance > 0).astype(np.float32)
    if weight is not None and weight.any():
        coverage *= weight / weight.max()
    return coverage


def _weight(root: Array, alpha: Array, glow: float | None) -> Array:
    opacity = np.clip(alpha, 0, 1)
    if glow is not None:
        share = np.minimum(root, glow) / glow
        opacity = np.maximum(opacity, (share * share) * (share * share))
    return np.where(root > 0, opacity, 0)


def _unweighted(weighted: Array, weight: Array) -> Array:
    """Divide by the weight. Empty places take their surroundings' value, which leaves no edge."""
    known = weighted / np.maximum(weight, 1e-20)
    if weight.min() > 0 or weight.size == 1:
        return known
    coarse = _unweighted(cv2.pyrDown(weighted), cv2.pyrDown(weight))
    return np.where(weight > 0, known, cv2.pyrUp(coarse, dstsize=weight.shape[::-1]))


def _despeckled(padded: Array, strip: slice, height: int, wraps: bool) -> Array:
    """The strip without lone hot or dead pixels, which must not steer their area.

    `padded` has a border of one pixel, which is filled here wherever it lies outside the image.
    """
    rows, width = len(padded) - 2, padded.shape[1] - 2
    if not can_despeckle((height, width), wraps):
        return padded[1:-1, 1:-1]
    if strip.start == 0:
        padded[0] = padded[2]
    if strip.stop == height:
        padded[-1] = padded[-3]
    padded[:, [0, -1]] = padded[:, [-2, 1] if wraps else [2, -3]]
    return run(despeckle, np.empty((rows, width), np.float32), *neighbourhood(padded))


def can_despeckle(shape: tuple[int, int], wraps: bool) -> bool:
    """Whether every pixel has eight neighbours, with the edges mirrored or joined."""
    return shape[0] >= 3 and (shape[1] >= 3 or wraps)


def neighbourhood(padded: Array) -> list[Array]:
    """The plane inside a border of one pixel, and then each pixel's eight neighbours."""
    rows, width = len(padded) - 2, padded.shape[1] - 2
    return [padded[y : y + rows, x : x + width] for y in (1, 0, 2) for x in (1, 0, 2)]


def despeckle(root: Array, *neighbours: Array) -> Array:
    """The fourth root of a pixel's light, or its neighbours' if it is hot or dead."""
    highest = functools.reduce(np.maximum, neighbours)
    lowest = functools.reduce(np.minimum, neighbours)
    mean = functools.reduce(np.add, neighbours) * (1 / len(neighbours))
    # A lens spreads a lamp or a star into some of its neighbours.
    unevenness = highest / np.maximum(mean, 1e-12)
    limit = np.minimum(_HOT[0] * unevenness * unevenness, _HOT[1])
    # A pixel with only black around it is a star.
    root = np.where(root > limit * highest, np.where(highest > 0, mean, root), root)
    return np.where(_DEAD * root < lowest, lowest, root)


def settle_and_reduce(
    scene: StreamedScene, spec: OperatorSpec, *, panorama: bool | None, over_black: bool
) -> tuple[StreamedScene, Reduced]:
    """The scene as `read` and `settle_panorama` would leave it, and what `reduce` gives for that.

    Reducing needs facts about the whole image. So one pass reduces it as if it were opaque and
    unpadded, as most are, and notes those facts on the way. A wrong guess only costs more passes.
    """
    rgb, alpha = scene.rgb, scene.alpha
    panorama = scene.panorama if panorama is None else panorama
    guess, reduced = Framing(wraps=poles_converge(rgb) if panorama is None else panorama), None
    if alpha is None or is_opaque(alpha[:1]):
        wanted = telling_columns(rgb.shape[1])
        columns = np.empty((len(wanted), len(rgb), 3), rgb.dtype)
        opaque = np.ones(len(rgb), bool)

        def noting(rows: slice) -> Array:
            light = rgb[rows]
            columns[:, rows] = light[:, wanted].swapaxes(0, 1)
            if alpha is not None and not is_opaque(alpha[rows]):
                opaque[rows] = False
            return light

        noted = replace(scene, rgb=Rows(rgb.shape, rgb.dtype, noting), alpha=None)
        reduced = reduce_framed(noted, guess, spec)
        known = replace(rgb, known_columns=dict(zip(wanted, columns, strict=True)))
        scene = replace(scene, rgb=known, alpha=None if opaque.all() else alpha)
    scene = replace(
        scene, panorama=looks_like_panorama(scene.rgb) if panorama is None else panorama
    )
    framing = frame(scene, spec, over_black=over_black)
    if reduced is None or framing != guess:
        reduced = reduce_framed(scene, framing, spec)
    return scene, reduced

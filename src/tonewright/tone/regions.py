"""Regions of like light, as a bilateral grid (Chen et al. 2007), and exposure by region."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tonewright.arrays import Array, smoothstep
from tonewright.image.filters import gaussian_blur, nearest_resize, sample
from tonewright.tone.coverage import Ranks, log_light
from tonewright.tone.curve import compress
from tonewright.tone.local_fit import local_fit
from tonewright.tone.reduce import Reduced

# Cells along a side of the grid, and samples along a side of a cell.
_CELLS, _SAMPLES = 32, 4
# In natural-log units: the grid's step, and the differences that still make one region in a scene
# of this mean deviation. In an even one they are a thing and its backdrop, which would get a halo.
_LEVEL, _LIKENESS, _DEVIATION = 0.5, (0.5, 0.9), (0.4, 0.8)
_BLUR_CELLS = 1.4
# A bright thing that fills less than this of its surroundings is a lamp or a glint.
_LAMP_SHARE = 0.18
# Shadows and highlights part this share of the way between the means of these ranks.
_THRESHOLD_SHARE = 0.6
_DARK_RANKS, _BRIGHT_RANKS = (0.05, 0.25), (0.9, 0.99)
# In natural-log units: the distance from the threshold at which a region belongs to one side.
_THRESHOLD_WIDTH = 1.3


class RegionGrid:
    """A value for each place and each level of compressed light, in natural-log units."""

    def __init__(self, scene: Reduced) -> None:
        self._light = scene.compressed * np.float32(scene.curve.span)
        self._wraps = scene.wraps
        side = _CELLS * _SAMPLES
        small = nearest_resize(self._light, side, side)
        deviation = float(np.abs(small - small.mean()).mean())
        self._likeness = float(np.interp(deviation, _DEVIATION, _LIKENESS))
        self._lowest = math.floor(float(self._light.min()) / _LEVEL)
        count = int(float(self._light.max()) / _LEVEL - self._lowest) + 2
        self._levels = ((self._lowest + np.arange(count)) * _LEVEL).astype(np.float32)
        place = small / _LEVEL - self._lowest
        level = np.floor(place)
        part = place - level
        cell = np.arange(side) // _SAMPLES
        index = ((cell[:, None] * _CELLS + cell) * count + level.astype(int)).ravel()
        size = _CELLS**2 * count + 1
        shares = np.bincount(index, 1 - part.ravel(), size) + np.bincount(
            index + 1, part.ravel(), size
        )
        self._shares = self._blurred(shares[:-1].reshape(_CELLS, _CELLS, count) / _SAMPLES**2)

    @property
    def base(self) -> Array:
        """The mean light of the region."""
        steps = self._levels[:, None] - self._levels
        likeness = np.exp(-0.5 * np.minimum((steps / self._likeness) ** 2, 60))
        weight, offset = (
            np.einsum("yxl,lm->yxm", self._shares, each) for each in (likeness, likeness * steps)
        )
        # With few neighbours like it, a pixel is its own region.
        return self._levels + offset / (weight + 0.02)

    @property
    def is_area(self) -> Array:
        """1 where enough of the surroundings are about as bright or brighter, and 0 in lamps."""
        nearly = smoothstep(self._levels[:, None] - self._levels, -1.5, -0.5)
        return smoothstep(np.einsum("yxl,lm->yxm", self._shares, nearly), 0, _LAMP_SHARE)

    def at_pixels(self, values: Array) -> Array:
        """Each working pixel's value in a grid of `values`."""
        height, width = self._light.shape
        sheet = (
            self._padded(values, 1).astype(np.float32).transpose(2, 0, 1).reshape(-1, _CELLS + 2)
        )
        rows, columns = (
            (np.arange(side, dtype=np.float32) + 0.5) * (_CELLS / side) + 0.5
            for side in (height, width)
        )
        place = self._light * (1 / _LEVEL) - self._lowest
        level = np.floor(place)
        down, across = level * (_CELLS + 2) + rows[:, None], np.tile(columns, (height, 1))
        low, high = (sample(sheet, down + step, across) for step in (0, _CELLS + 2))
        return low + (high - low) * (place - level)

    def _blurred(self, grid: Array) -> Array:
        reach = int(3 * _BLUR_CELLS) + 1
        padded = self._padded(grid.astype(np.float32), reach)
        return gaussian_blur(padded, reach, _BLUR_CELLS)

    def _padded(self, grid: Array, cells: int) -> Array:
        places = np.arange(-cells, _CELLS + cells)
        rows = places.clip(0, _CELLS - 1)
        return grid.take(rows, 0).take(places % _CELLS if self._wraps else rows, 1)


def region_threshold(scene: Reduced) -> float:
    """The log luminance between the scene's shadows and highlights, over its curve's white."""
    ranks = Ranks(log_light(scene.luminance[::4, ::4]), scene.coverage[::4, ::4])
    dark, bright = ranks.mean(*_DARK_RANKS), ranks.mean(*_BRIGHT_RANKS)
    white = min(scene.curve.white, scene.exposure.white if scene.exposure else math.inf)
    # A white backdrop is no shadow, however little range the scene has.
    middle = min(
        dark + _THRESHOLD_SHARE * (bright - dark), max(bright, math.log(white)) - _THRESHOLD_WIDTH
    )
    return middle - math.log(scene.curve.white)


@dataclass(frozen=True)
class Regions:
    """What the shadows and highlights controls act on. It is worked out when first asked for."""

    scene: Reduced
    held_threshold: float | None = None

    @cached_property
    def guide(self) -> Array:
        return self.scene.compressed

    @cached_property
    def brightness(self) -> tuple[Array, Array]:
        """The slope and offset, over compressed luminance, of 0 in shadows and 1 in highlights."""
        middle = (
            region_threshold(self.scene) if self.held_threshold is None else self.held_threshold
        )
        middle = float(compress(np.exp(min(middle, 50)), 1 / self.scene.curve.lam))
        grid = RegionGrid(self.scene)
        mask = grid.at_pixels(smoothstep(grid.base - middle, -_THRESHOLD_WIDTH, _THRESHOLD_WIDTH))
        return local_fit(self.scene, mask, 3, deviation=0.05, flat_slope=0)

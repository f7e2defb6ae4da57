"""From a video's planes of code values to linear light."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.image.kernels.loop import run
from tonewright.image.rgb import luminance_of
from tonewright.image.rows import Rows
from tonewright.io.colorspace.encoding import Encoding

Weights = tuple[float, float]
"""The shares of red and of blue in luma."""
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)

_TABLE_SIZE = 1 << 13
# Limited range goes on above white, to code 1019 of 10 bits, and cameras use that.
_SUPERWHITE = (1019 - 64) / 876


def to_ycbcr(weights: Weights) -> Floats:
    red, blue = weights
    luma = np.array([red, 1 - red - blue, blue])
    return np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])


def code_levels(bits: int, full_range: bool) -> tuple[Floats, Floats]:
    """The code values of black, and the span of each component."""
    step = 2.0 ** (bits - 8)
    if full_range:
        return np.array([0, 128, 128]) * step, np.full(3, 2.0**bits - 1)
    return np.array([16, 128, 128]) * step, np.array([219, 224, 224]) * step


def mixed(rows: Any, planes: Sequence[Floats]) -> list[Floats]:
    """A matrix times a pixel, as a kernel can run it. An extra column is added as it is."""
    results = []
    for row in rows:
        terms = [plane * float(each) for plane, each in zip(planes, row, strict=False) if each]
        total = sum(terms[1:], terms[0])
        results.append(total + float(row[-1]) if len(row) > len(planes) else total)
    return results


@dataclass(frozen=True)
class Coding:
    """How code values stand for light."""

    encoding: Encoding
    weights: Weights | None
    """None if the planes are green, blue and red."""
    bits: int
    full_range: bool

    def light(self, planes: Sequence[Pixels]) -> tuple[Rows, Rows | None]:
        """Premultiplied linear Rec. 709 and any alpha, from three or four planes of one size."""
        shape, single = planes[0].shape, np.dtype(np.float32)

        def opacity(rows: slice) -> Floats:
            return np.divide(planes[3][rows], 2**self.bits - 1, dtype=single)

        def make(rows: slice) -> Floats:
            codes = [plane[rows] for plane in planes[:3]]
            light = run(self._formula, np.empty((*codes[0].shape, 3), single), self._table, *codes)
            if self._table is None:
                light = self.encoding.transfer(light).astype(single, copy=False)
                if self.encoding.matrix is not None:
                    light = cv2.transform(light, self.encoding.matrix)
            return light if len(planes) == 3 else light * opacity(rows)[..., None]

        return Rows((*shape, 3), single, make), Rows(shape, single, opacity) if planes[3:] else None

    @property
    def _peak_signal(self) -> float:
        has_headroom = self.encoding.is_hdr_signal or self.encoding.is_log
        return _SUPERWHITE if has_headroom and not self.full_range else 1

    @cached_property
    def _table(self) -> Floats | None:
        if self.encoding.mixes_channels:
            return None
        values = self.encoding.transfer(np.linspace(0, self._peak_signal, _TABLE_SIZE)[:, None])
        return values[:, 0].astype(np.float32) if values.shape[1] == 1 else None

    @cached_property
    def _formula(self) -> Callable[..., list[Floats]]:
        """It gives light if it has a table, and otherwise the signal."""
        black, spans = code_levels(self.bits, self.full_range)
        if self.weights is None:
            black, to_rgb = black[[0, 0, 0]], np.eye(3)[[2, 0, 1]] / spans[0]
        else:
            to_rgb = np.linalg.inv(to_ycbcr(self.weights)).round(9) / spans
        affine = np.column_stack([to_rgb, -to_rgb @ black])
        if self._table is not None:
            affine = affine * (_TABLE_SIZE - 1) / self._peak_signal + [0, 0, 0, 0.5]
        matrix = self.encoding.matrix
        return _decoder(
            tuple(map(tuple, affine)),
            None if matrix is None else tuple(map(tuple, matrix)),
            self.encoding.system_gamma,
            self._peak_signal,
        )


@cache
def _decoder(
    to_signal: Any, to_rec709: Any, gamma: float, peak: float
) -> Callable[..., list[Floats]]:
    """One function for each set of constants, so that its kernel is compiled once."""

    def decode(table: Any, *codes: Floats) -> list[Floats]:
        signal = mixed(to_signal, codes)
        if table is None:
            return [np.clip(plane, 0, peak) for plane in signal]
        light = [table.take(plane) for plane in signal]
        if to_rec709 is not None:
            light = mixed(to_rec709, light)
        if gamma != 1:
            gain = np.exp(np.log(luminance_of(light) + 1e-12) * (gamma - 1))
            light = [plane * gain for plane in light]
        return light

    return decode

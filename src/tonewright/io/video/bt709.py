"""From a picture to BT.709's limited-range code values, with the grain that prevents banding."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels, Planes
from tonewright.image.kernels.compiler import repeating
from tonewright.image.kernels.loop import Picked, run
from tonewright.image.rows import Image
from tonewright.image.strips import KERNEL_STRIP_PIXELS, in_order, split
from tonewright.io.video.colour import BT709, code_levels, mixed, to_ycbcr
from tonewright.io.video.frame import BlockPicture

_GRAIN_LEVELS, _GRAIN_ROWS = 0.85, 256


def store_bt709(picture: Image | BlockPicture, planes: Sequence[Pixels], bits: int) -> None:
    """Fill 4:2:0 or 4:2:2 planes from float32 display RGB.

    Their sides are even, so an odd picture's last row or column is repeated.
    """
    luma, *chroma = planes
    height, width = luma.shape
    down, formulas = height // len(chroma[0]), _formulas(bits)

    def store_pixels(strip: slice, image: Image) -> Floats:
        rgb = image[strip]
        missing = [(0, strip.stop - strip.start - len(rgb)), (0, width - rgb.shape[1]), (0, 0)]
        if np.any(missing):
            rgb = np.pad(rgb, missing, "edge")
        run(formulas.luma, luma[strip], rgb, _grain(width, 2, strip))
        colour = np.empty((len(rgb) // down, 1 + width, 2), np.float32)
        run(formulas.colour, colour[:, 1:], rgb[::down], rgb[down - 1 :: down])
        colour[:, 0] = colour[:, 1]
        halved = np.empty((len(colour), width // 2, 2), np.float32)
        return run(_left_sited, halved, colour[:, :-1:2], colour[:, 1::2], colour[:, 2::2])

    def store_blocks(strip: slice, picture: BlockPicture) -> Floats:
        rgb, codes = picture.ends[strip], picture.blocks.ends[strip]
        lines = np.empty((len(rgb) // 2, width // 2, 4), np.float32)
        run(formulas.line, lines, rgb[::2], rgb[1::2], codes[::2], codes[1::2])
        shape = len(rgb), width // 2, 2
        run(
            formulas.on_line,
            luma[strip].reshape(shape),
            picture.blocks.luma[strip].reshape(shape),
            Picked(lines[..., 2:], np.arange(len(rgb)) // 2),
            _grain(width, 2, strip, every=2),
        )
        return lines

    @repeating()
    def store(strip: slice) -> None:
        if isinstance(picture, BlockPicture):
            colour = store_blocks(strip, picture)
        else:
            colour = store_pixels(strip, picture)
        part = slice(strip.start // down, strip.stop // down)
        for index, plane in enumerate(chroma):
            run(formulas.chroma, plane[part], colour[..., index], _grain(width // 2, 1, part))

    mapped_width = width // 2 if isinstance(picture, BlockPicture) else width
    count = -(-height * mapped_width // KERNEL_STRIP_PIXELS)
    in_order(split(height, 2 * -(-height // (2 * count))), store)


def _left_sited(before: Planes, own: Planes, after: Planes) -> list[Floats]:
    """Players take a chroma sample to lie on the left one of its two columns."""
    return [(a + c) * 0.25 + b * 0.5 for a, b, c in zip(before, own, after, strict=True)]


def _grain(width: int, cell: int, rows: slice, every: int = 1) -> Picked:
    return Picked(
        _grain_rows(width, cell)[:, ::every], np.arange(rows.start, rows.stop) % _GRAIN_ROWS
    )


@lru_cache(4)
def _grain_rows(width: int, cell: int) -> Floats:
    """Noise without low frequencies, in levels.

    An encoder smooths a picture's finest dither away, and the bands come back. This is just coarse
    enough to be kept, and it stays put from frame to frame, so that it is stored only once.
    """
    shape = (_GRAIN_ROWS // cell, width // cell)
    noise = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32) * _GRAIN_LEVELS
    noise -= cv2.GaussianBlur(noise, (0, 0), 1.5)
    return noise.repeat(cell, axis=0).repeat(cell, axis=1)


class _Formulas(NamedTuple):
    luma: Callable[..., Any]
    colour: Callable[..., Any]
    line: Callable[..., Any]
    on_line: Callable[..., Any]
    chroma: Callable[..., Any]


@cache
def _formulas(bits: int) -> _Formulas:
    """Levels count from black and from grey. The grain fades out there and at white."""
    black, spans = code_levels(bits, full_range=False)
    to_levels = to_ycbcr(BT709) * spans[:, None]

    def luma_code(level: Floats, grain: Floats) -> Floats:
        room = np.minimum(level, float(spans[0]) - level)
        return level + grain * np.minimum(room * 0.5, 1) + float(black[0] + 0.5)

    def luma(rgb: Planes, grain: Floats) -> Floats:
        return luma_code(mixed(to_levels[:1], rgb)[0], grain)

    def colour(upper: Planes, lower: Planes) -> list[Floats]:
        return mixed(to_levels[1:] / 2, [a + b for a, b in zip(upper, lower, strict=True)])

    def line(dark: Planes, bright: Planes, lowest: Floats, highest: Floats) -> list[Floats]:
        """A block's colour, and the slope and offset of its level over the source's code."""
        low, high = (mixed(to_levels[:1], each)[0] for each in (dark, bright))
        slope = (high - low) / np.maximum(highest - lowest, 1)
        return [*colour(dark, bright), slope, low - slope * lowest]

    def on_line(codes: Planes, line: Planes, grain: Floats) -> list[Floats]:
        return [luma_code(code * line[0] + line[1], grain) for code in codes]

    def chroma(level: Floats, grain: Floats) -> Floats:
        return level + grain * np.minimum(np.abs(level) * 0.5, 1) + float(black[1] + 0.5)

    return _Formulas(luma, colour, line, on_line, chroma)

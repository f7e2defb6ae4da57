"""Steps on a sensor's samples that DNG shares with other raw files: unpack, unclip, demosaic."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
import rawpy

from tonewright.arrays import Array
from tonewright.image.strips import for_each_strip
from tonewright.io.metadata import exif
from tonewright.io.metadata.ifd import BYTE, LONG, SHORT, Field, read_first, to_block
from tonewright.io.refusals import Damaged, Unreadable, check_size

_STRIP_OFFSET, _STRIP_BYTES = 273, 279
# Some sensors saturate under their nominal white level. LibRaw also looks no lower than this.
_LOWEST_SATURATION = 0.75
# Saturation shows as a pile of samples at the top; a lone bright pixel is not one.
_PILE_WIDTH, _PILE_SAMPLES = 0.002, 16
# Colour fades between these shares of a channel's saturation.
_FADE_START, _FADE_END = 0.85, 0.98
_FULL = 65535
# Each pass over a mosaic of floats is this much more sensitive than the one before.
_PASS_GAIN, _MOST_PASSES = 128, 4
_NEIGHBOURHOOD = np.ones((9, 9), np.uint8)
# The sides that LibRaw takes, for the tiles of Bayer and X-Trans sensors.
_LIBRAW_SIDES = {(2, 2): range(32, 64_000), (6, 6): range(512, 64_000)}
_HEADER_BYTES = 512


@contextmanager
def unpacked(data: bytes) -> Iterator[rawpy.RawPy]:
    """The file, open in LibRaw with its sensor data decoded."""
    if _is_cut_short(data):
        raise Damaged("the pixels end early")
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(data))
            check_size(raw.sizes.raw_width, raw.sizes.raw_height)
            raw.unpack()
        except rawpy.LibRawFileUnsupportedError as error:
            raise Unreadable("not a raw file that LibRaw can decode, or a damaged one") from error
        except rawpy.LibRawError as error:
            raise Damaged("the sensor data cannot be decoded") from error
        yield raw


def _is_cut_short(data: bytes) -> bool:
    """Whether a CR2 ends before its sensor data does. LibRaw misses a small loss."""
    if not data.startswith(b"II*\0") or data[8:10] != b"CR":
        return False
    tags = read_first(io.BytesIO(data[:4] + data[12:16] + data[8:]))
    return sum(exif.number(tags, tag) or 0 for tag in (_STRIP_OFFSET, _STRIP_BYTES)) > len(data)


def clip_level(samples: Array, black: float, white: float) -> float | None:
    """The level at which the sensor clipped, if samples pile up there."""
    span = white - black
    lowest = black + _LOWEST_SATURATION * span
    bright = samples[samples > lowest - 5 * _PILE_WIDTH * span]
    if bright.size < _PILE_SAMPLES:
        return None
    top = float(np.partition(bright, -_PILE_SAMPLES)[-_PILE_SAMPLES])
    step = _PILE_WIDTH * max(span, top - black)
    pile = int(np.count_nonzero(bright > top - step))
    below = int(np.count_nonzero(bright > top - 5 * step)) - pile
    return top if top > lowest and pile > max(below, 2 * _PILE_SAMPLES) else None


def fade_clipped(balanced: Array, limits: Array) -> None:
    """Keep clipped highlights from turning magenta, in place. Channels saturate at `limits`.

    A clipped pixel keeps its brightness, and only as much colour as it would have if all its
    channels had clipped together.
    """
    lowest, limits = float(limits.min()), limits.astype(np.float32)
    safe = (-np.inf,) * len(limits), tuple(map(float, limits * _FADE_START))

    def fade(strip: slice) -> None:
        near = np.nonzero(cv2.inRange(balanced[strip], *safe) == 0)
        pixels = balanced[strip][near]
        grey = pixels.mean(axis=1, keepdims=True)
        kept = np.minimum(pixels, lowest).std(axis=1) / np.maximum(pixels.std(axis=1), 1e-9)
        share = ((pixels / limits).max(axis=1) - _FADE_START) / (_FADE_END - _FADE_START)
        balanced[strip][near] = pixels + (grey - pixels) * (share.clip(0, 1) * (1 - kept))[:, None]

    for_each_strip(len(balanced), balanced.shape[1], fade)


def demosaic(mosaic: Array, pattern: Array, *, is_float: bool) -> Array:
    """Demosaic white-balanced samples to HxWxC. `pattern` is the tile of channel numbers.

    LibRaw works in 16 bits, so the shadows of floats get passes of their own.
    """
    sides = _LIBRAW_SIDES.get((len(pattern), pattern.shape[1]), ())
    if pattern.max() != 2 or not all(side in sides for side in mosaic.shape):
        return _by_ratios(mosaic, pattern)
    top = max(float(mosaic.max()), 1e-20)
    light = _by_libraw(mosaic, pattern, top)
    if is_float:
        around = cv2.dilate(np.abs(mosaic), _NEIGHBOURHOOD)
        for _ in range(_MOST_PASSES - 1):
            top /= _PASS_GAIN
            if not (dark := (around < top) & (around > 0)).any():
                break
            np.copyto(light, _by_libraw(mosaic, pattern, top), where=dark[..., None])
    return light


def _by_libraw(mosaic: Array, pattern: Array, top: float) -> Array:
    # Noise reaches below black, and would tint the shadows if it were cut off there.
    bottom = float(np.clip(1.5 * np.quantile(mosaic[::7, ::7], 0.001), -top, 0))
    scale = _FULL / (top - bottom)
    pedestal = round(-bottom * scale)
    with unpacked(_as_dng(mosaic, pattern, scale, pedestal)) as raw:
        codes = raw.postprocess(
            no_auto_scale=True,
            no_auto_bright=True,
            output_color=rawpy.ColorSpace.raw,
            gamma=(1, 1),
            output_bps=16,
        )
    light = np.subtract(codes, pedestal, dtype=np.float32)
    light /= np.float32(scale)
    return light


def _as_dng(mosaic: Array, pattern: Array, scale: float, pedestal: int) -> bytes:
    """Wrap the mosaic in a minimal DNG, since LibRaw takes only files."""
    codes = cv2.addWeighted(mosaic, scale, mosaic, 0, pedestal, dtype=cv2.CV_16U)
    header = to_block({
        256: Field.of(LONG, mosaic.shape[1]),
        257: Field.of(LONG, mosaic.shape[0]),
        258: Field.of(SHORT, 16),
        259: Field.of(SHORT, 1),  # uncompressed
        262: Field.of(SHORT, 32803),  # a mosaic
        271: Field.of_text("Tonewright"),
        273: Field.of(LONG, _HEADER_BYTES),
        277: Field.of(SHORT, 1),
        279: Field.of(LONG, codes.nbytes),
        33421: Field.of(SHORT, *pattern.shape),
        33422: Field.of(BYTE, *pattern.ravel()),
        50706: Field.of(BYTE, 1, 4, 0, 0),
    })  # fmt: skip
    return header.ljust(_HEADER_BYTES, b"\0") + codes.astype("<u2", copy=False).data


def _by_ratios(mosaic: Array, pattern: Array) -> Array:
    """Demosaic any pattern: each colour's local ratio to the others, times the pixel's sample."""
    rows, columns = (np.arange(mosaic.shape[axis]) % pattern.shape[axis] for axis in (0, 1))
    colours = pattern[rows[:, None], columns]
    tent = np.bartlett(2 * max(pattern.shape) + 3).astype(np.float32)
    smooth = np.empty((*mosaic.shape, int(pattern.max()) + 1), np.float32)
    for channel in range(smooth.shape[2]):
        sampled = (colours == channel).astype(np.float32)
        total, weight = (
            cv2.sepFilter2D(each, -1, tent, tent) for each in (mosaic * sampled, sampled)
        )
        smooth[..., channel] = total / weight
    own = np.take_along_axis(smooth, colours[..., None], axis=2)[..., 0]
    detail = np.divide(mosaic, own, out=np.ones_like(own), where=own > 0)
    smooth *= detail.clip(0, 4)[..., None]
    return smooth

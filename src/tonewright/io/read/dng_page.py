"""A DNG's sensor image: its tags, and its samples from black to white (DNG 1.7, chapter 5)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tifffile

from tonewright.arrays import Floats
from tonewright.image.repair import finite
from tonewright.image.strips import for_each_strip
from tonewright.io.containers.codestreams import jxl_header
from tonewright.io.read import dng_opcodes
from tonewright.io.read.raw_sensor import unpacked
from tonewright.io.read.tiff_unusual import first_page, float_samples
from tonewright.io.refusals import Damaged, Unsupported, check_size

_MOSAIC, _LINEAR_RAW = 32803, 34892
_VC5, _JPEG_XL = 9, (50002, 52546)
_FULL = 65535
_RATIONALS = (5, 10)
_INTERLEAVE_FACTORS = (50975, 52547)  # of rows, of columns


@dataclass(frozen=True, eq=False)
class SensorPage:
    data: bytes
    """The whole file."""
    page: tifffile.TiffPage

    @classmethod
    def of(cls, data: bytes) -> "SensorPage":
        """The full-size sensor image, once its size is found to be within the limit."""
        first = first_page(data)
        for each in (first, *(first.pages or ())):
            page = each.aspage()
            if page.photometric in (_MOSAIC, _LINEAR_RAW) and not page.is_reduced:
                check_size(page.imagewidth, page.imagelength)
                return cls(data, page)
        raise Damaged("it holds no sensor data that can be decoded")

    @property
    def is_mosaic(self) -> bool:
        return self.page.photometric == _MOSAIC

    @property
    def is_float(self) -> bool:
        return self.page.sampleformat == tifffile.SAMPLEFORMAT.IEEEFP

    @property
    def is_on_square_grid(self) -> bool:
        """False for the staggered rows of Fujifilm's Super CCD."""
        return bool(self.numbers("CFALayout", 1)[0] == 1)

    @property
    def byte_order(self) -> str:
        return self.page.parent.byteorder

    def content(self, name: str | int) -> bytes:
        """The tag's bytes, or none."""
        if (tag := self._tag(name)) is None:
            return b""
        return self.data[tag.valueoffset : tag.valueoffset + tag.valuebytecount]

    def numbers(self, name: str | int, default: Any = ()) -> Floats:
        """The tag's values. One that is missing, or that holds 0/0, gives the default."""
        if (tag := self._tag(name)) is not None and tag.count:
            kind = np.dtype(self.byte_order + tag.dataformat[-1])
            count = tag.valuebytecount // kind.itemsize
            values = np.frombuffer(self.data, kind, count, tag.valueoffset).astype(np.float64)
            if tag.dtype not in _RATIONALS:
                return values
            if values[1::2].all():
                return values[::2] / values[1::2]
        return np.array(default, np.float64).ravel()

    def samples(self, first_opcodes: list[dng_opcodes.Opcode]) -> Floats:
        """HxWxC float32 over the active area, with black at 0 and the white level at 1."""
        stored = self._stored()
        dng_opcodes.apply(first_opcodes, stored, white=1 if self.is_float else _FULL)
        if (table := self.numbers("LinearizationTable").astype(np.float32)).size:
            stored = table.take(np.rint(stored).clip(0, _FULL).astype(np.uint16), mode="clip")
        top, left, bottom, right = map(int, self.numbers("ActiveArea", (0, 0, *stored.shape[:2])))
        if not (0 <= top < bottom <= len(stored) and 0 <= left < right <= stored.shape[1]):
            raise Damaged("its active area lies outside the image")
        samples = np.ascontiguousarray(stored[top:bottom, left:right], np.float32)
        height, width, channels = samples.shape

        repeat = self.numbers("BlackLevelRepeatDim", (1, 1)).astype(int)
        black = self.numbers("BlackLevel", 0)
        # Some writers give one level for all the samples of a pixel.
        black = black.reshape(*repeat, -1) if black.size > 1 else black.reshape(1, 1, 1)
        black = black[:, np.arange(width) % black.shape[1]]
        black = black + self.numbers("BlackLevelDeltaH", 0)[:, None]
        by_row = np.broadcast_to(self.numbers("BlackLevelDeltaV", 0), height)
        white = np.broadcast_to(self._white_level(), channels)
        span = white - black.max(axis=(0, 1)) - by_row.max()
        if span.min() <= 0:
            raise Damaged("its white level is not above its black level")
        black, by_row, span = (each.astype(np.float32) for each in (black, by_row, span))

        def level(strip: slice) -> None:
            rows = np.arange(strip.start, strip.stop)
            samples[strip] -= black[rows % len(black)] + by_row[strip, None, None]
            samples[strip] /= span

        for_each_strip(height, width, level)
        return samples

    def _white_level(self) -> Floats:
        return self.numbers("WhiteLevel", 1 if self.is_float else 2**self.page.bitspersample - 1)

    def _stored(self) -> Floats:
        """The file's own values, as HxWxC float32."""
        page = self.page
        shape = page.imagelength, page.imagewidth, page.samplesperpixel
        if page.compression == _VC5:
            raise Unsupported("GoPro's VC-5 compression", "convert it with Adobe's DNG Converter")
        if page.compression == tifffile.COMPRESSION.JPEG:
            if np.add(page.dataoffsets, page.databytecounts).max() > len(self.data):
                raise Damaged("the pixels end early")
            # Cameras lay lossless JPEG out in many ways. LibRaw knows them.
            with unpacked(self._without("LinearizationTable")) as raw:
                codes = np.atleast_3d(raw.raw_image)
                stored = codes[: shape[0], : shape[1], : shape[2]].astype(np.float32)
        else:
            stored = finite(float_samples(page)).reshape(shape)
            if page.compression in _JPEG_XL and not self.is_float:
                stored *= np.float32(self._jpeg_xl_gain())
        for axis, name in enumerate(_INTERLEAVE_FACTORS):
            if (factor := int(self.numbers(name, 1)[0])) > 1:
                # The file holds every nth row or column together, which compresses a mosaic better.
                places = np.argsort(np.arange(stored.shape[axis]) % factor, kind="stable")
                stored = stored.take(np.argsort(places), axis)
        return stored

    def _jpeg_xl_gain(self) -> float:
        """The factor from the stream's codes to those that the tags speak of.

        A stream of 10 bits can be decoded at any depth, and some cameras state levels for 16.
        """
        start = self.page.dataoffsets[0]
        top = 2 ** jxl_header(self.data[start : start + self.page.databytecounts[0]]).bits - 1
        table = self.numbers("LinearizationTable")
        needed = table.size - 1 if table.size else self._white_level().max()
        depths = top, 2**self.page.bitspersample - 1
        return next((each for each in depths if each >= needed), _FULL) / top

    def _without(self, name: str) -> bytes:
        """The file, with this tag renamed so that LibRaw does not act on it."""
        if (tag := self._tag(name)) is None:
            return self.data
        return self.data[: tag.offset] + b"\xff\xff" + self.data[tag.offset + 2 :]

    def _tag(self, name: str | int) -> tifffile.TiffTag | None:
        """The page's tag, or else the first directory's, which states colour and exposure."""
        first = self.page.parent.pages.first
        return self.page.tags.get(name) or first.tags.get(name)

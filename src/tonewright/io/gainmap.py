"""Gain maps: second pictures that say how much brighter the HDR is than the ordinary one.

ISO 21496-1, Adobe (with Ultra HDR) and Apple each describe one formula in their own way.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.io.colorspace import Encoding, transfer
from tonewright.io.metadata import exif, xmp
from tonewright.io.refusals import UnusableGainMap

ADOBE_NAMESPACE = xmp.GAIN_MAP
APPLE_NAMESPACE = "http://ns.apple.com/HDRGainMap/1.0/"
APPLE_URN = "urn:com:apple:photo:2020:aux:hdrgainmap"

_THREE_CHANNELS, _BASE_GAMUT = 0x80, 0x40
# Flags from the standard's drafts, which libultrahdr still writes.
_ONE_DENOMINATOR, _BASE_IS_HDR = 0x08, 0x04
_FULL = 65535
_MAX_GAIN = 2.0**32
_MAX_OFFSET = 1e3
# Maps are often rounded to a coarse size, but one of another shape belongs to another picture.
_MAX_STRETCH = 1.1


@dataclass(frozen=True, eq=False)
class GainFormula:
    """other = (base + base_offset) * gain(map value from 0 to 1) - other_offset, per channel."""

    gain: Callable[[Array], Array]
    base_offset: Array = field(default_factory=lambda: np.zeros(3))
    other_offset: Array = field(default_factory=lambda: np.zeros(3))
    in_base_gamut: bool = True
    base_is_hdr: bool = False
    """The other picture is then the ordinary one."""


@dataclass(frozen=True, eq=False)
class GainMap:
    """A decoded gain map, ready to be applied to its base picture."""

    codes: Array
    """HxWx1 or HxWx3 uint16."""
    table: Array
    """The gain of each code, for each channel."""
    formula: GainFormula
    gamut: Encoding | None
    """The colour space to multiply in, where that is not the base picture's."""

    @classmethod
    def of(
        cls, codes: Array, bits: int, formula: GainFormula, gamut: Encoding | None = None
    ) -> "GainMap":
        """Tabulate the formula for a map whose codes have so many bits."""
        with np.errstate(all="ignore"):
            table = formula.gain(np.linspace(0, 1, _FULL + 1)[:, None])
        offsets = np.abs([formula.base_offset, formula.other_offset])
        if not ((table < _MAX_GAIN).all() and (offsets < _MAX_OFFSET).all()):
            raise UnusableGainMap("its values are out of range")
        widened = np.linspace(0, _FULL, 2**bits).round().astype(np.uint16).take(codes, mode="clip")
        return cls(widened, np.broadcast_to(table, (_FULL + 1, 3)).astype("f4"), formula, gamut)

    def check_proportions(self, height: int, width: int) -> None:
        """Raise UnusableGainMap unless the map has the shape of a picture of this size."""
        rows, columns = self.codes.shape[:2]
        if (columns - 1) * height > _MAX_STRETCH * width * (rows + 1) or (
            (rows - 1) * width > _MAX_STRETCH * height * (columns + 1)
        ):
            raise UnusableGainMap(f"it is {columns} x {rows}, and the picture {width} x {height}")

    def fitted(self, height: int, width: int) -> "GainMap":
        """The map at the size of its base picture."""
        method = cv2.INTER_AREA if self.codes.shape[1] > width else cv2.INTER_LINEAR
        codes = cv2.resize(np.ascontiguousarray(self.codes), (width, height), interpolation=method)
        return replace(self, codes=codes.reshape(height, width, -1))

    def apply(self, light: Array, matrix: Array | None, strip: slice) -> Array:
        """The other picture, from a strip of the linear base. `matrix` takes that to Rec. 709."""
        if self.gamut is not None:
            base, matrix = matrix, self.gamut.matrix
            light = _transform(light, base)
            light = _transform(light, None if matrix is None else np.linalg.inv(matrix))
        light = light + self.formula.base_offset.astype(np.float32)
        light *= self.table[self.codes[strip], np.arange(3)]
        light -= self.formula.other_offset.astype(np.float32)
        return _transform(light, matrix)


def _transform(light: Array, matrix: Array | None) -> Array:
    return light if matrix is None else cv2.transform(np.ascontiguousarray(light), matrix)


def from_iso(block: bytes) -> GainFormula:
    """Parse ISO 21496-1's binary metadata."""
    version, _, flags = struct.unpack_from(">HHB", block)
    if version != 0:
        raise UnusableGainMap(f"it needs version {version} of ISO 21496-1")
    # The two headrooms, then each channel's minimum, maximum, gamma and two offsets.
    kinds = "II" + "iiIii" * (3 if flags & _THREE_CHANNELS else 1)
    if flags & _ONE_DENOMINATOR:
        denominator, *numerators = struct.unpack_from(">I" + kinds, block, 5)
        values = [numerator / denominator for numerator in numerators]
    else:
        pairs = struct.unpack_from(">" + "".join(kind + "I" for kind in kinds), block, 5)
        values = [top / bottom for top, bottom in zip(pairs[::2], pairs[1::2], strict=True)]
    base_is_hdr = values[0] > values[1] or bool(flags & _BASE_IS_HDR)
    low, high, gamma, base_offset, other_offset = np.reshape(values[2:], (-1, 5)).T
    gain = _logarithmic(low, high, gamma, downwards=base_is_hdr)
    return GainFormula(gain, base_offset, other_offset, bool(flags & _BASE_GAMUT), base_is_hdr)


def from_adobe(packet: bytes) -> GainFormula:
    """Parse the `hdrgm` properties of the gain map's own XMP."""
    found = xmp.properties(packet, ADOBE_NAMESPACE)
    base_is_hdr = found.get("BaseRenditionIsHDR", ["false"])[0].lower() == "true"
    if "GainMapMax" not in found:
        raise UnusableGainMap("its XMP has no GainMapMax")

    def channels(name: str, default: float = 0) -> Array:
        return np.broadcast_to(np.array(found.get(name, default), np.float64), 3)

    low, high, gamma = channels("GainMapMin"), channels("GainMapMax"), channels("Gamma", 1)
    sdr, hdr = channels("OffsetSDR", 1 / 64), channels("OffsetHDR", 1 / 64)
    gain = _logarithmic(low, high, gamma, downwards=base_is_hdr)
    base, other = (hdr, sdr) if base_is_hdr else (sdr, hdr)
    return GainFormula(gain, base, other, base_is_hdr=base_is_hdr)


def from_apple(packet: bytes | None, base_exif: bytes | None) -> GainFormula:
    """The formula in Apple's "Applying Apple HDR effect to your photos".

    The headroom comes from the map's XMP, or else from maker notes 33 and 48.
    """
    stated = xmp.properties(packet, APPLE_NAMESPACE).get("HDRGainMapHeadroom")
    headroom = max(float(stated[0]) if stated else 2 ** _apple_stops(base_exif), 1)
    return GainFormula(lambda value: 1 + (headroom - 1) * transfer.rec709(value))


def _apple_stops(base_exif: bytes | None) -> float:
    note = exif.apple_maker_note(base_exif)
    # Some iPhone files have no tag 48.
    maker33, maker48 = exif.number(note, 33), exif.number(note, 48) or 0
    if maker33 is None:
        raise UnusableGainMap("Apple's headroom tags are missing")
    if maker33 < 1:
        return 1.8 - 20 * maker48 if maker48 <= 0.01 else 1.601 - 0.101 * maker48
    return 3 - 70 * maker48 if maker48 <= 0.01 else 2.303 - 0.303 * maker48


def _logarithmic(
    low: Array, high: Array, gamma: Array, *, downwards: bool
) -> Callable[[Array], Array]:
    """The gain of a map that holds stops up to the HDR picture; inverted if that is the base."""
    if not (gamma > 0).all():
        raise UnusableGainMap("its gamma is not positive")
    sign = -1 if downwards else 1
    return lambda value: np.exp2(sign * (low + (high - low) * value ** (1 / gamma)))

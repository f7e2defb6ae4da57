"""The formats that can be written. `writer` is the way in, and calls each format's module."""

import math
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


@dataclass(frozen=True)
class Format:
    """What a format can hold. One with no `depths` holds linear light, or a LUT."""

    name: str
    longest_side: float = math.inf
    depths: tuple[int, ...] = ()
    alpha: bool = True
    most_pixels: float = math.inf
    has_quality: bool = False

    @property
    def module(self) -> ModuleType:
        """The module with its `write` and `contents`, which loads only when it is needed."""
        return import_module(f"{__name__}.{self.name.lower()}")


JPEG = Format("JPEG", 65_500, (8,), alpha=False, has_quality=True)
_TIFF = Format("TIFF", 2**32 - 1, (8, 16))
# PNG, AVIF and DNG could hold more, but libpng, libavif and LibRaw would refuse to read it.
FORMATS = {
    ".jpg": JPEG,
    ".jpeg": JPEG,
    ".png": Format("PNG", 1_000_000, (8, 16)),
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".webp": Format("WebP", 16_383, (8,), has_quality=True),
    ".avif": Format("AVIF", 32_768, (8,), most_pixels=16_384**2, has_quality=True),
    ".dng": Format("DNG", 64_000),
    ".exr": Format("EXR"),
    ".hdr": Format("Radiance"),
    ".pfm": Format("Radiance"),
    ".cube": Format("Cube"),
}
LUT_SUFFIX = ".cube"
DEPTHS = {suffix: each.depths for suffix, each in FORMATS.items() if each.depths}
"""The suffixes of pictures, and the bit depths that each can hold."""
ALPHA_SUFFIXES = frozenset(suffix for suffix in DEPTHS if FORMATS[suffix].alpha)
RADIANCE_SUFFIXES = frozenset(FORMATS.keys() - {*DEPTHS, LUT_SUFFIX})
HEADROOM_RANGE = (0.1, 6.0)
"""The headroom that a gain map may have, in stops."""

"""ICC profiles, as Little CMS interprets them."""

import re
import struct
from functools import lru_cache, partial

import numpy as np

from tonewright.arrays import Array
from tonewright.image.rgb import srgb_to_linear
from tonewright.io.colorspace import Encoding, primaries
from tonewright.io.colorspace.names import CICP_HDR_TRANSFERS, from_cicp
from tonewright.io.colorspace.transfer import HLG_SYSTEM_GAMMA, hlg, interpolated, linear, pq, srgb
from tonewright.io.refusals import UnusableProfile

_RAMP = np.linspace(0, 1, 4096)
# In linear light. The many sRGB profiles in circulation differ from the standard by less.
_TOLERANCE = 2e-3
_PERCEPTUAL, _RELATIVE_COLORIMETRIC = 0, 1
_PQ, _HLG = CICP_HDR_TRANSFERS
# Rec. 2020, Display P3 and Rec. 709, by their CICP codes.
_HDR_GAMUTS = (9, 12, 1)
_MIDTONES = np.linspace(0.25, 0.95, 15)
# No power or logarithm stays this close to a multiple of PQ or HLG.
_SAME_SHAPE = 1.06


@lru_cache(maxsize=16)
def from_icc(profile: bytes, is_grey: bool = False) -> Encoding:
    """The encoding that a profile describes. Raises UnusableProfile if it cannot apply."""
    space = profile[16:20]
    if profile[36:40] == b"acsp" and space != b"RGB " and not (is_grey and space == b"GRAY"):
        kind = "grey" if is_grey else "RGB"
        name = ascii(space.decode("latin-1").strip())
        raise UnusableProfile(f"its ICC profile is for {name} pixels, and the picture is {kind}")
    try:
        return _hdr_signal(profile) or _measure(profile)
    except (RuntimeError, ValueError, struct.error) as error:
        raise UnusableProfile("its ICC profile is damaged") from error


def cmyk_to_srgb(inks: Array, profile: bytes) -> Array:
    """HxWx4 unsigned codes, in which 0 is no ink, as sRGB codes of the same type."""
    if not profile:
        white = np.iinfo(inks.dtype).max
        paper = white - inks
        return (paper[..., :3] * (paper[..., 3:] / np.float32(white))).round().astype(inks.dtype)
    import imagecodecs

    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(inks),
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace="cmyk",
            outcolorspace="rgb",
            intent=_PERCEPTUAL,
        )
    except (RuntimeError, ValueError) as error:
        raise UnusableProfile("its ICC profile is damaged, or not for CMYK pixels") from error


def _hdr_signal(profile: bytes) -> Encoding | None:
    """PQ or HLG, if the profile is for one of them.

    ICC has no way to say where their white is, so each maker scales or tone-maps them differently.
    """
    (count,) = struct.unpack_from(">I", profile, 128)
    entries = (struct.unpack_from(">4sII", profile, 132 + 12 * index) for index in range(count))
    tags = {name: slice(offset, offset + length) for name, offset, length in entries}
    if b"cicp" in tags:
        gamut, curve, _, full_range = struct.unpack_from("4B", profile[tags[b"cicp"]], 8)
        if curve in CICP_HDR_TRANSFERS:
            return from_cicp(gamut, curve, full_range=bool(full_range))
    if profile[16:20] == b"GRAY":
        greys, matrix = _convert(_MIDTONES[:, None], profile)[:, 1], np.eye(3)
    else:
        light = _convert(np.vstack([np.eye(3) * 0.5, np.tile(_MIDTONES[:, None], 3)]), profile)
        greys, matrix = light[3:, 1], light[:3].T / max(light[:3, 1].sum(), 1e-9)
    description = profile[tags.get(b"desc", slice(0))].replace(b"\0", b"")
    if (curve := _curve_by_shape(greys) or _curve_by_name(description)) is None:
        return None
    candidates = (from_cicp(gamut, curve) for gamut in _HDR_GAMUTS)
    return min(candidates, key=lambda each: primaries.distance(matrix, each.matrix))


def _curve_by_shape(greys: Array) -> int | None:
    """The CICP code of the HDR curve that gives this light for `_MIDTONES`, in some unit."""
    for code, light, fitted in (
        # A PQ profile may run out of range just above SDR white.
        (_PQ, pq(_MIDTONES), _MIDTONES < 0.6),
        (_HLG, hlg(_MIDTONES), slice(None)),
        (_HLG, hlg(_MIDTONES) ** HLG_SYSTEM_GAMMA, slice(None)),
    ):
        ratios = (greys / light)[fitted]
        if 0 < ratios.max() < _SAME_SHAPE * ratios.min():
            return code
    return None


def _curve_by_name(description: bytes) -> int | None:
    """The CICP code of the HDR curve that a profile names, where it holds a tone-mapped one."""
    if not re.search(rb"2100|2020|2084|P3", description):
        return None
    names = {_PQ: rb"(?<![A-Z])PQ|2084", _HLG: rb"HLG"}
    return next((code for code, name in names.items() if re.search(name, description)), None)


def _measure(profile: bytes) -> Encoding:
    """Probe the profile, and reduce it to curves and a matrix if it is no more, as most are."""
    convert = partial(_convert, profile=profile)
    if profile[16:20] == b"GRAY":
        matrix, curves = np.eye(3), np.tile(convert(_RAMP[:, None])[:, 1], (3, 1))
    else:
        matrix = convert(np.eye(3)).T.astype(np.float64)
        curves = np.linalg.pinv(matrix) @ convert(np.tile(_RAMP[:, None], 3)).T
    if not np.isfinite(curves).all():
        raise ValueError("the curves are not finite")
    tabulated = partial(interpolated, ramp=_RAMP, curves=curves)
    probes = np.random.default_rng(0).random((64, 3))
    if profile[16:20] != b"GRAY" and not _close(tabulated(probes) @ matrix.T, convert(probes)):
        return Encoding(convert, mixes_channels=True)
    gamut = None if _close(matrix, np.eye(3)) else matrix
    if _close(curves, _RAMP):
        return Encoding(linear, gamut)
    if _close(curves, srgb_to_linear(_RAMP)):
        return Encoding(srgb, gamut)
    return Encoding(tabulated, gamut)


def _close(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).max() < _TOLERANCE)


def _convert(signal: Array, profile: bytes) -> Array:
    """Convert to linear Rec. 709. In floating point, Little CMS does not clip to the gamut."""
    import imagecodecs

    is_grey = profile[16:20] == b"GRAY"
    if not is_grey:
        signal = np.broadcast_to(signal, (*signal.shape[:-1], 3))
    row = np.array(signal.reshape((1, -1) if is_grey else (1, -1, 3)), np.float32)
    *chromaticities, white = ((x, y, 1.0) for x, y in np.reshape(primaries.REC709, (4, 2)))
    target = imagecodecs.cms_profile(
        "rgb", whitepoint=white, primaries=np.ravel(chromaticities).tolist(), gamma=1.0
    )
    light = imagecodecs.cms_transform(
        row,
        profile,
        target,
        colorspace="gray" if is_grey else "rgb",
        outcolorspace="rgb",
        intent=_RELATIVE_COLORIMETRIC,
    )
    return light.reshape(*signal.shape[:-1], 3)

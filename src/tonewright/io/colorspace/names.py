"""Colour spaces by name: our short ones, Color Interop IDs, and those of OpenColorIO configs."""

import os
import re
from os import PathLike

from tonewright.errors import InputError
from tonewright.io.colorspace import primaries, transfer
from tonewright.io.colorspace.encoding import NAMES as NAMES
from tonewright.io.colorspace.encoding import Encoding

# What is left of a built-in config's "ocio://" once it has been a path.
_BUILT_IN_MARK = re.compile(r"^ocio:[/\\]+")

# A Color Interop Forum ID is CURVE_GAMUT_scene or CURVE_GAMUT_display.
_CURVES = {
    "lin": transfer.linear,
    "srgb": transfer.srgb,
    "srgbe": transfer.srgb,
    "g18": transfer.power(1.8),
    "g22": transfer.power(2.2),
    "g24": transfer.power(2.4),
    "g26": transfer.power(2.6),
    "pq": transfer.pq,
    "hlg": transfer.hlg,
    "acescct": transfer.acescct,
}
_GAMUTS = {
    "rec709": primaries.REC709,
    "p3d65": primaries.DISPLAY_P3,
    "rec2020": primaries.REC2020,
    "adobergb": primaries.ADOBE_RGB,
    "prophoto": primaries.PROPHOTO,
    "ap0": primaries.AP0,
    "ap1": primaries.AP1,
    "ciexyzd65": primaries.XYZ,
}


def from_interop_id(interop_id: str) -> Encoding | None:
    """None for an ID whose curve or gamut is unknown."""
    name = interop_id.rpartition(":")[2].removesuffix("_scene").removesuffix("_display")
    curve, _, gamut = name.partition("_")
    if curve not in _CURVES or gamut not in _GAMUTS:
        return None
    return Encoding(
        _CURVES[curve],
        primaries.to_rec709(_GAMUTS[gamut]),
        is_hdr_signal=curve in ("pq", "hlg"),
        is_log=curve == "acescct",
        system_gamma=transfer.HLG_SYSTEM_GAMMA if curve == "hlg" else 1,
    )


def from_name(name: str, ocio: str | PathLike[str] | None = None) -> Encoding:
    """One of NAMES, a Color Interop ID, or an OpenColorIO colour space, in any letter case.

    The config `ocio` is asked first. $OCIO and the built-in config are asked last.
    """
    if not isinstance(name, str):
        raise InputError(f"a colour space is named by text, not {type(name).__name__}")
    own = from_interop_id(NAMES.get(name.lower(), name.lower()))
    if own is not None and ocio is None:
        return own
    from tonewright.io.colorspace import opencolorio

    configs = [] if ocio is None else [_BUILT_IN_MARK.sub("ocio://", os.fspath(ocio))]
    if own is None:
        configs = [*(configs or filter(None, [os.environ.get("OCIO")])), opencolorio.BUILT_IN]
    for config in configs:
        if encoding := opencolorio.find(name, config):
            return encoding
    if own is not None:
        return own
    names = ", ".join([*NAMES, *opencolorio.CAMERA_LOGS])
    theirs = "".join(f", or from {each}: {opencolorio.listing(each)}" for each in configs[:-1])
    raise InputError(
        f"unknown colour space {name!r}; choose from {names}{theirs}, "
        "or give a Color Interop ID such as lin_ap1_scene"
    )

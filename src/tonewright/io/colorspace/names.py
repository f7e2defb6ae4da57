"""Colour spaces by name: our short ones, Color Interop IDs, and those of OpenColorIO configs."""

import os
import re
from os import PathLike

from tonewright.arrays import Floats
from tonewright.errors import InputError
from tonewright.io.colorspace import primaries, transfer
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
    "scrgb": transfer.scrgb,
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
NAMES = {
    "linear": "lin_rec709",
    "linear-p3": "lin_p3d65",
    "linear-rec2020": "lin_rec2020",
    "acescg": "lin_ap1",
    "aces2065-1": "lin_ap0",
    "acescct": "acescct_ap1",
    "xyz": "lin_ciexyzd65",
    "srgb": "srgb_rec709",
    "display-p3": "srgb_p3d65",
    "adobe-rgb": "g22_adobergb",
    "prophoto": "g18_prophoto",
    "pq": "pq_rec2020",
    "hlg": "hlg_rec2020",
    "scrgb": "scrgb_rec709",
}


def from_name(name: str, ocio: str | PathLike[str] | None = None) -> Encoding:
    """One of NAMES, a Color Interop ID or an OpenColorIO colour space, however it is spelt.

    The config `ocio` is asked first. $OCIO and the built-in config are asked last.
    """
    if not isinstance(name, str):
        raise InputError(f"a colour space is named by text, not {type(name).__name__}")
    short = {letters(each): interop_id for each, interop_id in NAMES.items()}
    own = _from_tables(short.get(letters(name), name))
    if own is not None and ocio is None:
        return own
    from tonewright.io.colorspace import opencolorio

    configs = [] if ocio is None else [config_address(ocio)]
    if own is None:
        configs = [*(configs or filter(None, [os.environ.get("OCIO")])), opencolorio.BUILT_IN]
    for config in configs:
        if encoding := _from_config(name, config):
            return encoding
    if own is not None:
        return own
    names = ", ".join([*NAMES, *opencolorio.CAMERA_LOGS])
    theirs = "".join(
        f", or from {each}: {', '.join(dict.fromkeys(opencolorio.spaces(each).values()))}"
        for each in configs[:-1]
    )
    raise InputError(
        f"unknown colour space {name!r}; choose from {names}{theirs}, "
        "or give a Color Interop ID such as lin_ap1_scene"
    )


def from_interop_id(interop_id: str) -> Encoding | None:
    """The colour space of a Color Interop ID. None if the built-in config lacks it too."""
    if own := _from_tables(interop_id):
        return own
    from tonewright.io.colorspace import opencolorio

    return _from_config(interop_id.rpartition(":")[2], opencolorio.BUILT_IN)


def linear_name(matrix: Floats | None) -> str:
    """The name of the linear colour space whose matrix to Rec. 709 is nearest to this one."""
    gamut = min(
        _GAMUTS, key=lambda each: primaries.distance(matrix, primaries.to_rec709(_GAMUTS[each]))
    )
    interop_id = f"lin_{gamut}"
    return next((name for name, each in NAMES.items() if each == interop_id), interop_id)


def _from_tables(interop_id: str) -> Encoding | None:
    name = interop_id.strip().lower().rpartition(":")[2]
    curve, _, gamut = name.removesuffix("_scene").removesuffix("_display").partition("_")
    if curve not in _CURVES or gamut not in _GAMUTS:
        return None
    return Encoding(
        _CURVES[curve],
        primaries.to_rec709(_GAMUTS[gamut]),
        is_hdr_signal=curve in ("pq", "hlg", "scrgb"),
        is_log=curve == "acescct",
        system_gamma=transfer.HLG_SYSTEM_GAMMA if curve == "hlg" else 1,
    )


def _from_config(name: str, config: str) -> Encoding | None:
    from tonewright.io.colorspace import opencolorio

    spaces = opencolorio.spaces(config)
    loose = {letters(each.removeprefix("ocio:")): space for each, space in spaces.items()}
    if config == opencolorio.BUILT_IN:
        loose |= {letters(each): spaces[log] for each, log in opencolorio.CAMERA_LOGS.items()}
    if (space := spaces.get(name.lower()) or loose.get(letters(name))) is None:
        return None
    # OpenColorIO puts the white of an HDR display at 100 cd/m2, and a file's own tags at 203.
    known = (_from_tables(alias) for alias, each in spaces.items() if each == space)
    hdr = next((each for each in known if each and each.is_hdr_signal), None)
    return hdr or opencolorio.encoding_of(space, config)


def config_address(ocio: str | PathLike[str]) -> str:
    """What OpenColorIO calls the config. A `Path` drops one slash of a built-in one's ocio://."""
    if not isinstance(ocio, str | PathLike):
        raise InputError(f"ocio is the path of a config, not {type(ocio).__name__}")
    return _BUILT_IN_MARK.sub("ocio://", os.fspath(ocio))


def letters(name: str) -> str:
    """The name without the case, blanks and punctuation in which people's spellings differ."""
    return re.sub(r"[\W_]", "", name.lower())

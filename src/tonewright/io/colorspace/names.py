"""Find a colour space by its CICP codes, Color Interop ID, short name or OpenColorIO name."""

import os
import re
from dataclasses import replace
from os import PathLike

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.io.colorspace import Encoding, primaries, transfer
from tonewright.io.refusals import UnknownColorspace

BUILT_IN = "ocio://studio-config-latest"
# Short names for the built-in config's camera logs, each in its usual gamut.
CAMERA_LOGS = {
    "s-log3": "slog3_sgamut3cine",
    "logc": "arri_logc3_ei800",
    "logc3": "arri_logc3_ei800",
    "logc4": "arri_logc4",
    "v-log": "vlog_vgamut",
    "c-log3": "canonlog3_cinemagamut_d55",
    "apple-log": "apple_log",
}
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
_ILLUMINANT_C = (0.310, 0.316)
# ITU-T H.273. Code 2, "unspecified", is taken as sRGB, and so is libjxl's 0 for grey primaries.
_CICP_PRIMARIES = {
    **dict.fromkeys((0, 1, 2), primaries.REC709),
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, *_ILLUMINANT_C),
    5: (0.64, 0.33, 0.29, 0.60, 0.15, 0.06, *primaries.D65),
    **dict.fromkeys((6, 7), (0.630, 0.340, 0.310, 0.595, 0.155, 0.070, *primaries.D65)),
    8: (0.681, 0.319, 0.243, 0.692, 0.145, 0.049, *_ILLUMINANT_C),
    9: primaries.REC2020,
    10: primaries.XYZ,
    11: primaries.DCI_P3,
    12: primaries.DISPLAY_P3,
    22: (0.630, 0.340, 0.295, 0.605, 0.155, 0.077, *primaries.D65),
}
_CICP_TRANSFERS = {
    # Viewers show video's camera curves as sRGB. Undoing the curve itself would wash them out.
    **dict.fromkeys((1, 2, 6, 7, 11, 12, 13, 14, 15), transfer.srgb),
    4: transfer.power(2.2),
    5: transfer.power(2.8),
    8: transfer.linear,
    9: transfer.logarithmic(2),
    10: transfer.logarithmic(2.5),
    16: transfer.pq,
    17: transfer.power(2.6),
    18: transfer.hlg,
}
CICP_HDR_TRANSFERS = (16, 18)


def from_cicp(primaries_code: int, transfer_code: int, *, full_range: bool = True) -> Encoding:
    """The encoding that these code points of ITU-T H.273 stand for."""
    if primaries_code not in _CICP_PRIMARIES or transfer_code not in _CICP_TRANSFERS:
        raise UnknownColorspace(f"unsupported: the CICP tag {primaries_code}/{transfer_code}")
    full = _encoding(_CICP_TRANSFERS[transfer_code], _CICP_PRIMARIES[primaries_code])
    return full if full_range else replace(full, transfer=transfer.narrow_range(full.transfer))


def from_name(name: str, ocio: str | PathLike[str] | None = None) -> Encoding:
    """One of NAMES, a Color Interop ID or an OpenColorIO colour space, however it is spelt.

    The config `ocio` is asked first. $OCIO and the built-in config are asked last.
    """
    if not isinstance(name, str):
        raise InputError(f"a colour space is named by text, not {type(name).__name__}")
    short = {letters(each): interop_id for each, interop_id in NAMES.items()}
    own = _from_tables(short.get(letters(name), name))
    configs = [] if ocio is None else [config_address(ocio)]
    if own is None:
        configs = [*(configs or filter(None, [os.environ.get("OCIO")])), BUILT_IN]
    for config in configs:
        if encoding := _from_config(name, config):
            return encoding
    if own is not None:
        return own
    from tonewright.io.colorspace import opencolorio

    names = ", ".join([*NAMES, *CAMERA_LOGS])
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
    return _from_tables(interop_id) or _from_config(interop_id.rpartition(":")[2], BUILT_IN)


def linear_name(matrix: Array | None) -> str:
    """The name of the linear colour space whose matrix to Rec. 709 is nearest to this one."""
    gamut = min(
        _GAMUTS, key=lambda each: primaries.distance(matrix, primaries.to_rec709(_GAMUTS[each]))
    )
    interop_id = f"lin_{gamut}"
    return next((name for name, each in NAMES.items() if each == interop_id), interop_id)


def _from_tables(interop_id: str) -> Encoding | None:
    name = interop_id.strip().lower().rpartition(":")[2]
    curve, _, gamut = name.removesuffix("_scene").removesuffix("_display").partition("_")
    is_known = curve in _CURVES and gamut in _GAMUTS
    return _encoding(_CURVES[curve], _GAMUTS[gamut]) if is_known else None


def _encoding(curve: transfer.Transfer, chromaticities: tuple[float, ...]) -> Encoding:
    return Encoding(
        curve,
        primaries.to_rec709(chromaticities),
        is_hdr_signal=curve in (transfer.pq, transfer.hlg, transfer.scrgb),
        is_log=curve is transfer.acescct,
        system_gamma=transfer.HLG_SYSTEM_GAMMA if curve is transfer.hlg else 1,
    )


def _from_config(name: str, config: str) -> Encoding | None:
    from tonewright.io.colorspace import opencolorio

    spaces = opencolorio.spaces(config)
    loose = {letters(each.removeprefix("ocio:")): space for each, space in spaces.items()}
    if config == BUILT_IN:
        loose |= {letters(each): spaces[log] for each, log in CAMERA_LOGS.items()}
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

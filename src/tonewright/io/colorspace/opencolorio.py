"""Colour spaces and views of OpenColorIO configs, through the OpenColorIO inside OpenImageIO."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Floats
from tonewright.errors import InputError
from tonewright.image.rgb import srgb_to_linear
from tonewright.io.colorspace import primaries, transfer
from tonewright.io.colorspace.encoding import LINEAR, Encoding
from tonewright.io.refusals import run_isolated

BUILT_IN = "ocio://studio-config-latest"
# One version, so that pictures stay the same. It loads faster than the config with camera logs.
ACES_CONFIG = "ocio://cg-config-v4.0.0_aces-v2.0_ocio-v2.5"
ACES_VIEW = "ACES 2.0 - SDR 100 nits (Rec.709)"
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
# Names and roles by which a config can reach a linear space of known primaries, best first.
_TARGETS = {
    "lin_rec709_scene": primaries.REC709,
    "lin_rec709": primaries.REC709,
    "lin_srgb": primaries.REC709,
    "aces_interchange": primaries.AP0,
    "aces2065-1": primaries.AP0,
    "aces - aces2065-1": primaries.AP0,
    "acescg": primaries.AP1,
    "linear rec.709": primaries.REC709,
    # A config that says no more than this is taken as an untagged file is.
    "scene_linear": primaries.REC709,
}
# Signals, with room for the over- and undershoot of float files.
_RAMP = np.linspace(-0.25, 1.5, 7 * 4096 + 1)
_PROBES = np.random.default_rng(0).random((4096, 3))
# As a share of a colour's largest channel.
_TOLERANCE = 1e-3
# A display's curve ends at white; a log goes stops further.
_BRIGHTEST_DISPLAY_VALUE = 1.1
# The largest half float. Views are made for no more.
_BRIGHTEST_VIEWED = 65504.0
_TRIAL = """
import OpenImageIO as oiio
pixel = oiio.ImageBuf(oiio.ImageSpec(1, 1, 3, "float"))
config, function, *names = sys.argv[1:]
getattr(oiio.ImageBufAlgo, function)(pixel, *names, unpremult=False, colorconfig=config)
"""

Conversion = Callable[[Floats], Floats]


def spaces(config: str) -> dict[str, str]:
    """Each colour space of the config, by its lower-case name, aliases and roles."""
    return _read_names(config, _version(config))


def encoding_of(space: str, config: str) -> Encoding:
    """How one of the config's `spaces` becomes linear Rec. 709."""
    # Loading a config takes a while, so what is measured of it is kept until it is edited.
    return _measured(config, _version(config), space, *_linear_space(config))


def views(config: str) -> list[str]:
    """The names of the config's views for an sRGB display."""
    return _read_views(config, _version(config))[1]


def load_view(name: str, config: str) -> "ConfigView":
    """One of the config's `views`, once it is known to work."""
    return _tried_view(config, _version(config), name)


@dataclass(frozen=True)
class ConfigView:
    """Takes HxWx3 scene light to display light from 0 to 1, both in linear Rec. 709."""

    config: str
    display: str
    name: str
    space: str
    """The config's linear space in which the view is given the light."""
    chromaticities: tuple[float, ...]
    digest: str = ""
    """A hash of what the view does."""

    def __call__(self, light: Floats) -> Floats:
        if (to_rec709 := primaries.to_rec709(self.chromaticities)) is not None:
            light = light @ np.linalg.inv(to_rec709).T
        pixels = np.ascontiguousarray(light.clip(-_BRIGHTEST_VIEWED, _BRIGHTEST_VIEWED), np.float32)
        result = oiio.ImageBufAlgo.ociodisplay(
            oiio.ImageBuf(pixels),
            self.display,
            self.name,
            self.space,
            unpremult=False,
            colorconfig=self.config,
            nthreads=1,
        )
        if result.has_error:
            cause = " ".join(result.geterror().split())
            raise InputError(f"{self.config} cannot show {self.name}: {cause}")
        return srgb_to_linear(np.nan_to_num(np.asarray(result.get_pixels())).clip(0, 1))


def _linear_space(config: str) -> tuple[str, tuple[float, ...]]:
    """The name and chromaticities of a linear space of the config."""
    names = spaces(config)
    if (target := next((each for each in _TARGETS if each in names), None)) is None:
        raise InputError(f"{config} has no linear Rec. 709 or ACES space, and no scene_linear role")
    return names[target], _TARGETS[target]


def _refuse_crash(config: str, subject: str, function: str, *names: str) -> None:
    """Try the call in another process, since OpenColorIO follows a circle until it dies."""
    if not config.startswith("ocio://") and run_isolated(_TRIAL, config, function, *names):
        raise InputError(
            f"{config} crashes OpenColorIO at {subject}; does a transform there refer to itself?"
        )


def _digest(probed: Floats) -> str:
    # Rounded, so that machines whose arithmetic differs in the last bits mostly agree.
    return hashlib.sha256(np.round(np.arcsinh(100 * probed[:64]), 2).tobytes()).hexdigest()[:16]


def _version(config: str) -> int:
    try:
        return Path(config).stat().st_mtime_ns
    except OSError:
        return 0


def _loaded(config: str) -> oiio.ColorConfig:
    if not config.startswith("ocio://") and not Path(config).is_file():
        raise InputError(f"there is no OpenColorIO config at {config}")
    loaded = oiio.ColorConfig(config)
    if error := loaded.geterror():
        raise InputError(" ".join(error.split()))
    return loaded


@lru_cache(maxsize=4)
def _read_views(config: str, version: int) -> tuple[str, list[str]]:
    """The sRGB display, or failing that the default one, and its views."""
    loaded = _loaded(config)
    displays = (each for each in loaded.getDisplayNames() if "srgb" in each.lower())
    display = next(displays, None) or loaded.getDefaultDisplayName()
    return display, loaded.getViewNames(display)


@lru_cache(maxsize=16)
def _tried_view(config: str, version: int, name: str) -> ConfigView:
    view = ConfigView(config, _read_views(config, version)[0], name, *_linear_space(config))
    _refuse_crash(config, name, "ociodisplay", view.display, name, view.space)
    return replace(view, digest=_digest(view(np.exp2(12 * _PROBES[None, :64] - 8))[0]))


@lru_cache(maxsize=4)
def _read_names(config: str, version: int) -> dict[str, str]:
    loaded = _loaded(config)
    listed = loaded.getColorSpaceNames()
    names = {alias.lower(): space for space in listed for alias in loaded.getAliases(space)}
    names |= {role.lower(): loaded.getColorSpaceNameByRole(role) for role in loaded.getRoles()}
    return names | {space.lower(): space for space in listed}


@lru_cache(maxsize=16)
def _measured(
    config: str, version: int, source: str, target: str, chromaticities: tuple[float, ...]
) -> Encoding:
    """The conversion as curves and a matrix where it is no more than that, as camera logs are."""
    _refuse_crash(config, source, "colorconvert", source, target)
    if oiio.ColorConfig(config).isData(source):
        # OpenColorIO passes data through, so it does not arrive in the target's primaries.
        return LINEAR
    to_rec709 = primaries.to_rec709(chromaticities)

    def convert(signal: Floats) -> Floats:
        shape = (*signal.shape[:-1], 3)
        pixels = np.array(np.broadcast_to(signal, shape), np.float32, order="C").reshape(1, -1, 3)
        result = oiio.ImageBufAlgo.colorconvert(
            oiio.ImageBuf(pixels), source, target, False, colorconfig=config, nthreads=1
        )
        if result.has_error:
            raise InputError(
                f"{config} cannot convert {source}: {' '.join(result.geterror().split())}"
            )
        light = np.nan_to_num(np.asarray(result.get_pixels()).reshape(shape))
        return light if to_rec709 is None else light @ to_rec709.T

    corners = np.vstack([np.zeros(3), np.eye(3), np.ones(3)])
    light = convert(np.vstack([corners, _PROBES, np.tile(_RAMP[:, None], 3)])).astype(np.float64)
    corners, probed, ramp = np.split(light, [len(corners), len(corners) + len(_PROBES)])
    encoding = _as_curves_and_matrix(convert, corners, probed, ramp) or Encoding(
        convert, mixes_channels=True
    )
    is_log = bool(corners[-1].max() > _BRIGHTEST_DISPLAY_VALUE)
    return replace(encoding, is_log=is_log, digest=_digest(probed))


def _as_curves_and_matrix(
    convert: Conversion, corners: Floats, probed: Floats, ramp: Floats
) -> Encoding | None:
    def agrees(light: Floats) -> bool:
        allowed = _TOLERANCE * (np.abs(probed).max(axis=1, keepdims=True) + 0.01)
        return bool((np.abs(light - probed) <= allowed).all())

    matrix = (corners[1:4] - corners[0]).T
    if not np.linalg.cond(matrix) < 1e4:
        return None
    # Scaled so that grey stays grey, which leaves all else to the curves.
    matrix = matrix * np.linalg.solve(matrix, np.ones(3))
    gamut = None if np.allclose(matrix, np.eye(3), atol=1e-4) else matrix
    if agrees(_PROBES @ matrix.T):
        return Encoding(transfer.linear, gamut)
    unmix = np.linalg.pinv(matrix).T
    curves = ramp @ unmix

    def curve(signal: Floats) -> Floats:
        if signal.min() < _RAMP[0] or signal.max() > _RAMP[-1]:
            return convert(signal) @ unmix
        signal = np.broadcast_to(signal, (*signal.shape[:-1], 3))
        return np.stack([np.interp(signal[..., c], _RAMP, curves[:, c]) for c in range(3)], axis=-1)

    return Encoding(curve, gamut) if agrees(curve(_PROBES) @ matrix.T) else None

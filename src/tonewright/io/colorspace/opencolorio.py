"""Colour spaces and views of OpenColorIO configs, through the OpenColorIO inside OpenImageIO."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar

import numpy as np
import OpenImageIO as oiio

from tonewright.arrays import Array
from tonewright.errors import InputError
from tonewright.image.rgb import srgb_to_linear
from tonewright.io.colorspace import LINEAR, Encoding, primaries, transfer
from tonewright.io.refusals import run_isolated

# One version, so that pictures stay the same. It loads faster than the config with camera logs.
ACES_CONFIG = "ocio://cg-config-v4.0.0_aces-v2.0_ocio-v2.5"
ACES_VIEW = "ACES 2.0 - SDR 100 nits (Rec.709)"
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

Result = TypeVar("Result")


def _cached_until_edited(function: Callable[..., Result]) -> Callable[..., Result]:
    """Cache a function whose last argument is a config, since loading one takes a while."""
    cached = lru_cache(16)(lambda _version, *arguments: function(*arguments))

    @wraps(function)
    def call(*arguments: str) -> Result:
        file = Path(arguments[-1])
        return cached(file.is_file() and file.stat().st_mtime_ns, *arguments)

    return call


@_cached_until_edited
def _loaded(config: str) -> oiio.ColorConfig:
    if not config.startswith("ocio://") and not Path(config).is_file():
        raise InputError(f"there is no OpenColorIO config at {config}")
    loaded = oiio.ColorConfig(config)
    if error := loaded.geterror():
        raise InputError(" ".join(error.split()))
    return loaded


@_cached_until_edited
def spaces(config: str) -> dict[str, str]:
    """Each colour space of the config, by its lower-case name, aliases and roles."""
    loaded = _loaded(config)
    listed = loaded.getColorSpaceNames()
    names = {alias.lower(): space for space in listed for alias in loaded.getAliases(space)}
    names |= {role.lower(): loaded.getColorSpaceNameByRole(role) for role in loaded.getRoles()}
    return names | {space.lower(): space for space in listed}


@_cached_until_edited
def encoding_of(space: str, config: str) -> Encoding:
    """How one of the config's `spaces` becomes linear Rec. 709."""
    target, chromaticities = _linear_space(config)
    _refuse_crash(config, space, "colorconvert", space, target)
    if _loaded(config).isData(space):
        # OpenColorIO passes data through, so it does not arrive in the target's primaries.
        return LINEAR
    to_rec709 = primaries.to_rec709(chromaticities)

    def convert(signal: Array) -> Array:
        light = _transformed(signal, config, f"convert {space}", "colorconvert", space, target)
        return light if to_rec709 is None else light @ to_rec709.T

    probed = convert(_probes()).astype(np.float64)
    encoding = _as_curves_and_matrix(convert, probed) or Encoding(convert, mixes_channels=True)
    is_log = bool(convert(np.ones(3)).max() > _BRIGHTEST_DISPLAY_VALUE)
    return replace(encoding, is_log=is_log, digest=_digest(probed))


def _as_curves_and_matrix(convert: transfer.Transfer, probed: Array) -> Encoding | None:
    """A quicker form of the conversion, if one gives `probed` for the probes, as for most logs."""

    def agrees(light: Array) -> bool:
        allowed = _TOLERANCE * (np.abs(probed).max(axis=1, keepdims=True) + 0.01)
        return bool((np.abs(light - probed) <= allowed).all())

    matrix = (convert(np.eye(3)).astype(np.float64) - convert(np.zeros(3))).T
    if not np.linalg.cond(matrix) < 1e4:
        return None
    # Scaled so that grey stays grey, which leaves all else to the curves.
    matrix = matrix * np.linalg.solve(matrix, np.ones(3))
    gamut = None if np.allclose(matrix, np.eye(3), atol=1e-4) else matrix
    if agrees(_probes() @ matrix.T):
        return Encoding(transfer.linear, gamut)
    unmix = np.linalg.pinv(matrix).T
    curves = (convert(_RAMP[:, None]) @ unmix).T

    def curve(signal: Array) -> Array:
        if signal.min() < _RAMP[0] or signal.max() > _RAMP[-1]:
            return convert(signal) @ unmix
        return transfer.interpolated(signal, _RAMP, curves)

    return Encoding(curve, gamut) if agrees(curve(_probes()) @ matrix.T) else None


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

    def __call__(self, light: Array) -> Array:
        if (to_rec709 := primaries.to_rec709(self.chromaticities)) is not None:
            light = light @ np.linalg.inv(to_rec709).T
        light = light.clip(-_BRIGHTEST_VIEWED, _BRIGHTEST_VIEWED)
        call = "ociodisplay", self.display, self.name, self.space
        shown = _transformed(light, self.config, f"show {self.name}", *call)
        return srgb_to_linear(shown.clip(0, 1))


def views(config: str) -> list[str]:
    """The names of the config's views for an sRGB display."""
    return _loaded(config).getViewNames(_display(config))


@_cached_until_edited
def load_view(name: str, config: str) -> ConfigView:
    """One of the config's `views`, once it is known to work."""
    view = ConfigView(config, _display(config), name, *_linear_space(config))
    _refuse_crash(config, name, "ociodisplay", view.display, name, view.space)
    return replace(view, digest=_digest(view(np.exp2(12 * _probes()[None, :64] - 8))[0]))


def _display(config: str) -> str:
    """The config's sRGB display, or failing that its default one."""
    displays = (each for each in _loaded(config).getDisplayNames() if "srgb" in each.lower())
    return next(displays, None) or _loaded(config).getDefaultDisplayName()


def _linear_space(config: str) -> tuple[str, tuple[float, ...]]:
    """The name and chromaticities of a linear space of the config."""
    names = spaces(config)
    if (target := next((each for each in _TARGETS if each in names), None)) is None:
        raise InputError(f"{config} has no linear Rec. 709 or ACES space, and no scene_linear role")
    return names[target], _TARGETS[target]


def _transformed(signal: Array, config: str, purpose: str, function: str, *names: str) -> Array:
    """Put grey or RGB values through the function of that name in `ImageBufAlgo`."""
    pixels = np.array(np.broadcast_to(signal, (*signal.shape[:-1], 3)), np.float32, order="C")
    source = oiio.ImageBuf(pixels.reshape(1, -1, 3))
    transform = getattr(oiio.ImageBufAlgo, function)
    result = transform(source, *names, unpremult=False, colorconfig=config, nthreads=1)
    if result.has_error:
        raise InputError(f"{config} cannot {purpose}: {' '.join(result.geterror().split())}")
    return np.nan_to_num(np.asarray(result.get_pixels()).reshape(pixels.shape))


def _refuse_crash(config: str, subject: str, function: str, *names: str) -> None:
    """Try the call in another process, since OpenColorIO follows a circle until it dies."""
    if not config.startswith("ocio://") and run_isolated(_TRIAL, config, function, *names):
        raise InputError(
            f"{config} crashes OpenColorIO at {subject}; does a transform there refer to itself?"
        )


def _probes() -> Array:
    """The colours that a transform is tried on."""
    return np.random.default_rng(0).random((4096, 3))


def _digest(probed: Array) -> str:
    # Rounded, so that machines whose arithmetic differs in the last bits mostly agree.
    return hashlib.sha256(np.round(np.arcsinh(100 * probed[:64]), 2).tobytes()).hexdigest()[:16]

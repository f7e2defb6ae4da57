"""Transfer functions, from a file's signal to linear light in which SDR white is 1."""

from collections.abc import Callable

import numpy as np

from tonewright.arrays import Array
from tonewright.image.rgb import srgb_to_linear

Transfer = Callable[[Array], Array]

# ITU-R BT.2408's reference white.
_PQ_WHITE_NITS = 203
_HLG_WHITE_SIGNAL = 0.75
# BT.2100's system gamma, for the reference display of 1000 cd/m2.
HLG_SYSTEM_GAMMA = 1.2


def linear(signal: Array) -> Array:
    return signal


def srgb(signal: Array) -> Array:
    """IEC 61966-2-1, mirrored below zero as extended-range files expect."""
    return np.copysign(srgb_to_linear(np.abs(signal)), signal)


def power(gamma: float) -> Transfer:
    if gamma == 1:
        return linear
    return lambda signal: np.copysign(np.abs(signal) ** gamma, signal)


def rec709(signal: Array) -> Array:
    """The inverse of ITU-R BT.709's camera curve."""
    curved = ((np.maximum(signal, 0) + 0.099) / 1.099) ** (1 / 0.45)
    return np.where(signal < 0.081, signal / 4.5, curved)


def logarithmic(decades: float) -> Transfer:
    """ITU-T H.273's two plain logarithms."""
    return lambda signal: np.where(signal > 0, 10 ** (decades * (np.minimum(signal, 1) - 1)), 0)


def pq(signal: Array) -> Array:
    """ITU-R BT.2100's PQ EOTF."""
    root = np.clip(signal, 0, 1, dtype=np.float64) ** (32 / 2523)
    ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
    return ratio ** (8192 / 1305) * (10000 / _PQ_WHITE_NITS)


def hlg(signal: Array) -> Array:
    """ITU-R BT.2100's inverse HLG OETF: the scene's light, without a display's system gamma."""

    def light(level: Array) -> Array:
        upper = (np.exp((level - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(level <= 0.5, level * level / 3, upper)

    return light(np.maximum(signal, 0)) / float(light(np.array(_HLG_WHITE_SIGNAL)))


def scrgb(signal: Array) -> Array:
    """IEC 61966-2-2: linear light, in which 1 is 80 cd/m2."""
    return signal * (80 / _PQ_WHITE_NITS)


def acescct(signal: Array) -> Array:
    """The Academy's S-2016-001."""
    toe = (signal - 0.0729055341958355) / 10.5402377416545
    return np.where(signal <= 0.155251141552511, toe, np.exp2(signal * 17.52 - 9.72))


def narrow_range(transfer: Transfer) -> Transfer:
    """The same curve for video levels, where black is 16/256 and white 235/256."""
    return lambda signal: transfer(np.maximum(signal * 256 - 16, 0) / 219)


def interpolated(signal: Array, ramp: Array, curves: Array) -> Array:
    """Look grey or RGB up in three measured curves, which have a value for each of `ramp`."""
    signal = np.broadcast_to(signal, (*signal.shape[:-1], 3))
    return np.stack([np.interp(signal[..., c], ramp, curves[c]) for c in range(3)], axis=-1)

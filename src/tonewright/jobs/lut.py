"""The global part of a scene's mapping, as a LUT for a viewport."""

from dataclasses import replace

import numpy as np

from tonewright.arrays import FLOAT_MAX, Array
from tonewright.image.development import Development
from tonewright.image.rows import sampled
from tonewright.image.scene import AnyScene
from tonewright.io.colorspace.primaries import from_rec709
from tonewright.io.write import LUT_SUFFIX, cube
from tonewright.io.write.record import record_text, write_digest
from tonewright.jobs.notices import notice
from tonewright.jobs.replacement import Claim
from tonewright.jobs.settings import Settings
from tonewright.pipeline import picture_rows, prepare
from tonewright.tone.field import ToneField
from tonewright.tone.mean_curve import MeanCurve

_TABLE_SIDE = 65
_SAMPLES_A_SIDE = 512
# The stops, from the scene's white, over which the curve's black and white are sought.
_SEARCHED_STOPS = np.linspace(-30, 10, 641)
# A saturated colour turns white later than a grey does.
_BEYOND_WHITE = 8.0
# The shaper has even steps of light, and its first must stay under this share of white's level.
_FIRST_STEP_LEVEL = 0.15


def write_lut(
    claim: Claim, as_read: AnyScene, scene: AnyScene, field: ToneField, settings: Settings
) -> bool:
    """Write a LUT, and say how far it is from the picture. `scene` is `as_read`, prepared."""
    primaries, curve = from_rec709(settings.gamut), MeanCurve(field, settings.controls)
    step = -(-max(scene.rgb.shape[:2]) // _SAMPLES_A_SIDE)

    def samples(development: Development) -> Array:
        developed = prepare(as_read, settings.metering, development, settings.geometry)
        return sampled([developed.rgb], step)[0].astype(np.float32)

    undeveloped, balanced = Development(denoise=0), replace(settings.development, denoise=0)
    light = samples(undeveloped)
    balance = np.eye(3) if balanced == undeveloped else _matrix_between(light, samples(balanced))
    remark = f"From scene-linear Rec. 709 to {'sRGB' if primaries is None else 'Display P3'}"
    tables = _tables(curve, field.scene.curve.white, balance, primaries)
    text = cube.encode(*tables, remark, record_text(vars(claim.record)))
    picture = picture_rows(
        scene,
        field,
        replace(settings.controls, sharpen=0),
        size=None,
        dtype=np.dtype(np.float32),
        keep_alpha=False,
        primaries=primaries,
    )
    errors = 255 * np.abs(cube.applied_by_opencolorio(text, light) - sampled([picture], step)[0])
    with claim.part_file() as partial:
        partial.write_bytes(text)
        write_digest(partial, LUT_SUFFIX)
    notice(
        f"{claim.target}: differs from the full picture by {errors.mean():.1f} levels of 255 "
        f"on average, and {np.percentile(errors, 99):.0f} at the 99th percentile"
    )
    return claim.written


def _tables(
    curve: MeanCurve, white: float, balance: Array, primaries: Array | None
) -> tuple[float, Array, Array]:
    """The brightest light that the LUT takes, its shaper, and its 3D table."""
    greys = (white * 2**_SEARCHED_STOPS).clip(0, FLOAT_MAX / _BEYOND_WHITE)
    levels = np.maximum.accumulate(curve(greys.repeat(3).reshape(1, -1, 3))[0].mean(axis=1))
    levels = (levels - levels[0]) / max(levels[-1] - levels[0], 1e-6)
    dark, middle, bright = np.interp([_FIRST_STEP_LEVEL, 0.5, 0.99], levels, greys)
    brightest = min(_BEYOND_WHITE * bright, dark * (cube.LONGEST_SHAPER - 1))
    steps = np.linspace(0, brightest, cube.LONGEST_SHAPER)
    # The curve spends the table's points where levels change, and the logarithm where hues do.
    logarithm = np.log1p(steps / middle) / np.log1p(brightest / middle)
    shaper = np.interp(steps, greys, levels, left=0) + logarithm
    shaper /= shaper[-1]
    points = np.interp(np.linspace(0, 1, _TABLE_SIDE), shaper, steps)
    red, green = np.meshgrid(points, points)
    planes = (np.dstack([red, green, np.full_like(red, blue)]) for blue in points)
    table = np.stack([curve(plane @ balance.T, primaries) for plane in planes])
    return float(brightest), shaper, table


def _matrix_between(before: Array, after: Array) -> Array:
    """Fit the white balance's matrix. Colours that the scene lacks are left as they are."""
    sizes = np.abs(before).max(axis=2, keepdims=True).astype(np.float64) + 1e-30
    known, wanted = ((each / sizes).reshape(-1, 3) for each in (before, after))
    return np.eye(3) + np.linalg.lstsq(known, wanted - known, rcond=1e-4)[0].T

"""Recover the camera's response and the frames' exposures together, by least squares.

As in Debevec and Malik (1997), the unknown is the logarithm of the light behind each level. Here it
is a smooth correction to sRGB, shared by the three channels so that grey stays grey.

Without EXIF, any power of the light fits the pixels equally well, with the steps scaled to match
(Grossberg and Nayar 2003). Only a well-known curve, or else the steps that cameras offer,
settle it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tonewright.arrays import Floats, smoothstep
from tonewright.brackets.frame import LEVELS, LIGHT, Frame
from tonewright.brackets.response import Calibration
from tonewright.brackets.tones import Tones
from tonewright.errors import InputError
from tonewright.image.rgb import srgb_to_linear
from tonewright.io.colorspace import transfer

_KNOTS = 32
_LOWEST, _HIGHEST = 0.02, 0.98
_MID_GREY = 0.46
# Without EXIF, the first guess is that the contrast between these levels is sRGB's.
# There gamma 2.2 and the S-shaped curves of cameras come closest to that.
_MIDTONES = np.array([_MID_GREY, 0.82])

# How far each kind of equation is expected to miss, in natural-log units.
_EXIF_ERROR = 0.04
_BEND_ERROR = 0.05
_SLOPE_ERROR = 1.0
_EXACT = 1e-4

# Under the right curve, a pair's matches agree on their step to within this share of it. Cameras'
# own curves miss every standard one by over twice as much.
_STANDARD_MISFIT = 0.02
# Over a narrow range of levels, any curve fits.
_LEAST_RANGE = 0.5

# The stops by which a bracket is stepped, and how much of the time.
_DIAL_STEPS = {1: 0.75, 1 / 2: 0.1, 1 / 3: 0.15}
# How far a camera's midtone contrast strays from sRGB's, as a share.
_CONTRAST_ERROR = 0.05
# The weight of a spacing that is on no dial, beside those.
_OFF_DIAL = 0.04


def calibrate(
    frames: Sequence[Frame],
    tones: Sequence[Tones],
    reference: int,
    white: float,
    stops: float | None = None,
) -> Calibration:
    """`frames` are darkest first, `tones` relate each to the next, and `stops` overrules EXIF."""
    linear, guessed = all(frame.linear for frame in frames), False
    stated, has_unit = _stated_exposures(frames, tones, reference, white, stops)
    if stated is None:
        for pair, darker, brighter in zip(tones, frames, frames[1:], strict=False):
            if pair.samples.size == 0:
                raise InputError(
                    f"cannot tell how much brighter {brighter.name} is than {darker.name}: EXIF "
                    "does not say, and nothing is well exposed in both; --stops gives the spacing"
                )
    correction, logs = _solve(tones, stated, white, linear=linear)
    if stated is None and not linear:
        steps = _steps_under_a_standard_curve(tones, white)
        guessed = steps is None
        steps = _nearest_camera_steps(np.diff(logs)) if steps is None else steps
        correction, logs = _solve(tones, np.cumsum([0, *steps]), white, linear=False)
    gain = np.exp(np.interp(_position(np.abs(LEVELS) / white), np.arange(_KNOTS), correction))
    light = LIGHT * gain
    light[LEVELS >= 0] = np.maximum.accumulate(light[LEVELS >= 0])
    exposures = np.exp(logs - logs[reference])[:, None].repeat(3, axis=1)
    absolute = float(np.exp(logs[reference])) if has_unit else None
    return Calibration(
        light.astype(np.float32), exposures.astype(np.float32), white, absolute, linear, guessed
    )


def _stated_exposures(
    frames: Sequence[Frame],
    tones: Sequence[Tones],
    reference: int,
    white: float,
    stops: float | None,
) -> tuple[Floats | None, bool]:
    """The log exposures that `stops` or else EXIF gives, and whether they are in EXIF's unit."""
    if stops is not None:
        anchor = frames[reference].exposure
        logs = np.log(anchor or 1) + (np.arange(len(frames)) - reference) * stops * np.log(2)
        if not _is_plausible(logs, tones, white):
            raise InputError(f"these frames cannot each be {stops:g} stops from the next")
        return logs, anchor is not None
    exposures = [frame.exposure for frame in frames if frame.exposure is not None]
    if len(exposures) == len(frames) and _is_plausible(np.log(exposures), tones, white):
        return np.log(exposures), True
    return None, False


def _is_plausible(logs: Floats, tones: Sequence[Tones], white: float) -> bool:
    """Whether some camera's tone curve could turn these log exposures into these frames."""
    for step, pair in zip(np.diff(logs), tones, strict=True):
        if pair.samples.size:
            seen = pair.mean(pair.steps(srgb_to_linear, white))
            if not seen / 3 - 0.05 < step < seen * 2.5 + 0.1:
                return False
    return True


def _solve(
    tones: Sequence[Tones], recorded: Floats | None, white: float, *, linear: bool
) -> tuple[Floats, Floats]:
    """The correction at each knot, and each frame's log exposure."""
    unknowns = np.eye(_KNOTS + len(tones) + 1)
    knots, exposures = unknowns[:_KNOTS], unknowns[_KNOTS:]

    def curve(level: Floats) -> Floats:
        return np.maximum(1 - np.abs(_position(level)[:, None] - np.arange(_KNOTS)), 0) @ knots

    def expect(rows: Floats, values: Floats | float, weight: Floats | float) -> Floats:
        equations = np.column_stack([rows, np.broadcast_to(values, len(rows))])
        return equations * np.reshape(weight, (-1, 1))

    priors = [
        expect(np.diff(knots, 2, axis=0), 0, 1 / _BEND_ERROR),
        expect(np.diff(knots, axis=0), 0, 1 / (_EXACT if linear else _SLOPE_ERROR)),
        expect(curve(np.array([_MID_GREY])), 0, 1 / _EXACT),
    ]
    if recorded is None:
        priors.append(expect(exposures[:1], 0, 1 / _EXACT))
        priors.append(expect(np.diff(curve(_MIDTONES), axis=0), 0, 1 / _EXACT))
    else:
        # Only a prior, since EXIF is rounded: "1/60" and "1/125" are 1/64 and 1/128.
        priors.append(expect(exposures, recorded, 1 / _EXIF_ERROR))
    measured = np.vstack([
        expect(
            exposures[index + 1] - exposures[index] + curve(pair.darker) - curve(pair.brighter),
            pair.steps(srgb_to_linear, white),
            pair.weights,
        )
        for index, pair in enumerate(tones)
    ])  # fmt: skip

    belief = np.ones(len(measured))
    for _ in range(5):
        system = np.vstack([measured * belief[:, None], *priors])
        solution = np.linalg.lstsq(system[:, :-1], system[:, -1])[0]
        belief = 1 / np.hypot(1, measured[:, :-1] @ solution - measured[:, -1])
    return solution[:_KNOTS], solution[_KNOTS:]


def _position(level: Floats) -> Floats:
    """Where a level lies among the knots, which crowd toward the toe and the shoulder."""

    def spread(each: Floats | float) -> Floats:
        return np.log((each + 0.05) / (1.05 - each))

    share = (spread(level.clip(_LOWEST, _HIGHEST)) - spread(_LOWEST)) / (
        spread(_HIGHEST) - spread(_LOWEST)
    )
    return share * (_KNOTS - 1)


def _steps_under_a_standard_curve(tones: Sequence[Tones], white: float) -> Floats | None:
    """The log ratio of each pair of exposures, or None unless a well-known curve fits them all."""
    if np.ptp(np.concatenate([[pair.darker, pair.brighter] for pair in tones], 1)) < _LEAST_RANGE:
        return None
    fits = []
    curves = [transfer.srgb, transfer.power(2.2), transfer.rec709]
    for curve in (*curves, *map(_with_contrast, np.linspace(0.05, 1, 20))):
        steps, misses = np.zeros((2, len(tones)))
        for index, pair in enumerate(tones):
            each = pair.steps(curve, white)
            steps[index] = pair.mean(each)
            misses[index] = pair.mean(np.abs(each - steps[index]))
        fits.append((misses.sum() / max(steps.sum(), 1e-9), steps))
    misfit, steps = min(fits, key=lambda fit: fit[0])
    return steps if misfit < _STANDARD_MISFIT else None


def _nearest_camera_steps(steps: Floats) -> Floats:
    """The steps, drawn toward those on a camera's dial. Between two, they hardly move."""
    stops = float(np.median(steps) / np.log(2))
    if stops < min(_DIAL_STEPS) / 2:
        return steps
    powers, chances = [1.0], [_OFF_DIAL]
    for unit, share in _DIAL_STEPS.items():
        for count in (max(stops // unit, 1), max(stops // unit, 1) + 1):
            powers.append(power := count * unit / stops)
            chances.append(share * unit * np.exp(-0.5 * (np.log(power) / _CONTRAST_ERROR) ** 2))
    return steps * np.average(powers, weights=chances)


def _with_contrast(amount: float) -> Callable[[Floats], Floats]:
    """Undoes sRGB under an editor's contrast curve, which keeps black, white and the middle."""
    plain = np.linspace(0, 1, 1025)
    steeper = plain + amount * (smoothstep(plain, 0, 1) - plain)
    return lambda level: transfer.srgb(np.interp(level, steeper, plain))

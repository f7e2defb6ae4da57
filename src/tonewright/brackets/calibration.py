"""Recover the camera's response and the frames' exposures together, by least squares.

First each level of a frame is matched to the level that the same light has in the next. Pairing
equal quantiles (Grossberg and Nayar 2003) withstands noise and movement, which bias a regression.

Then, as in Debevec and Malik (1997), the unknown is the logarithm of the light behind each level.
Here it is a smooth correction to sRGB, shared by the three channels so that grey stays grey.

Without EXIF, any power of the light fits the pixels equally well, with the steps scaled to match.
Only a well-known curve, or else the steps that cameras offer, settle it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from tonewright.arrays import Array, smoothstep
from tonewright.brackets.frame import (
    LEVELS,
    LIGHT,
    Frame,
    View,
    highest_channel,
    levels,
    sampling_step,
)
from tonewright.brackets.response import Calibration
from tonewright.errors import InputError
from tonewright.image.rgb import srgb_to_linear
from tonewright.io.colorspace import transfer

# The correction has so many knots between these levels, and is 0 at mid grey.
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

# For matching levels: the pixels that are looked at, and the values that are paired.
_MOST_PIXELS, _MOST_SAMPLES = 700_000, 60_000
_FEWEST_SAMPLES = 16
_BINS = 64
_BLACK, _WHITE = 0.02, 0.985

# The curve is sought as the log ratio of the darker level to the brighter, both raised by `_TOE`.
_TOE = 0.03
_PATH_LEVELS = (np.arange(48) + 0.5) / 48
_RATIO_STEP = 0.03
_RATIOS = np.arange(-3.6, 0.2, _RATIO_STEP)
# What it costs the curve to change that ratio, beside the log of the votes at each level.
_STIFFNESS = 15
# A still pixel's miss: as a share, as a level, and from an error in the brighter frame's level.
_RATIO_ERROR, _NOISE, _LEVEL_ERROR = 0.12, 0.004, 0.02
# Near this share of pixels off the curve, the rest lie on it by chance.
_STRAY_SHARE, _NEAR = 0.3, 1 / 50
# However noisy the frames are, this share of the pixels is kept.
_LEAST_KEPT = 0.1
# Above this level the curve may be too steep to follow.
_STEEP = 0.93
_SAMPLES_ACROSS = 256


@dataclass(frozen=True, eq=False)
class _Matches:
    """Matching levels of two frames, as fractions of white. Empty if they share none."""

    darker: Array
    brighter: Array
    samples: Array
    """How many values stand behind each match."""

    @property
    def weights(self) -> Array:
        """One over each match's expected error, which grows toward black, white and rare tones."""
        error = 0.01 + 0.002 / self.darker + 0.001 / (1 - self.brighter)
        return np.sqrt(self.samples / (self.samples + 50)) / error

    def steps(self, to_light: Callable[[Array], Array], white: float) -> Array:
        """The log exposure ratio that each match would mean under this response."""
        return np.log(to_light(self.brighter * white) / to_light(self.darker * white))

    def mean(self, values: Array) -> float:
        """The weighted mean of a value for each match."""
        return float(np.average(values, weights=self.weights**2))


def calibrate(
    frames: Sequence[Frame],
    views: Sequence[View],
    reference: int,
    white: float,
    stops: float | None = None,
) -> Calibration:
    """Fit the response and the exposures.

    `frames` and their `views` are darkest first, and `stops` overrules EXIF.
    """
    matches = [_match_levels(*pair, white) for pair in pairwise(views)]
    linear, guessed = all(frame.linear for frame in frames), False
    stated, has_unit = _stated_exposures(frames, matches, reference, white, stops)
    if stated is None:
        for pair, darker, brighter in zip(matches, frames, frames[1:], strict=False):
            if pair.samples.size == 0:
                raise InputError(
                    f"cannot tell how much brighter {brighter.name} is than {darker.name}: EXIF "
                    "does not say, and nothing is well exposed in both; --stops gives the spacing"
                )
    correction, logs = _solve(matches, stated, white, linear=linear)
    if stated is None and not linear:
        steps = _steps_under_a_standard_curve(matches, white)
        guessed = steps is None
        steps = _nearest_camera_steps(np.diff(logs)) if steps is None else steps
        correction, logs = _solve(matches, np.cumsum([0, *steps]), white, linear=False)
    gain = np.exp(np.interp(_knot_position(np.abs(LEVELS) / white), np.arange(_KNOTS), correction))
    light = LIGHT * gain
    light[LEVELS >= 0] = np.maximum.accumulate(light[LEVELS >= 0])
    exposures = np.exp(logs - logs[reference])[:, None].repeat(3, axis=1)
    absolute = float(np.exp(logs[reference])) if has_unit else None
    return Calibration(
        light.astype(np.float32), exposures.astype(np.float32), white, absolute, linear, guessed
    )


def _stated_exposures(
    frames: Sequence[Frame],
    matches: Sequence[_Matches],
    reference: int,
    white: float,
    stops: float | None,
) -> tuple[Array | None, bool]:
    """The log exposures that `stops` or else EXIF gives, and whether they are in EXIF's unit."""
    if stops is not None:
        anchor = frames[reference].exposure
        logs = np.log(anchor or 1) + (np.arange(len(frames)) - reference) * stops * np.log(2)
        if not _is_plausible(logs, matches, white):
            raise InputError(f"these frames cannot each be {stops:g} stops from the next")
        return logs, anchor is not None
    exposures = [frame.exposure for frame in frames if frame.exposure is not None]
    if len(exposures) == len(frames) and _is_plausible(np.log(exposures), matches, white):
        return np.log(exposures), True
    return None, False


def _is_plausible(logs: Array, matches: Sequence[_Matches], white: float) -> bool:
    """Whether some camera's tone curve could turn these log exposures into these frames."""
    for step, pair in zip(np.diff(logs), matches, strict=True):
        if pair.samples.size:
            seen = pair.mean(pair.steps(srgb_to_linear, white))
            if not seen / 3 - 0.05 < step < seen * 2.5 + 0.1:
                return False
    return True


def _solve(
    matches: Sequence[_Matches], recorded: Array | None, white: float, *, linear: bool
) -> tuple[Array, Array]:
    """The correction at each knot, and each frame's log exposure."""
    unknowns = np.eye(_KNOTS + len(matches) + 1)
    knots, exposures = unknowns[:_KNOTS], unknowns[_KNOTS:]

    def curve(level: Array) -> Array:
        return np.maximum(1 - np.abs(_knot_position(level)[:, None] - np.arange(_KNOTS)), 0) @ knots

    def expect(rows: Array, values: Array | float, weight: Array | float) -> Array:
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
        for index, pair in enumerate(matches)
    ])  # fmt: skip

    belief = np.ones(len(measured))
    for _ in range(5):
        system = np.vstack([measured * belief[:, None], *priors])
        solution = np.linalg.lstsq(system[:, :-1], system[:, -1])[0]
        belief = 1 / np.hypot(1, measured[:, :-1] @ solution - measured[:, -1])
    return solution[:_KNOTS], solution[_KNOTS:]


def _knot_position(level: Array) -> Array:
    """Where a level lies among the knots, which crowd toward the toe and the shoulder."""

    def spread(each: Array | float) -> Array:
        return np.log((each + 0.05) / (1.05 - each))

    share = (spread(level.clip(_LOWEST, _HIGHEST)) - spread(_LOWEST)) / (
        spread(_HIGHEST) - spread(_LOWEST)
    )
    return share * (_KNOTS - 1)


def _steps_under_a_standard_curve(matches: Sequence[_Matches], white: float) -> Array | None:
    """The log ratio of each pair of exposures, or None unless a well-known curve fits them all."""
    if np.ptp(np.concatenate([[pair.darker, pair.brighter] for pair in matches], 1)) < _LEAST_RANGE:
        return None
    fits = []
    curves = [transfer.srgb, transfer.power(2.2), transfer.rec709]
    for curve in (*curves, *map(_with_contrast, np.linspace(0.05, 1, 20))):
        steps, misses = np.zeros((2, len(matches)))
        for index, pair in enumerate(matches):
            each = pair.steps(curve, white)
            steps[index] = pair.mean(each)
            misses[index] = pair.mean(np.abs(each - steps[index]))
        fits.append((misses.sum() / max(steps.sum(), 1e-9), steps))
    misfit, steps = min(fits, key=lambda fit: fit[0])
    return steps if misfit < _STANDARD_MISFIT else None


def _nearest_camera_steps(steps: Array) -> Array:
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


def _with_contrast(amount: float) -> Callable[[Array], Array]:
    """Undoes sRGB under an editor's contrast curve, which keeps black, white and the middle."""
    plain = np.linspace(0, 1, 1025)
    steeper = plain + amount * (smoothstep(plain, 0, 1) - plain)
    return lambda level: transfer.srgb(np.interp(level, steeper, plain))


def _match_levels(darker: View, brighter: View, white: float) -> _Matches:
    """The levels that match, among smooth pixels that neither frame clipped and that kept still."""
    step = 1 + darker.covered.size // _MOST_PIXELS
    grid = np.s_[::step, ::step]
    first, second = (levels(view.codes[grid]) / white for view in (darker, brighter))
    # One clipped channel upsets the other two in a camera's colour processing.
    shared = darker.covered[grid] & brighter.covered[grid] & (highest_channel(second) < _WHITE)
    shared &= _is_smooth(first, second)
    # A vivid colour's weak channels are mostly the work of the camera's colour matrix.
    both = first + second
    judged = shared[..., None] & (both >= 0.5 * highest_channel(both)[..., None])
    shared &= _still_pixels(first, second, judged)
    stride = max(1, int(shared.sum()) // _MOST_SAMPLES)
    places = np.flatnonzero(shared)[::stride]
    strong = judged.reshape(-1, 3)[places]
    first, second = (each.reshape(-1, 3)[places][strong] for each in (first, second))
    if first.size < _FEWEST_SAMPLES:
        return _Matches(np.empty(0), np.empty(0), np.empty(0))

    steady = _is_steady(first, second)
    first, second = np.sort(first[steady]), np.sort(second[steady])
    bins = (second * _BINS).astype(int).clip(0)
    samples = np.bincount(bins)
    low, high = (np.bincount(bins, each) / np.maximum(samples, 1) for each in (first, second))
    known = (samples > 0) & (np.minimum(low, high) > _BLACK)
    return _Matches(low[known], high[known], samples[known])


def _is_smooth(first: Array, second: Array) -> Array:
    """The flatter half of each tone's pixels. At an edge, a pixel is a mix of unlike matches."""
    grey = cv2.transform(first + second, np.full((1, 3), 1 / 3))
    roughness = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    bins = (grey * 16).astype(int).clip(0)
    typical = np.bincount(bins.ravel(), roughness.ravel()) / np.maximum(
        np.bincount(bins.ravel()), 1
    )
    return roughness <= typical[bins] + 1e-6


def _is_steady(first: Array, second: Array) -> Array:
    """False for values far from the usual relation between the frames: something moved there."""
    bins = (second * _BINS).astype(int).clip(0)
    groups = [bins == each for each in np.unique(bins)]
    centres = np.array([(np.median(second[each]), np.median(first[each])) for each in groups])
    misses = np.abs(first - np.interp(second, *centres.T))
    return misses <= 5 * np.median(misses) + 0.02 * first + 0.005


def _still_pixels(darker: Array, brighter: Array, judged: Array) -> Array:
    """A mask of what two frames show alike, found before their response is known.

    Still pixels lie along one smooth, rising curve from the brighter frame's levels to the
    darker's. A moving thing may outnumber them at some levels, but it cannot continue that curve.
    `judged` marks the channels of each pixel whose levels can be compared.
    """
    height, width = judged.shape[:2]
    step = sampling_step(judged, _SAMPLES_ACROSS)
    judged = judged[::step, ::step] & (brighter[::step, ::step] < _STEEP)
    if not judged.any():
        return np.ones((height, width), bool)
    low, high = (
        cv2.blur(each, (3, 3))[::step, ::step][judged].clip(0, 1) for each in (darker, brighter)
    )
    strays = np.zeros_like(judged)
    strays[judged] = _is_off_the_curve(low, high)
    side = 1 + 2 * round(max(judged.shape[:2]) * _NEAR / 2)
    off, seen = (
        cv2.blur(highest_channel(each).astype(np.float32), (side, side))
        for each in (strays, judged)
    )
    share = off / np.maximum(seen, 1e-6)
    still = share <= max(_STRAY_SHARE, np.quantile(share[highest_channel(judged)], _LEAST_KEPT))
    return still.repeat(step, axis=0).repeat(step, axis=1)[:height, :width]


def _is_off_the_curve(darker: Array, brighter: Array) -> Array:
    """Which pairs of levels miss the curve that most pairs lie on."""
    ratio = np.log((darker + _TOE) / (brighter + _TOE))
    curve = _best_curve(brighter, ratio)
    allowed = _RATIO_ERROR + _LEVEL_ERROR * np.abs(np.gradient(curve, _PATH_LEVELS))
    allowed += _NOISE / (np.exp(curve) * (_PATH_LEVELS + _TOE))
    misses = np.abs(ratio - np.interp(brighter, _PATH_LEVELS, curve))
    return misses > np.interp(brighter, _PATH_LEVELS, allowed)


def _best_curve(level: Array, ratio: Array) -> Array:
    """The ratio at each of `_PATH_LEVELS`, along the best path through the votes (Viterbi)."""
    columns = (level * len(_PATH_LEVELS)).astype(int).clip(0, len(_PATH_LEVELS) - 1)
    rows = ((ratio - _RATIOS[0]) / _RATIO_STEP + 0.5).astype(int).clip(0, len(_RATIOS) - 1)
    counts = np.bincount(columns * len(_RATIOS) + rows, minlength=_PATH_LEVELS.size * _RATIOS.size)
    shares = counts.reshape(len(_PATH_LEVELS), -1) / len(level)
    votes = np.log1p(1e4 * cv2.GaussianBlur(shares, (7, 1), 1))
    change = _RATIOS[:, None] - _RATIOS
    score, origins = votes[0], []
    for vote, rise in zip(votes[1:], np.diff(np.log(_PATH_LEVELS + _TOE)), strict=True):
        options = np.where(change < -rise, -np.inf, score - _STIFFNESS * np.abs(change))
        origins.append(options.argmax(axis=1))
        score = vote + options.max(axis=1)
    path = [score.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return _RATIOS[path[::-1]]

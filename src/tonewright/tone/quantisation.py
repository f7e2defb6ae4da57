"""Light that was once stored as whole codes, whose darkest steps must not be lifted into view."""

import numpy as np

from tonewright.arrays import Floats
from tonewright.image.rgb import linear_to_srgb

# The darkest values must be this many steps of one size, the first within so many of zero.
_STEPS, _FURTHEST_START = 2, 16
_TOLERANCE = 0.03
# The image must span this many steps, which a chart of a few greys does not.
_LEAST_CODES = 300
# The darkest codes must fill this share of the frame to matter.
_LEAST_SHARE = 0.005
# The light of two levels of an 8-bit picture, and the codes over which that allowance doubles.
_VISIBLE_STEP, _DOUBLING_CODES = 6e-4, 15


def code_step(samples: Floats) -> float:
    """The light of one code in samples of a channel, or 0 if the darkest are not evenly spaced."""
    values, counts = np.unique(samples[samples > 0], return_counts=True)
    steps = np.diff(values[: _STEPS + 1].astype(np.float64))
    if len(steps) < _STEPS or counts[: _STEPS + 1].sum() < _LEAST_SHARE * samples.size:
        return 0.0
    step = float(steps.mean())
    start = float(values[0]) / step
    is_even = np.ptp(steps) < _TOLERANCE * step and abs(start - round(start)) < 0.2
    is_dark = start < _FURTHEST_START and float(values[-1]) > _LEAST_CODES * step
    return step if is_even and is_dark else 0.0


def brightest_luma(luminance: Floats, code: float) -> Floats:
    """The most that each pixel may be lifted to before single codes show as bands or grain."""
    codes = np.minimum(luminance, 1000 * code) / code
    return linear_to_srgb(_VISIBLE_STEP * codes * (1 + codes / _DOUBLING_CODES))

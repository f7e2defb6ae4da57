"""The film-like response that turns a log exposure, the tone, into display luma.

One unit of tone is 2.4 natural-log units of light, so a slope of 1 / 2.4 over log luminance gives
the contrast of a plain sRGB exposure, with a soft toe and shoulder in place of clipping.
"""

import functools

import numpy as np

from tonewright.arrays import Floats

NATURAL_SLOPE = 1 / 2.4
TOE = 0.055
SHOULDER_POWER = 6
# Tones outside this range are black or white to within 16-bit precision.
TONE_RANGE = (-7.5, 1.75)


def luma_of_tone(tone: Floats) -> Floats:
    """Display luma from 0 to 1."""
    level = (1 + np.exp(-SHOULDER_POWER * tone)) ** (-1 / SHOULDER_POWER)
    return (1 + TOE) * level * level / (level + TOE)


def tone_of_luma(luma: Floats) -> Floats:
    """The inverse of `luma_of_tone`, held to `TONE_RANGE`."""
    darkest, brightest = luma_of_tone(np.array(TONE_RANGE)).tolist()
    scaled = np.clip(luma, darkest, brightest) / (1 + TOE)
    level = (scaled + np.sqrt(scaled * (scaled + 4 * TOE))) / 2
    # A power takes several times as long as these products.
    power = functools.reduce(np.multiply, [level] * SHOULDER_POWER)
    return np.log(power / (1 - power)) / SHOULDER_POWER

"""The adaptive compression curve and its lambda estimate (Vinker et al. 2021, Eqs. 1 and 6)."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from tonewright.arrays import FLOAT_MAX, Array
from tonewright.tone.coverage import Ranks, log_light
from tonewright.tone.spec import FIXED_LAMBDA, OperatorSpec

# The mean luma histogram of DIV2K photographs, as densities over 20 equal bins.
PHOTOGRAPH_HISTOGRAM = np.array([
    0.875, 1.116, 1.312, 1.286, 1.238, 1.226, 1.188, 1.177, 1.156, 1.139,
    1.105, 1.060, 1.014, 0.973, 0.889, 0.820, 0.791, 0.715, 0.519, 0.400,
])  # fmt: skip
WHITE_QUANTILE = 0.999
# The robust white is the mean log luminance of this share of the frame.
_WHITE_SHARE = 0.01
_QUANTILES = 2048
# Luminance above white approaches this multiple of it, so a sun cannot swamp the range.
SHOULDER = 32.0
# Over white. Far above the shoulder, and far enough from overflow.
BRIGHTEST = 1e12
# A nearly even scene has no white in it, and should come out grey.
_LEAST_RANGE = 2.5
# The white and the toe of `stated_curve`, over the white that the file states.
STATED_HEADROOM, STATED_TOE = 4.0, 1e-5
LAMBDAS = np.geomspace(1, 1e9, 208)
SEARCH_TEMPERATURE = 0.02
# A lower lambda shrinks the step from a room to its window until it is taken for texture.
LEAST_ROBUST_LAMBDA = 60.0


@dataclass(frozen=True)
class Curve:
    """log(1 + lambda Y / white) / log(1 + lambda), with a soft shoulder above white."""

    white: float
    lam: float

    @property
    def span(self) -> float:
        """The natural-log units of luminance that one unit of the curve's output covers."""
        return math.log1p(self.lam)

    def with_toe(self, luminance: float) -> "Curve":
        """The curve with its toe raised by this luminance, so that less light stays black."""
        return Curve(self.white, self.lam / (1 + self.lam * luminance / self.white))

    def __call__(self, luminance: Array) -> Array:
        """Compress non-negative scene luminance: 0 stays 0 and white lands just under 1."""
        relative = np.minimum(luminance, min(BRIGHTEST * self.white, FLOAT_MAX)) / np.float32(
            self.white
        )
        return compress(relative, np.float32(1 / self.lam)) * np.float32(1 / self.span)


def compress(relative: Array, toe: float | np.float32) -> Array:
    """The curve times its span, for luminance over white. `toe` is 1 / lambda."""
    return np.log(relative / ((relative * (1 / SHOULDER) + 1) * toe) + 1)


def stated_curve(white: float) -> Curve:
    """Nearly a plain logarithm over all that a display can show of light with this white."""
    return Curve(min(STATED_HEADROOM * white, FLOAT_MAX), STATED_HEADROOM / STATED_TOE)


def fit_curve(luminance: Array, spec: OperatorSpec) -> Curve:
    """Fit the curve to scene luminance samples. Zeros hold no light and are left out."""
    lit = np.sort(luminance[luminance > 0])
    if lit.size == 0:
        return Curve(white=1.0, lam=1.0)
    darkest, brightest = (
        float(lit[round(quantile * (lit.size - 1))])
        for quantile in (1 - WHITE_QUANTILE, WHITE_QUANTILE)
    )
    white = min(max(brightest, _LEAST_RANGE * darkest), FLOAT_MAX)
    if spec.compression == "fixed":
        return Curve(white, FIXED_LAMBDA)
    if spec.compression == "raw":
        return Curve(white, min(max(FIXED_LAMBDA * white, 1), LAMBDAS[-1]))
    return Curve(white, spec.lambda_factor * _estimate_lambda(lit.astype(np.float64) / white))


def fit_robust_curve(luminance: Array, coverage: Array, spec: OperatorSpec) -> Curve:
    """Fit the curve to pixels weighted by coverage, with a white that no one percentile decides."""
    if not coverage.any():
        return Curve(white=1.0, lam=1.0)
    ranks = Ranks(log_light(luminance), coverage)
    darkest, brightest = ranks.mean(0, _WHITE_SHARE), ranks.mean(1 - _WHITE_SHARE, 1)
    log_white = min(max(brightest, darkest + math.log(_LEAST_RANGE)), math.log(FLOAT_MAX) - 1e-3)
    relative = np.exp(ranks.means(np.linspace(0, 1, _QUANTILES + 1)) - log_white)
    lam = LEAST_ROBUST_LAMBDA + spec.lambda_factor * _estimate_lambda(relative)
    return Curve(math.exp(log_white), lam)


@cache
def bin_edges() -> Array:
    """For each of `LAMBDAS`, the luminance over white at which the histogram's bins meet."""
    bins = PHOTOGRAPH_HISTOGRAM.size
    return np.expm1(np.outer(np.log1p(LAMBDAS), np.arange(1, bins) / bins)) / LAMBDAS[:, None]


def _estimate_lambda(relative: Array) -> float:
    """Eq. 6 as -sum H(photographs) log H(compressed), for sorted luminance over white."""
    bins = PHOTOGRAPH_HISTOGRAM.size
    below = np.searchsorted(relative, bin_edges()) / relative.size
    histograms = np.diff(below, prepend=0, append=1)
    cross_entropy = -np.log(histograms + 1e-3) @ PHOTOGRAPH_HISTOGRAM / bins
    # A soft minimum: the plain one jumps between near ties when the image barely changes.
    weights = np.exp((cross_entropy.min() - cross_entropy) / SEARCH_TEMPERATURE)
    return float(np.exp(np.average(np.log(LAMBDAS), weights=weights)))

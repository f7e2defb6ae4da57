"""What an operator decides from a whole image, kept so that other images can share it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tonewright.arrays import FLOAT_MAX, Array
from tonewright.tone.curve import BRIGHTEST, Curve, compress, stated_curve
from tonewright.tone.spec import KNOT_STEP, KNOTS


@dataclass(frozen=True, slots=True)
class Stated:
    """How a scene keeps to the exposure that its file states."""

    kind: str
    white: float
    overexposure: float = 0.0
    """How much of the frame is over white, from 0 to 1. Bright regions come down with it."""


@dataclass(frozen=True, eq=False, slots=True)
class Metering:
    """With these fixed, a pixel's result depends only on its surroundings."""

    curve: Curve
    quantiles: Array = field(default_factory=lambda: np.empty(0))
    """The histogram, as log luminance over the curve's white at a few ranks."""
    scalars: Array = field(default_factory=lambda: np.empty(0, np.float32))
    """The `Aim`; for a model of version 1 or 2, the numbers that it gave."""
    tables: Array = field(default_factory=lambda: np.empty((0, KNOTS), np.float32))
    """Such a model's functions of the light, one a row, at knots that count from white."""
    stretch: tuple[float, float] = (0.0, 1.0)
    """The outputs that become black and white."""
    stated: Stated | None = None
    """If this is given, the curve is that of the stated white, and nothing was metered."""
    region_threshold: float | None = None
    """The log luminance between shadows and highlights, over the curve's white."""

    @property
    def ranks(self) -> Array:
        """The quantiles as the networks take them: compressed like `Reduced.light`, in one row."""
        relative = np.exp(np.minimum(self.quantiles, math.log(BRIGHTEST)))
        return (compress(relative, 1 / self.curve.lam) - self.curve.span)[None].astype(np.float32)


def blend(meterings: Sequence[Metering], weights: Array, log_gains: Array) -> Metering:
    """A weighted mean of meterings, each as it would be with its light times exp(log gain).

    Every quantity is averaged in a form that the picture follows almost linearly, so that
    weights which change slowly give pictures which change slowly.
    """
    weights, log_gains = weights / weights.sum(), np.broadcast_to(log_gains, weights.shape)
    # A picture is either stated or metered, so the frames of the rarer kind are left out.
    is_stated = np.array([each.stated is not None for each in meterings])
    kept = is_stated == (weights @ is_stated >= 0.5)
    meterings, log_gains = list(itertools.compress(meterings, kept)), log_gains[kept]
    weights = weights[kept] / weights[kept].sum()
    if stated := [each.stated for each in meterings if each.stated]:
        # An exposure that the file states does not follow the light.
        blended, log_gains = _blend_stated(stated, weights), log_gains * 0
    else:
        blended = _blend_metered(meterings, weights, log_gains)
    thresholds = [each.region_threshold for each in meterings if each.region_threshold is not None]
    if len(thresholds) < len(meterings):
        return blended
    levels = np.log([each.curve.white for each in meterings]) + log_gains + thresholds
    return replace(
        blended, region_threshold=float(weights @ levels) - math.log(blended.curve.white)
    )


def _blend_stated(stated: Sequence[Stated], weights: Array) -> Metering:
    white = math.exp(weights @ np.log([each.white for each in stated]))
    overexposure = float(weights @ [each.overexposure for each in stated])
    kind = stated[int(weights.argmax())].kind
    return Metering(stated_curve(white), stated=Stated(kind, white, overexposure))


def _blend_metered(meterings: Sequence[Metering], weights: Array, log_gains: Array) -> Metering:
    whites = np.log([each.curve.white for each in meterings]) + log_gains
    log_lambdas = np.log([each.curve.lam for each in meterings])
    spans = np.array([each.curve.span for each in meterings])
    lam = math.expm1(1 / (weights @ (1 / spans)))
    white = weights @ (whites - log_lambdas) + math.log(lam)

    knots = (np.arange(KNOTS) + (white - whites)[:, None, None] / KNOT_STEP).clip(0, KNOTS - 1)
    before = np.minimum(knots.astype(int), KNOTS - 2)
    tables = np.stack([each.tables for each in meterings])
    low, high = (np.take_along_axis(tables, index, 2) for index in (before, before + 1))
    black_at, white_at = weights @ np.array([each.stretch for each in meterings])
    return Metering(
        Curve(min(math.exp(white), FLOAT_MAX), lam),
        weights @ (np.stack([each.quantiles for each in meterings]) + (whites - white)[:, None]),
        (weights @ np.stack([each.scalars for each in meterings])).astype(np.float32),
        np.tensordot(weights, low + (high - low) * (knots - before), 1).astype(np.float32),
        (float(black_at), float(white_at)),
    )

"""The default operator: a light meter gives the aim, and a generator renders the scene to it."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tonewright.arrays import Array
from tonewright.operators.base import MeteredOperator
from tonewright.tone.adjust import adjust_field
from tonewright.tone.aim import aim_for, preset_of, quantiles_of, stars_of, thumbnails_of
from tonewright.tone.colour import following_contrast
from tonewright.tone.controls import Controls
from tonewright.tone.field import ToneField, lift
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions
from tonewright.tone.spec import OperatorSpec

# How far the generator sees past an edge, mirrored, in working pixels; and past a panorama's seam,
# in its own.
MARGIN, SEAM_MARGIN = 32, 96


class Networks(Protocol):
    """`ranks` is the light at `RANK_LOGITS`, as 1 x ranks. Light is in natural-log units."""

    def key(self, thumbnails: Array, ranks: Array, stars: Array) -> float:
        """The mean luma that the meter reads."""

    def render(self, light: Array, ranks: Array, aim: Array) -> tuple[Array, float]:
        """1x1xHxW luma, and the contrast of its global curve over that of a plain exposure."""


@dataclass(frozen=True)
class NaturalOperator(MeteredOperator):
    networks: Networks
    spec: OperatorSpec

    def measure(self, scene: Reduced) -> Metering:
        """The scene's histogram and its aim."""
        metering = Metering(scene.curve, quantiles=quantiles_of(scene))
        key = 0.0
        if preset_of(scene).weight < 1:
            key = self.networks.key(thumbnails_of(scene), metering.ranks, stars_of(scene))
        return replace(metering, scalars=np.array(aim_for(scene, metering.ranks, key), np.float32))

    def render(self, scene: Reduced, held: Metering | None, regions: Regions) -> ToneField:
        metering, preset = held or self.measure(scene), preset_of(scene)
        seen, margin = scene.shrunk(self.spec.downscale), MARGIN // self.spec.downscale
        side, mode = (SEAM_MARGIN, "wrap") if scene.wraps else (margin, "reflect")
        light = np.pad(seen.light, [(margin, margin), (0, 0)], "reflect")
        light = np.pad(light, [(0, 0), (side, side)], mode)  # type: ignore[call-overload]
        luma, contrast = self.networks.render(
            light[None, None], metering.ranks, metering.scalars[None]
        )
        luma = seen.within_codes(luma[0, 0, margin:-margin, side:-side])
        field = replace(
            lift(scene, luma, seen),
            colour=following_contrast(contrast),
            saturation=preset.saturation,
            regions=regions,
        )
        return adjust_field(Controls(detail=preset.detail, highlights=preset.highlights), field)

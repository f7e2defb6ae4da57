"""The default operator: a light meter gives the aim, and a generator renders the scene to it."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from tonewright.arrays import Floats
from tonewright.tone.adjust import adjust_field
from tonewright.tone.aim import aim_for, preset_of, quantiles_of, stars_of, thumbnails_of
from tonewright.tone.colour import following_contrast
from tonewright.tone.controls import Controls
from tonewright.tone.field import ToneField, lift
from tonewright.tone.metering import Metering
from tonewright.tone.quantisation import brightest_luma
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions, region_threshold
from tonewright.tone.spec import OperatorSpec
from tonewright.tone.stated import read_stated, stated_field, stated_metering

# In working pixels: how far the generator sees past an edge, mirrored, and past a panorama's seam.
MARGIN, SEAM_MARGIN = 32, 96


class Networks(Protocol):
    """`ranks` is the light at `RANK_LOGITS`, as 1 x ranks. Light is in natural-log units."""

    def key(self, thumbnails: Floats, ranks: Floats, stars: Floats) -> float:
        """The mean luma that the meter reads."""

    def render(self, light: Floats, ranks: Floats, aim: Floats) -> tuple[Floats, float]:
        """1x1xHxW luma, and the contrast of its global curve over that of a plain exposure."""


@dataclass(frozen=True)
class NaturalOperator:
    networks: Networks
    spec: OperatorSpec

    def __call__(self, scene: Reduced) -> ToneField:
        if stated := read_stated(scene):
            return stated_field(scene, stated)
        return self._rendered(scene, self.aimed(scene))

    def meter(self, scene: Reduced) -> Metering:
        return stated_metering(scene) or replace(
            self.aimed(scene), region_threshold=region_threshold(scene)
        )

    def locked(self, scene: Reduced, metering: Metering) -> ToneField:
        scene = replace(scene, curve=metering.curve)
        if metering.stated is None:
            return self._rendered(scene, metering)
        regions = Regions(scene, metering.region_threshold)
        return replace(stated_field(scene, metering.stated), regions=regions)

    def aimed(self, scene: Reduced) -> Metering:
        """The scene's histogram and its aim, which are all that the whole image decides."""
        metering = Metering(scene.curve, quantiles=quantiles_of(scene))
        key = 0.0
        if preset_of(scene).weight < 1:
            key = self.networks.key(thumbnails_of(scene), metering.ranks, stars_of(scene))
        return replace(metering, scalars=np.array(aim_for(scene, metering.ranks, key), np.float32))

    def _rendered(self, scene: Reduced, metering: Metering) -> ToneField:
        side, mode = (SEAM_MARGIN, "wrap") if scene.wraps else (MARGIN, "reflect")
        light = np.pad(scene.light, [(MARGIN, MARGIN), (0, 0)], "reflect")
        light = np.pad(light, [(0, 0), (side, side)], mode)  # type: ignore[call-overload]
        luma, contrast = self.networks.render(
            light[None, None], metering.ranks, metering.scalars[None]
        )
        luma = luma[0, 0, MARGIN:-MARGIN, side:-side]
        if scene.code:
            luma = np.minimum(luma, brightest_luma(scene.luminance, scene.code))
        preset = preset_of(scene)
        field = replace(
            lift(scene, luma),
            colour=following_contrast(contrast),
            saturation=preset.saturation,
            regions=Regions(scene, metering.region_threshold),
        )
        return adjust_field(Controls(detail=preset.detail, highlights=preset.highlights), field)

"""A generator that takes no aim as an operator: the paper's U-Net, and earlier models."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tonewright.arrays import Floats
from tonewright.image.panorama import with_margin
from tonewright.operators.onnx_model import Model, Network
from tonewright.operators.tiles import run_tiled
from tonewright.tone.aim import prior_of
from tonewright.tone.colour import ColourStyle
from tonewright.tone.field import ToneField, lift
from tonewright.tone.metering import Metering
from tonewright.tone.quantisation import brightest_luma
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions, region_threshold
from tonewright.tone.spec import OperatorSpec
from tonewright.tone.stated import read_stated, stated_field, stated_metering

# A flat image must not have its rounding errors stretched.
_LEAST_STRETCHED_RANGE = 0.25
# What a `natural` model of version 2 is given for a camera's light: the share by which contrast
# within regions rises, its colour, and the tone that a bracket's shadows and highlights gain.
_CONTRAST_RISE = {"frame": 0.15, "bracket": 0.5}
_CAMERA_COLOUR = ColourStyle(amber=0.85, vibrance=0.36)
_BRACKET_FILL = (0.08, -0.12)
_NIGHT_KEY = 0.27


@dataclass(frozen=True)
class NetworkOperator:
    """A trained generator at the working size, lifted to a tone field."""

    network: Network
    spec: OperatorSpec

    def __call__(self, scene: Reduced) -> ToneField:
        if stated := read_stated(scene):
            return stated_field(scene, stated)
        luma = _luma(self._for(scene), scene)
        return self._lifted(scene, _stretched(luma, self._stretch(luma, scene)), Regions(scene))

    def meter(self, scene: Reduced) -> Metering:
        if stated := stated_metering(scene):
            return stated
        network = self._for(scene)
        metering = Metering(scene.curve, region_threshold=region_threshold(scene))
        if isinstance(network, Model) and network.has_globals:
            tables, scalars = network.globals(*_inputs(scene))
            metering = replace(metering, tables=tables, scalars=scalars)
        if self.spec.stretch:
            metering = replace(metering, stretch=self._stretch(_luma(network, scene), scene))
        return metering

    def locked(self, scene: Reduced, metering: Metering) -> ToneField:
        scene, network = replace(scene, curve=metering.curve), self.network
        regions = Regions(scene, metering.region_threshold)
        if metering.stated is not None:
            return replace(stated_field(scene, metering.stated), regions=regions)
        if isinstance(network, Model) and network.has_globals:
            network = partial(network, held=metering)
        return self._lifted(scene, _stretched(_luma(network, scene), metering.stretch), regions)

    def _for(self, scene: Reduced) -> Network:
        if not isinstance(self.network, Model):
            return self.network
        rise = _CONTRAST_RISE.get(_camera_input(scene), 0.0)
        return self.network.with_prior((*prior_of(scene, _NIGHT_KEY), rise))

    def _lifted(self, scene: Reduced, luma: Floats, regions: Regions) -> ToneField:
        if scene.code:
            luma = np.minimum(luma, brightest_luma(scene.luminance, scene.code))
        field, kind = replace(lift(scene, luma), regions=regions), _camera_input(scene)
        if self.spec.colour == "paper":
            return field
        field = replace(field, colour=_CAMERA_COLOUR if kind else ColourStyle())
        return field.with_exposure(*_BRACKET_FILL) if kind == "bracket" else field

    def unlifted(self, scene: Reduced) -> ToneField:
        """The network's own output for a scene of any size, run in tiles."""
        assert self.spec.reach is not None

        def run(tile: Floats) -> Floats:
            planes = tile[None, None]
            return self.network(planes, np.ones_like(planes), _span(scene))[0, 0]

        luma = run_tiled(run, scene.compressed, self.spec.reach, wraps=scene.wraps)
        luma = _stretched(luma, self._stretch(luma, scene))
        return ToneField(scene, luma * 0, luma, np.asarray, (0.0, 1.0))

    def _stretch(self, luma: Floats, scene: Reduced) -> tuple[float, float]:
        if not (self.spec.stretch and scene.coverage.any()):
            return 0.0, 1.0
        low, high = np.percentile(luma[scene.coverage > 0], [0.5, 99.5]).tolist()
        shortfall = max(_LEAST_STRETCHED_RANGE - (high - low), 0)
        return low - shortfall / 2, high + shortfall / 2


def _camera_input(scene: Reduced) -> str:
    if scene.exposure is None or scene.exposure.kind != "camera":
        return ""
    return "frame" if scene.exposure.least_white is None else "bracket"


def _span(scene: Reduced) -> Floats:
    return np.full((1, 1, 1, 1), scene.curve.span, np.float32)


def _margin(scene: Reduced) -> int:
    """Half a turn on each side counts every pixel twice, so the statistics stay the same."""
    return scene.luminance.shape[1] // 2 if scene.wraps else 0


def _inputs(scene: Reduced) -> list[Floats]:
    planes = (scene.compressed, scene.coverage)
    return [*(with_margin(plane, _margin(scene))[None, None] for plane in planes), _span(scene)]


def _luma(network: Network, scene: Reduced) -> Floats:
    left = _margin(scene)
    return network(*_inputs(scene))[0, 0, :, left : left + scene.luminance.shape[1]]


def _stretched(luma: Floats, stretch: tuple[float, float]) -> Floats:
    return (luma - stretch[0]) / (stretch[1] - stretch[0])

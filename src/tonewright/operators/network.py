"""A generator that takes no aim as an operator: the paper's U-Net, and earlier models."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tonewright.arrays import Array
from tonewright.image.panorama import with_margin
from tonewright.operators.base import MeteredOperator
from tonewright.operators.onnx_model import Model, Network
from tonewright.progress import report
from tonewright.tone.aim import prior_of
from tonewright.tone.colour import ColourStyle
from tonewright.tone.field import ToneField, lift
from tonewright.tone.metering import Metering
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions
from tonewright.tone.spec import SIDE_MULTIPLE, OperatorSpec

TILE = 512
# A flat image must not have its rounding errors stretched.
_LEAST_STRETCHED_RANGE = 0.25
# What a `natural` model of version 2 is given for a camera's light: the share by which contrast
# within regions rises, its colour, and the tone that a bracket's shadows and highlights gain.
_CONTRAST_RISE = {"frame": 0.15, "bracket": 0.5}
_CAMERA_COLOUR = ColourStyle(amber=0.85, vibrance=0.36)
_BRACKET_FILL = (0.08, -0.12)
_NIGHT_KEY = 0.27


@dataclass(frozen=True)
class NetworkOperator(MeteredOperator):
    """A trained generator at the working size, lifted to a tone field."""

    network: Network
    spec: OperatorSpec

    def measure(self, scene: Reduced) -> Metering:
        network, metering = self._with_prior(scene), Metering(scene.curve)
        if isinstance(network, Model) and network.has_globals:
            tables, scalars = network.globals(*_inputs(scene))
            metering = replace(metering, tables=tables, scalars=scalars)
        if self.spec.stretch:
            metering = replace(metering, stretch=self._stretch(_luma(network, scene), scene))
        return metering

    def render(self, scene: Reduced, held: Metering | None, regions: Regions) -> ToneField:
        network = self.network if held else self._with_prior(scene)
        if held and isinstance(network, Model) and network.has_globals:
            network = partial(network, held=held)
        luma = _luma(network, scene)
        luma = _stretched(luma, held.stretch if held else self._stretch(luma, scene))
        field = replace(lift(scene, scene.within_codes(luma)), regions=regions)
        kind = _camera_input(scene)
        if self.spec.colour == "paper":
            return field
        field = replace(field, colour=_CAMERA_COLOUR if kind else ColourStyle())
        return field.with_exposure(*_BRACKET_FILL) if kind == "bracket" else field

    def unlifted(self, scene: Reduced) -> ToneField:
        """The network's own output for a scene of any size, run in tiles."""
        assert self.spec.reach is not None

        def run(tile: Array) -> Array:
            planes = tile[None, None]
            return self.network(planes, np.ones_like(planes), _span(scene))[0, 0]

        luma = run_tiled(run, scene.compressed, self.spec.reach, wraps=scene.wraps)
        luma = _stretched(luma, self._stretch(luma, scene))
        return ToneField(scene, luma * 0, luma, np.asarray, (0.0, 1.0))

    def _with_prior(self, scene: Reduced) -> Network:
        if not isinstance(self.network, Model):
            return self.network
        rise = _CONTRAST_RISE.get(_camera_input(scene), 0.0)
        return self.network.with_prior((*prior_of(scene, _NIGHT_KEY), rise))

    def _stretch(self, luma: Array, scene: Reduced) -> tuple[float, float]:
        if not (self.spec.stretch and scene.coverage.any()):
            return 0.0, 1.0
        low, high = np.percentile(luma[scene.coverage > 0], [0.5, 99.5]).tolist()
        shortfall = max(_LEAST_STRETCHED_RANGE - (high - low), 0)
        return low - shortfall / 2, high + shortfall / 2


def _camera_input(scene: Reduced) -> str:
    if scene.exposure is None or scene.exposure.kind != "camera":
        return ""
    return "frame" if scene.exposure.least_white is None else "bracket"


def _span(scene: Reduced) -> Array:
    return np.full((1, 1, 1, 1), scene.curve.span, np.float32)


def _margin(scene: Reduced) -> int:
    """Half a turn on each side counts every pixel twice, so the statistics stay the same."""
    return scene.luminance.shape[1] // 2 if scene.wraps else 0


def _inputs(scene: Reduced) -> list[Array]:
    planes = (scene.compressed, scene.coverage)
    return [*(with_margin(plane, _margin(scene))[None, None] for plane in planes), _span(scene)]


def _luma(network: Network, scene: Reduced) -> Array:
    left = _margin(scene)
    return network(*_inputs(scene))[0, 0, :, left : left + scene.luminance.shape[1]]


def _stretched(luma: Array, stretch: tuple[float, float]) -> Array:
    return (luma - stretch[0]) / (stretch[1] - stretch[0])


def run_tiled(run: Callable[[Array], Array], image: Array, reach: int, *, wraps: bool) -> Array:
    """Each tile is run with all that can affect it, so the result is that of one large run."""
    height, width = image.shape
    padded_height, padded_width = (side + -side % SIDE_MULTIPLE for side in image.shape)
    result = np.empty_like(image)
    for top in range(0, height, TILE):
        rows = np.arange(max(top - reach, 0), min(top + TILE + reach, padded_height))
        for left in range(0, width, TILE):
            columns = np.arange(left - reach, min(left + TILE, padded_width) + reach)
            if not wraps:
                columns = columns[(columns >= 0) & (columns < padded_width)]
            inside = columns % width if wraps else columns.clip(max=width - 1)
            tile = run(image[np.ix_(rows.clip(max=height - 1), inside)])
            core = result[top : top + TILE, left : left + TILE]
            core[:] = tile[top - rows[0] :, left - columns[0] :][: len(core), : core.shape[1]]
            report("Running the network", top * width + left * len(core) + core.size, image.size)
    return result

"""The operator that shows every image through one fixed view, and the views' names."""

import os
from dataclasses import dataclass, replace

from tonewright.errors import InputError
from tonewright.io.colorspace import opencolorio
from tonewright.io.colorspace.names import config_address, letters
from tonewright.operators.registry import VIEWS
from tonewright.tone.curve import stated_curve
from tonewright.tone.field import ToneField
from tonewright.tone.metering import Metering, Stated
from tonewright.tone.reduce import Reduced
from tonewright.tone.regions import Regions, region_threshold
from tonewright.tone.spec import OperatorSpec
from tonewright.tone.view import View, pbr_neutral, view_field

_PBR_NEUTRAL, _ACES = VIEWS


@dataclass(frozen=True)
class ViewOperator:
    """Nothing is metered: white is what the file states, or else 1."""

    view: View
    spec = OperatorSpec(trim=False, stated=True)

    def __call__(self, scene: Reduced) -> ToneField:
        return view_field(scene, _white_of(scene), self.view)

    def meter(self, scene: Reduced) -> Metering:
        white = _white_of(scene)
        scene = replace(scene, curve=stated_curve(white))
        return Metering(
            scene.curve, stated=Stated("finished", white), region_threshold=region_threshold(scene)
        )

    def locked(self, scene: Reduced, metering: Metering) -> ToneField:
        assert metering.stated is not None
        field = view_field(scene, metering.stated.white, self.view)
        return replace(field, regions=Regions(field.scene, metering.region_threshold))


def _white_of(scene: Reduced) -> float:
    return 1.0 if scene.exposure is None else scene.exposure.white


def find_view(name: str | None, ocio: str | os.PathLike[str] | None = None) -> View:
    """The view of this name, however it is spelt. None is PBR Neutral.

    The config `ocio` is asked before our own two names, and $OCIO after them.
    """
    wanted = letters(_PBR_NEUTRAL if name is None else str(name))
    is_own = wanted in map(letters, VIEWS)
    config = config_address(ocio) if ocio is not None else not is_own and os.environ.get("OCIO")
    theirs = opencolorio.views(config) if config else []
    for each in theirs:
        if config and letters(each) == wanted:
            return opencolorio.load_view(each, config)
    if wanted == _ACES:
        return opencolorio.load_view(opencolorio.ACES_VIEW, opencolorio.ACES_CONFIG)
    if is_own:
        return pbr_neutral
    rest = f"from {config}: {', '.join(theirs)}" if config else "name a config with --ocio"
    raise InputError(f"unknown view {name!r}; choose from {', '.join(VIEWS)}, or {rest}")

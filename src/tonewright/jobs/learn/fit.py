"""Find the look under which natural's renditions have the traits of a set of photographs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tonewright.arrays import Floats
from tonewright.errors import InputError
from tonewright.image.scene import Scene
from tonewright.jobs.learn.curve import fit_tone_curve
from tonewright.jobs.learn.traits import Traits, beyond_chance, measure, typical
from tonewright.operators.registry import load_operator
from tonewright.progress import report
from tonewright.tone.apply import apply
from tonewright.tone.controls import Controls
from tonewright.tone.field import ToneField
from tonewright.tone.look import Look
from tonewright.tone.reduce import reduce

_DETAIL_RANGE = (0.75, 1.25)
_MOST_SATURATION = 1.8
# Less colour than this is a black-and-white photograph's compression noise.
_GREY = 1.5 / 255
# Subjects alone can make two sets differ by these natural-log ratios.
_TEXTURE_CHANCE = 0.2
_COLOUR_CHANCE = 0.3


@dataclass(frozen=True)
class Rendition:
    """A small scene that the operator has seen, ready to be shown with any look."""

    scene: Scene
    field: ToneField

    @classmethod
    def of(cls, scene: Scene) -> "Rendition":
        operator = load_operator()
        return cls(scene, operator(reduce(scene, operator.spec)))

    def picture(self, look: Look) -> Floats:
        field = look.finish(self.field)
        return apply(self.scene.rgb, self.scene.alpha, field, Controls(), np.dtype(np.float32))


def fit_look(photographs: Sequence[Traits], renditions: Sequence[Rendition]) -> Look:
    """Fit the curve, then detail and saturation, and then the curve again to allow for those."""
    wanted_tones, wanted_texture, wanted_colour = _gathered(photographs)

    def traits_with(look: Look, step: int) -> tuple[Floats, float, float]:
        report("Learning", step, 3)
        measured = [traits for each in renditions if (traits := measure(each.picture(look)))]
        if not measured:
            raise InputError("the HDR images show nothing to learn on")
        return _gathered(measured)

    tones, _, _ = traits_with(Look(), 0)
    _, texture, colour = traits_with(Look(fit_tone_curve(tones, wanted_tones)), 1)
    detail = np.clip(_style(wanted_texture, texture, _TEXTURE_CHANCE), *_DETAIL_RANGE)
    if np.median([each.colour for each in photographs]) < _GREY:
        saturation = 0.0
    elif not colour:
        saturation = 1.0
    else:
        saturation = min(_style(wanted_colour, colour, _COLOUR_CHANCE), _MOST_SATURATION)
    look = Look(detail=round(float(detail), 2), saturation=round(saturation, 2))
    tones, _, reached = traits_with(look, 2)
    if saturation > 1:
        # Vivid colours have little room left, so the pictures gain less than they are given.
        saturation = min(saturation * saturation * colour / reached, _MOST_SATURATION)
        look = replace(look, saturation=round(saturation, 2))
    report("Learning", 3, 3)
    return replace(look, curve=fit_tone_curve(tones, wanted_tones))


def _gathered(pictures: Sequence[Traits]) -> tuple[Floats, float, float]:
    """Every picture's tones, the typical texture, and the typical colour of those in colour."""
    tones, texture, colour = map(np.array, zip(*pictures, strict=True))
    colour = colour[colour >= _GREY]
    return tones, float(typical(texture)), float(typical(colour)) if colour.size else 0.0


def _style(wanted: float, present: float, chance: float) -> float:
    """The factor from `present` to `wanted`, less the part that the subjects could explain."""
    change = np.log(max(wanted, 1e-6) / max(present, 1e-6))
    return float(np.exp(beyond_chance(change, chance)))

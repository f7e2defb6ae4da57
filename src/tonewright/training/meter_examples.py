"""What the light meter learns from: scenes, each with its key."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tonewright.arrays import smoothstep
from tonewright.image.rgb import linear_to_srgb
from tonewright.tone.reduce import Reduced
from tonewright.training.material import Inputs, Material, most_of, whole_panorama
from tonewright.training.snow import under_snow
from tonewright.training.views import random_view

_KEY_SHARES = {"photograph": 0.36, "view": 0.38, "panorama": 0.06, "snow": 0.2}
_SNOW_KEY = 0.61
# A dark photograph whose light goes this far over white looks like a room, which should be bright.
_ROOM_HEADROOM = (2.0, 6.0)


class Examples(NamedTuple):
    """Scenes of one size."""

    scenes: Inputs
    answers: Tensor


def key_examples(material: Material, rng: np.random.Generator) -> list[Examples]:
    """Answered by the mean luma that each should get."""
    size, usual = material.recipe.data.view_size // 2, sum(material.recipe.data.photo_mean) / 510

    def draw(kind: str) -> tuple[Reduced, float]:
        if kind == "photograph":
            # Shrunk further, a photograph would lose the glints that show where its white is.
            luma = most_of(material.photographs, size * 5 // 2, rng)
            light = material.light_of(luma, rng)
            scene = material.reduced(light)
            own = float(np.average(luma, weights=scene.coverage + 1e-9))
            return scene, own + max(usual - own, 0) * float(
                smoothstep(light.max(), *_ROOM_HEADROOM)
            )
        if kind == "view":
            scene = material.reduced(material.scene_view(rng, size))
        elif kind == "snow":
            panorama = under_snow(whole_panorama(material.scenes, 2 * size, rng), rng)
            scene = material.reduced(random_view(panorama, size, rng))
        else:
            # A generator sees a panorama twice in a row.
            scene = material.reduced(np.tile(whole_panorama(material.scenes, size // 2, rng), 2))
        # A real scene has no picture. Snow and fog are bright at any exposure that has a white.
        plain = linear_to_srgb(np.minimum(scene.luminance / scene.curve.white, 1))
        return scene, max(_SNOW_KEY if kind == "snow" else usual, 0.95 * float(plain.mean()))

    count = material.recipe.schedule.meter_batch_size
    by_shape: dict[tuple[int, ...], list[tuple[Reduced, float]]] = {}
    for kind in rng.choice([*_KEY_SHARES], count, p=[*_KEY_SHARES.values()]):
        scene, answer = draw(kind)
        by_shape.setdefault(scene.luminance.shape, []).append((scene, answer))
    groups = (zip(*group, strict=True) for group in by_shape.values())
    return [
        Examples(Inputs.of(scenes), torch.tensor(answers).view(-1, 1, 1))
        for scenes, answers in groups
    ]

"""Compile the kernels that a picture will need, on a core that would be idle, by a tiny scene."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from tonewright.image.scene import Scene
from tonewright.io.colorspace.gamuts import from_rec709
from tonewright.operators.curve import CurveOperator
from tonewright.tone.apply import apply
from tonewright.tone.colour import ColourStyle
from tonewright.tone.controls import Controls
from tonewright.tone.reduce import Reduced, reduce
from tonewright.tone.spec import SIDE_MULTIPLE, OperatorSpec


def compile_reducing(source: Path) -> None:
    """For the type of pixel that such a file most likely has."""
    _reduced(np.dtype(np.float16 if source.suffix.lower() == ".exr" else np.float32))


@lru_cache
def compile_shading(
    dtype: np.dtype, spec: OperatorSpec, controls: Controls, depth: int, gamut: str
) -> None:
    field = CurveOperator()(_reduced(dtype))
    if spec.colour == "scene":
        field = replace(field, colour=ColourStyle())
    rgb, levels = _tiny_scene(dtype).rgb, np.dtype(f"uint{depth}")
    apply(rgb, None, field, controls, levels, primaries=from_rec709(gamut))


@lru_cache
def _reduced(dtype: np.dtype) -> Reduced:
    return reduce(_tiny_scene(dtype), OperatorSpec(SIDE_MULTIPLE, compression="robust"))


def _tiny_scene(dtype: np.dtype) -> Scene:
    return Scene(np.ones((SIDE_MULTIPLE, SIDE_MULTIPLE, 3), dtype))

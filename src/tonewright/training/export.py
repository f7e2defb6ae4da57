"""From trained networks to a model file, and from a file back to weights."""

import copy
from pathlib import Path

import onnx
import torch
from torch import nn

from tonewright.io.checksum import write_with_checksum
from tonewright.operators import onnx_model
from tonewright.tone.aim import RANK_LOGITS, THUMBNAIL_SIDE, Aim
from tonewright.tone.spec import SIDE_MULTIPLE
from tonewright.training.natural.recipe import NaturalRecipe
from tonewright.training.recipe import Recipe
from tonewright.training.retired.step import trace_retired
from tonewright.training.tracing import ANY_SIDES, trace


def export_model(network: nn.Module, recipe: Recipe | NaturalRecipe, path: Path) -> None:
    """Write an ONNX graph for any working shape, with the recipe inside it."""
    network = copy.deepcopy(network).cpu()
    plane = torch.zeros(1, 1, 2 * SIDE_MULTIPLE, 3 * SIDE_MULTIPLE)
    example = [plane, plane + 1, torch.ones(1, 1, 1, 1)]
    if isinstance(recipe, NaturalRecipe):
        thumbnails = torch.zeros(2, 3, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
        example = [
            thumbnails,
            plane,
            torch.zeros(1, len(RANK_LOGITS)),
            torch.zeros(1, len(Aim._fields)),
            torch.zeros(1, 1),
        ]
        shapes = ({0: torch.export.Dim.DYNAMIC} | ANY_SIDES, ANY_SIDES, None, None, None)
        model = trace(network, example, shapes, onnx_model.AIMED_INPUTS, onnx_model.AIMED_OUTPUTS)
    elif recipe.generator.kind == "unet":
        names = onnx_model.INPUT_NAMES, [onnx_model.OUTPUT_NAME]
        model = trace(network, example, (ANY_SIDES, ANY_SIDES, None), *names)
    else:
        model = trace_retired(network, example)
    description = onnx_model.describe(recipe.generator.spec, recipe.model_dump())
    onnx.helper.set_model_props(model, {onnx_model.METADATA_KEY: description})
    write_with_checksum(path, model.SerializeToString())

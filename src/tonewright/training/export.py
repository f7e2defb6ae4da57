"""From a trained generator to a model file."""

import copy
import logging
import warnings
from pathlib import Path

import onnx
import torch
from torch import nn

from tonewright.io.atomic import atomic_path
from tonewright.model import INPUT_NAMES, METADATA_KEY, OUTPUT_NAME, describe
from tonewright.spec import SIDE_MULTIPLE
from tonewright.training.recipe import Recipe

_OPSET = 18


def export_model(generator: nn.Module, recipe: Recipe, path: Path) -> None:
    """Write an ONNX graph for any working shape, with the recipe inside it."""
    shape = (1, 1, 2 * SIDE_MULTIPLE, 3 * SIDE_MULTIPLE)
    example = (torch.zeros(shape), torch.ones(shape), torch.ones(1, 1, 1, 1))
    sides = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            copy.deepcopy(generator).cpu().eval(),
            example,
            input_names=INPUT_NAMES,
            output_names=[OUTPUT_NAME],
            dynamic_shapes=(sides, sides, None),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, and with them the paths of the machine that trained.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    description = describe(recipe.generator.spec, recipe.model_dump())
    onnx.helper.set_model_props(model, {METADATA_KEY: description})
    with atomic_path(path) as partial:
        partial.write_bytes(model.SerializeToString())

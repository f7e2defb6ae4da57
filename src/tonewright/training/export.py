"""From trained networks to an ONNX model file."""

import copy
import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from tonewright.io.checksum import write_with_checksum
from tonewright.operators import onnx_model
from tonewright.tone.aim import RANK_LOGITS, THUMBNAIL_SIDE, Aim
from tonewright.tone.spec import SIDE_MULTIPLE
from tonewright.training.recipe import AdversarialRecipe, NaturalRecipe

OPSET = 18
ANY_SIDES = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}


def export_model(network: Any, recipe: AdversarialRecipe | NaturalRecipe, path: Path) -> None:
    """Write a generator as a graph for any working shape, with the recipe inside it."""
    network = copy.deepcopy(network).cpu()
    plane = torch.zeros(1, 1, 2 * SIDE_MULTIPLE, 3 * SIDE_MULTIPLE)
    example = [plane, plane + 1, torch.ones(1, 1, 1, 1)]
    shapes = [ANY_SIDES, ANY_SIDES]
    inputs, outputs = [*onnx_model.INPUT_NAMES], [onnx_model.OUTPUT_NAME]
    if isinstance(recipe, NaturalRecipe):
        lengths = len(RANK_LOGITS), len(Aim._fields), 1
        thumbnails = torch.zeros(2, 3, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
        example = [thumbnails, plane, *(torch.zeros(1, length) for length in lengths)]
        shapes[0] = {0: torch.export.Dim.DYNAMIC} | ANY_SIDES
        inputs, outputs = [*onnx_model.AIMED_INPUTS], [*onnx_model.AIMED_OUTPUTS]
    elif recipe.generator.kind != "unet":
        # A retired generator also gives its global quantities out, and takes held ones in.
        network.forward = network.render
        example += [torch.zeros(1), *map(torch.zeros_like, network(*example)[1:])]
        inputs += onnx_model.HELD_NAMES
        outputs += onnx_model.GLOBAL_NAMES
        if recipe.generator.kind == "natural":
            example.append(torch.zeros(1, 3, 1))
            inputs.append(onnx_model.PRIOR_NAME)
    model = trace(network, example, [*shapes, *[None] * (len(example) - 2)], inputs, outputs)
    description = onnx_model.describe(recipe.generator.spec, recipe.model_dump())
    save_graph(path, model, onnx_model.METADATA_KEY, description)


def trace(
    module: nn.Module, example: list[Any], shapes: list[Any], inputs: Any, outputs: Any = None
) -> onnx.ModelProto:
    """The module's graph, with named inputs and outputs. `shapes` says which sides may vary."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module.eval(),
            tuple(example),
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=tuple(shapes),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, and with them the paths of the machine that trained.
    graph = model.graph
    parts = (*graph.node, *graph.initializer, *graph.input, *graph.output, *graph.value_info)
    for part in (graph, *parts):
        part.ClearField("metadata_props")
    return model


def save_graph(path: Path, model: onnx.ModelProto, key: str, description: str) -> None:
    """Write the graph with its description, which holds a blank checksum, under `key`."""
    onnx.helper.set_model_props(model, {key: description})
    write_with_checksum(path, model.SerializeToString())

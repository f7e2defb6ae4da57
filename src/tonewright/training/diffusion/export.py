"""From a trained compact diffusion model to one ONNX file."""

import copy
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import GraphProto, TensorProto, helper, numpy_helper

from tonewright.io.checksum import BLANK_CHECKSUM
from tonewright.operators.diffusion.model import StructureDiffusion
from tonewright.operators.diffusion.model_file import (
    METADATA_KEY,
    PARTS,
    PLANES,
    SELECTOR,
    UNUSED_INPUTS,
)
from tonewright.operators.diffusion.sampling import pure_noise
from tonewright.operators.onnx_model import FORMAT_VERSION
from tonewright.tone.spec import SIDE_MULTIPLE
from tonewright.training.export import ANY_SIDES, OPSET, save_graph, trace

_IR_VERSION = 10


def export_diffusion(model: StructureDiffusion, recipe: dict[str, Any], path: Path) -> None:
    """Write the parts that sampling runs as the branches of one graph, for any working shape."""
    model = copy.deepcopy(model).cpu().eval()
    *earlier, graph = (_traced(model, part) for part in PARTS)
    for index, branch in reversed(list(enumerate(earlier))):
        graph = _choice(index, branch, graph)
    for name, value in {SELECTOR: np.array(0, np.int64), **UNUSED_INPUTS}.items():
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(helper.make_tensor_value_info(name, kind, [None] * value.ndim))
    exported = helper.make_model(
        graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)]
    )
    description = {
        "checksum": BLANK_CHECKSUM,
        "format_version": FORMAT_VERSION,
        "design": asdict(model.design),
        "signal_shares": model.signal_shares.tolist(),
        "recipe": recipe,
    }
    save_graph(path, exported, METADATA_KEY, json.dumps(description))


def _traced(model: StructureDiffusion, part: str) -> GraphProto:
    """The part as a branch: it reads the outer graph's inputs, and gives two outputs."""
    plane = np.zeros((1, 1, SIDE_MULTIPLE, 2 * SIDE_MULTIPLE), np.float32)
    latent = pure_noise(*model.latent_shape(*plane.shape[2:]), seed=0)
    planes = (plane, plane, latent, *model.run("hints", plane, plane))
    examples = UNUSED_INPUTS | dict(zip(PLANES, planes, strict=True))
    example = [torch.tensor(examples[name]) for name in PARTS[part]]
    shapes = tuple(ANY_SIDES if name in PLANES else None for name in PARTS[part])
    traced = trace(model, [part, *example], [None, shapes], PARTS[part])
    graph = onnx.compose.add_prefix_graph(traced.graph, f"{part}/", rename_inputs=False)
    names = [each.name for each in graph.output]
    if len(names) == 1:
        names.append(f"{part}/unused")
        empty = numpy_helper.from_array(UNUSED_INPUTS["luma"])
        graph.node.append(helper.make_node("Constant", [], names[1:], value=empty))
    return helper.make_graph(graph.node, part, [], _outputs(names), graph.initializer)


def _choice(index: int, chosen: GraphProto, otherwise: GraphProto) -> GraphProto:
    """A graph that runs `chosen` when the selector is `index`, and else `otherwise`."""
    number, matches, *names = (f"{index}/{name}" for name in ("number", "is", "first", "second"))
    nodes = [
        helper.make_node("Constant", [], [number], value_int=index),
        helper.make_node("Equal", [SELECTOR, number], [matches]),
        helper.make_node("If", [matches], names, then_branch=chosen, else_branch=otherwise),
    ]
    return helper.make_graph(nodes, f"from part {index}", [], _outputs(names))


def _outputs(names: list[str]) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 4) for name in names]

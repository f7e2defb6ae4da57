"""Store a model's weights in half precision, which halves its file. It still runs in float32.

python scripts/halve_model.py RUN/model.onnx src/tonewright/models/unet.onnx
"""

import json
from pathlib import Path

import numpy as np
import onnx
import typer
from onnx import TensorProto, helper, numpy_helper

from tonewright.io.checksum import BLANK_CHECKSUM, write_with_checksum


def main(source: Path, target: Path) -> None:
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        # Scalars are constants of the formula, such as an epsilon, and must stay exact.
        if tensor.data_type == TensorProto.FLOAT and tensor.dims:
            name, half = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, f"{name}.half"))
            cast = helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    (description,) = model.metadata_props
    description.value = json.dumps(json.loads(description.value) | {"checksum": BLANK_CHECKSUM})
    write_with_checksum(target, model.SerializeToString())


if __name__ == "__main__":
    typer.run(main)

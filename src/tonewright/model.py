"""Model files: one ONNX graph that describes itself, and the runtime that runs it."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnxruntime

from tonewright.arrays import Floats
from tonewright.errors import FileError
from tonewright.spec import OperatorSpec

FORMAT_VERSION = 1
METADATA_KEY = "tonewright"
INPUT_NAMES = ("compressed", "coverage", "span")
OUTPUT_NAME = "luma"

Network = Callable[[Floats, Floats, Floats], Floats]
"""Takes `INPUT_NAMES` as 1x1xHxW, 1x1xHxW and 1x1x1x1 arrays; gives display luma, 1x1xHxW."""


def describe(spec: OperatorSpec, recipe: dict[str, object]) -> str:
    """The text that a model file holds under `METADATA_KEY`."""
    return json.dumps(
        {"format_version": FORMAT_VERSION, "operator": asdict(spec), "recipe": recipe}
    )


def load_model(path: Path) -> tuple[Network, OperatorSpec]:
    """Open a model file. It holds only a graph and weights, so none of its code runs."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise FileError(path, error.strerror) from error
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Idle threads that spin would take cores from the full-size pass that follows.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        description = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        newer = description["format_version"] > FORMAT_VERSION
        spec = None if newer else OperatorSpec(**description["operator"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise FileError(path, "not a Tonewright model, or damaged") from error
    if spec is None:
        raise FileError(path, "made by a newer Tonewright; upgrade to open it")

    def network(*inputs: Floats) -> Floats:
        try:
            (luma,) = session.run([OUTPUT_NAME], dict(zip(INPUT_NAMES, inputs, strict=True)))
        except Exception as error:
            raise FileError(path, f"the model failed to run: {error}") from error
        if luma.shape != inputs[0].shape or not np.isfinite(luma).all():
            raise FileError(path, "the model is damaged: it did not give a picture")
        return luma

    return network, spec

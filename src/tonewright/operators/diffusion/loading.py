"""Open a model file as an operator. An ONNX file runs without PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.errors import FileError
from tonewright.extras import needs_extra
from tonewright.io.checksum import verify_checksum
from tonewright.operators.base import Operator
from tonewright.operators.devices import torch_device
from tonewright.operators.diffusion.design import COMPACT_SHRINK, METADATA_KEY, Design
from tonewright.operators.diffusion.operator import DiffusionOperator
from tonewright.operators.diffusion.sampling import PARTS, Sampling
from tonewright.operators.onnx_model import open_session
from tonewright.operators.runtime import onnxruntime

# The graph runs the part that this input numbers, and ignores the inputs of the others.
SELECTOR = "part"
PLANES = ("structure", "luma", "latent", "structure_hint", "luma_hint")
UNUSED_INPUTS: dict[str, Pixels] = {
    **dict.fromkeys(PLANES, np.zeros((1, 1, 1, 1), np.float32)),
    "timestep": np.zeros(1, np.int64),
    "gamma": np.zeros(1, np.float32),
}


@dataclass(eq=False)
class ExportedModel:
    """A compact model in ONNX Runtime, as sampling runs it."""

    path: Path
    session: onnxruntime.InferenceSession
    design: Design
    signal_shares: Floats

    def latent_shape(self, height: int, width: int) -> tuple[int, int, int]:
        return self.design.latent_channels, height // COMPACT_SHRINK, width // COMPACT_SHRINK

    def run(self, part: str, *inputs: Pixels) -> list[Floats]:
        feed = UNUSED_INPUTS | dict(zip(PARTS[part], inputs, strict=True))
        feed[SELECTOR] = np.array(list(PARTS).index(part), np.int64)
        try:
            outputs = self.session.run(None, feed)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise FileError(self.path, f"the model failed to run: {error}") from error
        return list(outputs if part == "hints" else outputs[:1])


def _load_exported(path: Path, device: str = "cpu") -> ExportedModel:
    session, description = open_session(path, device, METADATA_KEY, "diffusion model")
    try:
        shares = np.array(description["signal_shares"], np.float32)
        return ExportedModel(path, session, Design(**description["design"]), shares)
    except (KeyError, TypeError, ValueError) as error:
        raise FileError(path, "not a Tonewright diffusion model, or damaged") from error


def load_diffusion(
    path: Path, device: str, steps: int | None, seed: int, load_meter: Callable[[], Operator]
) -> DiffusionOperator:
    """`steps` None is the paper's 20. Only a safetensors file needs PyTorch."""
    sampling = Sampling(Sampling.steps if steps is None else steps, seed)
    if not _is_safetensors(path):
        return DiffusionOperator(_load_exported(path, device), load_meter, sampling)
    with needs_extra("diffusion"):
        from tonewright.operators.diffusion.model import load_model

    return DiffusionOperator(load_model(path, torch_device(device)), load_meter, sampling)


def _is_safetensors(path: Path) -> bool:
    """Such a file starts with 8 bytes of length, and then its JSON header."""
    verify_checksum(path)
    with path.open("rb") as file:
        return file.read(10)[8:] == b'{"'

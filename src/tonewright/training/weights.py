"""Put the weights of a model, a checkpoint or a plain safetensors file into a network."""

from pathlib import Path

import onnx
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from tonewright.errors import FileError
from tonewright.io.checksum import verify_checksum

# What stands before a weight's own name: in a plain file, a model, and a checkpoint.
_PREFIXES = ("", "{part}.", "networks/{part}.", "networks/average.")


def read_weights(path: Path) -> dict[str, Tensor]:
    verify_checksum(path)
    try:
        if path.suffix != ".onnx":
            return load_file(path)
        stored = onnx.load(path, load_external_data=False).graph.initializer
        return {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in stored}
    except Exception as error:  # The two libraries' errors share no narrower base.
        raise FileError(path, "not a model or a safetensors file, or damaged") from error


def load_part(network: nn.Module, part: str, weights: dict[str, Tensor]) -> bool:
    """Fill the generator or the meter, which `part` names. False unless all of it is there."""
    own = network.state_dict()
    for prefix in reversed(_PREFIXES):
        found = {name: weights.get(prefix.format(part=part) + name) for name in own}
        if all(each is not None and each.shape == own[name].shape for name, each in found.items()):
            network.load_state_dict(found)
            return True
    return False

"""PyTorch weights in files. These hold only settings and numbers, so opening one runs no code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, safe_open, save
from torch import Tensor, nn

from tonewright.errors import FileError
from tonewright.io.checksum import (
    BLANK_CHECKSUM,
    check_version,
    verify_checksum,
    write_with_checksum,
)

Weights = dict[str, Tensor]

# What stands before a weight's own name: in a checkpoint, a model, and a plain file.
_PREFIXES = ("networks/average.", "networks/{part}.", "{part}.", "")


def save_described(path: Path, weights: Weights, key: str, description: dict[str, Any]) -> None:
    """Write a safetensors file whose metadata holds a checksum and `description`, under `key`."""
    weights = {name: each.cpu().contiguous() for name, each in weights.items()}
    text = json.dumps({"checksum": BLANK_CHECKSUM} | description)
    write_with_checksum(path, save(weights, {key: text}))


@contextmanager
def open_described(path: Path, key: str, newest: int, kind: str) -> Iterator[tuple[Weights, Any]]:
    """Yield what `save_described` wrote. A failure in the block means it is no file of `kind`."""
    has_checksum = verify_checksum(path)
    try:
        with safe_open(path, "pt") as file:
            description = json.loads(file.metadata()[key])
        check_version(path, description["format_version"], newest, has_checksum=has_checksum)
        yield load_file(path), description
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise FileError(path, f"not a Tonewright {kind}, or damaged") from error


def read_weights(path: Path) -> Weights:
    """Every tensor of an ONNX model, a checkpoint or a plain safetensors file, by name."""
    import onnx  # The `diffusion` extra lacks it.

    verify_checksum(path)
    try:
        if path.suffix != ".onnx":
            return load_file(path)
        stored = onnx.load(path, load_external_data=False).graph.initializer
        return {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in stored}
    except Exception as error:  # The two libraries' errors share no narrower base.
        raise FileError(path, "not a model or a safetensors file, or damaged") from error


def load_part(network: nn.Module, part: str, weights: Weights) -> bool:
    """Fill the generator or the meter, which `part` names. False unless all of it is there."""
    own = network.state_dict()
    for prefix in _PREFIXES:
        found = {name: weights.get(prefix.format(part=part) + name) for name in own}
        if all(each is not None and each.shape == own[name].shape for name, each in found.items()):
            network.load_state_dict(found)
            return True
    return False

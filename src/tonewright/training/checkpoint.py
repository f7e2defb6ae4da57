"""Checkpoints: one versioned safetensors file with all that a run needs to go on exactly."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from tonewright.errors import FileError
from tonewright.io.atomic import atomic_path
from tonewright.training.recipe import AnyRecipe, parse_recipe

FORMAT_VERSION = 1
_METADATA_KEY = "tonewright"


class Training(Protocol):
    """A method's step, and everything that the step changes."""

    @property
    def networks(self) -> torch.nn.ModuleDict: ...

    @property
    def optimisers(self) -> Mapping[str, torch.optim.Optimizer]: ...

    def step(self, step: int, batch: Any) -> dict[str, float]: ...


@dataclass
class RunState:
    """How far a run has come, and what it is a run of."""

    recipe: AnyRecipe
    data_digest: str
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)


def save_checkpoint(path: Path, training: Training, state: RunState) -> None:
    tensors = {f"networks/{name}": each for name, each in training.networks.state_dict().items()}
    for name, optimiser in training.optimisers.items():
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{name}/{index}/{key}": each for key, each in moments.items()}
    described = vars(state) | {
        "format_version": FORMAT_VERSION,
        "recipe": state.recipe.model_dump(),
    }
    tensors = {name: each.cpu().contiguous() for name, each in tensors.items()}
    with atomic_path(path) as partial:
        partial.write_bytes(save(tensors, {_METADATA_KEY: json.dumps(described)}))


def restore_checkpoint(path: Path, training: Training, fresh: RunState) -> RunState:
    """Load the weights and optimisers, if the checkpoint is of the same run as `fresh`."""
    try:
        with safe_open(path, "pt") as file:
            described = json.loads(file.metadata()[_METADATA_KEY])
            if described.pop("format_version") > FORMAT_VERSION:
                raise FileError(path, "made by a newer Tonewright; upgrade to open it")
            state = RunState(**described | {"recipe": parse_recipe(described["recipe"])})
            if state.recipe != fresh.recipe:
                raise FileError(path, "belongs to a run of another recipe; choose a new folder")
            if state.data_digest != fresh.data_digest:
                raise FileError(path, "belongs to a run on other images; choose a new folder")
            _load(training, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise FileError(path, "not a Tonewright checkpoint, or damaged") from error
    return state


def _load(training: Training, tensors: dict[str, Any]) -> None:
    def under(prefix: str) -> dict[str, Any]:
        return {
            name.removeprefix(prefix): each
            for name, each in tensors.items()
            if name.startswith(prefix)
        }

    training.networks.load_state_dict(under("networks/"))
    for name, optimiser in training.optimisers.items():
        moments: dict[int, dict[str, Any]] = {}
        for key, each in under(f"{name}/").items():
            index, moment = key.split("/")
            moments.setdefault(int(index), {})[moment] = each
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})

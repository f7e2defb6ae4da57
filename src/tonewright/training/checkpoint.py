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
from tonewright.io.checksum import (
    BLANK_CHECKSUM,
    check_version,
    verify_checksum,
    write_with_checksum,
)
from tonewright.training.recipe import AnyRecipe, parse_recipe

FORMAT_VERSION = 3
_METADATA_KEY = "tonewright"
# The keys of a schedule that may be raised, in the order in which their stages run.
_STAGES = ("steps", "autoencoder_steps", "control_steps", "refinement_steps")
# No weight grows so large, and Adam's first moment stays within this many roots of its second.
_LARGEST_WEIGHT, _MOMENT_RATIO = 1e4, 100.0
# So many weights in a row are never exactly zero by chance.
_ZERO_RUN = 4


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
    verified: bool = True
    """False if it was read from a version 1 checkpoint, which has no checksum."""


def save_checkpoint(path: Path, training: Training, state: RunState) -> None:
    tensors = {f"networks/{name}": each for name, each in training.networks.state_dict().items()}
    for name, optimiser in training.optimisers.items():
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{name}/{index}/{key}": each for key, each in moments.items()}
    described = {
        "checksum": BLANK_CHECKSUM,
        "format_version": FORMAT_VERSION,
        "recipe": state.recipe.model_dump(),
        "data_digest": state.data_digest,
        "step": state.step,
        "history": state.history,
    }
    tensors = {name: each.cpu().contiguous() for name, each in tensors.items()}
    write_with_checksum(path, save(tensors, {_METADATA_KEY: json.dumps(described)}))


def restore_checkpoint(path: Path, training: Training, fresh: RunState) -> RunState:
    """Load the weights and optimisers, if `fresh` is the checkpoint's run or a longer one."""
    verified = verify_checksum(path)
    started_nonzero = {name: each != 0 for name, each in training.networks.named_parameters()}
    try:
        with safe_open(path, "pt") as file:
            stored = json.loads(file.metadata()[_METADATA_KEY])
            check_version(path, stored["format_version"], FORMAT_VERSION, has_checksum=verified)
            step = _resuming_step(parse_recipe(stored["recipe"]), stored["step"], fresh.recipe)
            if step is None:
                cause = "belongs to a run of another recipe; raise only its steps, or choose a new"
                raise FileError(path, f"{cause} folder")
            if stored["data_digest"] != fresh.data_digest:
                raise FileError(path, "belongs to a run on other images; choose a new folder")
            history = [row for row in stored["history"] if row["step"] <= step]
            _load(training, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        if not verified and not _is_plausible(training, started_nonzero):
            raise FileError(path, "is damaged: it holds numbers that training cannot have left")
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise FileError(path, "not a Tonewright checkpoint, or damaged") from error
    return RunState(fresh.recipe, fresh.data_digest, step, history, verified)


def _resuming_step(stored: AnyRecipe, step: int, wanted: AnyRecipe) -> int | None:
    """None unless the recipes differ only in longer stages. Stages after a longer one run again."""
    before, after = (each.model_dump(exclude={"format_version"}) for each in (stored, wanted))
    stages = [name for name in _STAGES if name in before["schedule"]]
    end = before["schedule"].get("pretrain_steps", 0)
    for name in stages:
        old, new = before["schedule"].pop(name), after["schedule"].pop(name, -1)
        if new < old:
            return None
        end += old
        if new > old:
            step = min(step, end)
    return step if before == after else None


def _is_plausible(training: Training, started_nonzero: dict[str, torch.Tensor]) -> bool:
    """What can be told without a checksum: noise in place of numbers, or a zeroed stretch."""
    moved: dict[torch.Tensor, torch.Tensor] = {}
    for optimiser in training.optimisers.values():
        for weight, moments in optimiser.state.items():
            bound = _MOMENT_RATIO * moments["exp_avg_sq"].sqrt() + 1e-12
            if not (moments["step"] >= 1 and (moments["exp_avg"].abs() <= bound).all()):
                return False
            moved[weight] = moments["exp_avg_sq"] > 0
    weights = dict(training.networks.named_parameters())
    averages = {name: each for name, each in weights.items() if name.startswith("average.")}
    # The average follows the first network, but not during pre-training.
    if any(each[~started_nonzero[name]].any() for name, each in averages.items()):
        followed = next(iter(training.networks.values())).parameters()
        moved |= {a: each != 0 for a, each in zip(averages.values(), followed, strict=True)}
    for name, weight in weights.items():
        lost = ((weight == 0) & (started_nonzero[name] | moved.get(weight, False))).flatten()
        runs = lost.unfold(0, min(_ZERO_RUN, len(lost)), 1).all(dim=1)
        if runs.any() or not (weight.abs() < _LARGEST_WEIGHT).all():
            return False
    return True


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
        # Fused optimisers take it for granted that moments lie in memory as their weights do.
        for weight, state in optimiser.state.items():
            for key in ("exp_avg", "exp_avg_sq"):
                state[key] = torch.empty_like(weight).copy_(state[key])

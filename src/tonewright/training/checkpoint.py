"""Checkpoints: one versioned safetensors file with all that a run needs to go on exactly."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from tonewright.errors import FileError
from tonewright.operators.weights import Weights, open_described, save_described
from tonewright.training.recipe import Recipe, parse_recipe
from tonewright.training.step import Training

FORMAT_VERSION = 3
_METADATA_KEY = "tonewright"
# The keys of a schedule that may be raised, in the order in which their stages run.
_STAGES = ("steps", "autoencoder_steps", "control_steps", "refinement_steps")
# No weight grows so large, and Adam's first moment stays within this many roots of its second.
_LARGEST_WEIGHT, _MOMENT_RATIO = 1e4, 100.0
# So many weights in a row are never exactly zero by chance.
_ZERO_RUN = 4


@dataclass
class RunState:
    """How far a run has come, and what it is a run of."""

    recipe: Recipe
    data_digest: str
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    verified: bool = True
    """False if it was read from a version 1 checkpoint, which has no checksum."""


def save_checkpoint(path: Path, training: Training, state: RunState) -> None:
    """Write the networks, the optimisers' moments and the run's state."""
    tensors = training.networks.state_dict(prefix="networks/")
    for name, optimiser in training.optimisers.items():
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{name}/{index}/{key}": each for key, each in moments.items()}
    description = {
        "format_version": FORMAT_VERSION,
        "recipe": state.recipe.model_dump(),
        "data_digest": state.data_digest,
        "step": state.step,
        "history": state.history,
    }
    save_described(path, tensors, _METADATA_KEY, description)


def restore_checkpoint(path: Path, training: Training, fresh: RunState) -> RunState:
    """Load the weights and optimisers, if `fresh` is the checkpoint's run or a longer one."""
    started_nonzero = {name: each != 0 for name, each in training.networks.named_parameters()}
    with open_described(path, _METADATA_KEY, FORMAT_VERSION, "checkpoint") as (tensors, stored):
        step = _resuming_step(parse_recipe(stored["recipe"]), stored["step"], fresh.recipe)
        if step is None:
            advice = "raise only its steps, or choose a new folder"
            raise FileError(path, f"belongs to a run of another recipe; {advice}")
        if stored["data_digest"] != fresh.data_digest:
            raise FileError(path, "belongs to a run on other images; choose a new folder")
        _load(training, tensors)
        verified = stored["format_version"] != 1
        if not verified and not _is_plausible(training, started_nonzero):
            raise FileError(path, "is damaged: it holds numbers that training cannot have left")
        history = [row for row in stored["history"] if row["step"] <= step]
        return replace(fresh, step=step, history=history, verified=verified)


def _resuming_step(stored: Recipe, step: int, wanted: Recipe) -> int | None:
    """The step to go on from: at most the end of a lengthened stage. None for another recipe."""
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


def _is_plausible(training: Training, started_nonzero: Weights) -> bool:
    """False if a checkpoint without a checksum gave noise or a stretch of zeros for numbers."""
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
        followed = next(training.networks.children()).parameters()
        moved |= {a: each != 0 for a, each in zip(averages.values(), followed, strict=True)}
    for name, weight in weights.items():
        lost = ((weight == 0) & (started_nonzero[name] | moved.get(weight, False))).flatten()
        runs = lost.unfold(0, min(_ZERO_RUN, len(lost)), 1).all(dim=1)
        if runs.any() or not (weight.abs() < _LARGEST_WEIGHT).all():
            return False
    return True


def _load(training: Training, tensors: Weights) -> None:
    """Put the tensors that `save_checkpoint` named back into the networks and optimisers."""
    weights: Weights = {}
    moments: dict[str, dict[int, Weights]] = {name: {} for name in training.optimisers}
    for name, tensor in tensors.items():
        owner, *place = name.split("/")
        if owner == "networks":
            weights[place[0]] = tensor
        else:
            moments[owner].setdefault(int(place[0]), {})[place[1]] = tensor
    training.networks.load_state_dict(weights)
    for name, optimiser in training.optimisers.items():
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments[name]})
        # Fused optimisers take it for granted that moments lie in memory as their weights do.
        for weight, state in optimiser.state.items():
            for key in ("exp_avg", "exp_avg_sq"):
                state[key] = torch.empty_like(weight).copy_(state[key])

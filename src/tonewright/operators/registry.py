"""Every operator, declared once for the command, the report and the studio.

An operator's libraries load only when it does, so that help is instant.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tonewright.errors import InputError
from tonewright.operators.devices import check_device, onnx_provider

if TYPE_CHECKING:
    from tonewright.operators.base import Operator

SHIPPED_MODELS = Path(__file__).parent.parent / "models"
VIEW = "view"
VIEWS = {"pbr-neutral": "PBR Neutral", "aces": "ACES"}
"""The titles of the views that need no config."""

ModelName = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Registered:
    title: str
    load: Callable[..., "Operator"]
    """Takes the weights' path, the device, and what goes with its `options`."""
    weights: str | None = None
    """The name of the shipped file."""
    options: tuple[str, ...] = ()
    """The settings that not every operator takes."""
    slow: bool = False
    """It runs only when asked for by name: never for a thumbnail or a default comparison."""


def _network(weights: Path, device: str) -> "Operator":
    from tonewright.operators.natural import NaturalOperator
    from tonewright.operators.network import NetworkOperator
    from tonewright.operators.onnx_model import AimedModel, load_model

    model, spec = load_model(weights, device)
    if isinstance(model, AimedModel):
        return NaturalOperator(model, spec)
    return NetworkOperator(model, spec)


def _diffusion(weights: Path, device: str, steps: int | None, seed: int) -> "Operator":
    from tonewright.operators.diffusion.operator import load_diffusion

    return load_diffusion(weights, device, steps, seed, partial(load_operator, device="cpu"))


def _curve(_: None, device: str) -> "Operator":
    from tonewright.operators.curve import CurveOperator

    onnx_provider(device)
    return CurveOperator()


def _view(_: None, device: str, view: str | None, ocio: ModelName) -> "Operator":
    from tonewright.operators.view import ViewOperator, find_view

    onnx_provider(device)
    return ViewOperator(find_view(view, ocio))


OPERATORS = {
    "natural": Registered("Natural", _network, "natural.onnx"),
    "unet": Registered("U-Net", _network, "unet.onnx", ("full_size",)),
    "diffusion": Registered(
        "Diffusion", _diffusion, "diffusion.onnx", ("steps", "seed", "full_size"), slow=True
    ),
    "curve": Registered("Curve", _curve),
    VIEW: Registered("View", _view, options=("view",)),
}


def operator_with(name: str, view: str | None) -> str:
    """The operator's name once a `view` is heeded: naming one replaces the default operator."""
    if view is not None and name not in ("natural", VIEW):
        raise InputError(f"a view takes the place of an operator, so it does not go with {name}")
    return name if view is None else VIEW


def operator_files(name: str, model: ModelName) -> list[Path]:
    """The files that decide the operator's pictures: its weights, then any look."""
    from tonewright.tone.look import is_look

    if name not in OPERATORS:
        raise InputError(f"unknown operator {name!r}; choose from {', '.join(OPERATORS)}")
    if model is not None and is_look(Path(model)):
        return [*operator_files(name, None), Path(model)]
    if (weights := OPERATORS[name].weights) is not None:
        return [SHIPPED_MODELS / weights if model is None else Path(model)]
    if model is not None:
        raise InputError(f"the {name} operator takes no model, only a look")
    return []


def load_operator(
    name: str = "natural",
    model: ModelName = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    view: str | None = None,
    ocio: ModelName = None,
) -> "Operator":
    from tonewright.image.strips import network_thread_limit
    from tonewright.operators.base import WithLook
    from tonewright.tone.look import is_look, load_look

    check_device(device)
    name = operator_with(name, view)
    if model is not None and is_look(Path(model)):
        look = load_look(Path(model))
        bare = load_operator(name, steps=steps, seed=seed, device=device, view=view, ocio=ocio)
        return WithLook(bare, look)
    weights = next(iter(operator_files(name, model)), None)
    samples = "steps" in OPERATORS[name].options
    if not samples and (steps is not None or seed):
        raise InputError("steps and seed are for the diffusion operator")
    if name == VIEW:
        # It is not kept, since its config may be edited.
        return OPERATORS[name].load(weights, device, view, ocio)
    if ocio is not None:
        raise InputError("ocio names the config of a view; give the input's config to `read`")
    arguments = (weights, device, steps, seed) if samples else (weights, device)
    return (
        OPERATORS[name].load(*arguments)
        if model is not None
        else _shipped(name, network_thread_limit(), *arguments)
    )


@lru_cache(8)
def _shipped(name: str, _threads: int, *arguments: Any) -> "Operator":
    """Load a shipped operator once for each limit on its threads."""
    return OPERATORS[name].load(*arguments)

"""From an operator's name, and a model or a look, to the loaded operator."""

import os
from functools import cache
from pathlib import Path

from tonewright.devices import check_device, onnx_provider, torch_device
from tonewright.diffusion.files import model_files
from tonewright.errors import InputError
from tonewright.extras import needs_extra
from tonewright.looks.look import is_look, load_look
from tonewright.model import load_model
from tonewright.operators import CurveOperator, NetworkOperator, Operator, WithLook

OPERATORS = ("natural", "unet", "diffusion", "curve")
SHIPPED_MODELS = Path(__file__).parent / "models"

ModelName = str | os.PathLike[str] | None


def operator_files(name: str, model: ModelName) -> list[Path]:
    """The files that decide the operator's pictures: its weights, then any look."""
    if name not in OPERATORS:
        raise InputError(f"unknown operator {name!r}; choose from {', '.join(OPERATORS)}")
    if model is not None and is_look(Path(model)):
        return [*operator_files(name, None), Path(model)]
    if name == "diffusion":
        return model_files(None if model is None else Path(model))
    if name != "curve":
        return [SHIPPED_MODELS / f"{name}.onnx" if model is None else Path(model)]
    if model is not None:
        raise InputError("the curve operator takes no model, only a look")
    return []


def load_operator(
    name: str = "natural",
    model: ModelName = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Operator:
    check_device(device)
    if model is not None and is_look(Path(model)):
        look = load_look(Path(model))
        return WithLook(load_operator(name, steps=steps, seed=seed, device=device), look)
    if name == "diffusion":
        with needs_extra("diffusion"):
            from tonewright.diffusion.operator import load_diffusion
        path = None if model is None else Path(model)
        return load_diffusion(path, steps=steps, seed=seed, device=torch_device(device))
    files = operator_files(name, model)
    if steps is not None or seed:
        raise InputError("steps and seed are for the diffusion operator")
    if name == "curve":
        onnx_provider(device)
        return CurveOperator()
    load = _load_shipped if model is None else load_model
    return NetworkOperator(*load(files[0], device))


_load_shipped = cache(load_model)

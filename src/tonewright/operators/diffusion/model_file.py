"""A diffusion model's file: the design that it describes, and opening it to sample from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from tonewright.arrays import Array
from tonewright.errors import FileError
from tonewright.extras import needs_extra
from tonewright.io.checksum import verify_checksum
from tonewright.operators.devices import torch_device
from tonewright.tone.spec import MAX_WORKING_SIZE, SIDE_MULTIPLE, OperatorSpec

METADATA_KEY = "tonewright-diffusion"
COMPACT = "compact"
# How many pixels one latent of the compact base spans.
COMPACT_SHRINK = 4
_MOST_CHANNELS = 512
# The parts of a model that sampling runs, with the names of what each takes.
PARTS = {
    "hints": ("structure", "luma"),
    "denoise": ("latent", "timestep", "structure_hint", "luma_hint"),
    "refine": ("latent", "timestep", "structure", "luma", "gamma"),
    "finish": ("latent", "structure", "luma"),
}
# An ONNX graph runs the part that this input numbers, and ignores the inputs of the others.
SELECTOR = "part"
PLANES = ("structure", "luma", "latent", "structure_hint", "luma_hint")
UNUSED_INPUTS: dict[str, Array] = {
    **dict.fromkeys(PLANES, np.zeros((1, 1, 1, 1), np.float32)),
    "timestep": np.zeros(1, np.int64),
    "gamma": np.zeros(1, np.float32),
}


@dataclass(frozen=True)
class Design:
    """What a model is built from, and the sizes at which it runs."""

    # For recipes, of which this is a section.
    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid"}

    base: str = COMPACT
    """`COMPACT`, or the hub name or folder of a Stable Diffusion 1.x checkpoint."""
    widths: tuple[int, ...] = (32, 48)
    """Of the compact denoiser's levels."""
    latent_channels: int = 8
    """Of the compact autoencoder."""
    working_size: int = 512
    tile_size: int = 640
    blur: float = 5.0
    """The sigma of the luma condition's Gaussian, in working pixels."""
    lambda_factor: float = 25.5
    metering: Literal["curve", "natural"] = "curve"
    """The exposure is the fitted curve's, as in the paper, or that of the default operator."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))
        for name, value, least, most in [
            ("the number of widths", len(self.widths), 2, 4),
            *(("a width", width, 1, _MOST_CHANNELS) for width in self.widths),
            ("latent_channels", self.latent_channels, 1, _MOST_CHANNELS),
            ("working_size", self.working_size, SIDE_MULTIPLE, MAX_WORKING_SIZE),
            ("tile_size", self.tile_size, 128, 1024),
            ("blur", self.blur, 1, 32),
            ("lambda_factor", self.lambda_factor, 1, 1000),
        ]:
            if not least <= value <= most:
                raise ValueError(f"{name} must be from {least} to {most}")
        if self.tile_size % (2 * SIDE_MULTIPLE):
            raise ValueError(f"tile_size must be a multiple of {2 * SIDE_MULTIPLE}")
        if not self.base:
            raise ValueError("base must not be empty")

    @property
    def spec(self) -> OperatorSpec:
        if self.metering == "natural":
            return OperatorSpec(self.working_size, self.lambda_factor, "robust", stated=True)
        return OperatorSpec(self.working_size, self.lambda_factor)


class Model(Protocol):
    """A trained model, in ONNX Runtime or in PyTorch."""

    design: Design
    signal_shares: Array
    """The clean latent's share of a latent's variance, at each timestep."""

    def latent_shape(self, height: int, width: int) -> tuple[int, int, int]:
        """The channels, rows and columns of the latent of a picture of this size."""

    def run(self, part: str, *inputs: Array) -> list[Array]:
        """Run one of `PARTS` on a batch of one."""


@dataclass(eq=False)
class _OnnxModel:
    """A compact `Model` in ONNX Runtime, which needs no PyTorch."""

    path: Path
    session: Any
    design: Design
    signal_shares: Array

    def latent_shape(self, height: int, width: int) -> tuple[int, int, int]:
        return self.design.latent_channels, height // COMPACT_SHRINK, width // COMPACT_SHRINK

    def run(self, part: str, *inputs: Array) -> list[Array]:
        feed = UNUSED_INPUTS | dict(zip(PARTS[part], inputs, strict=True))
        feed[SELECTOR] = np.array(list(PARTS).index(part), np.int64)
        try:
            return self.session.run(None, feed)[: 2 if part == "hints" else 1]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise FileError(self.path, f"the model failed to run: {error}") from error


def open_model(path: Path, device: str) -> Model:
    """Open an ONNX or a safetensors file, whatever its name."""
    verify_checksum(path)
    with path.open("rb") as file:
        # A safetensors file starts with 8 bytes of length, and then its JSON header.
        is_safetensors = file.read(10)[8:] == b'{"'
    # Saved edits import this module, so each runtime loads only when it is needed.
    if is_safetensors:
        with needs_extra("diffusion"):
            from tonewright.operators.diffusion.model import load_model
        return load_model(path, torch_device(device))
    from tonewright.operators.onnx_model import open_session

    session, description = open_session(path, device, METADATA_KEY, "diffusion model")
    try:
        shares = np.array(description["signal_shares"], np.float32)
        return _OnnxModel(path, session, Design(**description["design"]), shares)
    except (KeyError, TypeError, ValueError) as error:
        raise FileError(path, "not a Tonewright diffusion model, or damaged") from error

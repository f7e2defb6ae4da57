"""What a diffusion model is built from, and the sizes at which it runs."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from tonewright.tone.spec import MAX_WORKING_SIZE, SIDE_MULTIPLE, OperatorSpec

METADATA_KEY = "tonewright-diffusion"
COMPACT = "compact"
# How many pixels one latent of the compact base spans.
COMPACT_SHRINK = 4
_MOST_CHANNELS = 512


@dataclass(frozen=True)
class Design:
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

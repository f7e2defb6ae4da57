"""What an operator declares about the way that it must be run."""

from dataclasses import dataclass
from typing import Literal, get_args

# Networks may halve the working image six times.
SIDE_MULTIPLE = 64
MAX_WORKING_SIZE = 2048
MAX_REACH = 512
FIXED_LAMBDA = 1000.0
# A network's tables have a knot every half natural-log unit of luminance, relative to white.
DARKEST_KNOT, KNOT_STEP, KNOTS = -24.0, 0.5, 57

Compression = Literal["adaptive", "fixed", "raw", "robust"]
Colour = Literal["paper", "scene"]


@dataclass(frozen=True)
class OperatorSpec:
    working_size: int = 512
    """The operator sees the scene with the area of a square of this side."""
    lambda_factor: float = 1.0
    """Multiplies the fitted lambda."""
    compression: Compression = "adaptive"
    """In place of the fit, `FIXED_LAMBDA` on luminance over white (fixed) or as it is (raw).
    A robust fit leaves out glints, borders and backdrops."""
    stretch: bool = False
    """Stretch the output between its 0.5th and 99.5th percentiles."""
    reach: int | None = None
    """How many pixels away an input can affect the output. None is any, which rules out tiles."""
    trim: bool = True
    """An empty border is left out of the working image, so that padding changes nothing."""
    stated: bool = False
    """The operator follows the exposure that a file states."""
    colour: Colour = "paper"
    """The papers' square root of the colour ratios, or the scene's own ratios."""
    noise_floor: bool = False
    """Dark areas that hold only noise are left out of the image's statistics."""
    downscale: int = 1
    """The generator sees the working image so many times smaller than the meter does."""

    def __post_init__(self) -> None:
        if not (
            SIDE_MULTIPLE <= self.working_size <= MAX_WORKING_SIZE
            and 1 <= self.lambda_factor <= 1000
            and self.compression in get_args(Compression)
            and self.colour in get_args(Colour)
            and self.downscale in (1, 2)
            and (self.reach is None or self.reach in range(0, MAX_REACH + 1, SIDE_MULTIPLE))
        ):
            raise ValueError(f"out of range: {self}")

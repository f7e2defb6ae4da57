"""A lens's distortion, vignetting and colour fringes."""

from dataclasses import dataclass
from typing import Literal

Fault = Literal["distortion", "vignetting", "fringes"]
FAULTS: frozenset[Fault] = frozenset({"distortion", "vignetting", "fringes"})


@dataclass(frozen=True)
class RawShot:
    """What a camera's raw file says of its optics. A scene from one has it as `metadata["raw"]`."""

    maker: str = ""
    camera: str = ""
    lens: str = ""
    focal_length: float = 0.0
    """In millimetres. Like the other numbers, it is 0 if unknown."""
    full_frame_focal_length: float = 0.0
    f_number: float = 0.0
    faults: frozenset[Fault] = FAULTS
    """Those that the pixels still have."""

"""The settings that decide how a bracket is merged."""

from dataclasses import dataclass
from typing import Any

from tonewright.options import check_options, option

MOST_FRAMES = 32


def _merging(default: Any, help: str, **details: Any) -> Any:
    return option(default, help, panel="Merging", **details)


@dataclass(frozen=True)
class Merging:
    """Each field is a keyword of `merge`, an option of the command, and part of a saved edit."""

    align: bool = _merging(True, "Undo the camera's movement.")
    deghost: bool = _merging(True, "Take what moved from one frame.")
    deghost_strength: float = _merging(
        1.0, "Higher counts fainter changes as movement.", limits=(0, 4)
    )
    reference_frame: int | None = _merging(
        None,
        "The frame whose viewpoint and moment to keep, counted from the darkest. "
        "Default: the middle one.",
        limits=(1, MOST_FRAMES),
        metavar="N",
    )
    stops: float | None = _merging(
        None, "The stops from each frame to the next, in place of EXIF.", limits=(0.1, 8)
    )

    def __post_init__(self) -> None:
        check_options(self)

"""The settings of `tonewright map` that decide a picture."""

from dataclasses import dataclass, field
from pathlib import Path

from tonewright.controls import Controls


@dataclass(frozen=True)
class Settings:
    """Everything besides the source that decides an output's bytes."""

    operator: str = "natural"
    model: Path | None = None
    controls: Controls = field(default_factory=Controls)
    size: int | None = None
    depth: int = 8
    quality: int = 95
    panorama: bool | None = None
    full_size: bool = False
    layer: str | None = None
    colorspace: str | None = None
    strip_metadata: bool = False
    gain_map: float | None = None
    steps: int | None = None
    seed: int = 0

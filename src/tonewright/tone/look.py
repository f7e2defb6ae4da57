"""A look, and the file that holds one."""

import json
import re
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from tonewright.arrays import Array
from tonewright.errors import FileError
from tonewright.tone.controls import RANGES
from tonewright.tone.field import ToneField

FORMAT = "tonewright-look"
FORMAT_VERSION = 1
_LARGEST_FILE = 1 << 20
_HEAD = 4096
_MARKS = re.compile(rb'"format":\s*"tonewright-look"|"checksum":\s*"[0-9a-f]{8}",\s*"curve"')


@dataclass(frozen=True)
class Look:
    """A finish for an operator's rendition. The default changes nothing."""

    curve: tuple[float, ...] = (0.0, 1.0)
    """The new luma at evenly spaced lumas from 0 to 1, joined by straight lines. A faded look
    starts above 0."""
    detail: float = 1.0
    saturation: float = 1.0

    def __post_init__(self) -> None:
        curve = np.array(self.curve, float)
        if not (curve.ndim == 1 and curve.size > 1 and 0 <= curve[0] < curve[-1] <= 1):
            raise ValueError("the curve must stay within 0 to 1")
        if not (np.diff(curve) >= 0).all():
            raise ValueError("the curve must rise")
        for name in ("detail", "saturation"):
            low, high = RANGES[name]
            if not low <= getattr(self, name) <= high:
                raise ValueError(f"{name} must be from {low:g} to {high:g}")

    def __str__(self) -> str:
        before = np.array([16, 128, 240])
        after = 255 * self.adjust_luma(before / 255)
        tones = "levels {}, {} and {} become {:.0f}, {:.0f} and {:.0f}".format(*before, *after)
        colour = f"saturation {self.saturation:.2f}" if self.saturation else "black and white"
        return f"{tones}; detail {self.detail:.2f}; {colour}"

    def adjust_luma(self, luma: Array) -> Array:
        return np.interp(luma, np.linspace(0, 1, len(self.curve)), self.curve)

    def finish(self, field: ToneField) -> ToneField:
        """The field with this finish. The user's controls act after it."""
        # The curve's ends act after colour, so that faded blacks and dull whites stay neutral.
        black, white = self.curve[0], self.curve[-1]
        response = field.response
        return replace(
            replace(field, of_rendition=None).with_detail(self.detail),
            of_rendition=field.of_rendition and self.finish(field.of_rendition),
            response=lambda tone: (self.adjust_luma(response(tone)) - black) / (white - black),
            levels=(black if field.scene.coverage.any() else 0.0, white),
            saturation=field.saturation * self.saturation,
        )

    def to_bytes(self) -> bytes:
        """The content of its file."""
        header = {"format": FORMAT, "version": FORMAT_VERSION, "checksum": _checksum(self)}
        return (json.dumps(header | asdict(self)) + "\n").encode()


def is_look(path: Path) -> bool:
    """Whether the file is meant as a look, by its content. It may be a damaged or a newer one."""
    try:
        head = _read(path, _HEAD)
    except FileError:
        return False
    cut_within_name = head != b"" and Look().to_bytes().startswith(head)
    # Damage to one mark leaves the other.
    return cut_within_name or _MARKS.search(head) is not None


def load_look(path: Path) -> Look:
    content = _read(path, _LARGEST_FILE)
    if not is_look(path):
        raise FileError(path, "not a Tonewright look")
    try:
        stored = json.loads(content)
        if stored["version"] > FORMAT_VERSION:
            raise FileError(path, "a look from a newer Tonewright; upgrade to open it")
        look = Look(tuple(stored["curve"]), stored["detail"], stored["saturation"])
        if stored["checksum"] != _checksum(look):
            raise ValueError("wrong checksum")
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise FileError(path, "the look is damaged; learn it again") from error
    return look


def _checksum(look: Look) -> str:
    """Of the values and not their spelling, so that reformatting the file does no harm."""
    values = np.array([*look.curve, look.detail, look.saturation], "<f8")
    return f"{zlib.crc32(values.tobytes()):08x}"


def _read(path: Path, size: int) -> bytes:
    try:
        # Opening a pipe would wait for ever.
        if path.exists() and not path.is_file():
            raise FileError(path, "not a regular file")
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise FileError(path, error.strerror) from error

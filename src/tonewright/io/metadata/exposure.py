"""What a file states about its exposure: a camera's dials in EXIF, or Tonewright's own note."""

import math
import re
from typing import Any

from tonewright.image.scene import StatedExposure
from tonewright.io.metadata import exif
from tonewright.io.metadata.ifd import Field

# Where each format keeps the note.
EXR_ATTRIBUTE, RADIANCE_VARIABLE, DNG_TAG = "tonewright:exposure", b"TONEWRIGHT_EXPOSURE=", 50740
_VERSION = 1
_LINE = re.compile(
    rf"{_VERSION} (finished|display|render|camera) white=(\S+)(?: nits=(\S+))?"
    r"(?: least_white=(\S+))?"
)
# The specification has a DNG's private data begin with its maker's name.
_DNG_START = "Tonewright\0version=1"
_DNG_NOTE = re.compile(rf"{_DNG_START} unit=(\d[\d.]*(?:e[-+]\d+)?)\n(.*)")

# ISO 12232 ties a speed to the lux seconds that saturate the sensor (78), or that give mid grey in
# a developed picture (10). A lens passes 0.65 of the light. Both are in cd s/m2 at ISO 1 and f/1.
_SATURATION = 78 / 0.65
_DEVELOPED_WHITE = 10 / 0.65 / 0.18
# Stand-ins for what a manual lens or an old camera leaves out.
_USUAL_ISO, _USUAL_F_NUMBER = 100, 5.6


def stated_nits(block: bytes, *, raw: bool) -> float | None:
    """The cd/m2 of a value of 1, or None unless the EXIF block gives time, aperture and ISO."""
    tags = shot_tags(block)
    seconds, f_number, iso = (
        number(tags, tag) for tag in (exif.EXPOSURE_TIME, exif.F_NUMBER, exif.ISO)
    )
    if not (seconds and f_number and iso):
        return None
    return nits_at(camera_exposure(seconds, f_number, iso), raw=raw)


def nits_at(exposure: float, *, raw: bool) -> float:
    """The cd/m2 that saturates a sensor, or that is white in a developed picture."""
    return (_SATURATION if raw else _DEVELOPED_WHITE) / exposure


def camera_exposure(seconds: float, f_number: float | None, iso: float | None) -> float:
    """The three dials as one number, proportional to the values that a given light produces."""
    return seconds * (iso or _USUAL_ISO) / (f_number or _USUAL_F_NUMBER) ** 2


def shot_tags(block: bytes) -> dict[int, Field]:
    """An EXIF block's first and EXIF directories as one."""
    return exif.all_fields(exif.parse(block))


def number(tags: dict[int, Field], tag: int, above: float = 0) -> float | None:
    """The tag's value, unless it is missing or absurd."""
    value = tags[tag].numbers[0] if tag in tags else math.nan
    return value if above < value < 1e7 else None


def to_text(exposure: StatedExposure | None) -> str:
    """The exposure as one line for a file's header. Empty when nothing is stated."""
    if exposure is None:
        return ""
    # Without its ordinary picture, a gain-map photograph is light with a known white.
    kind = exposure.kind if exposure.rendition is None else "display"
    numbers = {"white": exposure.white, "nits": exposure.nits, "least_white": exposure.least_white}
    stated = (f"{name}={float(value)!r}" for name, value in numbers.items() if value is not None)
    return f"{_VERSION} {kind} {' '.join(stated)}"


def from_text(text: str) -> StatedExposure | None:
    """Parse what `to_text` wrote. None for a line that is damaged, or of a later version."""
    if (line := _LINE.fullmatch(text.strip())) is None:
        return None
    kind: Any = line[1]
    try:
        white, nits, least = (float(each) if each else None for each in line.groups()[1:])
    except ValueError:
        return None
    if not white or not all(each is None or 0 < each < math.inf for each in (white, nits, least)):
        return None
    return StatedExposure(kind, white, nits, least_white=least)


def to_note(unit: float, exposure: StatedExposure | None) -> bytes:
    """A DNG's private data. `unit` is the scene's value at the white level, which has no tag."""
    return f"{_DNG_START} unit={float(unit)!r}\n{to_text(exposure)}".encode()


def from_note(data: bytes) -> tuple[float, StatedExposure | None] | None:
    """Parse what `to_note` wrote. None for another program's data."""
    note = _DNG_NOTE.fullmatch(data.decode("latin-1"))
    if note is None or not 0 < float(note[1]) < math.inf:
        return None
    return float(note[1]), from_text(note[2])

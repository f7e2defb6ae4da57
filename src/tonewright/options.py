"""Declare a setting once. The library, the command, the studio and saved edits follow from that."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

from tonewright.errors import InputError

Size = int | str | tuple[int, int]
"""A long side in pixels, or a box to fit in: "2048x1365" or (2048, 1365)."""

_BYTE_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


@dataclass(frozen=True)
class Option:
    help: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] | None = None
    words: tuple[str, ...] = ()
    """What a number's option takes besides numbers."""
    metavar: str | None = None
    panel: str | None = None
    """Its heading in the command's help."""
    parse: Callable[[Any], Any] | None = None
    """Takes what the user typed, and gives the one spelling that is kept, or an InputError."""


def option(default: Any, help: str, **details: Any) -> Any:
    """A dataclass field that a user can set. `details` are those of `Option`."""
    return field(default=default, metadata={"option": Option(help, **details)})


def options_of(group: Any) -> dict[str, Option]:
    """The options of a dataclass or its instance, by name."""
    return {each.name: each.metadata["option"] for each in fields(group) if each.metadata}


def check_options(group: Any) -> None:
    """Refuse a bad value, and put each good one in its usual spelling."""
    for name, declared in options_of(group).items():
        if (value := getattr(group, name)) is None:
            continue
        if str(value).lower() in declared.words:
            object.__setattr__(group, name, value.lower())
            continue
        if declared.limits and isinstance(value, str):
            value = parse_number(value, name)
        if declared.parse:
            value = declared.parse(value)
        if declared.choices:
            value = parse_choice(name, value, declared.choices)
        object.__setattr__(group, name, value)
        if declared.limits and not declared.limits[0] <= value <= declared.limits[1]:
            low, high = declared.limits
            raise InputError(f"{name} must be from {low:g} to {high:g}, not {value:g}")


def take_group(group: Any, values: dict[str, Any]) -> Any:
    """An instance of the dataclass `group`, whose options are taken out of `values`."""
    return group(**{name: values.pop(name) for name in options_of(group) if name in values})


def parse_choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    """The choice that `value` spells, in any letter case."""
    for choice in choices:
        if str(value).lower() == choice.lower():
            return choice
    raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def parse_number(text: object, name: str = "this") -> float:
    """A number with a decimal point or comma. Not for values in the thousands, such as 5,600."""
    try:
        return float(str(text).replace(",", "."))
    except ValueError:
        raise InputError(f"{name} must be a number, not {text!r}") from None


def parse_size(size: object) -> int | str:
    """A long side as a number, or a box as WIDTHxHEIGHT."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    pattern = r"0*([1-9]\d{0,8})(?:\.0)?(?: *[x\u00d7] *0*([1-9]\d{0,8}))?(?: *px)?"
    if (found := re.fullmatch(pattern, text.strip().lower(), re.ASCII)) is None:
        raise InputError(f"size must be at least 1 pixel, or a box such as 2048x1365, not {size}")
    return f"{found[1]}x{found[2]}" if found[2] else int(found[1])


def shape_within(shape: tuple[int, ...], size: Size | None) -> tuple[int, int]:
    """The height and width of an image that is shrunk to fit `size`. It is never enlarged."""
    height, width = shape[:2]
    if size is None:
        return height, width
    box = [int(side) for side in str(parse_size(size)).split("x")]
    scale = min(box[0] / width, box[-1] / height, 1)
    return max(1, round(height * scale)), max(1, round(width * scale))


def parse_bytes(amount: object) -> int:
    """A count of bytes, from a number or from text such as 2MB, 1,5 MB or 500KiB."""
    if isinstance(amount, Integral) and int(amount) > 0:
        return int(amount)
    # A comma before just three digits could as well mark thousands.
    pattern = r"(\d{1,15}(?:\.\d+|,\d\d?)?) *([kmg]i?|)(?:b|bytes)?"
    found = re.fullmatch(pattern, str(amount).strip().lower())
    if not found or (count := round(parse_number(found[1]) * _BYTE_UNITS[found[2]])) < 1:
        raise InputError(f"max_bytes must be a file size such as 2MB or 500kB, not {amount}")
    return count


def parse_copyright(text: object) -> str:
    """One line, which EXIF and XMP can both hold."""
    if not (isinstance(text, str) and " ".join(text.split()).isprintable() and len(text) <= 500):
        raise InputError("copyright must be printable text of at most 500 characters")
    return " ".join(text.split())

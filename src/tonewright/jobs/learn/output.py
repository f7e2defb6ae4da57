"""Write a look and its before and after sheet, which shows nothing of the photographs."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tonewright.arrays import Array
from tonewright.errors import FileError
from tonewright.io.atomic import atomic_path, make_folder
from tonewright.io.write.record import Record
from tonewright.io.write.writer import write
from tonewright.jobs.learn.fit import Rendition
from tonewright.tone.look import Look, is_look

_SUFFIX = "_sheet.jpg"
_SETTINGS: dict[str, object] = {"sheet": "look"}
_COLUMNS = 5
_CELL, _GAP, _CAPTION, _RAMP = 320, 8, 36, 20
_SURROUND, _TEXT = (40, 40, 40), (220, 220, 220)


def sheet_path(look_path: Path) -> Path:
    return look_path.with_name(look_path.name + _SUFFIX)


def is_sheet(path: Path) -> bool:
    """Whether Tonewright wrote this file as a look's sheet."""
    record = Record.of_output(path) if path.name.endswith(_SUFFIX) else None
    return record is not None and record.settings == _SETTINGS


def check_destination(path: Path) -> None:
    """Refuse a name under which the look or its sheet would replace someone's own file."""
    for target, is_ours in ((path, is_look), (sheet_path(path), is_sheet)):
        if os.path.lexists(target) and not is_ours(target):
            raise FileError(target, "exists and Tonewright did not write it; use another name")


def save(path: Path, look: Look, renditions: Sequence[Rendition], *, overwrite: bool) -> None:
    """Write the sheet and then the look, so that a failure leaves any earlier look in place."""
    check_destination(path)
    if os.path.lexists(path) and not overwrite and path.read_bytes() != look.to_bytes():
        raise FileError(path, "holds another look; add --overwrite to replace it")
    make_folder(path.parent)
    with atomic_path(path) as partial:
        partial.write_bytes(look.to_bytes())
        _write_sheet(sheet_path(path), look, renditions)


def _write_sheet(path: Path, look: Look, renditions: Sequence[Rendition]) -> None:
    """The first few scenes and a grey ramp: without the look above, and with it below."""
    shown = renditions[:_COLUMNS]
    width, row_height = len(shown) * (_CELL + _GAP) + _GAP, _CAPTION + _CELL + _RAMP + 2 * _GAP
    sheet = Image.new("RGB", (width, 2 * row_height), _SURROUND)
    font = ImageFont.load_default(18)
    for top, caption, each in ((0, "Before", Look()), (row_height, f"After: {look}", look)):
        ImageDraw.Draw(sheet).text((_GAP, top + _GAP), caption, _TEXT, font)
        for column, rendition in enumerate(shown):
            cell = ImageOps.fit(_image(rendition.picture(each)), (_CELL, _CELL))
            corner = _GAP + column * (_CELL + _GAP), top + _CAPTION
            sheet.paste(cell, corner, cell if cell.mode == "RGBA" else None)
        ramp = np.tile(each.adjust_luma(np.linspace(0, 1, width - 2 * _GAP)), (_RAMP, 1))
        sheet.paste(_image(ramp), (_GAP, top + _CAPTION + _CELL + _GAP))
    record = Record(hashlib.sha256(look.to_bytes()).hexdigest(), _SETTINGS)
    write(path, np.asarray(sheet), record=vars(record))


def _image(picture: Array) -> Image.Image:
    return Image.fromarray(np.rint(255 * picture).astype(np.uint8))

"""What the page asks of a picture: its pixels, which at rest are those of `map`, and its tools."""

import math
from dataclasses import replace

import cv2
import numpy as np

from tonewright.arrays import Array
from tonewright.image.development import AUTO, CAMERA_DENOISE, Development
from tonewright.image.reframe import source_point
from tonewright.image.rows import whole
from tonewright.image.sharpen import amount_for
from tonewright.image.strips import reporting
from tonewright.jobs.convert import backdrop
from tonewright.studio import draft
from tonewright.studio.library import Library
from tonewright.studio.messages import Line, PictureEdit, Point, Values, View
from tonewright.studio.stages import Box, Stages
from tonewright.tone.controls import Controls
from tonewright.tone.field import ToneField
from tonewright.tone.view import view_field

_LEVELLING_ROUNDS = 5
_MID_GREY = 0.18


# Passes that report their strips can be dropped halfway.
@reporting("Rendering")
def frame(library: Library, view: View) -> tuple[Array, dict[str, object]]:
    """The view as RGB or straight RGBA, and what the page must know about it."""
    settings, suffix = view.edit.resolve(library, view.output)
    if view.plain:
        settings = replace(settings, operator="curve", gamut="srgb", controls=Controls(sharpen=0))
    entry = library.picture(view.edit.picture)
    stages = Stages.of(entry, settings, backdrop(suffix, settings), keep=not view.thumbnail)
    stages = (stages.small().changed(denoise=0) if view.thumbnail else stages).levelled()
    height, width = stages.frame().shape
    box, scale = _box_of(view, width, height)
    mapped = draft.nearest_field(stages) if view.draft else stages.mapped()
    field = _plain(mapped.field) if view.plain else stages.finished(mapped)
    borrowed = not mapped.is_for(stages.settings)
    if not (borrowed or view.thumbnail or view.plain or settings.full_size):
        draft.warm_up(stages, mapped)

    is_small = scale == 1 and box[2] * box[3] <= draft.SLACK * draft.affordable_pixels(settings)
    size = max(int(scale * max(box[2:]) + 1e-6), 1)
    if is_draft := view.draft and (borrowed or not (is_small and stages.is_prepared())):
        pixels = draft.render(stages, field, mapped.geometry, box, size)
    elif scale == 1:
        pixels = stages.part_of_picture(field, box)
    else:
        pixels = whole(stages.picture(stages.prepared(), field, size))
    return pixels, {
        "size": (width, height),  # Of the whole picture.
        "box": box,  # The part of it that the pixels show.
        "draft": is_draft,  # Not quite the export's pixels.
        "borrowed": borrowed,  # The operator has not yet run for these settings.
        "panorama": mapped.field.scene.wraps,
        "raw": "raw" in stages.scene.metadata,
        "gamut": settings.gamut,
        "automatic": _automatic(stages),
    }


def _box_of(view: View, width: int, height: int) -> tuple[Box, float]:
    """The part of the picture to show, and the scale. The page may not yet know of a new size."""
    if view.corner is None:
        return (0, 0, width, height), min(view.width / width, view.height / height, 1)
    left, top = min(view.corner[0], width - 1), min(view.corner[1], height - 1)
    return (left, top, min(view.width, width - left), min(view.height, height - top)), 1


def _plain(field: ToneField) -> ToneField:
    """A plain exposure, as a camera would set it: the median is mid grey, and the rest clips."""
    lit = field.scene.luminance[field.scene.coverage > 0.25]
    white = float(np.median(lit.astype(np.float64))) / _MID_GREY if lit.size else 1.0
    return view_field(field.scene, white, lambda light: light.clip(0, 1))


def _automatic(stages: Stages) -> dict[str, float]:
    """What the unset settings come to. `kelvin` and `light_tint` equal as-shot or auto."""
    development, exposure = stages.settings.development, stages.scene.exposure
    unset = development if development.kelvin is None else Development()
    kelvin, tint = stages.balancer().temperature(unset)
    denoise = CAMERA_DENOISE if exposure is not None and exposure.kind == "camera" else 0
    amounts = {"denoise": denoise, "sharpen": amount_for(stages.scene, None)}
    return {"kelvin": kelvin, "light_tint": round(tint, 2), **amounts}


def white_balance(library: Library, edit: PictureEdit, point: Point | None = None) -> Values:
    """As a temperature and a tint: the balance that makes a point grey, or the present one."""
    stages = _opened(library, edit).levelled()
    if point is not None:
        spot = source_point(stages.scene, stages.settings.geometry, point)
        stages = stages.changed(white_balance="{:.6f},{:.6f}".format(*spot), tint=0)
    kelvin, tint = stages.balancer().temperature(stages.settings.development)
    return {"white_balance": str(round(kelvin)), "tint": round(tint, 2)}


def level(library: Library, edit: PictureEdit, line: Line) -> Values:
    """The turn that makes a drawn line level, or upright if it is nearer to that."""
    stages = _opened(library, edit).levelled()
    placed, geometry = stages.frame(), stages.settings.geometry
    in_source = cv2.perspectiveTransform(np.multiply([line], placed.shape[::-1]), placed.to_source)
    # With a perspective, a line turns by not quite as much as the picture, so this repeats.
    for _ in range(_LEVELLING_ROUNDS):
        to_frame = np.linalg.inv(stages.frame(geometry).to_source)
        start, end = cv2.perspectiveTransform(in_source, to_frame)[0]
        slope = (math.degrees(math.atan2(*(end - start)[::-1])) + 45) % 90 - 45
        turn = float(np.clip(geometry.straighten - slope, -45, 45))
        geometry = replace(geometry, straighten=round(turn, 2))
    return {"straighten": geometry.straighten, "perspective": geometry.perspective}


def upright(library: Library, edit: PictureEdit) -> Values:
    """The turn and the perspective that `--perspective auto` finds. Zeros if it finds none."""
    stages = _opened(library, edit).changed(straighten=0, perspective=AUTO)
    found = stages.levelled().settings.geometry
    return {"straighten": found.straighten, "perspective": found.perspective}


def _opened(library: Library, edit: PictureEdit) -> Stages:
    return Stages.of(library.picture(edit.picture), edit.resolve(library, {})[0], None, keep=True)

"""What the page shows: at rest the very pixels of `map`, and a draft while a slider moves."""

import math
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from tonewright.arrays import Pixels
from tonewright.image.geometry import AUTO, Geometry
from tonewright.image.lens import profile_of
from tonewright.image.reframe import placement, source_point
from tonewright.image.rows import Image
from tonewright.image.scene import Scene
from tonewright.image.sharpen import amount_for
from tonewright.image.strips import reporting
from tonewright.jobs.convert import backdrop
from tonewright.jobs.settings import Settings
from tonewright.studio import draft
from tonewright.studio.library import MEGABYTE, Library
from tonewright.studio.messages import Horizon, PictureEdit, Point, Values, View
from tonewright.studio.rendering import WHOLE, PlainRenderer, Renderer
from tonewright.studio.stages import Cache, Mapped, Source, Stages
from tonewright.tone.adjust import adjust_field
from tonewright.tone.controls import Controls
from tonewright.tone.denoise import Noise, denoised, noise_of
from tonewright.tone.development import CAMERA_DENOISE, Development
from tonewright.tone.field import ToneField

# A smaller copy of the scene serves a draft that enlarges it by no more than this.
_MOST_ENLARGEMENT = 1.5
_LEVELLING_ROUNDS = 5
_WARM_UP_SIDE = 128
# Each makes another kernel, or another map that a field keeps.
_FIRST_MOVES = [
    Controls(warmth=warmth, saturation=saturation, highlights=highlights)
    for warmth in (0, 1)
    for saturation in (1, 2)
    for highlights in (0, -0.5)
]


@dataclass(frozen=True)
class Frame:
    pixels: Pixels
    """RGB, or straight RGBA."""
    size: tuple[int, int]
    """The whole picture's width and height."""
    box: draft.Box
    """The part of the picture that the pixels show."""
    draft: bool
    """Not quite the export's pixels."""
    borrowed: bool
    """A draft with the field of other settings: the operator has not yet run for these."""
    panorama: bool
    raw: bool
    gamut: str
    automatic: dict[str, float]
    """The values that the picture has for settings that are not set."""


class Previewer:
    def __init__(self, library: Library) -> None:
        self._library, self._stages = library, Stages(library)
        # Both sides of a comparison are in use at once.
        self._canvases = Cache(0, always_keep=2)
        self._noises = Cache(0, always_keep=2)
        self._warmed = Cache(MEGABYTE)

    # Passes that report their strips can be dropped halfway.
    @reporting("Rendering")
    def frame(self, view: View) -> Frame:
        settings, suffix = view.edit.resolve(self._library, view.output)
        settings = replace(settings, operator="curve", gamut="srgb") if view.plain else settings
        stages, behind = self._stages, backdrop(suffix, settings)
        kind = PlainRenderer if view.plain else Renderer
        renderer = kind(settings.controls, settings.gamut, behind)
        source = stages.source(view.edit.picture, settings, behind, keep=not view.thumbnail)
        if view.thumbnail:
            source = stages.small(source)
            settings = replace(settings, development=replace(settings.development, denoise=0))
        settings = stages.levelled(source, settings)
        height, width = placement(source.scene.rgb.shape[:2], settings.geometry).shape
        box, scale = _box_of(view, width, height)
        mapped = (stages.for_draft if view.draft else stages.mapped)(source, settings)
        field = stages.finished(source, mapped, settings)
        borrowed = not mapped.is_for(settings)
        if source.keep and not (borrowed or view.plain or settings.full_size):
            warm_up = partial(self._warm_up, source, mapped, settings, renderer)
            self._warmed.get(mapped.key, warm_up)

        is_small = scale == 1 and box[2] * box[3] <= draft.SLACK * draft.DRAFT_PIXELS
        is_quick = is_small and not borrowed and stages.is_prepared(source, settings)
        if is_draft := view.draft and not is_quick:
            pixels, box = self._draft(view, source, settings, mapped, field, renderer)
        elif scale == 1:
            region = slice(box[1], box[1] + box[3]), slice(box[0], box[0] + box[2])
            pixels = renderer.region(stages.prepared(source, settings), field, region, exact=True)
        else:
            pixels = renderer.shrunk(stages.prepared(source, settings), field, scale)
        return Frame(
            pixels,
            (width, height),
            box,
            is_draft,
            borrowed,
            mapped.field.scene.wraps,
            "raw" in source.scene.metadata,
            settings.gamut,
            self._automatic(source, settings),
        )

    def _automatic(self, source: Source, settings: Settings) -> dict[str, float]:
        """What the unset settings come to. `kelvin` and `light_tint` equal as-shot or auto."""
        development = settings.development
        unset = development if development.kelvin is None else Development()
        kelvin, tint = self._stages.balancer(source).temperature(unset)
        denoise = CAMERA_DENOISE if source.is_from_camera else 0
        amounts = {"denoise": denoise, "sharpen": amount_for(source.scene, None)}
        return {"kelvin": kelvin, "light_tint": round(tint, 2), **amounts}

    def white_balance(self, edit: PictureEdit, point: Point | None) -> Values:
        """As a temperature and a tint: the balance that makes a point grey, or the present one."""
        source, settings = self._source(edit)
        development = settings.development
        if point is not None:
            spot = source_point(source.scene, settings.geometry, point)
            development = replace(development, white_balance="{:.6f},{:.6f}".format(*spot), tint=0)
        kelvin, tint = self._stages.balancer(source).temperature(development)
        return {"white_balance": str(round(kelvin)), "tint": round(tint, 2)}

    def level(self, horizon: Horizon) -> Values:
        """The turn that makes a drawn line level, or upright if it is nearer to that."""
        source, settings = self._source(horizon.edit)
        shape, geometry = source.scene.rgb.shape[:2], settings.geometry
        placed = placement(shape, geometry)
        line = np.multiply([horizon.line], placed.shape[::-1])
        in_source = cv2.perspectiveTransform(line, placed.to_source)
        # With a perspective, a line turns by not quite as much as the picture, so this repeats.
        for _ in range(_LEVELLING_ROUNDS):
            to_frame = np.linalg.inv(placement(shape, geometry).to_source)
            start, end = cv2.perspectiveTransform(in_source, to_frame)[0]
            slope = (math.degrees(math.atan2(*(end - start)[::-1])) + 45) % 90 - 45
            turn = float(np.clip(geometry.straighten - slope, -45, 45))
            geometry = replace(geometry, straighten=round(turn, 2))
        return {"straighten": geometry.straighten, "perspective": geometry.perspective}

    def upright(self, edit: PictureEdit) -> Values:
        """The turn and the perspective that `--perspective auto` finds. Zeros if it finds none."""
        automatic = edit.settings | {"straighten": 0, "perspective": AUTO}
        found = self._source(edit.model_copy(update={"settings": automatic}))[1].geometry
        return {"straighten": found.straighten, "perspective": found.perspective}

    def _source(self, edit: PictureEdit) -> tuple[Source, Settings]:
        settings, _ = edit.resolve(self._library, {})
        source = self._stages.source(edit.picture, settings, None, keep=True)
        return source, self._stages.levelled(source, settings)

    def _draft(
        self,
        view: View,
        source: Source,
        settings: Settings,
        mapped: Mapped,
        field: ToneField,
        renderer: Renderer,
    ) -> tuple[Pixels, draft.Box]:
        shape, development = source.scene.rgb.shape[:2], settings.development
        wanted, of_field = placement(shape, settings.geometry), placement(shape, mapped.geometry)
        box, scale = _box_of(view, *wanted.shape[::-1])
        layout = draft.lay_out(box, wanted, of_field)

        def measure(pyramid: list[Image]) -> list[Noise]:
            """Once for a place and a scale, since it takes longer than the rest of a draft."""
            place = source.key, view.corner, round(math.log2(layout.source_scale))
            return self._noises.get(place, partial(noise_of, pyramid))

        def canvas() -> Scene:
            lens = profile_of(source.scene) if settings.geometry.lens else None
            proxy = self._stages.small(source).scene if view.corner is None else None
            if proxy and layout.source_scale * shape[1] <= _MOST_ENLARGEMENT * proxy.rgb.shape[1]:
                tile = draft.sample(proxy, shape, layout, lens)
            elif (clean := self._stages.denoised_if_ready(source, settings)) is not None:
                tile = draft.sample(clean, shape, layout, lens)
            else:
                tile = denoised(
                    draft.sample(source.scene, shape, layout, lens), development.denoise, measure
                )
            balance = self._stages.balancer(source).resolve(development)
            return draft.on_canvas(tile if balance is None else balance.apply(tile), layout)

        key = source.key, development, settings.geometry, mapped.geometry, box
        scene = self._canvases.get(key, canvas)
        field = draft.field_on_canvas(field, mapped.shape, layout)
        picture = renderer.region(scene, field, layout.region, exact=False)
        return draft.as_view(picture, layout, scale), layout.box

    def _warm_up(
        self, source: Source, mapped: Mapped, settings: Settings, renderer: Renderer
    ) -> bool:
        """Compile and cache now what the first move of each slider would wait for."""
        field = self._stages.finished(
            source, mapped, replace(settings, controls=Controls(detail=2))
        )
        self._stages.small(source)
        if mapped.geometry != Geometry():
            overview = self._stages.overview(source, settings)
            adjust_field(Controls(shadows=1), self._stages.finished(source, overview, settings))
        shape = source.scene.rgb.shape[:2]
        placed = placement(shape, mapped.geometry)
        corner = (0, 0, min(_WARM_UP_SIDE, placed.shape[1]), min(_WARM_UP_SIDE, placed.shape[0]))
        tile = draft.sample(source.scene, shape, draft.lay_out(corner, placed, placed))
        balance = self._stages.balancer(source).resolve(replace(settings.development, tint=0.5))
        tile = denoised(tile if balance is None else balance.apply(tile), CAMERA_DENOISE)
        field = replace(field, scene=replace(field.scene, window=WHOLE))
        for controls in _FIRST_MOVES:
            replace(renderer, controls=controls).region(tile, field, WHOLE, exact=False)
        return True


def _box_of(view: View, width: int, height: int) -> tuple[draft.Box, float]:
    """The part of the picture to show, and the scale. The page may not yet know of a new size."""
    if view.corner is None:
        return (0, 0, width, height), min(view.width / width, view.height / height, 1)
    left, top = min(view.corner[0], width - 1), min(view.corner[1], height - 1)
    return (left, top, min(view.width, width - left), min(view.height, height - top)), 1

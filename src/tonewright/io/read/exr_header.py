"""What an EXR header says: its layers, whether it is a render, and the camera's tags."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import OpenImageIO as oiio

from tonewright.image.scene import StatedExposure
from tonewright.io.metadata import exif, exposure, ifd
from tonewright.io.metadata.ifd import EXIF_POINTER, GPS_POINTER, Directory, Field
from tonewright.io.refusals import Unreadable

_MAIN = "rgba"
# What renderers call the finished picture, best first.
_BEAUTY = ("composite", _MAIN, "rgb", "beauty", "combined", "finalimage", "final", "main", "c")
_DATA_PASS = re.compile(
    r"crypto|normal|depth|position|vector|motion|albedo|mask|matte|^(n|p|z|uv|mist)$", re.I
)
# Masks and mattes are left out, since a photograph's layers have them too.
_RENDER_PASS = re.compile(
    r"crypto|normal|depth|position|vector|motion|albedo|diff(?!er)|gloss|specular|reflect|refract"
    r"|emi(t|ssi)|occlusion|^(n|p|z|uv|mist|ao|gi|sss|combined|(in)?direct|lighting)$"
)
# Blender 5 spelt out the names of its passes.
_LOBES = {"diff": "diffuse", "gloss": "glossy", "trans": "transmission", "volume": "volume"}
_BLENDER_PASSES = {
    **{
        short + part: full + whole
        for short, full in _LOBES.items()
        for part, whole in (("col", "color"), ("dir", "direct"), ("ind", "indirect"))
    },
    "emit": "emission", "env": "environment", "ao": "ambientocclusion",
    "indexob": "objectindex", "indexma": "materialindex",
}  # fmt: skip
_SHORT = {"red": "r", "green": "g", "blue": "b", "alpha": "a"}
# By the names that OpenImageIO gives them.
_MAIN_TEXT = {
    "ImageDescription": exif.DESCRIPTION,
    "Copyright": exif.COPYRIGHT,
    "Artist": exif.ARTIST,
    "DateTime": exif.DATE,
    "Make": exif.MAKE,
    "Model": exif.MODEL,
    "cameraMake": exif.MAKE,
    "cameraModel": exif.MODEL,
}
_SHOT_TEXT = {
    "DateTime": exif.DATE_TAKEN,
    "Exif:DateTimeOriginal": exif.DATE_TAKEN,
    "lensMake": exif.LENS_MAKE,
    "lensModel": exif.LENS_MODEL,
    "Exif:LensModel": exif.LENS_MODEL,
}
_SHOT_NUMBERS = {
    "ExposureTime": exif.EXPOSURE_TIME,
    "FNumber": exif.F_NUMBER,
    "nominalFocalLength": exif.FOCAL_LENGTH,
    "Exif:FocalLength": exif.FOCAL_LENGTH,
}
_LARGEST = 65535
_CAMERA_TAGS = ("Make", "Model", "cameraMake", "cameraModel", "ExposureTime", "isoSpeed")
# "Fusion" is also a way to blend photographs, and a camera.
_RENDERER = re.compile(
    r"\b(blender|arnold|v-?ray|redshift|renderman|prman|karma|houdini|mantra|3delight|octane"
    r"|corona|unreal|nuke|after ?effects)|^((blackmagic|bmd|eyeon)( design)? )?fusion",
    re.I,
)
_RENDERER_ATTRIBUTE = re.compile(
    r"cycles\.|BlenderMultiChannel|arnold/|vrayInfo|vfb2_|rs/|redshift|rman|prman|husk:|karma"
    r"|unreal/|nuke/|cryptomatte/"
    # A 3D camera's matrices, and the path that Fusion's Loader adds to every image.
    r"|worldToNDC$|cameraTransform$|(?-i:Filename$)",
    re.I,
)
# Before version 5, Blender marks a single-layer EEVEE render only by its stamp.
_BLENDER_STAMP = {"File", "Scene", "RenderTime"}


@dataclass(frozen=True)
class Layer:
    name: str
    part: int
    channels: dict[str, int]
    """Indices in the part, by the lower-case last word of the channel's name."""
    is_unprefixed: bool
    is_second_view: bool

    @property
    def is_picture(self) -> bool:
        names = self.channels.keys()
        return names >= set("rgb") or ("y" in names and "x" not in names)

    @property
    def is_light(self) -> bool:
        """Whether it shows colours, and not such data as normals or depth."""
        return self.is_picture and not _DATA_PASS.search(_pass_name(self))

    @property
    def is_render_pass(self) -> bool:
        """Whether only a renderer makes it: geometry, depth, or one kind of light."""
        has_depth = "z" in self.channels and "x" not in self.channels
        return has_depth or bool(_RENDER_PASS.search(_pass_name(self)))

    @property
    def colour(self) -> list[int | None]:
        """The channels to show: three, where None is missing, or one."""
        for names in ("rgb", "xyz", "uvw"):
            if sum(name in self.channels for name in names) > 1:
                return [self.channels.get(name) for name in names]
        first = next((index for name, index in self.channels.items() if name != "a"), None)
        return [self.channels.get("y", self.channels["a"] if first is None else first)]


def layers_of(parts: Sequence[oiio.ImageSpec]) -> list[Layer]:
    """Every layer of the file: each part, view and channel prefix makes one."""
    layers: dict[str, Layer] = {}
    for part, spec in enumerate(parts):
        groups: dict[str, dict[str, int]] = {}
        for index, channel in enumerate(spec.channelnames):
            prefix, _, word = channel.rpartition(".")
            groups.setdefault(prefix, {})[_SHORT.get(word.lower(), word.lower())] = index
        part_name = spec.get_string_attribute("name")
        views = spec.getattribute("multiView") or ()
        other_views = {"right"} if not isinstance(views, tuple) or not views else set(views[1:])
        for prefix, channels in groups.items():
            name = prefix or part_name or _MAIN
            if name in layers:
                name = f"{part_name or part}.{name}"
            words = {*name.split("."), spec.get_string_attribute("view")}
            layers[name] = Layer(name, part, channels, not prefix, bool(words & other_views))
    return list(layers.values())


def choose_layer(layers: list[Layer], wanted: str | None) -> Layer:
    """The layer of that name, or of that word in its name; by default, the beauty pass."""
    candidates = layers
    if wanted is not None:
        candidates = [layer for layer in layers if layer.name == wanted] or [
            layer for layer in layers if _spelling(wanted) in _spelling(layer.name)
        ]
    if len(candidates) == 1:
        return candidates[0]
    if best := _beauty(candidates):
        return best
    problem = "no layer is clearly the picture" if candidates else f"there is no layer {wanted!r}"
    names = ", ".join(layer.name for layer in candidates or layers)
    raise Unreadable(f"{problem}; choose with --layer from: {names}")


def _spelling(name: str) -> str:
    """Normalise a layer's name for matching whole words: it gets a dot at both ends."""
    words = re.sub(r"[ _-]", "", name.lower()).split(".")
    return f".{'.'.join(_BLENDER_PASSES.get(word, word) for word in words)}."


def _beauty(layers: list[Layer]) -> Layer | None:
    """The layer that is the finished picture, if one stands out."""
    pictures = [layer for layer in layers if layer.is_picture]
    pictures = [layer for layer in pictures if not layer.is_second_view] or pictures
    pictures = [layer for layer in pictures if layer.is_light] or pictures
    named = [layer for layer in pictures if _pass_name(layer) in _BEAUTY]
    if named:
        return min(named, key=lambda layer: (not layer.is_unprefixed, _rank(layer)))
    plain = [layer for layer in pictures if layer.is_unprefixed]
    return plain[0] if plain else pictures[0] if len(pictures) == 1 else None


def _pass_name(layer: Layer) -> str:
    """The pass: the last word of the name that is not a view."""
    words = [word for word in layer.name.lower().split(".") if word not in ("left", "right")]
    return re.sub(r"[ _]?(left|right)$|[ _]", "", words[-1]) if words else _MAIN


def _rank(layer: Layer) -> int:
    words = (*layer.name.lower().split("."), _pass_name(layer))
    return min(_BEAUTY.index(word) for word in words if word in _BEAUTY)


def exposure_of(
    parts: Sequence[oiio.ImageSpec], layers: Sequence[Layer]
) -> tuple[StatedExposure | None, Literal["header", "possible"] | None]:
    """The exposure that Tonewright recorded, or else a render's; and `Stored.render_hint`."""
    if recorded := exposure.from_text(_text(parts[0], exposure.EXR_ATTRIBUTE)):
        return recorded, None
    # Tonewright's own software text quotes the names of its inputs.
    if _text(parts[0], "Software").startswith(exif.PROGRAM_NAME):
        return None, None
    if any(layer.is_render_pass for layer in layers):
        return StatedExposure("render"), None
    if any(map(_names_renderer, parts)):
        return StatedExposure("render"), "header"
    is_photograph = any(_text(parts[0], name) or _number(parts[0], name) for name in _CAMERA_TAGS)
    return None, None if is_photograph else "possible"


def _names_renderer(spec: oiio.ImageSpec) -> bool:
    """Whether the header is that of a renderer, a game engine or a compositor."""
    names = set()
    for attribute in spec.extra_attribs:
        with suppress(UnicodeDecodeError):
            names.add(attribute.name)
    return (
        any(_RENDERER.search(_text(spec, name)) for name in ("Software", "writer"))
        or any(map(_RENDERER_ATTRIBUTE.match, names))
        or names >= _BLENDER_STAMP
    )


def exif_of(spec: oiio.ImageSpec) -> bytes | None:
    """An EXIF block of the header's descriptive, camera and GPS attributes."""

    def texts(tags: dict[str, int]) -> Directory:
        found = {tag: text for name, tag in tags.items() if (text := _text(spec, name))}
        return {tag: Field.of_text(text) for tag, text in found.items()}

    shot = texts(_SHOT_TEXT)
    for name, tag in _SHOT_NUMBERS.items():
        if value := _number(spec, name):
            shot[tag] = _rationals(value)
    if iso := _number(spec, "isoSpeed"):
        shot[exif.ISO] = Field.of(ifd.SHORT, round(abs(iso)))
    return exif.build(texts(_MAIN_TEXT) | {EXIF_POINTER: shot, GPS_POINTER: _position(spec)})


def _position(spec: oiio.ImageSpec) -> Directory:
    """GPS tags 1 to 6: each coordinate's side, then its size."""
    latitude, longitude = _number(spec, "latitude"), _number(spec, "longitude")
    if latitude is None or longitude is None:
        return {}
    place = [
        *(Field.of_text("S" if latitude < 0 else "N"), _sexagesimal(latitude)),
        *(Field.of_text("W" if longitude < 0 else "E"), _sexagesimal(longitude)),
    ]
    if (altitude := _number(spec, "altitude")) is not None:
        place += [Field.of(ifd.BYTE, altitude < 0), _rationals(altitude)]
    return dict(enumerate(place, start=1))


def _sexagesimal(angle: float) -> Field:
    minutes, seconds = divmod(abs(angle) * 3600, 60)
    return _rationals(*divmod(minutes, 60), seconds)


def _rationals(*values: float) -> Field:
    ratios = (Fraction(abs(value)).limit_denominator(_LARGEST) for value in values)
    return Field.of(ifd.RATIONAL, *(part for ratio in ratios for part in ratio.as_integer_ratio()))


def _text(spec: oiio.ImageSpec, name: str) -> str:
    try:
        return spec.get_string_attribute(name)
    except UnicodeDecodeError:
        return ""


def _number(spec: oiio.ImageSpec, name: str) -> float | None:
    value = spec.get_float_attribute(name, math.nan)
    return value if abs(value) <= _LARGEST else None

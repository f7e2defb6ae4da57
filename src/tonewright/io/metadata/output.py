"""What an output file says about itself, whatever its format."""

from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from tonewright.image.scene import AnyScene
from tonewright.io.metadata import carry_over, exif, iptc, xmp
from tonewright.io.metadata.ifd import EXIF_POINTER, SHORT, Directory, Field

_COLOUR_SPACE, _UNCALIBRATED = 0xA001, Field.of(SHORT, 0xFFFF)


@dataclass(frozen=True)
class Metadata:
    exif: Directory
    """The source's tags that still hold, with corrections. Empty if there are none."""
    xmp: xmp.Packet
    panorama: bool
    remarks: tuple[bytes, ...] = ()
    """Whole segments or chunks, from an earlier file of the same format."""
    exposure: str = ""
    """What linear light states about its exposure."""
    gamut: str = "srgb"
    record: str = ""
    """For the formats that hold it outside XMP."""

    def with_record(self, text: str, name: str = "Record") -> "Metadata":
        """It comes first in the XMP, so that it is in a JPEG's main packet."""
        own = [xmp.simple(xmp.TONEWRIGHT, name, text)] if text else []
        return replace(self, xmp=replace(self.xmp, properties=[*own, *self.xmp.properties]))

    def in_gamut(self, gamut: str) -> "Metadata":
        """Mark the gamut. EXIF can name only sRGB, and leaves any other to the profile."""
        if gamut == self.gamut:
            return self
        shot: Directory = {**exif.fields(self.exif, EXIF_POINTER), _COLOUR_SPACE: _UNCALIBRATED}
        return replace(self, exif=self.exif | {EXIF_POINTER: shot}, gamut=gamut)

    def without_location(self) -> "Metadata":
        tags = carry_over.without_location(self.exif)
        kept = [each for each in self.xmp.properties if not carry_over.tells_location(each)]
        return replace(self, exif=tags, xmp=replace(self.xmp, properties=kept))

    def with_copyright(self, notice: str | None) -> "Metadata":
        if not notice:
            return self
        tags = self.exif | {exif.COPYRIGHT: Field.of_text(notice)}
        return replace(self, exif=tags, xmp=iptc.with_rights(self.xmp, notice))


def describe(shape: tuple[int, ...], source: AnyScene | None, *, strip: bool) -> Metadata:
    """The metadata of a picture of this shape. With `strip`, none of it is the source's."""
    if source is None:
        return Metadata({}, xmp.Packet(), panorama=False)
    tags = exif.parse(source.metadata.get("exif") or b"")
    packet = xmp.parse(source.metadata.get("xmp") or b"")
    packet = iptc.merged(packet, source.metadata.get("iptc") or b"")
    is_whole = has_proportions(shape, source)
    panorama = bool(source.panorama) and is_whole
    placement = _panorama_tags(shape, packet, keep_pose=not strip) if panorama else []
    if strip:
        tags, packet = {}, xmp.Packet()
    reframed = "reframed" in source.metadata or not is_whole
    resized = reframed or shape[:2] != source.rgb.shape[:2]
    moved = carry_over.is_turned(tags, packet) or reframed
    packet = carry_over.xmp_properties(packet, resized=resized, turned=moved)
    return Metadata(
        carry_over.exif_tags(tags, resized=resized),
        replace(packet, properties=[*placement, *packet.properties]),
        panorama,
    )


def has_proportions(shape: tuple[int, ...], source: AnyScene) -> bool:
    """Whether a picture could be all of the source, shrunk or enlarged."""
    (height, width), (full_height, full_width) = shape[:2], source.rgb.shape[:2]
    return abs(height * full_width - width * full_height) <= max(
        full_height, full_width, *shape[:2]
    )


def _panorama_tags(shape: tuple[int, ...], source: xmp.Packet, *, keep_pose: bool) -> list[Element]:
    """The Photo Sphere tags that make a viewer show 360 degrees. `keep_pose` keeps the heading."""
    height, width = shape[:2]
    old = source.values(xmp.GPANO)
    cylindrical = old.get("ProjectionType") == "cylindrical"
    # Shrinking rounds both sides, which must not leave a gap at a pole.
    full_height = height if width <= 2 * height + 1 else width // 2
    top = _scaled_top(old, width)
    if top is None:
        top = -height // 2 if cylindrical else (full_height - height) // 2
    placement = {
        "ProjectionType": "cylindrical" if cylindrical else "equirectangular",
        "UsePanoramaViewer": True,
        "CroppedAreaImageWidthPixels": width,
        "CroppedAreaImageHeightPixels": height,
        "FullPanoWidthPixels": width,
        "FullPanoHeightPixels": full_height,
        "CroppedAreaLeftPixels": 0,
        "CroppedAreaTopPixels": top if cylindrical else min(max(top, 0), full_height - height),
    }
    others = {name: old[name] for name in old if keep_pose and not name.startswith("Largest")}
    return [xmp.simple(xmp.GPANO, name, value) for name, value in (others | placement).items()]


def _scaled_top(old: dict[str, str], width: int) -> int | None:
    try:
        return round(float(old["CroppedAreaTopPixels"]) * width / float(old["FullPanoWidthPixels"]))
    except (KeyError, ValueError, ArithmeticError):
        return None

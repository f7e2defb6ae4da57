"""An output's metadata: those of its source's EXIF tags and XMP properties that still hold."""

import re
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

from tonewright.image.scene import AnyScene, StatedExposure
from tonewright.io.metadata import exif, iptc, xmp
from tonewright.io.metadata.ifd import EXIF_POINTER, GPS_POINTER, SHORT, Directory, Field

_STALE_TAGS = {
    *(exif.COLOUR_SPACE, 0xA500),  # the old colour space
    *(0x9101, 0x9102, 0xA002, 0xA003),  # the old encoding and size
    *(0x9214, 0xA214),  # the subject's place, in the old pixels
    *(0x8828, 0xA20C, 0xA302, 0xA40B, 0xA462),  # sensor tables in the old byte order
    *(0xA408, 0xA409, 0xA40A, *range(0xA40D, 0xA413)),  # the camera's develop settings
    *range(0xA43A, 0xA43D),  # the programs that developed and edited it
}
# Later tags are private: Windows' padding and Camera Raw's settings.
_KNOWN_TAGS = {EXIF_POINTER: range(0x829A, 0xA501), GPS_POINTER: range(0x20)}
_PIXEL_PITCH = {0xA20E, 0xA20F, 0xA210}
# Scientific programs keep the array's layout in the description.
_LAYOUT_NOTES = (b'{"shape":', b"ImageJ=", b"<?xml")

_TIFF = "http://ns.adobe.com/tiff/1.0/"
_EXIF = "http://ns.adobe.com/exif/1.0/"
# Matched against the start of a namespace.
_STALE_NAMESPACES = (
    # Develop settings.
    "http://ns.adobe.com/camera-raw-",
    "http://darktable.sf.net/",
    "http://www.gimp.org/xmp/",
    # Gain maps, and the depth maps, videos and panorama tags of the old file.
    xmp.GAIN_MAP,
    "http://ns.apple.com/HDR",
    "http://ns.apple.com/pixeldatainfo/",
    "http://ns.apple.com/depthData/",
    "http://ns.apple.com/adjustment-settings/",
    "http://ns.google.com/photos/",
    xmp.NOTE,
    xmp.TONEWRIGHT,
)
_STALE_NAMES = {
    "http://ns.adobe.com/xap/1.0/": {"Thumbnails", "CreatorTool"},
    "http://purl.org/dc/elements/1.1/": {"format"},
    "http://ns.adobe.com/photoshop/1.0/": {
        "ColorMode", "ICCProfile", "History", "DocumentAncestors", "TextLayers",
        "LegacyIPTCDigest", "EmbeddedXMPDigest", "SidecarForExtension",
    },
    _EXIF: {
        "PixelXDimension", "PixelYDimension", "ColorSpace", "ComponentsConfiguration",
        "CompressedBitsPerPixel", "SubjectArea", "SubjectLocation", "CFAPattern", "MakerNote",
        "Contrast", "Saturation", "Sharpness", "NativeDigest",
    },
    "http://cipa.jp/exif/1.0/": {"Gamma", "InteroperabilityIndex"},
}  # fmt: skip
# The rest of these namespaces is the old file's encoding, identity and editing history.
_ONLY_NAMES = {
    _TIFF: {
        "Make", "Model", "Artist", "Copyright", "ImageDescription", "DateTime",
        "XResolution", "YResolution", "ResolutionUnit",
    },
    "http://ns.adobe.com/xap/1.0/mm/": {"OriginalDocumentID", "PreservedFileName"},
}  # fmt: skip
_REGIONS = {"Regions", "RegionInfo", "ImageRegion"}
# Matched in any namespace, since each maker of drones and phones has its own.
_LOCATION_NAME = re.compile(
    r"gps|latitude|longt?itude|altitude|location|^geo|^(lat|lon|lng|city|coverage)$"
    r"|^(province)?state$|^country|lrftarget",
    re.IGNORECASE,
)
_POSITION = re.compile(
    r"\d\.\d{4}\d*[^\d:]\D{0,20}\d{1,5}\.\d{4}"  # two precise numbers, as in ISO 6709 and NMEA
    r"|\d,\d{4}\d*[^\d:]\D{0,20}\d{1,3},\d{4}"  # the same with decimal commas
    r"|\d ?([°º]|deg) ?\d[\d.,]* ?['\u2019\u2032]"  # degrees and minutes
    r"|\d[.,]\d+ ?°? ?[NS]\W{1,3}\d+[.,]\d+ ?°? ?[EW]\b"  # degrees with their compass points
    r"|\b(gps|lat|latitude)\W{1,5}[NSEW]?\W{0,3}\d",
    re.I,
)


@dataclass(frozen=True)
class Metadata:
    """What an output says about itself, whatever its format."""

    exif: Directory = field(default_factory=dict)
    xmp: "xmp.Packet" = field(default_factory=xmp.Packet)
    panorama: bool = False
    remarks: tuple[bytes, ...] = ()
    """Comments and IPTC as whole segments or chunks, from an earlier file of the same format."""
    exposure: StatedExposure | None = None
    """Only linear light has one."""
    gamut: str = "srgb"
    record: str = ""
    """For the formats that hold it outside XMP."""

    def with_record(self, text: str, name: str = "Record") -> "Metadata":
        """Put the record first in the XMP, so that it is in a JPEG's main packet."""
        own = [xmp.simple(xmp.TONEWRIGHT, name, text)] if text else []
        return replace(self, xmp=self.xmp.holding([*own, *self.xmp.properties]))

    def in_gamut(self, gamut: str) -> "Metadata":
        """Mark the gamut. EXIF can name only sRGB, and leaves any other to the profile."""
        if gamut == self.gamut:
            return self
        uncalibrated = {exif.COLOUR_SPACE: Field.of(SHORT, 0xFFFF)}
        shot: Directory = {**exif.fields(self.exif, EXIF_POINTER), **uncalibrated}
        return replace(self, exif=self.exif | {EXIF_POINTER: shot}, gamut=gamut)

    def without_location(self) -> "Metadata":
        kept = [each for each in self.xmp.properties if not tells_location(each)]
        return replace(self, exif=_without_location(self.exif), xmp=self.xmp.holding(kept))

    def with_copyright(self, notice: str | None) -> "Metadata":
        if not notice:
            return self
        tags = self.exif | {exif.COPYRIGHT: Field.of_text(notice)}
        return replace(self, exif=tags, xmp=iptc.with_rights(self.xmp, notice))


def describe(shape: tuple[int, ...], source: AnyScene | None, *, strip: bool) -> Metadata:
    """The metadata of a picture of this shape. With `strip`, none of it is the source's."""
    if source is None:
        return Metadata()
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
    # Faces and other regions are placed on the pixels as they were stored.
    turned = not exif.is_upright(exif.orientation_in(tags))
    moved = reframed or turned or packet.values(_TIFF).get("Orientation", "1") != "1"
    kept = [each for each in packet.properties if _holds(each, resized=resized, moved=moved)]
    return Metadata(_kept_tags(tags, resized=resized), packet.holding(placement + kept), panorama)


def _kept_tags(tags: Directory, *, resized: bool) -> Directory:
    """The EXIF tags that also describe the tone-mapped picture."""
    in_first = {*exif.DESCRIPTIVE, *exif.DEFAULT_RESOLUTION}
    if exif.content(tags, exif.DESCRIPTION).startswith(_LAYOUT_NOTES):
        in_first.remove(exif.DESCRIPTION)
    for pointer, known in _KNOWN_TAGS.items():
        nested = exif.fields(tags, pointer)
        tags = tags | {pointer: {tag: nested[tag] for tag in nested if tag in known}}
    return exif.selected(tags, in_first, _STALE_TAGS | _PIXEL_PITCH if resized else _STALE_TAGS)


def _holds(element: Element, *, resized: bool, moved: bool) -> bool:
    """Whether an XMP property also describes the tone-mapped picture."""
    namespace, name = xmp.split_name(element.tag)
    if namespace in _ONLY_NAMES:
        return name in _ONLY_NAMES[namespace]
    return not (
        namespace.startswith(_STALE_NAMESPACES)
        or name in _STALE_NAMES.get(namespace, ())
        or (moved and name in _REGIONS)
        or (resized and namespace == _EXIF and name.startswith("FocalPlane"))
    )


def has_position(text: str) -> bool:
    """Whether a caption or a comment spells out coordinates."""
    return bool(_POSITION.search(text))


def tells_location(value: Field | Element) -> bool:
    """Whether an EXIF text, or any part of an XMP property, holds a position or names a place."""
    if isinstance(value, Field):
        # Without its zeros, the UTF-16 of Windows' comments reads as ASCII.
        return has_position(value.data.replace(b"\0", b"").decode(errors="replace"))
    parts = [each for part in value.iter() for each in [(part.tag, part.text), *part.items()]]
    return any(
        _LOCATION_NAME.search(xmp.split_name(name)[1]) or has_position(text or "")
        for name, text in parts
    )


def _without_location(tags: Directory) -> Directory:
    return {
        tag: _without_location(value) if isinstance(value, dict) else value
        for tag, value in tags.items()
        if tag != GPS_POINTER and (isinstance(value, dict) or not tells_location(value))
    }


def has_proportions(shape: tuple[int, ...], source: AnyScene) -> bool:
    """Whether a picture could be all of the source, shrunk or enlarged."""
    (height, width), (full_height, full_width) = shape[:2], source.rgb.shape[:2]
    rounding = max(height, width, full_height, full_width)
    return abs(height * full_width - width * full_height) <= rounding


def _panorama_tags(shape: tuple[int, ...], source: xmp.Packet, *, keep_pose: bool) -> list[Element]:
    """The Photo Sphere tags that make a viewer show 360 degrees. `keep_pose` keeps the heading."""
    height, width = shape[:2]
    old = source.values(xmp.GPANO)
    cylindrical = old.get("ProjectionType") == "cylindrical"
    # Shrinking rounds both sides, which must not leave a gap at a pole.
    full_height = height if width <= 2 * height + 1 else width // 2
    try:
        top = round(float(old["CroppedAreaTopPixels"]) * width / float(old["FullPanoWidthPixels"]))
    except (KeyError, ValueError, ArithmeticError):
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

"""Which of a source's EXIF tags and XMP properties outlive tone mapping."""

import re
from dataclasses import replace
from xml.etree.ElementTree import Element

from tonewright.io.metadata import exif, xmp
from tonewright.io.metadata.ifd import EXIF_POINTER, GPS_POINTER, Directory, Field

# The rest of a first directory describes the old file's pixels, or how to develop them.
_KEPT_IN_FIRST = {
    exif.DESCRIPTION,
    *exif.DEFAULT_RESOLUTION,
    *(0x010F, 0x0110, 0x013C),  # make, model, host computer
    *(0x0132, 0x013B, 0x8298),  # date, artist, copyright
    *(0x4746, 0x4749, *range(0x9C9B, 0x9CA0)),  # Windows' rating, title, comment and keywords
}
# RAW files that follow TIFF/EP keep these in the first directory: exposure, date and lens.
_MOVED_FROM_FIRST = {0x829A, 0x829D, 0x8822, 0x8827, 0x9003, *range(0x9201, 0x920B)}
_STALE_TAGS = {
    0x927C,  # the maker note: previews, develop settings, Apple's HDR headroom, absolute offsets
    *(0xA001, 0xA005, 0xA500),  # the old colour space
    *(0x9101, 0x9102, 0xA002, 0xA003),  # the old encoding and size
    *(0x9214, 0xA214),  # the subject's place, in the old pixels
    *(0x8828, 0xA20C, 0xA302, 0xA40B, 0xA462),  # sensor tables in the old byte order
    *(0xA408, 0xA409, 0xA40A, *range(0xA40D, 0xA413)),  # the camera's develop settings
    *range(0xA43A, 0xA43D),  # the programs that developed and edited it
}
# Later tags are private: Windows' padding and Camera Raw's settings.
_EXIF_TAGS = range(0x829A, 0xA501)
_PIXEL_PITCH = {0xA20E, 0xA20F, 0xA210}
_GPS_TAGS = range(0x20)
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
# Faces and other areas, placed on the pixels as they were stored.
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


def without_location(tags: Directory) -> Directory:
    return {
        tag: without_location(value) if isinstance(value, dict) else value
        for tag, value in tags.items()
        if tag != GPS_POINTER and (isinstance(value, dict) or not tells_location(value))
    }


def is_turned(tags: Directory, packet: xmp.Packet) -> bool:
    """Whether the source's pixels had to be turned or mirrored to stand upright."""
    return (
        2 <= exif.orientation_in(tags) <= 8 or packet.values(_TIFF).get("Orientation", "1") != "1"
    )


def exif_tags(tags: Directory, *, resized: bool) -> Directory:
    """The source's tags that also describe its tone-mapped picture."""
    first = exif.fields(tags)
    if exif.DESCRIPTION in first and first[exif.DESCRIPTION].data.startswith(_LAYOUT_NOTES):
        del first[exif.DESCRIPTION]
    shot = {tag: first[tag] for tag in _MOVED_FROM_FIRST & first.keys()}
    shot |= exif.fields(tags, EXIF_POINTER)
    stale = _STALE_TAGS | _PIXEL_PITCH if resized else _STALE_TAGS
    kept: Directory = {tag: first[tag] for tag in _KEPT_IN_FIRST & first.keys()}
    nested: dict[int, Directory] = {
        EXIF_POINTER: {tag: shot[tag] for tag in shot.keys() - stale if tag in _EXIF_TAGS},
        GPS_POINTER: {
            tag: at for tag, at in exif.fields(tags, GPS_POINTER).items() if tag in _GPS_TAGS
        },
    }
    return kept | {pointer: directory for pointer, directory in nested.items() if directory}


def xmp_properties(packet: xmp.Packet, *, resized: bool, turned: bool) -> xmp.Packet:
    """The source's properties that also describe its tone-mapped picture."""

    def holds(namespace: str, name: str) -> bool:
        if namespace in _ONLY_NAMES:
            return name in _ONLY_NAMES[namespace]
        return not (
            namespace.startswith(_STALE_NAMESPACES)
            or name in _STALE_NAMES.get(namespace, ())
            or (turned and name in _REGIONS)
            or (resized and namespace == _EXIF and name.startswith("FocalPlane"))
        )

    return replace(
        packet, properties=[e for e in packet.properties if holds(*xmp.split_name(e.tag))]
    )

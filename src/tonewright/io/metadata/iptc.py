"""The older IPTC block's captions, keywords and credits, as the XMP that every format can hold."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement

from tonewright.io.metadata import xmp

_DC = "http://purl.org/dc/elements/1.1/"
_PHOTOSHOP = "http://ns.adobe.com/photoshop/1.0/"
_CORE = "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/"
_PREFIXES = {_DC: "dc", _PHOTOSHOP: "photoshop", _CORE: "Iptc4xmpCore"}
# The IPTC Photo Metadata Standard's twin of each dataset, and the kind of list that it is.
_TWINS = {
    5: (_DC, "title", "Alt"),
    25: (_DC, "subject", "Bag"),
    40: (_PHOTOSHOP, "Instructions", None),
    80: (_DC, "creator", "Seq"),
    85: (_PHOTOSHOP, "AuthorsPosition", None),
    90: (_PHOTOSHOP, "City", None),
    92: (_CORE, "Location", None),
    95: (_PHOTOSHOP, "State", None),
    100: (_CORE, "CountryCode", None),
    101: (_PHOTOSHOP, "Country", None),
    103: (_PHOTOSHOP, "TransmissionReference", None),
    105: (_PHOTOSHOP, "Headline", None),
    110: (_PHOTOSHOP, "Credit", None),
    115: (_PHOTOSHOP, "Source", None),
    116: (_DC, "rights", "Alt"),
    120: (_DC, "description", "Alt"),
    122: (_PHOTOSHOP, "CaptionWriter", None),
}
_DEFAULT_LANGUAGE = {"{http://www.w3.org/XML/1998/namespace}lang": "x-default"}
# Among Photoshop's resources: this one's kind, number and empty name, before its length.
_RESOURCE = b"8BIM\x04\x04\0\0"
_MARKER, _APPLICATION_RECORD = 0x1C, 2


def merged(packet: xmp.Packet, block: bytes) -> xmp.Packet:
    """Add what only the IPTC block says. It may be bare, or among Photoshop's resources."""
    texts: defaultdict[int, list[str]] = defaultdict(list)
    for dataset, value in _datasets(block):
        if dataset in _TWINS and (text := _decoded(value)):
            texts[dataset].append(text)
    present = {each.tag for each in packet.properties}
    twins = (_twin(*_TWINS[dataset], values) for dataset, values in texts.items())
    added = [each for each in twins if each.tag not in present]
    return xmp.Packet([*packet.properties, *added], _PREFIXES | dict(packet.prefixes))


def with_rights(packet: xmp.Packet, notice: str) -> xmp.Packet:
    """The packet with this copyright notice in place of any that it had."""
    rights = _twin(_DC, "rights", "Alt", [notice])
    others = [each for each in packet.properties if each.tag != rights.tag]
    return xmp.Packet([*others, rights], _PREFIXES | dict(packet.prefixes))


def _datasets(block: bytes) -> Iterator[tuple[int, bytes]]:
    if block and block[0] != _MARKER:
        block = block.partition(_RESOURCE)[2][4:]
    position = 0
    while position + 5 <= len(block) and block[position] == _MARKER:
        record, dataset, length = struct.unpack_from(">BBH", block, position + 1)
        position += 5 + length
        if record == _APPLICATION_RECORD:
            yield dataset, block[position - length : position]


def _decoded(value: bytes) -> str:
    """Decode as UTF-8 or else as Windows' Latin, since few programs name the character set."""
    try:
        text = value.decode()
    except UnicodeDecodeError:
        text = value.decode("cp1252", "replace")
    # XML cannot hold control characters.
    return "".join(char for char in text if char >= " " or char in "\t\n\r").strip()


def _twin(namespace: str, name: str, kind: str | None, texts: list[str]) -> Element:
    if kind is None:
        return xmp.simple(namespace, name, texts[0])
    element = Element(f"{{{namespace}}}{name}")
    items = SubElement(element, f"{{{xmp.RDF}}}{kind}")
    language = _DEFAULT_LANGUAGE if kind == "Alt" else {}
    for text in texts[:1] if kind == "Alt" else texts:
        SubElement(items, f"{{{xmp.RDF}}}li", language).text = text
    return element

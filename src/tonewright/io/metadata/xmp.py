"""XMP packets as lists of properties: parse them, look values up, and write them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError, XMLPullParser, tostring

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
GPANO = "http://ns.google.com/photos/1.0/panorama/"
GAIN_MAP = "http://ns.adobe.com/hdr-gain-map/1.0/"
CONTAINER = "http://ns.google.com/photos/1.0/container/"
ITEM = "http://ns.google.com/photos/1.0/container/item/"
NOTE = "http://ns.adobe.com/xmp/note/"
TONEWRIGHT = "urn:tonewright:xmp:1.0/"
_XML = "http://www.w3.org/XML/1998/namespace"
_OUR_PREFIXES = {
    RDF: "rdf", _XML: "xml", GPANO: "GPano", GAIN_MAP: "hdrgm", CONTAINER: "Container",
    ITEM: "Item", NOTE: "xmpNote", TONEWRIGHT: "tonewright",
}  # fmt: skip
_DEEPEST = 64


@dataclass(frozen=True)
class Packet:
    properties: list[Element] = field(default_factory=list)
    prefixes: Mapping[str, str] = field(default_factory=dict)
    """The source's prefix for each namespace, since some programs look for the prefix."""

    def values(self, namespace: str) -> dict[str, str]:
        """The text of one namespace's properties, by name."""
        named = ((*split_name(each.tag), each.text or "") for each in self.properties)
        return {name: text.strip() for home, name, text in named if home == namespace}

    def holding(self, properties: list[Element]) -> "Packet":
        """A packet of these properties, with this one's prefixes."""
        return Packet(properties, self.prefixes)


def simple(namespace: str, name: str, value: object) -> Element:
    """A property that is only text."""
    element = Element(f"{{{namespace}}}{name}")
    element.text = str(value)
    return element


def parse(data: bytes) -> Packet:
    """A packet's properties. Of a damaged one, those that come before the damage."""
    # XMP has no DTD, and entities can expand without bound.
    if b"<!DOCTYPE" in data.replace(b"\0", b""):
        return Packet()
    parser: XMLPullParser = XMLPullParser(["start-ns", "start", "end"])
    found: dict[str, Element] = {}
    prefixes: dict[str, str] = {}
    path: list[str] = []
    top = [f"{{{RDF}}}RDF", f"{{{RDF}}}Description"]
    with suppress(ParseError, LookupError, ValueError):
        parser.feed(data.lstrip())
        for event, item in parser.read_events():  # type: ignore[misc]
            if isinstance(item, tuple):
                prefixes.setdefault(item[1], item[0])
            elif isinstance(item, Element) and event == "start":
                path.append(item.tag)
                if len(path) > _DEEPEST:
                    break
                if path[-2:] == top:
                    found |= {tag: simple(*split_name(tag), text) for tag, text in item.items()}
            elif isinstance(item, Element):
                path.pop()
                if path[-2:] == top:
                    found[item.tag] = item
    properties = [each for tag, each in found.items() if split_name(tag)[0] not in ("", RDF, _XML)]
    return Packet(properties, prefixes)


def properties(data: bytes | None, namespace: str) -> dict[str, list[str]]:
    """A namespace's values, written as attributes, elements or lists."""
    found = {}
    for element in parse(data or b"").properties:
        home, name = split_name(element.tag)
        if home == namespace:
            items = element.findall(f"*/{{{RDF}}}li") or [element]
            found[name] = [(item.text or "").strip() for item in items]
    return found


def is_full_panorama(data: bytes | None) -> bool:
    """Whether GPano describes an equirectangular picture that goes all the way round."""
    tags = parse(data or b"").values(GPANO)
    full = tags.get("FullPanoWidthPixels")
    is_whole = full is None or tags.get("CroppedAreaImageWidthPixels", full) == full
    return is_whole and tags.get("ProjectionType", "").lower() == "equirectangular"


def joined(main: bytes, extension: bytes) -> bytes:
    """One packet with the properties of a JPEG's two."""
    first, second = parse(main), parse(extension)
    found = {each.tag: each for each in (*first.properties, *second.properties)}
    found.pop(f"{{{NOTE}}}HasExtendedXMP", None)
    return serialise(Packet(list(found.values()), {**second.prefixes, **first.prefixes}))


def serialise(packet: Packet, *, wrapped: bool = True) -> bytes:
    """The packet as UTF-8, or nothing if it has no properties."""
    if not packet.properties:
        return b""
    used = {RDF: "rdf", _XML: "xml"}
    taken = {"x", *_OUR_PREFIXES.values()}

    def prefixed(tag: str) -> str:
        namespace, name = split_name(tag)
        if namespace and namespace not in used:
            prefix = packet.prefixes.get(namespace) or "ns"
            while prefix in taken:
                prefix += str(len(used))
            used[namespace] = _OUR_PREFIXES.get(namespace, prefix)
            taken.add(prefix)
        return f"{used[namespace]}:{name}" if namespace else name

    def renamed(element: Element) -> Element:
        copy = Element(prefixed(element.tag), {prefixed(k): v for k, v in element.items()})
        copy.text = None if len(element) else element.text
        copy.extend([renamed(child) for child in element])
        return copy

    description = Element("rdf:Description", {"rdf:about": ""})
    for each in packet.properties:
        # Gain-map and panorama readers look for attributes only.
        if len(each) or each.attrib:
            description.append(renamed(each))
        else:
            description.set(prefixed(each.tag), each.text or "")
    declared = {f"xmlns:{used[home]}": home for home in used if home not in (RDF, _XML)}
    description.attrib = declared | description.attrib
    text = (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}">'
        f"{tostring(description, encoding='unicode')}</rdf:RDF></x:xmpmeta>"
    )
    if wrapped:
        text = f'<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{text}<?xpacket end="w"?>'
    return text.encode()


def split_name(tag: str) -> tuple[str, str]:
    """The namespace and the name in an element's tag."""
    namespace, _, name = tag.removeprefix("{").rpartition("}")
    return namespace, name

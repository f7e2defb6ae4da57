import io
import struct

import numpy as np
import pytest
from PIL import Image
from writing_samples import (
    COPYRIGHT,
    EDITOR_XMP,
    PICTURE_SUFFIXES,
    camera_exif,
    decoded,
    exiftool,
    picture,
    scene,
    xmp_packet,
)

from tonewright import Scene, write
from tonewright.io.write.record import read_record


def written(folder, source, suffix=".jpg", shape=None, **options):
    path = folder / f"a{suffix}"
    write(path, picture(*(shape or source.rgb.shape[:2])), source=source, **options)
    return path


def panorama_tags(path):
    tags = exiftool(path, "-XMP-GPano:all")
    return {name.partition(":")[2]: tags[name] for name in tags if name != "SourceFile"}


@pytest.mark.parametrize("suffix", PICTURE_SUFFIXES)
@pytest.mark.parametrize("endian", "<>")
def test_what_holds_carries_over_and_the_rest_does_not(tmp_path, suffix, endian):
    path = written(
        tmp_path, scene(96, 128, exif=camera_exif(endian), xmp=EDITOR_XMP), suffix, (48, 64)
    )
    tags = exiftool(path)
    expected = {
        "IFD0:Make": "Acme",
        "IFD0:Copyright": COPYRIGHT,
        "ExifIFD:ExposureTime": 0.004,
        "ExifIFD:ExposureCompensation": pytest.approx(-2 / 3),
        "ExifIFD:ISO": 400,
        "ExifIFD:UserComment": "Grüße",
        "ExifIFD:ColorSpace": 1,
        "Composite:GPSLatitude": -33.5,
        "XMP-xmp:Rating": 4,
        "XMP-dc:Title": "Fish & <chips> é",
        "XMP-dc:Subject": ["sea", "sky"],
    }
    assert {name: tags.get(name) for name in expected} == expected
    assert tags.get("IFD0:Orientation", 1) == 1
    size = ("IFD0:Image{}" if suffix == ".tif" else "ExifIFD:ExifImage{}").format
    assert (tags[size("Width")], tags[size("Height")]) == (64, 48)
    stale = {"BaselineExposure", "SubjectLocation", "FocalPlaneXResolution", "Warning"}
    assert not stale & {name.partition(":")[2] for name in tags}
    content = path.read_bytes()
    for text in ("Firmware", "Old Editor", "old headroom", "old thumbnail", "PixelXDimension"):
        assert text.encode() not in content
    for text in ("camera-raw", "hdr-gain-map", "GPano", "tiff:Orientation"):
        assert text.encode() not in content


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif"])
def test_exiftool_finds_no_fault(tmp_path, suffix):
    path = written(tmp_path, scene(exif=camera_exif(), xmp=EDITOR_XMP), suffix)
    assert exiftool(path, "-validate")["ExifTool:Validate"] == "0 0 0"


def test_the_old_thumbnail_is_dropped(tmp_path):
    Image.new("RGB", (8, 8)).save(small := io.BytesIO(), "JPEG", comment="old thumbnail")
    first = struct.pack("<HHHI4sI", 1, 0x010F, 2, 4, b"Foo\0", 26)
    second = struct.pack("<HHHIIHHIII", 2, 0x0201, 4, 1, 56, 0x0202, 4, 1, small.tell(), 0)
    block = b"II*\0\x08\0\0\0" + first + second + small.getvalue()
    content = written(tmp_path, scene(exif=block)).read_bytes()
    assert b"Foo\0" in content
    assert b"old thumbnail" not in content


@pytest.mark.parametrize(("orientation", "kept"), [(1, True), (6, False)])
def test_face_regions_go_when_the_picture_was_turned(tmp_path, orientation, kept):
    packet = xmp_packet(elements='<mwg-rs:Regions rdf:parseType="Resource"/>')
    path = written(tmp_path, scene(exif=camera_exif(orientation=orientation), xmp=packet))
    assert (b"mwg-rs:Regions" in path.read_bytes()) == kept


@pytest.mark.parametrize("suffix", [*PICTURE_SUFFIXES, ".exr"])
def test_stripping_leaves_no_trace_of_the_source(tmp_path, suffix):
    pixels = picture() / 255
    source = scene(exif=camera_exif(), xmp=EDITOR_XMP)
    write(stripped := tmp_path / f"a{suffix}", pixels, source=source, strip_metadata=True)
    write(plain := tmp_path / f"b{suffix}", pixels)
    assert stripped.read_bytes() == plain.read_bytes()


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".avif"])
def test_only_a_jpeg_limits_the_length_of_exif(tmp_path, suffix):
    source = scene(exif=camera_exif(ImageDescription="x" * 70_000))
    assert exiftool(written(tmp_path, source, suffix))["IFD0:ImageDescription"] == "x" * 70_000


def test_oversized_blocks_lose_only_what_cannot_fit(tmp_path):
    essay = "words " * 30_000 + "end"
    source = scene(
        panorama=True,
        exif=camera_exif(ImageDescription="x" * 70_000),
        xmp=xmp_packet(f'xmp:Label="{essay}" xmp:Rating="2"'),
    )
    path = written(tmp_path, source, record={"note": "Record"})
    tags = exiftool(path)
    assert (tags["IFD0:Make"], tags["XMP-xmp:Label"]) == ("Acme", essay)
    assert "IFD0:ImageDescription" not in tags
    assert read_record(path)["note"] == "Record"
    with Image.open(path) as image:
        assert b"GPano:ProjectionType" in image.info["xmp"]
        assert b"xmp:Rating" in image.info["xmp"]


@pytest.mark.parametrize(
    "packet",
    [
        EDITOR_XMP + b"\0\0",
        b'\n <?xml version="1.0"?>' + EDITOR_XMP,
        EDITOR_XMP[:-120],
        EDITOR_XMP.decode().encode("utf-16"),
        EDITOR_XMP.replace(b"old thumbnail", b"<a>" * 5000),
    ],
    ids=["padded", "indented", "cut short", "utf-16", "deep"],
)
def test_untidy_xmp_keeps_its_title(tmp_path, packet):
    assert "&lt;chips&gt; é".encode() in written(tmp_path, scene(xmp=packet)).read_bytes()


def test_xmp_entities_are_not_expanded(tmp_path):
    packet = b'<!DOCTYPE x [<!ENTITY e "expanded">]>' + xmp_packet('xmp:Label="&e;"')
    assert b"expanded" not in written(tmp_path, scene(xmp=packet)).read_bytes()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [*PICTURE_SUFFIXES, ".exr"])
def test_damaged_metadata_never_stops_a_write(tmp_path, capfd, suffix):
    rng = np.random.default_rng(2)

    def damaged(block):
        changed = np.frombuffer(block, np.uint8).copy()
        changed[rng.integers(len(block), size=6)] = rng.choice([0, 1, 2, 5, 11, 12, 65, 255], 6)
        return changed.tobytes()[: rng.integers(2 * len(block))]

    path = tmp_path / f"a{suffix}"
    for _ in range(40):
        source = scene(8, 8, True, exif=damaged(camera_exif()), xmp=damaged(EDITOR_XMP))
        write(path, np.zeros((8, 8, 3)), source=source, record={"note": "Record"})
        assert read_record(path)["note"] == "Record"
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", PICTURE_SUFFIXES)
def test_a_panorama_is_tagged_at_its_new_size(tmp_path, suffix):
    packet = xmp_packet('GPano:FullPanoWidthPixels="128" GPano:PoseHeadingDegrees="90"')
    path = written(tmp_path, scene(64, 128, True, xmp=packet), suffix, (32, 64))
    assert panorama_tags(path) == {
        "ProjectionType": "equirectangular",
        "UsePanoramaViewer": True,
        "PoseHeadingDegrees": 90,
        "FullPanoWidthPixels": 64,
        "FullPanoHeightPixels": 32,
        "CroppedAreaImageWidthPixels": 64,
        "CroppedAreaImageHeightPixels": 32,
        "CroppedAreaLeftPixels": 0,
        "CroppedAreaTopPixels": 0,
    }


@pytest.mark.parametrize(("old_top", "top"), [("8", 4), ("nonsense", 6), ("inf", 6), ("900", 12)])
def test_a_panorama_without_poles_keeps_its_place(tmp_path, old_top, top):
    packet = xmp_packet(
        f'GPano:FullPanoWidthPixels="128" GPano:CroppedAreaTopPixels="{old_top}" '
        'GPano:PoseHeadingDegrees="90"'
    )
    path = written(tmp_path, scene(40, 128, True, xmp=packet), shape=(20, 64), strip_metadata=True)
    tags = panorama_tags(path)
    assert (tags["FullPanoHeightPixels"], tags["CroppedAreaTopPixels"]) == (32, top)
    assert "PoseHeadingDegrees" not in tags


@pytest.mark.parametrize(
    "name",
    [
        "apple_gainmap_new.jpg",
        "paris_exif_xmp_gainmap_littleendian.jpg",
        "seine_sdr_gainmap_srgb.jpg",
        "ultrahdr_05.jpg",
    ],
)
def test_real_cameras(tmp_path, data, name):
    original = data / "formats/gainmap" / name
    with Image.open(original) as image:
        blocks = {"exif": image.info["exif"][6:], "xmp": image.info.get("xmp")}
    path = written(tmp_path, Scene(np.ones((48, 64, 3), np.float32), metadata=blocks))
    before, after = exiftool(original), exiftool(path)
    kept = ["IFD0:Model", "ExifIFD:DateTimeOriginal", "ExifIFD:ExposureTime", "ExifIFD:LensModel"]
    kept += [tag for tag in before if tag.startswith("GPS:")]
    assert {tag: after[tag] for tag in kept} == {tag: before[tag] for tag in kept}
    stale = {"IFD1", "Apple", "MPF0", "XMP-hdrgm", "XMP-crs", "XMP-Container", "XMP-GCamera"}
    assert not stale & {tag.partition(":")[0] for tag in after}
    assert decoded(path).shape == (48, 64, 3)


@pytest.mark.parametrize("wrapping", [b"", b"Photoshop 3.0\0" + b"8BIM\x04\x04\0\0\0\0\1\0"])
def test_iptc_becomes_xmp_where_xmp_says_nothing(tmp_path, wrapping):
    datasets = [(5, b"Old title"), (80, b"Ann"), (80, b"B\xf6b"), (116, "© Ann\0".encode())]
    block = b"".join(bytes([0x1C, 2, each, 0, len(text)]) + text for each, text in datasets)
    source = scene(iptc=wrapping + block, xmp=EDITOR_XMP)
    write(path := tmp_path / "a.webp", picture(), source=source)
    tags = exiftool(path)
    assert (tags["XMP-dc:Creator"], tags["XMP-dc:Rights"]) == (["Ann", "Böb"], "© Ann")
    assert tags["XMP-dc:Title"].startswith("Fish")
    write(path, picture(), source=source, strip_metadata=True)
    assert b"Ann" not in path.read_bytes()

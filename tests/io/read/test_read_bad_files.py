"""Bad input gets one line that names the file and the cause, and nothing else is printed."""

import io
import os
import struct
import tracemalloc

import gain_map_files as containers
import imagecodecs
import input_files as files
import numpy as np
import pytest
import tifffile
from input_files import codes, image, light, saved
from numpy.testing import assert_array_equal

from tonewright import FileError, InputError, read
from tonewright.io.read import reader
from tonewright.io.refusals import PIXEL_LIMIT

# For a longer search, set this variable to 500 or so.
CORRUPTIONS = int(os.environ.get("TONEWRIGHT_CORRUPTIONS", "40"))
LIGHT = light(64, 64) * np.random.default_rng(0).uniform(0.8, 1, (64, 64, 3)).astype(np.float32)
CODES = codes(files.srgb(LIGHT / LIGHT.max()))
GAIN = CODES[..., 0].copy()
TAGS = containers.apple_exif(1, 1)

SAMPLES = {
    "zip.exr": lambda path: image(path, LIGHT, dtype="half", chromaticities=files.ACESCG),
    "piz.exr": lambda path: image(path, LIGHT, dtype="half", tile=32, compression="piz"),
    "dwa.exr": lambda path: image(path, LIGHT, dtype="half", compression="dwab", owner="Us"),
    "parts.exr": lambda path: files.with_parts(
        path, files.part(GAIN, "Z", name="depth"), files.part(LIGHT, name="beauty")
    ),
    "chroma.exr": lambda _: files.plain_exr(
        64, 64, {"Y": LIGHT[..., 0], "RY": np.zeros((32, 32)), "BY": np.zeros((32, 32))}
    ),
    "a.hdr": lambda _: files.radiance(LIGHT),
    "flat.hdr": lambda _: files.radiance(LIGHT[:, :6]),
    "a.pfm": lambda _: files.pfm(LIGHT),
    "float.tif": lambda _: files.tiff(LIGHT, iccprofile=files.icc(gamma=1)),
    "tiled.tif": lambda _: files.tiff(CODES, tile=(32, 32), compression="zlib"),
    "24-bit.tif": lambda _: files.tiff24(LIGHT),
    "logluv.tif": lambda _: files.logluv(LIGHT),
    "a.png": lambda _: files.pillow(CODES, "PNG", exif=TAGS, icc_profile=files.icc()),
    "a.jpg": lambda _: files.pillow(CODES, exif=TAGS, icc_profile=files.icc()),
    "progressive.jpg": lambda _: files.pillow(CODES, progressive=True),
    "ultra.jpg": lambda _: containers.adobe_jpeg(CODES, GAIN, GainMapMax=2),
    "apple.jpg": lambda _: containers.apple_jpeg(CODES, GAIN, TAGS),
    "a.webp": lambda _: files.pillow(CODES, "WEBP", exif=TAGS),
    "a.jxl": lambda _: imagecodecs.jpegxl_encode(CODES),
    "a.jxr": lambda _: imagecodecs.jpegxr_encode(np.dstack([LIGHT, GAIN / 255]).astype("f2")),
    "a.avif": lambda _: files.avif(CODES),
    "gain.avif": lambda _: containers.iso_heif(
        files.avif(CODES), files.avif(GAIN), containers.iso_block(2)
    ),
    "a.heic": lambda _: files.heic(CODES),
    "apple.heic": lambda _: containers.apple_heic(files.heic(CODES), files.heic(GAIN), TAGS),
    "a.dng": lambda _: files.dng(LIGHT / 40),
    "float.dng": lambda _: files.dng(
        LIGHT, dtype=np.float32, compression="zlib", predictor=True, tile=(32, 32)
    ),
}


# Each read of these starts a process.
@pytest.fixture(
    params=[
        pytest.param(name, marks=[pytest.mark.slow] * (name in ("chroma.exr", "a.jxr")))
        for name in SAMPLES
    ]
)
def sample(request, tmp_path):
    path = tmp_path / request.param
    made = SAMPLES[request.param](path)
    return saved(path, made) if isinstance(made, bytes) else path


def refusal(path):
    with pytest.raises(FileError) as raised:
        read(path)
    name, _, cause = str(raised.value).partition(": ")
    assert name == str(path)
    assert cause and "\n" not in cause
    return cause


def test_files_that_are_no_images(tmp_path):
    assert refusal(tmp_path / "missing.exr") == "No such file or directory"
    assert refusal(saved(tmp_path / "empty.exr", b"")) == "the file is empty"
    assert refusal(tmp_path) == "a folder, not an image"
    for name in ("text.exr", "text.hdr", "text.jpg", "text"):
        assert refusal(saved(tmp_path / name, b"<html>Not found</html>")).startswith("not an image")
    assert refusal(saved(tmp_path / "text.nef", b"<html>" * 99)).startswith("not a raw file")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.exr")
    assert refusal(tmp_path / "a.exr") == "not a regular file"


@pytest.mark.filterwarnings("error")
def test_no_truncated_file_passes(sample, capfd):
    data = sample.read_bytes()
    assert read(sample).rgb.shape[0] == 64
    # A PNG's last twelve bytes are only its end marker.
    last = len(data) - (17 if sample.suffix == ".png" else 5)
    lengths = {3, 12, 40, 100, 300, last, *range(7, last, len(data) // 17)}
    for length in lengths:
        cause = refusal(saved(sample, data[:length]))
        assert length < 40 or "damaged" in cause or "gain map" in cause
    assert capfd.readouterr() == ("", "")


@pytest.mark.filterwarnings("error")
def test_corrupted_files_are_read_or_refused(sample, capfd):
    data = np.frombuffer(sample.read_bytes(), np.uint8)
    for seed in range(CORRUPTIONS):
        random = np.random.default_rng(seed)
        # Headers are short, and are where damage does the most harm.
        places = random.integers(min(len(data), 700) if seed % 3 else len(data), size=1 + seed % 4)
        corrupted = data.copy()
        corrupted[places] = random.choice([0, 127, 255, *random.integers(256, size=3)], len(places))
        try:
            scene = read(saved(sample, corrupted.tobytes()))
        except FileError as error:
            assert "\n" not in str(error)
        else:
            assert scene.rgb.size and np.isfinite(scene.rgb).all()
    assert capfd.readouterr() == ("", "")


def test_a_jpeg_with_a_hole_is_refused_and_one_with_padding_is_not(tmp_path):
    data = files.pillow(CODES)
    assert "damaged" in refusal(saved(tmp_path / "a.jpg", data[:-900] + data[-300:]))
    padded = read(saved(tmp_path / "a.jpg", data[:-2] + bytes(20) + data[-2:]))
    assert (padded.rgb == read(saved(tmp_path / "a.jpg", data)).rgb).all()


def test_bytes_to_spare_change_nothing(sample):
    data, expected = sample.read_bytes(), read(sample).rgb
    for spare in (b"\n", bytes(300), np.random.default_rng(0).bytes(3000)):
        assert_array_equal(read(saved(sample, data + spare)).rgb, expected)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(
    "ending",
    [
        b"",
        b"\0\0\1\nImage_UTC_Data1500000000000SEFH" + bytes(200) + b"SEFT",
        np.random.default_rng(0).bytes(3000),
        files.pillow(GAIN),
        bytes(5000) + b"\xff\xd9",
    ],
    ids=["nothing", "trailer", "noise", "picture", "padding"],
)
def test_a_complete_jpeg_needs_no_end_marker(tmp_path, ending, progressive):
    data = files.pillow(CODES, progressive=progressive)
    expected = read(saved(tmp_path / "a.jpg", data)).rgb
    assert_array_equal(read(saved(tmp_path / "a.jpg", data[:-2] + ending)).rgb, expected)


def test_a_jpeg_that_only_looks_complete_is_refused(tmp_path):
    plain, progressive = files.pillow(CODES), files.pillow(CODES, progressive=True)
    before_last_scan = progressive[: progressive.rindex(b"\xff\xda")]
    for data in (before_last_scan, plain[:-2000] + bytes(2000), plain[:-2000] + b"SEFT"):
        assert "damaged" in refusal(saved(tmp_path / "a.jpg", data))


def test_a_complete_png_needs_no_end_marker(tmp_path):
    data = files.png(CODES)
    expected = read(saved(tmp_path / "a.png", data)).rgb
    for cut in (data[:-5], data[:-12], data[:-12] + bytes(40)):
        assert_array_equal(read(saved(tmp_path / "a.png", cut)).rgb, expected)


def retagged(data, **values):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as opened:
        for name, value in values.items():
            opened.pages.first.tags[name].overwrite(value)
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "feature"),
    [
        (lambda: retagged(files.tiff(CODES), Compression=34661), "JBIG"),
        (lambda: retagged(files.tiff(CODES), PhotometricInterpretation=10), "ITULAB"),
        (lambda: files.tiff(LIGHT[..., 0].astype("c8")), "COMPLEX"),
        (lambda: files.pillow(CODES).replace(b"\xff\xc0", b"\xff\xf7", 1), "JPEG-LS"),
        (lambda: files.pillow(CODES).replace(b"\xff\xc0", b"\xff\xc5", 1), "hierarchical"),
        (lambda: patched(files.avif(CODES), b"ispe", 4, (40000).to_bytes(4)), "40000 x 64"),
        (lambda: patched(files.png(CODES), b"IHDR", 0, (10**7).to_bytes(4)), "10000000 x 64"),
        (lambda: files.heic(CODES).replace(b"hvc1", b"vvc1"), "vvc1"),
        (lambda: containers.box(b"ftyp", b"mif3avif") + containers.box(b"mini", bytes(9)), "mini"),
    ],
)
def test_a_feature_that_cannot_be_read_is_named_and_not_called_damage(tmp_path, make, feature):
    cause = refusal(saved(tmp_path / "a", make()))
    assert cause.startswith("unsupported") and feature in cause and "damaged" not in cause


def patched(data, mark, skip, replacement):
    start = data.index(mark) + len(mark) + skip
    return data[:start] + replacement + data[start + len(replacement) :]


def claiming(kind, side):
    """A small file whose header claims `side` x `side` pixels."""
    if kind in ("dataWindow", "displayWindow"):
        data = files.plain_exr(64, 64, {"Y": LIGHT[..., 0]})
        return patched(data, kind.encode(), 19, struct.pack("<ii", side - 1, side - 1))
    if kind in ("tif", "dng"):
        data = files.tiff(LIGHT) if kind == "tif" else files.dng(LIGHT)
        for tag in (256, 257):
            data = patched(data, struct.pack("<HHI", tag, 4, 1), 0, struct.pack("<I", side))
        return data
    if kind in ("avif", "heic"):
        return patched(getattr(files, kind)(CODES), b"ispe", 4, struct.pack(">II", side, side))
    header = files.chunk(b"IHDR", struct.pack(">II5B", side, side, 8, 2, 0, 0, 0))
    return {
        "hdr": lambda: files.radiance(LIGHT, f"-Y {side} +X {side}"),
        "pfm": lambda: files.pfm(LIGHT).replace(b"64 64", b"%d %d" % (side, side), 1),
        "png": lambda: patched(files.png(CODES), b"\x1a\n", 0, header),
        "jpg": lambda: patched(files.pillow(CODES), b"\xff\xc0", 3, struct.pack(">HH", side, side)),
        "jxl": lambda: b"\xff\x0a" + (0b110 | side - 1 << 3 | 1 << 33).to_bytes(40, "little"),
    }[kind]()


KINDS = ["dataWindow", "displayWindow", "hdr", "pfm", "tif", "dng", "png", "jpg", "jxl"]
KINDS += ["avif", "heic"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_header_over_the_pixel_limit_is_refused_without_allocating(tmp_path, kind):
    assert 2**31 < PIXEL_LIMIT < 60000**2
    path = saved(tmp_path / "a", claiming(kind, 60000))
    assert "60000 x 60000 pixels, over the limit of 2.5 gigapixels" in refusal(path)
    tracemalloc.start()
    refusal(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "displayWindow"])
def test_a_false_claim_under_the_limit_is_refused_too(tmp_path, kind):
    assert "damaged" in refusal(saved(tmp_path / "a", claiming(kind, 20000)))


def test_an_avif_is_not_enlarged_to_a_false_size(tmp_path):
    cause = refusal(saved(tmp_path / "a", claiming("avif", 16000)))
    assert cause.endswith("claims 16000 x 16000 pixels, and the stream holds 64 x 64")


def test_exif_is_the_same_from_the_header_alone(sample, monkeypatch):
    expected = read(sample).metadata.get("exif", b"")
    if sample.suffix in (".exr", ".jpg", ".png", ".tif", ".dng", ".heic", ".avif"):
        monkeypatch.setattr(reader, "read", lambda path: pytest.fail(f"decoded {path}"))
    assert reader.read_exif(sample) == expected


def test_a_pixel_limit_holds_for_one_call(sample):
    with pytest.raises(FileError, match=" x 64 pixels, over the limit of 300 pixels"):
        read(sample, max_pixels=300)
    height, width = read(sample).rgb.shape[:2]
    assert read(sample, max_pixels=height * width).rgb.shape[:2] == (height, width)


@pytest.mark.parametrize("limit", [0, -1, "many", float("nan")])
def test_a_pixel_limit_is_a_positive_number(limit):
    with pytest.raises(InputError, match="max_pixels"):
        read("a.exr", max_pixels=limit)


def test_the_command_names_each_bad_file_and_finishes_the_rest(tmp_path, cli):
    bad = [
        saved(tmp_path / "cut.jpg", files.pillow(CODES)[:-500]),
        saved(tmp_path / "cut.hdr", files.radiance(LIGHT)[:-500]),
        saved(tmp_path / "cut.dng", files.dng(LIGHT)[:-500]),
        saved(tmp_path / "huge.pfm", claiming("pfm", 60000)),
    ]
    good = image(tmp_path / "good.exr", LIGHT)
    done = cli(
        "map", *bad, good, "-o", tmp_path / "out", "--operator", "curve", "--metering", "scene"
    )
    assert done.returncode == 1
    *complaints, _summary = done.stderr.splitlines()
    assert [line.split(": ")[1] for line in complaints] == list(map(str, bad))
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good.jpg"]

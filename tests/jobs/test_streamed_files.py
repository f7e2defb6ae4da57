"""A file that is streamed gives the bytes of one that is held, in bounded memory."""

import os
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import OpenImageIO as oiio
import pytest
from PIL import Image

from tonewright import FileError, read
from tonewright.image import strips
from tonewright.image.scene import StreamedScene
from tonewright.io.atomic import file_version
from tonewright.io.read import bands, openimageio
from tonewright.io.read.reader import layer_names, opened_scene
from tonewright.io.write.record import Record, inspect_image
from tonewright.jobs import convert
from tonewright.jobs.plan import Job
from tonewright.jobs.replacement import Claim, Replacement
from tonewright.jobs.settings import Settings
from tonewright.operators.registry import load_operator
from tonewright.progress import listening
from tonewright.tone.controls import Controls
from tonewright.tone.field import lift
from tonewright.tone.spec import OperatorSpec

HEIGHT, WIDTH = 400, 310


class Local:
    """Stands in for a network. Its field differs from place to place."""

    spec = OperatorSpec(working_size=64)

    def __call__(self, scene):
        return lift(scene, scene.compressed - 0.3 * cv2.blur(scene.compressed, (9, 9)))


@pytest.fixture(autouse=True)
def small_strips(monkeypatch):
    monkeypatch.setattr(strips, "KERNEL_STRIP_PIXELS", 8000)
    monkeypatch.setattr(bands, "KERNEL_STRIP_PIXELS", 8000)
    monkeypatch.setattr(bands, "_BAND_PIXELS", 8000)
    monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 2)


def light(height=HEIGHT, width=WIDTH):
    random = np.random.default_rng(0)
    forms = cv2.resize(random.normal(0, 1.5, (9, 7, 3)), (width, height))
    return np.exp(forms + random.normal(0, 0.02, forms.shape)).astype(np.float32)


def damaged():
    """With bad values on the edges of strips and bands, and a sun that overflowed."""
    rgb = light()
    rgb[[0, 24, 25, 63, 64, 399], [5, 6, 6, 0, 309, 7]] = np.nan
    rgb[122:132, 48:58] = 0
    rgb[124:130, 50:56] = np.inf
    rgb[350, 9] = 60000
    return rgb


def with_alpha(rows):
    alpha = np.ones((HEIGHT, WIDTH, 1), np.float32)
    alpha[rows] = np.linspace(-0.3, 1, WIDTH).clip(0)[:, None]
    return np.dstack([light() * (alpha + 0.01), alpha])


def padded():
    rgb = light()
    rgb[:, :40] = 0
    return rgb


def globe(seam=1):
    """A 2:1 panorama; with a seam, an image that only its edges tell from one."""
    down, around = np.mgrid[0 : np.pi : 200j, 0 : 2 * np.pi : 400j]
    texture = np.sin(down) * np.sin(9 * down + 5 * around) * np.cos(7 * around)
    return np.exp(2 * texture + np.log(seam) * around / 6)[..., None].repeat(3, 2)


def save(path, pixels, kind="half", **fields):
    spec = oiio.ImageSpec(pixels.shape[1], len(pixels), pixels.shape[2], kind)
    for name, value in fields.items():
        if hasattr(spec, name):
            setattr(spec, name, value)
        else:
            spec[name] = value
    output = oiio.ImageOutput.create(str(path))
    assert output.open(str(path), spec)
    assert output.write_image(np.ascontiguousarray(pixels, np.float32))
    assert output.close()
    return path


def pfm(path):
    path.write_bytes(
        f"PF\n{WIDTH} {HEIGHT}\n1\n".encode() + damaged()[::-1].astype(">f4").tobytes()
    )
    return path


SOURCES = {
    "plain.exr": lambda path: save(path, light()),
    "damaged.exr": lambda path: save(path, damaged()),
    "tiled.exr": lambda path: save(path, damaged(), "float", tile_width=48, tile_height=48),
    "lossy.exr": lambda path: save(path, light(), compression="dwab"),
    "grey.exr": lambda path: save(path, light()[..., :1], channelnames=("Y",)),
    "acescg.exr": lambda path: save(path, with_alpha(slice(300)), colorInteropID="lin_ap1_scene"),
    "opaque.exr": lambda path: save(path, with_alpha(slice(0))),
    "clear_above.exr": lambda path: save(path, with_alpha(slice(100))),
    "clear_below.exr": lambda path: save(path, with_alpha(slice(390, None))),
    "padded.exr": lambda path: save(path, padded()),
    "window.exr": lambda path: save(path, light(), x=30, y=-70, full_height=420, full_width=330),
    "panorama.exr": lambda path: save(path, globe()),
    "seam.exr": lambda path: save(path, globe(seam=1000)),
    "float.tif": lambda path: save(path, damaged(), "float", compression="zip"),
    "alpha.tif": lambda path: save(path, with_alpha(slice(99, 200)) / 9, "uint16"),
    "tiled.tif": lambda path: save(path, light(), "float", tile_width=64, tile_height=64),
    "plain.hdr": lambda path: save(path, light(), "float"),
    "damaged.pfm": pfm,
}


def mapper_with(operator, **settings):
    mapper = convert.Mapper(Settings(**settings), Replacement([], overwrite=True))
    mapper.operator_for = lambda _: operator
    return mapper


def converted(source, target, limit, **settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convert, "STREAM_ABOVE_BYTES", limit)
        mapper = mapper_with(Local(), **settings)
        # Whatever is there is written anew.
        claim = Claim(target, Record("", {}), file_version(target), inspect_image)
        mapper.replacement.claim = lambda *_, **__: claim
        mapper.map_file(Job(source, target))
    return target.read_bytes()


def held_and_streamed(source, suffix, **settings):
    with opened_scene(source, None, None, stream_above=0) as scene:
        assert isinstance(scene, StreamedScene)
    held, streamed = (source.with_name(name + suffix) for name in ("held", "streamed"))
    return converted(source, held, 10**9, **settings), converted(source, streamed, 0, **settings)


@pytest.fixture
def plain(tmp_path):
    return SOURCES["plain.exr"](tmp_path / "plain.exr")


@pytest.fixture
def decoded_rows(monkeypatch):
    counts, banded = [], openimageio.banded

    def counting(shape, dtype, block_rows, decode):
        def counted(rows):
            counts.append(rows.stop - rows.start)
            return decode(rows)

        return banded(shape, dtype, block_rows, counted)

    monkeypatch.setattr(openimageio, "banded", counting)
    return counts


@pytest.mark.parametrize("suffix", [".tif", ".jpg"])
@pytest.mark.parametrize("name", SOURCES)
def test_every_kind_of_source_gives_the_same_bytes(tmp_path, name, suffix):
    held, streamed = held_and_streamed(SOURCES[name](tmp_path / name), suffix)
    assert held == streamed
    assert np.asarray(Image.open(tmp_path / f"streamed{suffix}"))[..., :3].std() > 10
    assert (b"GPano" in streamed) == (name == "panorama.exr")


@pytest.mark.parametrize(
    ("suffix", "settings"),
    [
        (".png", {"depth": 16, "controls": Controls(exposure=1, detail=2, warmth=0.5)}),
        (".png", {"size": 77, "panorama": True}),
        (".tif", {"colorspace": "srgb", "depth": 16}),
        (".jpg", {"gain_map": 2.0}),
        (".jpg", {"gain_map": 2.0, "size": 150}),
        (".webp", {}),
    ],
)
def test_every_kind_of_output_gives_the_same_bytes(tmp_path, suffix, settings):
    source = SOURCES["clear_below.exr"](tmp_path / "a.exr")
    held, streamed = held_and_streamed(source, suffix, **settings)
    assert held == streamed


@pytest.mark.parametrize("name", ["damaged.exr", "window.exr", "acescg.exr", "damaged.pfm"])
def test_the_edges_of_strips_leave_no_mark(tmp_path, monkeypatch, name):
    source = SOURCES[name](tmp_path / name)
    converted(source, tmp_path / "many.png", 0)
    monkeypatch.setattr(strips, "KERNEL_STRIP_PIXELS", 10**9)
    monkeypatch.setattr(bands, "_BAND_PIXELS", 10**9)
    converted(source, tmp_path / "one.png", 10**9)
    many, one = (np.asarray(Image.open(tmp_path / each), int) for each in ("many.png", "one.png"))
    assert np.abs(many - one).max() <= 1
    assert np.abs(many - one).mean() < 0.002


@pytest.mark.parametrize("trim", [True, False])
def test_the_operator_is_shown_the_same_of_a_streamed_file(tmp_path, monkeypatch, trim):
    source, shown = SOURCES["padded.exr"](tmp_path / "a.exr"), []

    class Watching(Local):
        spec = replace(Local.spec, trim=trim)

        def __call__(self, scene):
            shown.append(scene)
            return super().__call__(scene)

    mapper_with(Watching()).map_file(Job(source, tmp_path / "a.jpg"))
    monkeypatch.setattr(convert, "STREAM_ABOVE_BYTES", 0)
    mapper_with(Watching()).map_file(Job(source, tmp_path / "b.jpg"))
    reduced = shown[1]
    np.testing.assert_array_equal(reduced.luminance, shown[0].luminance)
    assert reduced.curve == shown[0].curve
    assert reduced.window[1].start == (40 if trim else None)


def test_a_streamed_file_is_metered_as_a_held_one(tmp_path, monkeypatch):
    job = Job(SOURCES["padded.exr"](tmp_path / "a.exr"), tmp_path / "a.jpg")
    held = mapper_with(load_operator("curve")).survey(job)
    monkeypatch.setattr(convert, "STREAM_ABOVE_BYTES", 0)
    streamed = mapper_with(load_operator("curve")).survey(job)
    np.testing.assert_array_equal(streamed.sketch, held.sketch)
    assert streamed.metering.curve == held.metering.curve


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize(("limit", "passes"), [(10**9, 1), (0, 2)])
def test_a_held_file_is_decoded_once_and_a_streamed_one_twice(
    tmp_path, decoded_rows, channels, limit, passes
):
    pixels = np.dstack([light(4000, 150), np.ones((4000, 150))])[..., :channels]
    converted(save(tmp_path / "a.exr", pixels), tmp_path / "a.jpg", limit)
    assert passes <= sum(decoded_rows) / 4000 < passes + 0.25


def test_memory_does_not_follow_the_height(tmp_path):
    def peak(height):
        source = save(tmp_path / "a.exr", light(height), compression="none")
        tracemalloc.start()
        try:
            converted(source, tmp_path / "a.jpg", 0, quality=10)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(400)
    # Holding even the 8-bit picture would take three bytes a pixel.
    assert peak(5000) - peak(1000) < 4000 * WIDTH


@pytest.mark.parametrize("name", ["acescg.exr", "codes.png"])
def test_pixels_that_fit_only_as_stored_are_decoded_once(tmp_path, decoded_rows, name):
    pixels = with_alpha(slice(300)) / 9
    source = save(tmp_path / name, pixels, "half" if ".exr" in name else "uint16")
    limit, settings = 8 * HEIGHT * WIDTH, {"colorspace": "acescg"}
    with opened_scene(source, None, "acescg", stream_above=limit) as scene:
        assert isinstance(scene, StreamedScene)
    held = converted(source, tmp_path / "held.tif", 10**9, **settings)
    decoded_rows.clear()
    assert converted(source, tmp_path / "compact.tif", limit, **settings) == held
    assert sum(decoded_rows) <= HEIGHT


def test_a_turned_file_is_held_and_comes_upright(tmp_path):
    source = save(tmp_path / "a.tif", light(), "float", Orientation=6)
    with opened_scene(source, None, None, stream_above=0) as scene:
        np.testing.assert_array_equal(scene.rgb, np.rot90(light(), -1))


@pytest.mark.parametrize("name", ["plain.exr", "plain.hdr", "float.tif"])
def test_a_truncated_stream_is_named_and_writes_nothing(tmp_path, capfd, name):
    source = SOURCES[name](tmp_path / name)
    os.truncate(source, source.stat().st_size * 3 // 4)
    with pytest.raises(FileError, match=f"{name}: truncated or damaged"):
        converted(source, tmp_path / "a.tif", 0)
    assert list(tmp_path.iterdir()) == [source]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["tiled.exr", "plain.hdr", "alpha.tif", "damaged.pfm"])
def test_a_corrupted_stream_gives_a_picture_or_one_line(tmp_path, capfd, name):
    source, target = SOURCES[name](tmp_path / name), tmp_path / "out.jpg"
    intact, random = np.fromfile(source, np.uint8), np.random.default_rng(0)
    for _ in range(int(os.environ.get("TONEWRIGHT_CORRUPTIONS", 6))):
        data = intact.copy()
        data[random.integers(50, len(data), 5)] = random.integers(0, 256, 5)
        data.tofile(source)
        try:
            converted(source, target, 0)
        except FileError as error:
            assert str(error).startswith(f"{source}: ")
        else:
            target.unlink()
        assert list(tmp_path.iterdir()) == [source]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg"])
def test_cancelling_midway_keeps_the_old_file(tmp_path, plain, suffix):
    source = save(plain, light(3000))
    target = tmp_path / f"old{suffix}"
    target.write_bytes(b"old")
    stages = set()

    def cancel(stage, done, total):
        stages.add(stage)
        if stage == "Rendering":
            assert done < total
            raise KeyboardInterrupt

    with listening(cancel), pytest.raises(KeyboardInterrupt):
        converted(source, target, 0)
    assert stages == {"Reading", "", "Measuring", "Rendering"}
    assert sorted(tmp_path.iterdir()) == [target, source]
    assert target.read_bytes() == b"old"


def test_a_source_that_changes_between_the_passes_is_refused(tmp_path, plain):
    def touch(stage, done, total):
        if stage == "Measuring" and done == total:
            os.utime(plain, (0, 0))

    with listening(touch), pytest.raises(FileError, match=r"plain\.exr: the file changed"):
        converted(plain, tmp_path / "a.png", 0)
    assert list(tmp_path.iterdir()) == [plain]


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg"])
def test_the_bytes_do_not_depend_on_the_threads(tmp_path, plain, monkeypatch, suffix):
    files = set()
    for cores in (1, 5):
        monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda cores=cores: cores)
        files.add(converted(plain, tmp_path / f"a{suffix}", 0))
    assert len(files) == 1


def test_layer_names_are_those_that_read_takes(tmp_path):
    names = [f"{layer}.{channel}" for layer in ("Combined", "Gloss") for channel in "RGB"]
    source = save(tmp_path / "a.exr", np.dstack([light(), light()]), channelnames=names)
    assert layer_names(source) == ["Combined", "Gloss"]
    assert read(source, layer="Gloss").rgb.shape == (HEIGHT, WIDTH, 3)
    assert layer_names(pfm(tmp_path / "a.pfm")) == layer_names(tmp_path / "missing.exr") == []

"""What each kind of file states about its exposure."""

import input_files as files
import numpy as np
import pytest
from gain_map_files import adobe_jpeg, iso_block, iso_jpeg
from input_files import codes, image, light, saved, srgb
from numpy.testing import assert_allclose

from tonewright import read, write
from tonewright.image.rows import whole
from tonewright.image.scene import Scene, StatedExposure, StreamedScene
from tonewright.io.metadata import exposure
from tonewright.io.read.reader import opened_scene

LIGHT, DIM = light(), light(peak=1)
CODES, FULL_GAIN = codes(srgb(DIM)), np.full((32, 48), 255, np.uint8)


def kind_of(path, **options):
    stated = read(path, **options).exposure
    return stated and stated.kind


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: files.pillow(CODES), "finished"),
        (lambda: files.pillow(CODES, icc_profile=files.icc(gamma=1.8)), "finished"),
        (lambda: files.tiff(codes(DIM, 16)), "finished"),
        (lambda: files.png(codes(DIM, 16), cICP=bytes([9, 16, 0, 1])), "display"),
        (lambda: files.png(codes(DIM, 16), cICP=bytes([9, 18, 0, 0])), "display"),
        (lambda: files.png(codes(DIM, 16), gAMA=(100000).to_bytes(4)), None),
        (lambda: files.tiff(codes(DIM, 16), iccprofile=files.icc(gamma=1)), None),
        (lambda: files.tiff(LIGHT), None),
        (lambda: files.radiance(LIGHT), None),
    ],
)
def test_the_encoding_decides(tmp_path, make, kind):
    assert kind_of(saved(tmp_path / "a", make())) == kind


@pytest.mark.parametrize(
    ("name", "kind"), [("pq", "display"), ("acescct", None), ("linear", None), ("v-log", None)]
)
def test_a_named_colour_space_decides_too(tmp_path, name, kind):
    assert kind_of(saved(tmp_path / "a", files.png(CODES)), colorspace=name) == kind


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ({"Software": "Blender 5.0.1"}, "render"),
        ({"cycles.ViewLayer.samples": "16"}, "render"),
        ({"File": "a.blend", "Scene": "Scene", "RenderTime": "00:01.00"}, "render"),
        ({"arnold/version": "Arnold 7.3"}, "render"),
        ({"vrayInfo/vraycore": "6.20.00"}, "render"),
        ({"rs/camera/fov": 40.0}, "render"),
        ({"software": "Pixar RenderMan 26.1"}, "render"),
        ({"Software": "Karma (xpu) 20.5"}, "render"),
        ({"husk:command": "husk a.usd"}, "render"),
        ({"nuke/version": "15.0v1"}, "render"),
        ({"writer": "ProEXR for After Effects"}, "render"),
        ({"Filename": "C:/shot/beauty.0001.exr"}, "render"),
        ({"Software": "Blackmagic Design Fusion 19"}, "render"),
        ({"Software": "Houdini 20.5.278"}, "render"),
        ({"unreal/build": "5.4.1"}, "render"),
        ({"writer": "ProEXR for Photoshop"}, None),
        ({"Software": "Exposure Fusion 2"}, None),
        ({"Software": "Blender 5.0.1", "colorInteropID": "data"}, None),
        ({"Software": "PTGui", "owner": "Arnold Smith"}, None),
        ({"Software": "Tonewright blender.jpg"}, None),
    ],
)
def test_a_renderer_is_known_by_its_header(tmp_path, header, kind):
    assert kind_of(image(tmp_path / "a.exr", LIGHT, **header)) == kind


def with_channels(path, rgb, extra, **header):
    planes = np.ones((*rgb.shape[:2], len(extra)))
    return image(path, np.dstack([rgb, planes]), [*"RGB", *extra], **header)


@pytest.mark.parametrize(
    ("extra", "kind"),
    [
        (["Z"], "render"),
        (["depth.Z"], "render"),
        (["N.X", "N.Y", "N.Z"], "render"),
        (["VRaySpecular.R", "VRaySpecular.G", "VRaySpecular.B"], "render"),
        (["ViewLayer.DiffCol.R"], "render"),
        (["CryptoObject00.R"], "render"),
        (["A"], None),
        (["sky mask.Y", "right.R", "right.G", "right.B"], None),
    ],
)
def test_render_passes_mark_a_render(tmp_path, extra, kind):
    assert kind_of(with_channels(tmp_path / "a.exr", LIGHT, extra)) == kind


@pytest.mark.parametrize("stream_above", [None, 0])
@pytest.mark.parametrize(("extra", "kind"), [([], None), (["Z"], "render")])
def test_a_panorama_is_a_render_only_with_passes(tmp_path, extra, kind, stream_above):
    untagged = with_channels(tmp_path / "a.exr", files.sphere(), extra, Software="Blender 5.0.1")
    tags = {"Software": "Blender 5.0.1", "textureformat": "LatLong Environment", "tile": 16}
    for path in (untagged, with_channels(tmp_path / "b.exr", light(32, 64), extra, **tags)):
        with opened_scene(path, None, None, stream_above=stream_above) as scene:
            assert (scene.exposure and scene.exposure.kind) == kind


@pytest.mark.parametrize(
    ("header", "is_marked"),
    [
        ({}, True),
        ({"nuke/version": "15.0v1"}, False),
        ({"cameraMake": "Canon"}, False),
        ({"Software": "Tonewright"}, False),
        ({"colorInteropID": "pq_rec2020_display"}, False),
    ],
)
def test_an_exr_that_tells_nothing_is_marked_as_a_possible_render(tmp_path, header, is_marked):
    scene = read(image(tmp_path / "a.exr", DIM, **header))
    assert ("maybe_render" in scene.metadata) == is_marked


def test_a_renders_data_passes_state_nothing(tmp_path):
    channels = [*(f"{name}.{c}" for name in ("Combined", "Normal") for c in "RGB"), "Depth.Z"]
    path = image(tmp_path / "a.exr", np.ones((4, 4, 7)), channels, Software="Blender 5.0.1")
    assert [kind_of(path, layer=name) for name in (None, "Normal", "Depth")] == [
        "render",
        None,
        None,
    ]


def test_a_gain_map_photograph_brings_its_ordinary_picture_upright(tmp_path):
    turned = {"exif": files.exif_block({0x0112: 6})}
    path = saved(tmp_path / "a", adobe_jpeg(CODES, FULL_GAIN, base_options=turned, GainMapMax=2))
    scene, base = read(path), read(path, layer="base")
    assert scene.exposure.kind == base.exposure.kind == "finished"
    assert base.exposure.rendition is None and base.rgb.shape == (48, 32, 3)
    assert_allclose(scene.exposure.rendition, base.rgb, rtol=1e-3)


def test_a_stream_brings_it_too(tmp_path):
    path = saved(tmp_path / "a", adobe_jpeg(CODES, FULL_GAIN, GainMapMax=2))
    with opened_scene(path, None, None, stream_above=0) as scene:
        assert isinstance(scene, StreamedScene)
        assert_allclose(whole(scene.exposure.rendition), read(path, layer="base").rgb)


def test_an_hdr_base_gives_the_ordinary_picture_through_its_map(tmp_path):
    offsets = {"OffsetSDR": 0.01, "OffsetHDR": 0.2}
    adobe = adobe_jpeg(CODES, FULL_GAIN, GainMapMax=2, BaseRenditionIsHDR="True", **offsets)
    scene = read(saved(tmp_path / "a", adobe))
    assert_allclose(scene.exposure.rendition, (scene.rgb + 0.2) / 4 - 0.01, rtol=1e-3)
    scene = read(saved(tmp_path / "a", iso_jpeg(CODES, FULL_GAIN, iso_block(2, headrooms=(2, 0)))))
    assert_allclose(scene.exposure.rendition, scene.rgb / 4, rtol=1e-3)


@pytest.mark.parametrize("suffix", ["exr", "hdr"])
@pytest.mark.parametrize("stated", [("camera", 0.1 / 3, 1234.5), ("render", 1.0, None)])
def test_a_written_scene_reads_back_with_its_exposure(tmp_path, suffix, stated):
    write(tmp_path / f"a.{suffix}", Scene(LIGHT, exposure=StatedExposure(*stated)))
    back = read(tmp_path / f"a.{suffix}").exposure
    assert (back.kind, back.white, back.nits) == stated


@pytest.mark.parametrize(
    "text", ["", "2 camera white=1", "1 camera white=0", "1 camera white=x", "1 other white=1"]
)
def test_a_damaged_or_later_record_states_nothing(text):
    assert exposure.from_text(text) is None

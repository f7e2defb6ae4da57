"""A view is one fixed transform, wherever it is asked for."""

import os

import numpy as np
import OpenImageIO as oiio
import pytest
import trials
from PIL import Image

import tonewright
from tonewright import InputError, Scene, tonemap
from tonewright.image.rgb import linear_to_srgb
from tonewright.image.scene import StatedExposure
from tonewright.io.colorspace.names import BUILT_IN
from tonewright.io.colorspace.opencolorio import ACES_VIEW
from tonewright.jobs import convert
from tonewright.jobs.edits import SavedEdits
from tonewright.metrics.guards import luma
from tonewright.tone.look import Look
from tonewright.tone.view import pbr_neutral

LIGHT = np.exp2(np.random.default_rng(0).uniform(-8, 5, (48, 64, 3))).astype(np.float32)


def shown(light, **options):
    return 255 * tonemap(light, dtype=np.float32, **options)


def config_at(path, gamma=2.0):
    """Its sRGB display is not its first, and has a view that leads in a circle."""
    path.write_text(f"""ocio_profile_version: 2
roles: {{default: linear, scene_linear: linear}}
displays:
  Cinema: [!<View> {{name: Show Look, colorspace: linear}}]
  sRGB:
    - !<View> {{name: Show Look, colorspace: graded}}
    - !<View> {{name: Lifted, colorspace: lifted}}
    - !<View> {{name: Circle, colorspace: a}}
    - !<View> {{name: Lost, colorspace: lost}}
colorspaces:
  - !<ColorSpace> {{name: linear}}
  - !<ColorSpace>
    name: graded
    to_scene_reference: !<ExponentTransform> {{value: [{gamma}, {gamma}, {gamma}, 1]}}
  - !<ColorSpace>
    name: lifted
    from_scene_reference: !<MatrixTransform> {{offset: [0.2, 0.2, 0.2, 0]}}
  - !<ColorSpace> {{name: a, to_scene_reference: !<ColorSpaceTransform> {{src: b, dst: linear}}}}
  - !<ColorSpace> {{name: b, to_scene_reference: !<ColorSpaceTransform> {{src: a, dst: linear}}}}
  - !<ColorSpace> {{name: lost, from_scene_reference: !<FileTransform> {{src: gone.cube}}}}
""")
    return path


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return config_at(tmp_path_factory.mktemp("ocio") / "show.ocio")


@pytest.fixture
def run(cli, tmp_path):
    """Runs a command beside a.exr and b.exr, which holds four times the light."""
    for name, gain in (("a", 1), ("b", 4)):
        tonewright.write(tmp_path / f"{name}.exr", Scene(LIGHT * np.float32(gain)))

    def run(*arguments, status=0):
        result = cli(*arguments, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return result

    return run


def levels_from(path, expected):
    return np.abs(np.asarray(Image.open(path))[..., :3] - expected).max()


def test_pbr_neutral_keeps_base_colours_and_hues():
    base = np.random.default_rng(0).uniform(0.08, 0.8, (8, 8, 3)).astype(np.float32)
    assert np.allclose(pbr_neutral(base), base - 0.04, atol=1e-6)
    result = pbr_neutral(LIGHT)
    assert 0 <= result.min() < result.max() <= 1
    assert np.abs((np.cross(LIGHT, np.ones(3)) * result).sum(axis=2)).max() < 1e-4


@pytest.mark.parametrize(
    ("light", "expected"),
    [((0.04, 0.04, 0.04), (0.01, 0.01, 0.01)), ((4, 0, 0), (0.98345, 0.30636, 0.30636))],
)
def test_pbr_neutral_follows_its_equations_at_both_ends(light, expected):
    assert np.allclose(pbr_neutral(np.float32([[light]])), expected, atol=1e-4)


def test_pbr_neutral_gives_blenders_pictures(data):
    distances = [
        trials.delta_e(
            tonemap(tonewright.read(path), view="pbr-neutral"),
            np.asarray(Image.open(path.with_suffix(".png"))),
        ).mean()
        for path in data.glob("renders/*.exr")
    ]
    assert max(distances) < 1.5


def test_aces_is_what_opencolorio_shows():
    theirs = oiio.ImageBufAlgo.ociodisplay(
        oiio.ImageBuf(LIGHT), "sRGB - Display", ACES_VIEW, "lin_rec709", colorconfig=BUILT_IN
    )
    assert np.abs(shown(LIGHT, view="ACES") - 255 * theirs.get_pixels().clip(0, 1)).max() < 0.5


def test_a_view_comes_from_the_srgb_display_of_the_users_config(config, monkeypatch):
    expected = 255 * np.sqrt(LIGHT).clip(0, 1)
    assert np.abs(shown(LIGHT, view="show-look", ocio=config) - expected).max() < 0.5
    monkeypatch.setenv("OCIO", str(config))
    assert np.abs(shown(LIGHT, view="Show Look") - expected).max() < 0.5


@pytest.mark.parametrize("stops", [-3, 2])
def test_exposure_acts_before_the_view(stops):
    expected = 255 * linear_to_srgb(pbr_neutral(LIGHT * np.float32(2.0**stops)))
    assert np.abs(shown(LIGHT, view="pbr-neutral", exposure=stops) - expected).max() < 0.5


def test_a_view_takes_the_white_that_the_file_states():
    stated = Scene(LIGHT * np.float32(50), exposure=StatedExposure("camera", 50))
    picture = shown(stated, view="pbr-neutral", denoise=0)
    assert np.abs(picture - shown(LIGHT, view="pbr-neutral")).max() < 0.5


def test_controls_and_looks_still_act(room, tmp_path):
    light = room * np.float32(0.12 / np.median(room))
    plain = luma(shown(light, view="pbr-neutral"))
    dark, bright = plain < 60, plain > 235
    lifted = luma(shown(light, view="pbr-neutral", shadows=1)) - plain
    assert lifted[dark].mean() > 15 > 5 * lifted[bright].mean()
    (tmp_path / "grey.look").write_bytes(Look((0.2, 1.0), saturation=0).to_bytes())
    faded = shown(light, view="pbr-neutral", model=tmp_path / "grey.look")
    assert np.ptp(faded, axis=2).max() < 0.5
    assert faded.min() >= 51


def test_a_view_sees_straight_colour_and_leaves_alpha(config):
    alpha = np.broadcast_to(np.linspace(0, 1, 64, dtype=np.float32)[:, None], (48, 64, 1))
    light = LIGHT / 64
    picture = shown(np.dstack([light * alpha, alpha]), view="lifted", ocio=config)
    assert np.abs(picture[..., 3:] - 255 * alpha).max() < 0.5
    assert np.abs(picture[..., :3] - 255 * (light + 0.2))[:, 1:].max() < 0.5


def test_each_frame_is_shown_as_it_would_be_alone():
    frames = [LIGHT * np.float32(gain) for gain in (1, 4, 0, 0.1)]
    for frame, picture in zip(frames, tonewright.tonemap_frames(frames, view="aces"), strict=True):
        assert np.array_equal(picture, tonemap(frame, view="aces"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "agx"}, "choose from pbr-neutral, aces, or name a config with --ocio"),
        ({"view": "agx", "ocio": True}, "show.ocio: Show Look, Lifted, Circle, Lost"),
        ({"view": "circle", "ocio": True}, "crashes OpenColorIO at Circle"),
        ({"view": "lost", "ocio": True}, "cannot show Lost.*gone.cube"),
        ({"view": "aces", "operator": "unet"}, "does not go with unet"),
        ({"ocio": True}, "config of a view"),
    ],
)
def test_a_view_that_cannot_be_had_gets_one_line(options, message, config, capfd):
    with pytest.raises(InputError, match=message):
        tonemap(LIGHT, **options | ({"ocio": config} if "ocio" in options else {}))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("options", [[], ["--sequence"], ["--match", "a.exr"]])
def test_map_shows_a_streamed_file_through_the_view(run, config, tmp_path, monkeypatch, options):
    monkeypatch.setattr(convert, "STREAM_ABOVE_BYTES", 0)
    view = ["--view", "show look", "--ocio", config, "--exposure", "-2", "--format", "png"]
    assert "metered" not in run("map", "a.exr", "b.exr", *view, *options).stderr
    assert levels_from(tmp_path / "b_toned.png", 255 * np.sqrt(LIGHT).clip(0, 1)) < 1.2


def test_an_output_is_out_of_date_once_its_view_is_edited(run, tmp_path):
    command = ("map", "a.exr", "--view", "show look", "--ocio", config_at(tmp_path / "show.ocio"))
    run(*command)
    run(*command)
    os.utime(config_at(tmp_path / "show.ocio", gamma=2.4), (0, 1))
    assert "--overwrite" in run(*command, status=1).stderr


@pytest.mark.parametrize(
    ("edit", "options", "expected"),
    [
        ({"view": "aces"}, [], {"view": "aces"}),
        ({"view": "aces"}, ["--operator", "curve"], {"operator": "curve"}),
        ({"operator": "unet", "full_size": True}, ["--view", "aces"], {"view": "aces"}),
    ],
)
def test_a_saved_edit_holds_a_view_and_yields_to_the_command(
    run, tmp_path, edit, options, expected
):
    SavedEdits().save([tmp_path / "a.exr"], edit | {"exposure": 1})
    run("map", "a.exr", "--format", "png", *options)
    light = tonewright.read(tmp_path / "a.exr")
    assert levels_from(tmp_path / "a_toned.png", shown(light, exposure=1, **expected)) < 1.2


def test_a_lut_holds_the_view(run, tmp_path):
    run("map", "a.exr", "--view", "pbr-neutral", "--exposure", "-1", "-o", "a.cube")
    looked_up = oiio.ImageBufAlgo.ociofiletransform(
        oiio.ImageBuf(LIGHT), str(tmp_path / "a.cube"), colorconfig="ocio://default"
    )
    expected = shown(LIGHT, view="pbr-neutral", exposure=-1)
    assert np.abs(255 * looked_up.get_pixels() - expected).mean() < 1


def test_merge_shows_a_bracket_through_the_view(run, room, tmp_path):
    frames = [tmp_path / "dark.png", tmp_path / "bright.png"]
    for path, gain in zip(frames, (0.12, 0.48), strict=True):
        tonewright.write(path, linear_to_srgb((room * (gain / np.median(room))).clip(0, 1)))
    run("merge", *frames, "--stops", "2", "--view", "aces", "-o", "merged.png")
    merged = tonewright.merge(frames, stops=2)
    assert levels_from(tmp_path / "merged.png", shown(merged, view="aces")) < 1.2

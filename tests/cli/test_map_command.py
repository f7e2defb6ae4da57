import os
import shutil

import cv2
import numpy as np
import pytest

import tonewright
from tonewright.io.write.record import Record


@pytest.fixture
def scene(tmp_path, room):
    path = tmp_path / "scene.exr"
    tonewright.write(path, room[::2, ::2])
    return path


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def one_line(result, status, *words):
    assert result.returncode == status
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert all(str(word) in result.stderr for word in words), result.stderr


def test_the_default_output_sits_beside_the_input_and_spares_the_cameras_jpeg(cli, scene):
    camera = scene.with_suffix(".jpg")
    camera.write_bytes(b"the camera's own")
    result = cli("map", scene)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == f"{scene.with_name('scene_toned.jpg')}\n"
    assert names(scene.parent) == ["scene.exr", "scene.jpg", "scene_toned.jpg"]
    assert camera.read_bytes() == b"the camera's own"


def test_the_command_gives_the_librarys_picture(cli, scene, tmp_path):
    settings = {"exposure": -0.5, "contrast": 1.2, "detail": 1.5, "saturation": 0.7, "size": 100}
    settings |= {"highlights": -0.3, "shadows": 0.4, "warmth": 0.2}
    options = [f"--{name}={value}" for name, value in settings.items()]
    assert cli("map", scene, "-o", tmp_path / "out.png", "--depth=16", *options).returncode == 0
    written = cv2.imread(str(tmp_path / "out.png"), cv2.IMREAD_UNCHANGED)[..., ::-1]
    expected = tonewright.tonemap(tonewright.read(scene), dtype=np.uint16, **settings)
    assert np.array_equal(written, expected)


@pytest.mark.parametrize("extension", ["jpg", "png", "tif"])
def test_the_same_input_gives_the_same_bytes(cli, scene, tmp_path, extension):
    for folder in ("first", "second"):
        assert cli("map", scene, "-o", tmp_path / folder, "--format", extension).returncode == 0
    first, second = (tmp_path / each / f"scene.{extension}" for each in ("first", "second"))
    assert first.read_bytes() == second.read_bytes()
    assert os.fsencode(tmp_path) not in first.read_bytes()


def test_higher_quality_is_larger_and_closer(cli, scene, tmp_path):
    exact = tonewright.tonemap(tonewright.read(scene)).astype(int)
    paths = [tmp_path / f"{quality}.jpg" for quality in (30, 70, 98)]
    for path in paths:
        cli("map", scene, "-o", path, "--quality", path.stem)
    sizes = [path.stat().st_size for path in paths]
    errors = [np.abs(cv2.imread(str(path))[..., ::-1] - exact).mean() for path in paths]
    assert sizes[0] < sizes[1] < sizes[2]
    assert errors[0] > errors[1] > errors[2]


def test_a_finished_output_is_skipped_and_another_needs_overwrite(cli, scene):
    output = scene.with_name("scene_toned.jpg")
    cli("map", scene)
    made = output.stat()
    one_line(cli("map", scene), 0, "already done")
    one_line(cli("map", scene, "--exposure", 1), 1, output, "--overwrite")
    tonewright.write(scene, np.asarray(tonewright.read(scene))[::-1])
    one_line(cli("map", scene), 1, output, "--overwrite")
    assert output.stat().st_mtime_ns == made.st_mtime_ns
    assert cli("map", scene, "--exposure", 1, "--overwrite").returncode == 0
    record = Record.of_output(output)
    assert (record.source_name, record.settings["exposure"]) == ("scene.exr", 1)


def test_someone_elses_file_goes_only_when_named_and_with_overwrite(cli, scene, tmp_path):
    precious = tmp_path / "scene.jpg"
    precious.write_bytes(b"precious")
    one_line(cli("map", scene, "-o", tmp_path, "--overwrite"), 1, precious, "did not write")
    one_line(cli("map", scene, "-o", precious), 1, precious, "did not write")
    assert precious.read_bytes() == b"precious"
    assert cli("map", scene, "-o", precious, "--overwrite").returncode == 0
    assert Record.of_output(precious) is not None


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_an_input_is_never_replaced(cli, tmp_path, room, link):
    source = target = tmp_path / "scene.tif"
    cv2.imwrite(str(source), room, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    before = source.read_bytes()
    if link:
        link(source, target := tmp_path / "alias.tif")
    one_line(cli("map", source, "-o", target, "--overwrite"), 1, "never replaced")
    assert source.read_bytes() == target.read_bytes() == before


def test_a_folder_twice_does_not_map_its_own_outputs(cli, scene, tmp_path):
    shutil.copy(scene, tmp_path / "Tōkyō [bold] night.EXR")
    for clutter in ("scene.xmp", "._scene.exr", ".DS_Store"):
        (tmp_path / clutter).write_text("clutter")
    before = names(tmp_path)
    assert "2 written, 0 skipped, 0 failed" in cli("map", tmp_path).stderr
    assert "0 written, 2 skipped, 0 failed" in cli("map", tmp_path).stderr
    made = set(names(tmp_path)) - set(before)
    assert made == {"scene_toned.jpg", "Tōkyō [bold] night_toned.jpg"}


def test_a_wildcard_twice_does_not_either(cli, scene, tmp_path):
    for _ in range(2):
        assert cli("map", *tmp_path.iterdir()).returncode == 0
    assert names(tmp_path) == ["scene.exr", "scene_toned.jpg"]


def test_inputs_with_one_stem_get_their_own_outputs(cli, scene, tmp_path, room):
    (tmp_path / "take2").mkdir()
    others = [tmp_path / "scene.hdr", tmp_path / "take2/SCENE.exr"]
    for path in others:
        tonewright.write(path, room[::3, ::3])
    assert cli("map", *others, scene, scene, "-o", tmp_path / "out").returncode == 0
    sources = {path.name: Record.of_output(path).source_name for path in tmp_path.glob("out/*")}
    assert sources == {
        "scene.jpg": "scene.exr",
        "scene_hdr.jpg": "scene.hdr",
        "SCENE_exr.jpg": "SCENE.exr",
    }


def test_bad_files_are_named_and_the_rest_finish(cli, scene, tmp_path):
    content = scene.read_bytes()
    bad = {"empty.exr": b"", "cut.exr": content[: len(content) // 2], "a\nnote.hdr": b"hello"}
    for name, damaged in bad.items():
        (tmp_path / name).write_bytes(damaged)
    inputs = [tmp_path / name for name in (*bad, "missing.exr", "scene.exr")]
    result = cli("map", *inputs, "-o", tmp_path / "out")
    assert result.returncode == 1
    empty, cut, text, missing, summary = result.stderr.splitlines()
    assert "empty.exr" in empty and "is empty" in empty
    assert "cut.exr" in cut and "truncated" in cut
    assert "a\\nnote.hdr" in text and "not an image" in text
    assert "missing.exr" in missing and "No such file" in missing
    assert summary == "1 written, 0 skipped, 4 failed"
    assert names(tmp_path / "out") == ["scene.jpg"]


@pytest.mark.parametrize("name", ["a.tga/", "shoot.2024", "out.v2", "pictures.final"])
def test_a_folders_name_may_hold_a_dot(cli, scene, tmp_path, name):
    assert cli("map", scene, "--operator=curve", "-o", name, cwd=tmp_path).returncode == 0
    assert names(tmp_path / name) == ["scene.jpg"]


def test_an_empty_folder_is_an_error(cli, tmp_path):
    one_line(cli("map", tmp_path), 1, tmp_path, "no images")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--operator", "drago"], "natural"),
        (["--contrast", "7"], "contrast must be"),
        (["--depth", "16", "--format", "jpg"], "16 bits"),
        (["-o", "out.bmp"], "choose from"),
        (["-o", "a.tga"], "a.tga/ for a folder"),
        (["-o", "a.dpx"], "cannot write .dpx"),
        (["-o", "a.jp2"], "cannot write .jp2"),
        (["-o", "-"], "standard output"),
        (["-o", "out.png", "--format", "jpg"], "does not match"),
        (["-o", "out.png", "--gain-map"], "JPEG"),
        (["--headroom", "3"], "needs --gain-map"),
        (["--colorspace", "purple"], "purple"),
        (["other.exr", "-o", "out.jpg"], "must be a folder"),
    ],
)
def test_wrong_usage_has_status_2_and_writes_nothing(cli, scene, tmp_path, options, cause):
    one_line(cli("map", scene, *options, cwd=tmp_path), 2, cause)
    assert names(tmp_path) == ["scene.exr"]


def test_the_sample_is_saved_but_never_over_another_file(cli, tmp_path):
    assert cli("sample", tmp_path).returncode == cli("sample", tmp_path).returncode == 0
    light = np.asarray(tonewright.read(tmp_path / "sample.exr"))
    assert np.percentile(light, 99) > 100 * np.percentile(light, 1)
    (tmp_path / "sample.exr").write_text("mine")
    one_line(cli("sample", tmp_path), 1, "sample.exr")
    assert (tmp_path / "sample.exr").read_text() == "mine"


def test_an_output_is_not_done_once_its_colour_config_changes(cli, scene, tmp_path):
    def mapped(red, config):
        config.write_text(
            "ocio_profile_version: 2\n"
            "roles: {default: ACES2065-1, aces_interchange: ACES2065-1}\n"
            "displays: {screen: [!<View> {name: plain, colorspace: ACES2065-1}]}\n"
            "colorspaces:\n"
            "- !<ColorSpace> {name: ACES2065-1}\n"
            "- !<ColorSpace>\n"
            "  name: house\n"
            "  to_scene_reference: !<MatrixTransform>\n"
            f"    matrix: [{red}, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]\n"
        )
        return cli("map", scene, "--operator=curve", "--colorspace=house", "--ocio", config)

    assert mapped(1, tmp_path / "first.ocio").returncode == 0
    assert b"first.ocio" not in (tmp_path / "scene_toned.jpg").read_bytes()
    one_line(mapped(1, tmp_path / "moved.ocio"), 0, "already done")
    one_line(mapped(2, tmp_path / "changed.ocio"), 1, "--overwrite")


@pytest.mark.parametrize("option", [["--view", "aces"], ["--operator", "curve"]])
def test_merge_names_the_given_option_that_radiance_cannot_follow(cli, tmp_path, option):
    done = cli("merge", "a.jpg", "b.jpg", *option, "-o", "a.exr", cwd=tmp_path)
    expected = f"tonewright: {option[0]} is for pictures; .exr keeps the radiance\n"
    assert (done.returncode, done.stderr) == (2, expected)

"""Colour spaces that an OpenColorIO config defines."""

import os
from pathlib import Path

import input_files as files
import numpy as np
import OpenImageIO as oiio
import pytest
from input_files import TO_ACESCG, TO_AP0, codes, image, light, saved
from numpy.testing import assert_allclose

from tonewright import InputError, read
from tonewright.io.colorspace.names import BUILT_IN
from tonewright.io.read.reader import colorspace_digest

DIM = light(peak=1)


def config_at(path, gamma=2.0):
    """A studio's config, which reaches Rec. 709 only through its ACES role."""
    matrix = np.eye(4)
    matrix[:3, :3] = TO_AP0 @ np.linalg.inv(TO_ACESCG)
    to_aces = f"!<MatrixTransform> {{matrix: {matrix.ravel().tolist()}}}"
    curve = f"!<ExponentTransform> {{value: [{gamma}, {gamma}, {gamma}, 1]}}"
    spaces = {"linear": [to_aces], "Show Plate": [curve, to_aces], "graded": [to_aces, curve]}
    path.write_text(
        "ocio_profile_version: 2\n"
        "roles: {default: master, aces_interchange: master, scene_linear: linear}\n"
        "colorspaces:\n  - !<ColorSpace> {name: master}\n"
        "  - !<ColorSpace> {name: Non-Color, isdata: true}\n"
        + "".join(
            f"  - !<ColorSpace> {{name: {name}, "
            f"to_scene_reference: !<GroupTransform> {{children: [{', '.join(steps)}]}}}}\n"
            for name, steps in spaces.items()
        )
    )
    return path


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return config_at(tmp_path_factory.mktemp("ocio") / "config.ocio")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("linear", 9 * DIM @ TO_ACESCG.T),
        ("Non-Color", 9 * DIM),
        ("scene_linear", 9 * DIM @ TO_ACESCG.T),
        ("show plate", np.sqrt(9 * DIM @ TO_ACESCG.T)),
        ("graded", np.sqrt(9 * DIM @ TO_AP0.T) @ np.linalg.inv(TO_AP0).T @ TO_ACESCG.T),
    ],
)
def test_a_space_from_the_users_config(tmp_path, config, name, values):
    scene = read(image(tmp_path / "a.exr", values), colorspace=name, ocio=config)
    assert_allclose(scene.rgb, 9 * DIM, rtol=2e-3)


def test_the_environments_config_adds_names_and_changes_none(tmp_path, config, monkeypatch):
    path = saved(tmp_path / "a.png", files.png(codes(np.sqrt(DIM @ TO_ACESCG.T), 16)))
    plain = read(path, colorspace="linear").rgb
    monkeypatch.setenv("OCIO", str(config))
    assert_allclose(read(path, colorspace="Show Plate").rgb, DIM, rtol=2e-3)
    assert_allclose(read(path, colorspace="linear").rgb, plain)


@pytest.mark.parametrize(
    ("name", "grey_signal"),
    [("S-Log3", 420 / 1023), ("S-Log3 S-Gamut3", 420 / 1023), ("LogC", 0.391), ("V-Log", 0.4233)],
)
def test_camera_logs_put_their_makers_grey_at_18_percent(tmp_path, name, grey_signal):
    for shape in ((4, 4), (4, 4, 3)):
        path = saved(tmp_path / "a.png", files.png(codes(np.full(shape, grey_signal), 16)))
        assert_allclose(read(path, colorspace=name).rgb, 0.18, rtol=2e-3)


def test_a_built_in_config_is_found_by_its_address_given_as_a_path(tmp_path):
    path = image(tmp_path / "a.exr", light())
    through = read(path, colorspace="ACEScg", ocio=Path("ocio://default")).rgb
    assert_allclose(through, read(path, colorspace="acescg").rgb, atol=1e-3 * through.max())


def test_a_camera_logs_gamut(tmp_path):
    # From Panasonic's V-Log/V-Gamut reference manual.
    to_rec709 = [
        [1.806576, -0.695697, -0.110879],
        [-0.170090, 1.305955, -0.135865],
        [-0.025206, -0.154468, 1.179674],
    ]
    scene = light(peak=20)
    signal = 0.241514 * np.log10(scene @ np.linalg.inv(to_rec709).T + 0.00873) + 0.598206
    assert_allclose(read(image(tmp_path / "a.exr", signal), colorspace="v-log").rgb, scene, 3e-3)


def test_every_interop_id_of_the_built_in_config_is_read(tmp_path):
    built_in, values = oiio.ColorConfig(BUILT_IN), 0.2 + 0.4 * light(4, 6, peak=1)
    ids = {built_in.get_color_interop_id(name): name for name in built_in.getColorSpaceNames()}
    assert "ocio:lin_awg4_scene" in ids
    for interop_id, name in ids.items():
        found = read(image(tmp_path / "a.exr", values, colorInteropID=interop_id)).rgb
        if interop_id.endswith("_scene"):
            expected = oiio.ImageBufAlgo.colorconvert(
                oiio.ImageBuf(values), name, "lin_rec709_scene", False, colorconfig=BUILT_IN
            ).get_pixels()
        else:
            expected = read(tmp_path / "a.exr", colorspace=name).rgb
        assert_allclose(found, expected, atol=2e-3 * expected.max(), err_msg=name)


@pytest.mark.parametrize("ocio", [None, "ocio://default"])
@pytest.mark.parametrize(
    ("theirs", "ours"), [("Rec.2100-PQ - Display", "pq"), ("st2084_p3d65_display", "pq_p3d65")]
)
def test_a_configs_pq_display_equals_pq(tmp_path, theirs, ours, ocio):
    path = saved(tmp_path / "a.png", files.png(codes(DIM, 16)))
    scene = read(path, colorspace=theirs, ocio=ocio)
    assert_allclose(scene.rgb, read(path, colorspace=ours).rgb)
    assert scene.exposure.kind == "display"


def test_a_circle_of_transforms_is_refused(tmp_path, capfd):
    path = config_at(tmp_path / "circle.ocio")
    path.write_text(
        path.read_text()
        + "".join(
            f"  - !<ColorSpace> {{name: {name}, "
            f"to_scene_reference: !<ColorSpaceTransform> {{src: {other}, dst: master}}}}\n"
            for name, other in (("hen", "egg"), ("egg", "hen"))
        )
    )
    with pytest.raises(InputError, match=r"circle\.ocio.*hen"):
        read("a.exr", colorspace="hen", ocio=path)
    assert capfd.readouterr() == ("", "")


def test_the_digest_follows_what_the_config_means(tmp_path, config):
    path = config_at(tmp_path / "copy.ocio")
    assert colorspace_digest("show plate", path) == colorspace_digest("show plate", config)
    os.utime(config_at(path, gamma=2.05), (0, 1))
    assert colorspace_digest("show plate", path) != colorspace_digest("show plate", config)
    assert colorspace_digest("acescg") == ""


def test_a_wrong_name_or_config_is_named(tmp_path, config, capfd):
    with pytest.raises(InputError, match=r"v-log.*Show Plate"):
        read("a.exr", colorspace="plate", ocio=config)
    for wrong in (tmp_path / "gone.ocio", saved(tmp_path / "bad.ocio", b"a: b: c")):
        with pytest.raises(InputError, match=wrong.name):
            read("a.exr", colorspace="linear", ocio=wrong)
    assert capfd.readouterr() == ("", "")

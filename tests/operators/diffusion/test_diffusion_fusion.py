"""Visible and near-infrared fusion, and `tonewright fuse`."""

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import tonewright
from tonewright.cli import app
from tonewright.image.rows import whole
from tonewright.metrics.guards import luma, octave_noise
from tonewright.operators.diffusion import fusion


def fuse(visible, infrared, operator):
    return whole(fusion.fuse(visible, infrared[..., 1].copy(), operator))


def blurred(image, sigma):
    return cv2.GaussianBlur(image, (0, 0), sigma)


def detail(image):
    return luma(image) - blurred(luma(image), 2)


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def hazy_pair(size=192):
    """Haze hides the top third from the eye, and the bottom third is blank in the infrared."""
    texture = 0.1 * octave_noise(size, size, np.random.default_rng(0))
    rows = np.arange(size)[:, None] / size
    visible = np.array([0.4, 0.5, 0.65]) + (texture * (rows > 2 / 3))[..., None]
    infrared = np.dstack([0.7 + texture * (rows < 1 / 3)] * 3)
    return visible.clip(0, 1).astype(np.float32), infrared.clip(0, 1).astype(np.float32)


@pytest.mark.parametrize("size", [192, 500])
def test_infrared_detail_appears_in_the_visible_colours(quick, size):
    visible, infrared = hazy_pair(size)
    fused = fuse(visible, infrared, quick())
    haze, rest = slice(size // 4), slice(size // 2, None)
    assert likeness(detail(fused)[haze], detail(infrared)[haze]) > 0.8
    assert detail(fused)[haze].std() > 0.4 * detail(infrared)[haze].std()
    assert 255 * np.abs(fused - visible)[rest].max() < 1
    assert 255 * np.abs(blurred(fused - visible, size / 12)).max() < 2
    unclipped = ((fused > 0) & (fused < 1)).all(axis=2)
    assert unclipped.mean() > 0.99
    assert 255 * np.ptp(fused - visible, axis=2)[unclipped].max() < 0.01


def test_texture_that_the_infrared_reverses_keeps_its_sign(quick):
    _, infrared = hazy_pair()
    visible = 0.5 - 0.3 * (infrared - 0.7)
    fused = fuse(visible, infrared, quick())
    assert likeness(detail(fused)[:48], detail(visible)[:48]) > 0.8


@pytest.mark.parametrize(
    ("name", "hidden"), [("knoll", np.s_[150:190, 70:150]), ("teapot", np.s_[110:330, 125:175])]
)
def test_the_sample_pairs(quick, data, name, hidden):
    visible, infrared = (
        cv2.imread(str(data / f"formats/rgb_nir/{name}_{kind}.png"))[..., ::-1] / np.float32(255)
        for kind in ("rgb", "nir")
    )
    fused = fuse(visible, infrared, quick(512, steps=2))
    before, after = (
        likeness(detail(x)[hidden], detail(infrared)[hidden]) for x in (visible, fused)
    )
    assert after > before + 0.1
    assert 255 * np.abs(blurred(fused - visible, 16)).mean() < 1


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, picture in zip(("rgb.png", "nir.png"), hazy_pair(), strict=True):
        tonewright.write(name, picture)
    options = ["--steps", "2"]
    return lambda *arguments: CliRunner().invoke(
        app, ["fuse", *arguments, *options], catch_exceptions=False
    )


def test_the_command_follows_the_rules_of_map(run, tmp_path):
    assert run("rgb.png", "nir.png").stdout == "rgb_toned.jpg\n"
    assert detail(cv2.imread("rgb_toned.jpg"))[:48].std() > 3
    assert "already done" in run("rgb.png", "nir.png").stderr
    written = (tmp_path / "rgb_toned.jpg").read_bytes()
    assert "--overwrite" in run("rgb.png", "nir.png", "--seed", "1").stderr
    assert (tmp_path / "rgb_toned.jpg").read_bytes() == written
    assert run("rgb.png", "nir.png", "--seed", "1", "--overwrite").exit_code == 0
    assert "never replaced" in run("rgb.png", "nir.png", "-o", "nir.png", "--overwrite").stderr
    assert run("rgb.png", "nir.png", "-o", "out/", "--depth", "16").stdout == "out/rgb.png\n"
    assert cv2.imread("out/rgb.png", cv2.IMREAD_UNCHANGED).dtype == np.uint16


def test_the_visible_alpha_is_kept(run):
    visible, _ = hazy_pair()
    tonewright.write("rgba.png", np.dstack([visible, np.full((192, 192), 0.6, np.float32)]))
    assert run("rgba.png", "nir.png", "-o", "out.png", "--depth", "16").exit_code == 0
    before, after = (cv2.imread(name, cv2.IMREAD_UNCHANGED) for name in ("rgba.png", "out.png"))
    assert np.abs(after.astype(int) - before)[100:].max() < 256


def test_bad_input_gets_one_line_and_no_file(run, tmp_path):
    tonewright.write("small.png", np.zeros((40, 60), np.uint8))
    tonewright.write("scene.exr", np.full((192, 192, 3), 9, np.float32))
    for visible, infrared, cause in [
        ("rgb.png", "small.png", "the visible is 192x192 and the infrared 60x40"),
        ("rgb.png", "missing.png", "missing.png: No such file"),
        ("scene.exr", "nir.png", "is an HDR image"),
    ]:
        result = run(visible, infrared, "-o", "out.png")
        assert result.exit_code == 1
        assert cause in result.stderr
        assert result.stderr.count("\n") == 1
    assert run("rgb.png", "nir.png", "-o", "out.exr").exit_code == 2
    assert not list(tmp_path.glob("out*"))


def test_rows_are_the_same_however_they_are_asked_for(quick):
    visible, infrared = hazy_pair(500)
    rows = fusion.fuse(visible, infrared[..., 1].copy(), quick(steps=1))
    pieces = np.concatenate([rows[top : top + 7] for top in range(0, 500, 7)])
    assert np.abs(pieces - rows[:]).max() < 1e-6

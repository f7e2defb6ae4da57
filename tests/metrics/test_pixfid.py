import json
import os
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from scipy.linalg import sqrtm

from tonewright import FileError, InputError, TonewrightError, write
from tonewright.metrics import pixfid
from tonewright.metrics.pixfid import BLOCKS, MAX_POOL, MEAN_POOL, Inception, Reference


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """A network with Inception's layers, 6 channels wide and random."""
    rng, tensors, block_inputs = np.random.default_rng(0), {}, 3
    for prefix, branches in BLOCKS.items():
        outputs = 0
        for layers in branches:
            inputs = block_inputs
            for name in (prefix + each for each in layers if each not in (MAX_POOL, MEAN_POOL)):
                side = 1 if "1x1" in name else 3
                kernel = rng.standard_normal((6, inputs, side, side))
                tensors[f"{name}.conv.weight"] = kernel * np.sqrt(2 / kernel[0].size)
                parts = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
                tensors |= {f"{name}.bn.{part}": np.full(6, value) for part, value in parts.items()}
                inputs = 6
            outputs += inputs
        block_inputs = outputs
    path = tmp_path_factory.mktemp("inception") / "model.safetensors"
    save_file({name: tensor.astype(np.float32) for name, tensor in tensors.items()}, path)
    return path


def draw(rng, pictures, shift=0.0):
    """Features in which the cells of one picture resemble each other."""
    return shift + rng.standard_normal((pictures, 1, 4)) + rng.standard_normal((pictures, 16, 4))


def test_the_published_network_gives_timms_features(data):
    """The values are from timm 1.0.32: forward_preaux, then adaptive average pooling to 8x8."""
    noise = np.random.default_rng(0).integers(0, 256, (319, 319, 3), dtype=np.uint8)
    picture = noise // 4 + np.linspace(0, 190, 319).astype(np.uint8)[:, None, None]
    features = Inception()(picture)
    assert features.shape == (64, 768)
    cells, channels = features[::21].mean(axis=1), features.mean(axis=0)[::192]
    assert cells == pytest.approx([0.217316, 0.054182, 0.040318, 0.141977], abs=1e-5)
    assert channels == pytest.approx([0.034797, 0.028365, 0.049924, 0.099467], abs=1e-5)


@given(st.integers(1, 5), st.integers(2, 24), st.integers(0, 99))
def test_the_distance_is_frechets(pictures, channels, seed):
    rng = np.random.default_rng(seed)
    ours = 1 + rng.standard_normal((pictures, 8, channels)) @ rng.random((channels, channels))
    theirs = rng.standard_normal((20, 8, channels))
    a, b = (each.reshape(-1, channels) for each in (ours, theirs))
    cov_a, root_b = np.cov(a.T), sqrtm(np.cov(b.T))
    shared = np.linalg.svdvals((a - a.mean(0)) @ root_b).sum() / np.sqrt(len(a) - 1)
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(cov_a + np.cov(b.T)) - 2 * shared
    assert Reference(theirs).pixfid(ours, 0).pixfid == pytest.approx(expected, rel=1e-5)


def test_a_shift_costs_its_squared_length():
    features = draw(np.random.default_rng(0), 10)
    assert Reference(features).pixfid(features).pixfid == pytest.approx(0, abs=1e-9)
    assert Reference(features).pixfid(features + 3).pixfid == pytest.approx(4 * 3**2)


def test_the_interval_matches_the_spread_between_fresh_sets():
    rng = np.random.default_rng(0)
    reference = Reference(draw(rng, 200))
    results = np.array([reference.pixfid(draw(rng, 20, shift=1)) for _ in range(60)])
    values, lows, highs = results.T
    assert np.mean((lows < values.mean()) & (values.mean() < highs)) >= 0.85
    assert np.mean(highs - values) == pytest.approx(1.96 * values.std(), rel=0.25)


def test_the_interval_repeats_and_one_picture_has_none():
    rng = np.random.default_rng(0)
    reference, features = Reference(draw(rng, 20)), draw(rng, 5)
    assert reference.pixfid(features) == reference.pixfid(features)
    assert reference.pixfid(features[:1])[1:] == (None, None)


def test_washed_out_pictures_are_further_from_photographs(weights, photograph):
    photographs, unseen = ([photograph(seed=seed + k) for k in range(4)] for seed in (0, 10))
    washed = [cv2.GaussianBlur(each, (0, 0), 5) // 4 + 190 for each in unseen]
    near, far = (pixfid(each, photographs, weights=weights) for each in (unseen, washed))
    assert near.high < far.low


def test_the_border_pixel_type_and_layout_do_not_count(weights, photograph):
    describe, grey = Inception(weights), photograph()[..., 1]
    framed = np.pad(grey[10:-10, 10:-10], 10)
    assert describe(grey).shape[0] == 64
    for same in (framed, grey / 255, np.dstack([grey.astype(np.uint16) * 257] * 3)):
        assert describe(same) == pytest.approx(describe(grey), abs=1e-4)


def test_bad_input_is_named(weights, photograph, tmp_path):
    with pytest.raises(InputError, match="at least one picture"):
        pixfid([], [photograph()], weights=weights)
    with pytest.raises(InputError, match="over 20 pixels"):
        Inception(weights)(photograph(20, 50))
    (tmp_path / "cut.safetensors").write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(FileError, match="not the weights"):
        Inception(tmp_path / "cut.safetensors")


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(TonewrightError, match=r"pip install .*tonewright\[fid\]"):
        Inception()


@pytest.fixture
def comparing(tmp_path, photograph):
    """The start of a command that compares three scenes with four photographs."""
    for folder in ("hdr", "photographs"):
        (tmp_path / folder).mkdir()
    for seed in range(3):
        write(tmp_path / f"hdr/{seed}.exr", np.exp(photograph(seed=seed) / np.float32(40)))
    for seed in range(4):
        write(tmp_path / f"photographs/{seed}.png", photograph(seed=10 + seed))
    options = ["-o", tmp_path / "report.html", "--reference", tmp_path / "photographs"]
    return ["compare", tmp_path / "hdr", "--operator", "curve", *options]


def test_compare_reports_pixfid_with_its_interval(cli, comparing, weights, tmp_path):
    done = cli(*comparing, "--inception-weights", weights, "--json")
    assert (done.returncode, done.stderr) == (0, "")
    table = json.loads(done.stdout)
    low, value, high = (table["means"]["curve"][f"pixfid{end}"] for end in ("_low", "", "_high"))
    assert table["reference_photographs"] == 4
    assert 0 <= low < value < high
    assert f"({low:.2f} to {high:.2f})" in (tmp_path / "report.html").read_text("utf-8")


def test_compare_offline_says_how_to_give_the_weights(cli, comparing, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = cli(*comparing, env=os.environ | offline)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "--inception-weights" in line

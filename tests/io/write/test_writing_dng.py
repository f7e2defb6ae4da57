import shutil
import subprocess

import numpy as np
import pytest
import rawpy
import tifffile
from numpy.testing import assert_allclose

from tonewright import read, write
from tonewright.image.scene import Scene, StatedExposure
from tonewright.io.metadata import exif
from tonewright.io.metadata.ifd import Field, to_block
from tonewright.io.write.record import read_record

COLOURS = np.array([[0.8, 0.1, 0.1], [0.1, 0.6, 0.2], [0.1, 0.2, 0.7], [1, 1, 1]], np.float32)


def swatches(height, width):
    return COLOURS[np.arange(width) * 4 // width] * np.ones((height, 1, 1), np.float32)


@pytest.mark.parametrize(
    "exposure", [None, StatedExposure("camera", 2.5, 100.0), StatedExposure("render")]
)
def test_light_and_exposure_come_back_in_their_unit(tmp_path, exposure):
    light = swatches(270, 300) * np.geomspace(1e-4, 1e4, 270, dtype=np.float32)[:, None, None]
    light[0, 0] = -0.1, 1, 0.5
    write(tmp_path / "a.dng", Scene(light, exposure=exposure))
    scene = read(tmp_path / "a.dng")
    assert (np.abs(scene.rgb - light) / light.max(axis=2, keepdims=True)).max() < 0.002
    stated = [each and (each.kind, each.white, each.nits) for each in (scene.exposure, exposure)]
    assert stated[0] == stated[1]


@pytest.mark.parametrize("light", [np.zeros((1, 1, 3)), np.full((3, 2), 7.0), swatches(5, 8)])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_small_black_and_grey_images(tmp_path, light, dtype):
    write(tmp_path / "a.dng", light.astype(dtype))
    expected = np.broadcast_to(np.atleast_3d(light), (*light.shape[:2], 3))
    assert_allclose(read(tmp_path / "a.dng").rgb, expected, rtol=0.01)


@pytest.mark.parametrize("shape", [(24, 40), (256, 256), (100, 600), (530, 700)])
def test_libraw_gives_the_colours(tmp_path, shape):
    write(tmp_path / "a.dng", swatches(*shape) * 500)
    with rawpy.imread(str(tmp_path / "a.dng")) as raw:
        codes = raw.postprocess(
            gamma=(1, 1), output_bps=16, no_auto_bright=True, use_camera_wb=True
        )
    assert_allclose(codes / codes.max(), swatches(*shape), atol=0.002)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("darktable-cli"), reason="darktable is not installed")
def test_darktable_gives_the_colours(tmp_path):
    write(tmp_path / "a.dng", swatches(96, 128) * 500)
    command = "darktable-cli a.dng a.tif --icc-type LIN_REC709 --core --configdir . --cachedir ."
    for setting in ("plugins/darkroom/workflow=none", "plugins/imageio/format/tiff/bpp=32"):
        command += f" --conf {setting}"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    colours = tifffile.imread(tmp_path / "a.tif")[48, 16::32]
    assert_allclose(colours / colours.max(), COLOURS, atol=0.01)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("darktable-cli"), reason="darktable is not installed")
@pytest.mark.parametrize("lamp", [8, 5000])
def test_darktable_opens_mid_grey_as_mid_grey_beside_a_lamp(tmp_path, lamp):
    light = np.full((96, 128, 3), 0.18, np.float32)
    light[:8, :8] = lamp
    write(tmp_path / "a.dng", Scene(light, exposure=StatedExposure("render")))
    command = "darktable-cli a.dng a.tif --core --configdir . --cachedir ."
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    assert 105 < np.median(tifffile.imread(tmp_path / "a.tif")) < 165


def test_baseline_exposure_brings_white_to_the_white_level(tmp_path):
    write(tmp_path / "a.dng", Scene(swatches(8, 8) * 40, exposure=StatedExposure("camera", 5)))
    with tifffile.TiffFile(tmp_path / "a.dng") as file:
        tags, brightest = file.pages.first.tags, float(file.asarray().max())
        gain = 2 ** np.divide(*tags["BaselineExposure"].value)
        assert brightest / tags["WhiteLevel"].value[0] * gain == pytest.approx(40 / 5, rel=0.002)


def test_the_camera_and_the_record_are_kept(tmp_path):
    block = to_block({exif.MAKE: Field.of_text("Maker"), exif.MODEL: Field.of_text("One")})
    write(
        tmp_path / "a.dng",
        Scene(swatches(8, 8), metadata={"exif": block}),
        record={"note": "Ours 1"},
    )
    assert exif.parse(read(tmp_path / "a.dng").metadata["exif"])[exif.MODEL].text == "One"
    assert read_record(tmp_path / "a.dng")["note"] == "Ours 1"

"""Files from real cameras and tools."""

import imagecodecs
import numpy as np
import pytest
import rawpy
from numpy.testing import assert_allclose, assert_array_equal

from tonewright import FileError, read, tonemap


@pytest.fixture
def samples(data):
    return data / "formats"


def luminance(rgb):
    return np.maximum(rgb.astype(np.float32) @ np.float32([0.2126, 0.7152, 0.0722]), 1e-4)


def test_xyz_and_rec709_give_one_picture(samples):
    xyz, rec709 = (tonemap(read(samples / f"exr/{name}.exr")) for name in ("XYZ", "Rec709"))
    assert np.abs(xyz.astype(int) - rec709).max() <= 2


def test_luminance_and_chroma_match_rgb(samples):
    chroma, rgb = (np.asarray(read(samples / f"exr/Rec709{end}.exr")) for end in ("_YC", ""))
    assert np.median(np.abs(chroma - rgb) / (rgb + 1e-3)) < 0.02


def test_every_exr_is_finite_and_deep_is_named(samples):
    for path in (samples / "exr").iterdir():
        if "deep" in path.name:
            with pytest.raises(FileError, match="deep EXR"):
                read(path)
        else:
            assert np.isfinite(read(path).rgb).all()


def test_display_windows(samples):
    plain, padded, outside = (read(samples / f"exr/t0{number}.exr").rgb for number in (1, 7, 9))
    assert_array_equal(padded, np.pad(plain, ((40, 31), (40, 41), (0, 0))))
    assert outside.shape == (300, 200, 3) and not outside.any()


def test_radiance_stored_by_columns(samples, data):
    columns = read(samples / "rgbe/groveC_plusX_plusY.hdr").rgb
    assert_array_equal(columns, np.rot90(read(data / "hdr/test/groveC.hdr").rgb))


@pytest.mark.parametrize(
    ("name", "headroom"),
    [
        ("gainmap/apple_gainmap_new.jpg", 4.54),
        ("gainmap/paris_exif_xmp_gainmap_littleendian.jpg", 2**3.7),
        ("gainmap/seine_sdr_gainmap_srgb.jpg", 2.8),
        ("heic/pug.heic", 2**1.8),
    ],
)
def test_gain_maps_brighten_within_their_headroom(samples, name, headroom):
    hdr, base = (luminance(read(samples / name, layer=each).rgb[::4]) for each in (None, "base"))
    assert base.max() < 1.001 < hdr.max()
    assert 1.2 < (hdr / base)[base > 0.1].max() <= headroom


def test_ultra_hdr_matches_libultrahdr(samples):
    path = samples / "gainmap/ultrahdr_05.jpg"
    # libultrahdr answers in the base picture's gamut, Display P3.
    theirs = imagecodecs.ultrahdr_decode(path.read_bytes())[::8, ::8, :3] @ [0.229, 0.6917, 0.0793]
    ratio = luminance(read(path).rgb[::8, ::8]) / np.maximum(theirs, 1e-4)
    assert_allclose(np.percentile(ratio, [1, 50, 99]), 1, atol=0.03)


@pytest.mark.parametrize("name", ["seine_sdr_gainmap_srgb.jpg", "seine_sdr_gainmap_srgb.avif"])
def test_gain_maps_match_the_same_photograph_in_pq(samples, name):
    pq = luminance(read(samples / "pq_hlg/seine_hdr_rec2020.avif").rgb)
    ratio = luminance(read(samples / "gainmap" / name).rgb) / pq
    assert np.median(ratio[pq > 1]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("name", ["hdr_room.png", "pq_gradient.jxl"])
def test_pq_and_hlg_pass_sdr_white(samples, name):
    assert read(samples / "pq_hlg" / name).rgb.max() > 3


def test_dng_matches_libraws_own_linear_srgb(samples):
    path = samples / "raw/colorchart.dng"
    with rawpy.imread(str(path)) as raw:
        settings = {"no_auto_bright": True, "adjust_maximum_thr": 0, "use_camera_wb": True}
        theirs = raw.postprocess(gamma=(1, 1), output_bps=16, **settings) / 65535
    assert np.median(np.abs(read(path).rgb - theirs)) < 1e-4


@pytest.mark.parametrize(
    ("name", "control"),
    [
        ("screenshot.jxr", "control_cicp.png"),
        ("pq_icc_adobe.tif", "control_cicp.png"),
        ("pq_icc_curve.tif", "control_cicp.png"),
        ("sony_range.hif", "control_sony.hif"),
        ("hdr_pq_preview.cr3", "control_preview.cr3"),
        ("jxl10_white65535.dng", "jxl16stream_10tag.dng"),
        ("int32_pred34892.dng", "int32_pred2.dng"),
    ],
)
def test_an_odd_file_gives_the_light_of_its_plain_twin(data, name, control):
    odd, plain = (read(data / "faults" / each) for each in (name, control))
    assert_allclose(odd.rgb, plain.rgb, atol=1e-3 * plain.rgb.max())
    assert odd.exposure.kind == plain.exposure.kind

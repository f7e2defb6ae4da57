import struct
import zlib

import imagecodecs
import input_files as files
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from input_files import ACESCG, TO_ACESCG, TO_P3, TO_XYZ, codes, image, light, saved
from numpy.testing import assert_allclose, assert_array_equal

from tonewright import FileError, InputError, read, tonemap
from tonewright.io.colorspace import primaries, transfer
from tonewright.io.colorspace.names import NAMES, from_name
from tonewright.io.read.reader import check_colorspace

LIGHT, DIM = light(), light(peak=1)


@pytest.mark.parametrize(
    ("matrix", "tags"),
    [
        (TO_ACESCG, {"chromaticities": ACESCG}),
        (TO_ACESCG, {"colorInteropID": "lin_ap1_scene"}),
        (TO_ACESCG, {"colorInteropID": "studio:working", "chromaticities": ACESCG}),
        (files.TO_AP0, {"colorInteropID": "lin_ap0_scene"}),
        (files.TO_REC2020, {"colorInteropID": "lin_rec2020_scene", "chromaticities": ACESCG}),
        (TO_XYZ, {"chromaticities": (1.0, 0, 0, 1, 0, 0, 1 / 3, 1 / 3)}),
        (np.eye(3), {"colorInteropID": "unknown"}),
    ],
)
def test_an_exr_copy_in_another_space_gives_the_same_picture(tmp_path, matrix, tags):
    scene = read(image(tmp_path / "a.exr", LIGHT @ matrix.T, dtype="half", **tags))
    assert_allclose(scene.rgb, LIGHT, rtol=4e-3)
    assert np.abs(tonemap(scene, "curve").astype(int) - tonemap(LIGHT, "curve")).max() <= 2


def test_colours_outside_rec709_keep_their_negative_channels(tmp_path):
    green = np.full((2, 2, 3), [0, 1, 0])
    scene = read(image(tmp_path / "a.exr", green, chromaticities=ACESCG))
    assert_allclose(scene.rgb[0, 0], np.linalg.inv(TO_ACESCG)[:, 1], atol=1e-4)


def test_colorspace_overrules_the_file(tmp_path):
    path = image(tmp_path / "a.exr", LIGHT @ TO_ACESCG.T, colorInteropID="studio:log")
    with pytest.raises(FileError, match=r"'studio:log'.*--colorspace"):
        read(path)
    for name in ("ACEScg", "lin_ap1_scene"):
        assert_allclose(read(path, colorspace=name).rgb, LIGHT, rtol=1e-4)
    path = saved(tmp_path / "a.png", files.png(codes(DIM, 16), cICP=bytes([9, 16, 0, 1])))
    assert_allclose(read(path, colorspace="linear").rgb, DIM, atol=1e-5)


def test_a_wrong_colorspace_lists_the_right_ones():
    for name in NAMES:
        check_colorspace(name)
    with pytest.raises(InputError, match=", ".join(NAMES)):
        check_colorspace("aces-gc")


@pytest.mark.parametrize(
    ("matrix", "header"),
    [
        (TO_XYZ, "FORMAT=32-bit_rle_xyze"),
        (TO_ACESCG, "PRIMARIES= " + " ".join(map(str, ACESCG))),
        (np.eye(3), "PRIMARIES=0 0 0 0 0 0 0 0"),
    ],
)
def test_radiance_colour_spaces(tmp_path, matrix, header):
    path = saved(tmp_path / "a.hdr", files.radiance(LIGHT @ matrix.T, header=header))
    assert_allclose(read(path).rgb @ matrix.T, LIGHT @ matrix.T, rtol=0.025)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIC"])
def test_icc_profiles(tmp_path, kind):
    values, profile = codes((DIM @ TO_P3.T) ** (1 / 1.8)), files.icc(gamma=1.8)
    options = {"lossless": True, "quality": 100, "subsampling": "4:4:4"}
    if kind == "HEIC":
        data = files.heic(values, icc_profile=profile)
    else:
        data = files.pillow(values, kind, icc_profile=profile, **options)
    assert_allclose(read(saved(tmp_path / "a", data)).rgb, DIM, atol=0.02)


@pytest.mark.parametrize(("gamma", "scene"), [(1.0, LIGHT), (2.2, LIGHT), (2.2, DIM)])
def test_float_tiff_with_a_profile(tmp_path, gamma, scene):
    values = (scene @ TO_P3.T) ** (1 if scene is LIGHT else 1 / gamma)
    data = files.tiff(values.astype("f4"), iccprofile=files.icc(gamma=gamma))
    assert_allclose(read(saved(tmp_path / "a.tif", data)).rgb, scene, rtol=2e-3)


def test_a_grey_profile(tmp_path):
    profile = imagecodecs.cms_profile("gray", gamma=1.8)
    data = files.tiff(codes(DIM[..., 1] ** (1 / 1.8), 16), iccprofile=profile)
    assert_allclose(read(saved(tmp_path / "a.tif", data)).rgb, DIM[..., [1, 1, 1]], atol=1e-3)


def profile_with(name, content):
    """A Display P3 profile in which this tag replaces the description."""
    profile = bytearray(files.icc())
    assert profile[132:136] == b"desc"
    profile[132:144] = struct.pack(">4sII", name, len(profile), len(content))
    profile += content
    return len(profile).to_bytes(4) + bytes(profile[4:])


def test_a_pq_profile(tmp_path):
    profile = profile_with(b"cicp", b"cicp\0\0\0\0" + bytes([9, 16, 0, 1]))
    data = files.tiff(codes(files.pq(LIGHT @ files.TO_REC2020.T), 16), iccprofile=profile)
    assert_allclose(read(saved(tmp_path / "a.tif", data)).rgb, LIGHT, rtol=2e-3)


def curve_profile(chromaticities, curve, description="Camera"):
    """A profile whose three curves are this table, with no `cicp` tag."""
    profile = bytearray(files.icc(chromaticities))
    name = description.encode("utf-16-be")
    table = b"curv" + struct.pack(">4xI", len(curve)) + codes(curve, 16).astype(">u2").tobytes()
    text = b"mluc" + struct.pack(">4xII4sII", 1, 12, b"enUS", len(name), 28) + name
    for tag, content in {b"rTRC": table, b"gTRC": table, b"bTRC": table, b"desc": text}.items():
        entry = profile.index(tag, 132)
        profile[entry + 4 : entry + 12] = struct.pack(">II", len(profile), len(content))
        profile += content + bytes(-len(content) % 4)
    return len(profile).to_bytes(4) + bytes(profile[4:])


RAMP = np.linspace(0, 1, 4096)
REC2020 = primaries.REC2020[:6]


@pytest.mark.parametrize("kind", ["tiff", "png"])
@pytest.mark.parametrize(
    ("gamut", "curve", "description", "encode"),
    [
        (REC2020, transfer.pq(RAMP) * 0.0203, "Peak is white", files.pq),
        (files.P3, transfer.pq(RAMP).clip(0, 1), "Clipped at white", files.pq),
        (REC2020, RAMP**1.5, "Rec. ITU-R BT.2100 PQ", files.pq),
        (REC2020, transfer.hlg(RAMP) / transfer.hlg(RAMP).max(), "Scene light", files.hlg),
        (REC2020, RAMP**2, "Rec.2100 HLG", files.hlg),
    ],
)
def test_an_hdr_profile_is_known_by_its_curve_or_name(
    tmp_path, kind, gamut, curve, description, encode
):
    profile, scene = curve_profile(gamut, curve, description), LIGHT / 12
    values = codes(encode(scene @ (TO_P3 if gamut is files.P3 else files.TO_REC2020).T), 16)
    packed = b"hdr\0\0" + zlib.compress(profile)
    data = (
        files.png(values, iCCP=packed) if kind == "png" else files.tiff(values, iccprofile=profile)
    )
    found = read(saved(tmp_path / "a", data))
    assert_allclose(found.rgb, scene, rtol=2e-3)
    assert found.exposure.kind == "display"


@pytest.mark.parametrize("curve", [RAMP**2, RAMP**2.6, RAMP**4.5, (2 ** (10 * RAMP) - 1) / 1023])
def test_other_steep_profiles_are_not_taken_for_hdr(tmp_path, curve):
    data = files.tiff(codes(DIM, 16), iccprofile=curve_profile(REC2020, curve, "Rec. 2020"))
    assert read(saved(tmp_path / "a", data)).exposure.kind == "finished"


@pytest.mark.parametrize(
    ("profile", "matrix", "name"),
    [(imagecodecs.cms_profile("srgb"), np.eye(3), "linear"), (files.icc(), TO_P3, "linear-p3")],
    ids=["srgb", "p3"],
)
def test_dim_floats_under_a_curved_profile_name_the_option(tmp_path, profile, matrix, name):
    path = saved(tmp_path / "a", files.tiff((DIM @ matrix.T).astype("f4"), iccprofile=profile))
    (notice,) = read(path).metadata["notices"]
    assert notice.endswith(f"--colorspace {name}")
    stated = read(path, colorspace=name)
    assert "notices" not in stated.metadata
    assert_allclose(stated.rgb, DIM, rtol=1e-3)
    linear = files.tiff(DIM, iccprofile=files.icc(gamma=1))
    assert "notices" not in read(saved(path, linear)).metadata


@pytest.mark.parametrize(
    ("typed", "name"),
    [("Display P3", "display-p3"), ("ADOBE_RGB", "adobe-rgb"), (" PQ", "pq"), ("SLog3", "s-log3")],
)
def test_names_are_taken_as_people_type_them(tmp_path, typed, name):
    path = saved(tmp_path / "a", files.png(codes(DIM)))
    assert_array_equal(
        read(path, colorspace=typed, layer="Base").rgb, read(path, colorspace=name).rgb
    )


def test_a_profile_that_is_a_lookup_table(tmp_path):
    corners = np.stack(np.meshgrid(*[[0, 1]] * 3, indexing="ij"), axis=-1).reshape(8, 3)
    # Black at every corner but white, so that no curves and matrix can stand for it.
    table = corners.all(axis=1)[:, None] * np.array([0.9642, 1, 0.8249]) * 32768
    identity = (np.eye(3) * 65536).astype(">i4").tobytes()
    ramps = np.array([0, 65535] * 3, ">u2").tobytes()
    content = b"mft2\0\0\0\0\3\3\2\0" + identity + b"\0\2\0\2" + ramps
    profile = profile_with(b"A2B0", content + table.astype(">u2").tobytes() + ramps)
    data = files.tiff(codes(DIM, 16), iccprofile=profile)
    expected = np.broadcast_to(DIM.min(axis=2, keepdims=True), DIM.shape)
    assert_allclose(read(saved(tmp_path / "a.tif", data)).rgb, expected, atol=2e-3)


def test_a_cameras_adobe_rgb_mark(tmp_path):
    tags = files.exif_block(shot={0xA001: 0xFFFF, 0xA005: {1: "R03"}})
    data = files.pillow(codes((DIM @ files.TO_ADOBE.T) ** (1 / 2.2)), exif=tags)
    assert_allclose(read(saved(tmp_path / "a.jpg", data)).rgb, DIM, atol=0.025)


def test_png_gamma_and_chromaticities(tmp_path):
    points = (np.array([0.3127, 0.329, *files.P3]) * 1e5).round().astype(">u4").tobytes()
    data = files.png(codes(DIM @ TO_P3.T, 16), gAMA=(100000).to_bytes(4), cHRM=points)
    assert_allclose(read(saved(tmp_path / "a.png", data)).rgb, DIM, atol=1e-4)
    plain = read(saved(tmp_path / "a.png", files.png(codes(DIM))))
    usual = read(saved(tmp_path / "a.png", files.png(codes(DIM), gAMA=(45455).to_bytes(4))))
    assert_array_equal(usual.rgb, plain.rgb)


def test_png_cicp_overrules_its_profile(tmp_path):
    profile = b"p3\0\0" + zlib.compress(files.icc())
    data = files.png(codes(DIM, 16), cICP=bytes([1, 8, 0, 1]), iCCP=profile)
    assert_allclose(read(saved(tmp_path / "a.png", data)).rgb, DIM, atol=1e-4)


@pytest.mark.parametrize("matrix", [np.eye(3), TO_ACESCG])
def test_premultiplied_exr_keeps_emission_at_zero_alpha(tmp_path, matrix):
    alpha = np.tile(np.linspace(0, 1, 48, dtype=np.float32), (32, 1))
    tags = {"chromaticities": ACESCG} if matrix is TO_ACESCG else {}
    scene = read(image(tmp_path / "a.exr", np.dstack([LIGHT @ matrix.T, alpha]), "RGBA", **tags))
    assert_allclose(scene.rgb, LIGHT, rtol=1e-4)
    assert_array_equal(scene.alpha, alpha)


@pytest.mark.parametrize(
    "encode",
    [
        lambda s, a: files.png(codes(np.dstack([s, a]), 16)),
        lambda s, a: files.tiff(codes(np.dstack([s, a]), 16), extrasamples=["unassalpha"]),
        lambda s, a: files.tiff(codes(np.dstack([s * a, a]), 16), extrasamples=["assocalpha"]),
        lambda s, a: files.tiff(np.dstack([DIM, a]), extrasamples=["unassalpha"]),
        lambda s, a: files.tiff(np.dstack([DIM * a, a]), extrasamples=["assocalpha"]),
        lambda s, a: files.pillow(codes(np.dstack([s, a])), "WEBP", lossless=True),
        lambda s, a: files.avif(codes(np.dstack([s, a]), 10), 10),
        lambda s, a: files.heic(codes(np.dstack([s, a]), 16)),
        lambda s, a: imagecodecs.jpegxl_encode(codes(np.dstack([s, a])), lossless=True),
    ],
)
def test_alpha_is_premultiplied_in_linear_light(tmp_path, encode):
    alpha = np.tile(np.linspace(1, 0, 48, dtype=np.float32)[:, None], (32, 1, 1))
    scene = read(saved(tmp_path / "a", encode(files.srgb(DIM), alpha)))
    assert_allclose(scene.rgb, DIM * alpha, atol=3e-3)
    assert_allclose(scene.alpha, alpha[..., 0], atol=3e-3)


def test_solid_alpha_and_spare_channels_are_opaque(tmp_path):
    solid = np.dstack([LIGHT, np.full((32, 48), 0.99999)])
    assert read(image(tmp_path / "a.exr", solid, "RGBA")).alpha is None
    selection = files.tiff(np.dstack([LIGHT, DIM[..., 0]]), extrasamples=["unspecified"])
    assert read(saved(tmp_path / "a.tif", selection)).alpha is None


@given(st.floats(0.25, 0.42), st.floats(0.28, 0.40))
def test_every_white_is_adapted_to_neutral(x, y):
    assert_allclose(primaries.to_rec709((*ACESCG[:6], x, y)).sum(axis=1), 1, atol=1e-9)


@given(st.sampled_from(sorted(NAMES)), st.floats(0, 0.99))
def test_every_curve_rises(name, signal):
    low, high = from_name(name).transfer(np.array([signal, signal + 0.01]))
    assert low < high


def test_curves_meet_their_published_points():
    assert transfer.pq(np.array(0.580689)) == pytest.approx(1, abs=1e-4)
    assert transfer.hlg(np.array(1.0)) == pytest.approx(3.7741, abs=1e-3)
    assert transfer.acescct(np.array(0.4135884)) == pytest.approx(0.18, abs=1e-5)
    assert transfer.rec709(np.array(0.409)) == pytest.approx(0.18, abs=1e-3)


def test_the_command_takes_a_layer_and_a_colorspace(tmp_path, cli):
    channels = [f"{layer}.{each}" for layer in ("beauty", "diffuse") for each in "RGB"]
    path = image(tmp_path / "a.exr", np.dstack([LIGHT[::-1], LIGHT @ TO_ACESCG.T]), channels)
    options = ["--layer", "diffuse", "--colorspace", "acescg", "--operator", "curve"]
    assert cli("map", path, "-o", tmp_path / "a.png", *options).returncode == 0
    picture = imagecodecs.png_decode((tmp_path / "a.png").read_bytes())
    assert np.abs(picture.astype(int) - tonemap(LIGHT, "curve")).max() <= 1

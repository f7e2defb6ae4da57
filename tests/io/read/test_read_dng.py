import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from input_files import light, saved, tiff
from numpy.testing import assert_allclose

from tonewright import read
from tonewright.errors import FileError
from tonewright.image.lens import FAULTS, RawShot
from tonewright.io.colorspace import primaries

SCENE = light(64, 96, peak=0.6) + 0.02
INSIDE = np.s_[6:-6, 6:-6]
NEUTRAL = np.array([0.5, 1, 0.7])
FROM_XYZ = np.linalg.inv(primaries.to_xyz(primaries.REC709)) * NEUTRAL[:, None]
BAYER = np.array([[0, 1], [1, 2]])
X_TRANS = np.array([[int(each) for each in row] for row in (
    "110112", "112110", "201021", "112110", "110112", "021201",
)])  # fmt: skip
WHITE = 16000
BOTH_TYPES = pytest.mark.parametrize("dtype", ["u2", "f4"])


def fractions(values):
    pairs = [each for value in np.ravel(values) for each in (round(value * 1e5), 100_000)]
    return "2i", len(pairs) // 2, pairs


def shorts(*values):
    return "H", len(values), values


def opcodes(*pairs, flags=0):
    listing = struct.pack(">I", len(pairs))
    for opcode, parameters in pairs:
        listing += struct.pack(">4I", opcode, 0x01030000, flags, len(parameters)) + parameters
    return 7, len(listing), listing


def area(top=0, left=0, bottom=64, right=96, plane=0, planes=1, pitch=1):
    return struct.pack(">8I", top, left, bottom, right, plane, planes, pitch, pitch)


def gain_map(where, gains):
    down, across, planes = gains.shape
    grid = struct.pack(">2I4dI", down, across, 1 / (down - 1), 1 / (across - 1), 0, 0, planes)
    return 9, where + grid + gains.astype(">f4").tobytes()


def mosaic(scene, pattern=BAYER):
    rows, columns = np.indices(scene.shape[:2])
    channels = pattern[rows % len(pattern), columns % len(pattern)]
    return (scene * NEUTRAL)[rows, columns, channels]


@pytest.fixture
def dng(tmp_path):
    """Reads a file of these samples. A tag that is None is left out."""

    def developed(samples, tags=None, dtype="u2", pattern=BAYER, **options):
        is_mosaic = samples.ndim == 2 and pattern is not None
        usual = {
            271: ("s", 0, "Test"),
            50706: ("B", 4, (1, 7, 0, 0)),
            50717: shorts(WHITE),
            50721: fractions(FROM_XYZ),
            50728: fractions(NEUTRAL),
        }
        if is_mosaic:
            usual |= {
                33421: shorts(*pattern.shape),
                33422: ("B", pattern.size, tuple(pattern.flat)),
            }
        extra = [(code, *each) for code, each in (usual | (tags or {})).items() if each]
        stored = (samples if dtype[0] == "f" else samples.round()).astype(dtype)
        kind = "cfa" if is_mosaic else "linear_raw"
        data = tiff(stored, photometric=kind, extratags=extra, **options)
        return read(saved(tmp_path / "a.dng", data))

    return developed


def assert_shows(scene, expected=SCENE, rtol=0.02):
    assert_allclose(scene.rgb[INSIDE], expected[INSIDE], rtol=rtol)


@BOTH_TYPES
def test_each_bayer_channel_has_its_own_shading_map(dng, dtype):
    y, x = (np.indices((64, 96)) + 0.5) / np.reshape((64, 96), (2, 1, 1))
    samples, maps = mosaic(np.full((64, 96, 3), 0.8)), []
    for strength, (top, left) in enumerate(np.ndindex(2, 2), 1):
        place = np.s_[top::2, left::2]
        samples[place] /= (1 + strength * x + 0.5 * y)[place]
        corners = np.array([[1, 1 + strength], [1.5, 1.5 + strength]])[..., None]
        maps.append(gain_map(area(top, left, pitch=2), corners))
    assert_allclose(dng(samples * WHITE, {51009: opcodes(*maps)}, dtype).rgb, 0.8, rtol=0.002)


def test_shading_stated_after_demosaicing(dng):
    y, x = np.indices((64, 96)) + 0.5
    radius = ((y - 32) ** 2 + (x - 48) ** 2) / (31.5**2 + 47.5**2)
    gains = np.array([1.1, 1.5, 2.0])
    listing = opcodes(
        (3, struct.pack(">7d", 1, 0.5, 0, 0, 0, 0.5, 0.5)),
        gain_map(area(planes=3), gains * np.ones((2, 2, 1))),
    )
    shaded = SCENE / gains / (1 + radius + 0.5 * radius**2)[..., None]
    assert_shows(dng(mosaic(shaded) * WHITE, {51022: listing}))


def test_each_plane_is_warped_by_its_own_terms(dng):
    y, x = np.indices((64, 96)) - np.reshape((31.5, 47.5), (2, 1, 1))
    unit = np.hypot(31.5, 47.5)
    squared = (x**2 + y**2) / unit**2
    terms = [0.9, 0.05, 0, 0, 0, 0], [1, -0.1, 0, 0, 0, 0], [1, 0, 0, 0, 0.02, 0]
    warp = struct.pack(">I20d", 3, *np.ravel(terms), 0.5, 0.5)
    # Each channel records its own place, so it shows where it was taken from.
    samples = (np.dstack([x, y, y]) + 60) / 200 * NEUTRAL * WHITE
    sideways = 0.02 * (squared * unit + 2 * y**2 / unit)
    expected = np.dstack([x * (0.9 + 0.05 * squared), y * (1 - 0.1 * squared), y + sideways])
    assert_shows(dng(samples, {51022: opcodes((1, warp))}), (expected + 60) / 200, rtol=0.003)


def test_version_1_of_our_note_restores_unit_and_exposure(dng):
    note = b"Tonewright\0version=1 unit=40.0\n1 camera white=2.5 nits=100.0"
    scene = dng(SCENE * NEUTRAL * WHITE, {50740: ("B", len(note), note)}, "f4")
    assert_shows(scene, SCENE * 40)
    assert (scene.exposure.white, scene.exposure.nits) == (2.5, 100)


def test_clipped_light_stays_neutral_under_a_shading_map(dng):
    samples = mosaic(np.geomspace(0.2, 6, 64)[:, None, None] * np.ones((64, 96, 3)))
    samples[::2, ::2] /= 1.5
    listing = opcodes(gain_map(area(pitch=2), np.full((2, 2, 1), 1.5)))
    rgb = dng(samples.clip(0, 1) * WHITE, {51009: listing}).rgb[INSIDE]
    assert (rgb.max(axis=2) / rgb.min(axis=2)).max() < 1.05


@BOTH_TYPES
def test_the_crop_counts_from_the_active_area_and_comes_before_turning(dng, dtype):
    samples = np.pad(mosaic(SCENE) * WHITE, ((3, 2), (5, 0)))
    tags = {
        274: shorts(6),
        50829: shorts(3, 5, 67, 101),
        50719: shorts(7, 4),
        50720: fractions([80, 50]),
    }
    assert_shows(dng(samples, tags, dtype), np.rot90(SCENE[4:54, 7:87], -1))


@pytest.mark.parametrize(("scale", "shape"), [((2, 1), (64, 192)), ((1, 0.5), (32, 96))])
def test_default_scale_makes_pixels_square(dng, scale, shape):
    scene = dng(mosaic(SCENE) * WHITE, {50718: fractions(scale)})
    assert_shows(scene, light(*shape, peak=0.6) + 0.02, rtol=0.03)


def test_baseline_exposure_moves_white_and_leaves_the_light(dng):
    shot = {33434: ("2I", 1, (1, 100)), 33437: ("2I", 1, (4, 1)), 34855: shorts(100)}
    plain = dng(mosaic(SCENE) * WHITE, shot)
    lifted = dng(mosaic(SCENE) * WHITE, shot | {50730: fractions([2.5]), 51109: fractions([-0.5])})
    assert (lifted.exposure.kind, plain.exposure.white, lifted.exposure.white) == (
        "camera",
        1,
        0.25,
    )
    assert lifted.exposure.nits == 4 * plain.exposure.nits
    assert np.array_equal(lifted.rgb, plain.rgb)


@pytest.mark.parametrize("dtype", ["u2", "f2"])
def test_jpeg_xl(dng, dtype):
    options = {"compression": 52546, "compressionargs": {"lossless": True}, "tile": (32, 48)}
    assert_shows(dng(SCENE * NEUTRAL * WHITE, None, dtype, **options), rtol=0.005)
    fields = mosaic(SCENE).reshape(32, 2, 48, 2).transpose(1, 0, 3, 2).reshape(64, 96)
    assert_shows(dng(fields * WHITE, {50975: shorts(2), 52547: shorts(2)}, dtype, **options))


def test_lossless_jpeg_with_a_linearization_table(tmp_path):
    codes = np.rint(np.sqrt(mosaic(SCENE)) * 4095).astype("u2")
    table = np.rint(np.linspace(0, 1, 4096) ** 2 * WHITE).astype(int)
    stream = imagecodecs.ljpeg_encode(codes, bitspersample=16)
    tags = {
        271: ("s", 0, "Test"), 33421: shorts(2, 2), 33422: ("B", 4, BAYER.ravel()),
        50706: ("B", 4, (1, 4, 0, 0)), 50712: shorts(*table), 50717: shorts(WHITE),
        50728: fractions(NEUTRAL),
    }  # fmt: skip
    options = {"photometric": "cfa", "extratags": [(code, *each) for code, each in tags.items()]}
    packed = {"shape": codes.shape, "dtype": "u2", "compression": 7, "tile": (64, 96)}
    tifffile.imwrite(tmp_path / "a.dng", iter([stream]), bitspersample=16, **packed, **options)
    tifffile.imwrite(tmp_path / "b.dng", codes, **options)
    scenes = [read(tmp_path / name) for name in ("a.dng", "b.dng")]
    assert_shows(scenes[0])
    assert np.array_equal(scenes[0].rgb, scenes[1].rgb)


@pytest.mark.parametrize("opcode", ["table", "polynomial"])
def test_the_curve_of_a_lossy_file_is_undone(dng, opcode):
    table = np.rint(np.linspace(0, 1, 65536) ** 2 * 65535).astype(">u2")
    curve = {
        "table": (7, area(planes=3) + struct.pack(">I", table.size) + table.tobytes()),
        "polynomial": (8, area(planes=3) + struct.pack(">I3d", 2, 0, 0, 1)),
    }[opcode]
    assert_shows(dng(np.sqrt(SCENE * NEUTRAL) * WHITE, {51009: opcodes(curve)}), rtol=0.005)


@BOTH_TYPES
def test_every_way_to_state_black(dng, dtype):
    random = np.random.default_rng(0)
    tile, across, down = (random.integers(0, 900, size) for size in ((2, 2), 96, 64))
    black = np.tile(tile, (32, 48)) + across + down[:, None]
    tags = {
        50713: shorts(2, 2),
        50714: shorts(*tile.ravel()),
        50715: fractions(across),
        50716: fractions(down),
    }
    assert_shows(dng(black + mosaic(SCENE) * (WHITE - black.max()), tags, dtype))


@BOTH_TYPES
def test_each_channel_has_its_own_black_and_white(dng, dtype):
    black, white = np.array([100, 500, 900]), np.array([9000, 16000, 12000])
    samples = black + SCENE * NEUTRAL * (white - black)
    assert_shows(dng(samples, {50714: shorts(*black), 50717: shorts(*white)}, dtype), rtol=0.01)


def test_white_level_defaults_to_the_types_own(dng):
    assert_shows(dng(mosaic(SCENE) * 65535, {50717: None}))
    assert_shows(dng(mosaic(SCENE), {50717: None}, "f4"))


WAYS_TO_STATE_COLOUR = {
    "white point": {50728: None, 50729: fractions(primaries.D65)},
    "no balance": {50728: None},
    "no matrix": {50721: None},
    "unscaled neutral": {50728: fractions(NEUTRAL * 3)},
    "analog balance": {
        50721: fractions(FROM_XYZ / NEUTRAL[:, None]),
        50727: fractions(NEUTRAL),
        50728: None,
    },
    "calibration": {
        50721: fractions(FROM_XYZ[::-1]),
        50723: fractions(np.eye(3)[::-1]),
        50728: None,
    },
    "daylight first": {50722: fractions(np.eye(3)), 50778: shorts(20), 50779: shorts(17)},
    "daylight second": {
        50721: fractions(np.eye(3)),
        50722: fractions(FROM_XYZ),
        50778: shorts(17),
        50779: shorts(21),
    },
}


@BOTH_TYPES
@pytest.mark.parametrize("way", WAYS_TO_STATE_COLOUR)
def test_every_way_to_state_colour(dng, way, dtype):
    assert_shows(dng(mosaic(SCENE) * WHITE, WAYS_TO_STATE_COLOUR[way], dtype))


@BOTH_TYPES
def test_monochrome(dng, dtype):
    scene = dng(SCENE[..., 1] * WHITE, {50721: None, 50728: None}, dtype, pattern=None)
    assert_shows(scene, SCENE[..., [1, 1, 1]], rtol=0.005)


@pytest.mark.parametrize("pattern", [BAYER[::-1], X_TRANS, BAYER.repeat(2, 0).repeat(2, 1)])
def test_other_mosaics(dng, pattern):
    for scene in (SCENE, light(516, 522, peak=0.6) + 0.02):
        assert_shows(dng(mosaic(scene, pattern) * WHITE, pattern=pattern), scene, rtol=0.03)


def test_a_four_colour_sensor(dng):
    mixing = np.array([[0, 0.9, 0], [0.4, 0, 0.3], [0, 0.5, 0.3], [0.4, 0.5, 0]])
    pattern, (rows, columns) = np.array([[0, 1], [2, 3]]), np.indices((64, 96))
    samples = (SCENE @ mixing.T)[rows, columns, pattern[rows % 2, columns % 2]] / 0.9
    tags = {
        50710: ("B", 4, (1, 4, 3, 5)),
        50721: fractions(mixing @ (FROM_XYZ / NEUTRAL[:, None])),
        50728: None,
    }
    assert_shows(dng(samples * WHITE, tags, pattern=np.array([[1, 4], [3, 5]])), rtol=0.03)


def test_floats_that_clip_early_equal_their_integer_twin(dng):
    rough = SCENE * np.random.default_rng(0).uniform(1, 8, (64, 96, 1))
    samples = np.rint(mosaic(rough) * WHITE).clip(0, 14500)
    assert_allclose(dng(samples, None, "f4").rgb, dng(samples).rgb, atol=1e-4)


def test_a_bright_colour_that_is_not_clipped_keeps_its_saturation(dng):
    scene = np.linspace(0.5, 1, 96)[:, None] * np.full((64, 1, 3), [1.6, 0.2, 0.1])
    assert_shows(dng(mosaic(scene) * WHITE), scene)


def test_noise_around_black_gives_no_colour_cast(dng):
    samples = np.random.default_rng(0).normal(512, 20, (128, 128))
    mean = dng(samples, {50714: shorts(512)}).rgb.mean(axis=(0, 1))
    assert np.abs(mean).max() < 2 / WHITE


def recoded(path, streams, shape, dtype, tags, overwritten, **options):
    """Reads a grey-balanced linear DNG whose tiles or strips are already coded."""
    extra = [(code, *each) for code, each in ({50706: ("B", 4, (1, 7, 0, 0))} | tags).items()]
    file = io.BytesIO()
    kind = "rgb" if len(shape) == 3 else "minisblack"
    options |= {"shape": shape, "dtype": dtype, "photometric": kind, "extratags": extra}
    tifffile.imwrite(file, iter(streams), **options)
    file.seek(0)
    with tifffile.TiffFile(file) as opened:
        for code, value in (overwritten | {262: 34892}).items():
            opened.pages.first.tags[code].overwrite(value)
    return read(saved(path / "a.dng", file.getvalue()))


@pytest.mark.parametrize(
    ("stream_bits", "tag_bits", "top", "white", "table_size"),
    [
        (10, 10, 1023, 65535, 0),
        (12, 16, 4095, 65535, 0),
        (10, 10, 1023, 1023, 0),
        (16, 10, 1023, 1023, 0),
        (10, 10, 1023, 65535, 1024),
        (10, 10, 1023, 65535, 65536),
    ],
)
@pytest.mark.parametrize("boxed", [False, True])
def test_jpeg_xl_of_any_depth(tmp_path, stream_bits, tag_bits, top, white, table_size, boxed):
    codes = np.rint(SCENE * top).astype("u2")
    stream = imagecodecs.jpegxl_encode(
        codes, lossless=True, effort=1, bitspersample=stream_bits, usecontainer=boxed
    )
    tags = {50717: shorts(white)}
    if table_size:
        tags[50712] = shorts(*np.linspace(0, white, table_size).round().astype(int))
    packed = {"compression": 52546, "tile": (64, 96)}
    scene = recoded(tmp_path, [stream], SCENE.shape, "u2", tags, {258: (tag_bits,) * 3}, **packed)
    assert_shows(scene, codes / top, rtol=0.001)


def predicted(block, bits, distance, order):
    """A tile or strip of floats or codes, as DNG's predictors and Deflate leave it."""
    step = distance * np.atleast_3d(block).shape[2]
    if block.dtype.kind == "u":
        lines = block.reshape(len(block), -1).copy()
    else:
        packed = (
            imagecodecs.float24_encode(np.ascontiguousarray(block), byteorder=">")
            if bits == 24
            else block.astype(f">f{bits // 8}").tobytes()
        )
        by_sample = np.frombuffer(packed, "u1").reshape(len(block), -1, bits // 8)
        lines = by_sample.swapaxes(1, 2).reshape(len(block), -1).copy()
    lines[:, step:] -= lines[:, :-step].copy()
    return zlib.compress(lines.astype(lines.dtype.newbyteorder(order)).tobytes())


@pytest.mark.parametrize(
    ("dtype", "bits", "predictor", "distance"),
    [
        ("u1", 8, 34892, 2), ("u2", 16, 34893, 4), ("u4", 32, 34892, 2), ("f4", 24, 3, 1),
        ("f4", 24, 34894, 2), ("f4", 24, 34895, 4), ("f2", 16, 34894, 2), ("f4", 32, 34895, 4),
    ],
)  # fmt: skip
@pytest.mark.parametrize(("layout", "order"), [("grey strips", "<"), ("colour tiles", ">")])
def test_every_predictor(tmp_path, dtype, bits, predictor, distance, layout, order):
    white = 1 if dtype[0] == "f" else 2**bits - 1
    samples = (SCENE.astype("f8") * white).astype(dtype)
    if layout == "grey strips":
        samples, options = samples[:, :95, 1], {"rowsperstrip": 48}
        blocks = samples[:48], samples[48:]
    else:
        padded, options = np.pad(samples, ((0, 32), (0, 32), (0, 0))), {"tile": (48, 64)}
        blocks = [padded[top : top + 48, left : left + 64] for top in (0, 48) for left in (0, 64)]
    streams = [predicted(block, bits, distance, order) for block in blocks]
    options |= {"compression": 8, "predictor": True, "byteorder": order}
    changed = {258: (bits,) * np.atleast_3d(samples).shape[2], 317: predictor}
    scene = recoded(tmp_path, streams, samples.shape, dtype, {}, changed, **options)
    expected = np.broadcast_to(np.atleast_3d(samples / white), scene.rgb.shape)
    assert_allclose(scene.rgb, expected, rtol=1e-3)


# One camera's matrices under tungsten and daylight, and whites on the way with their temperatures.
TUNGSTEN = np.array([[1.16, -0.6, 0.04], [-0.33, 1.06, 0.31], [0, 0.05, 0.61]])
DAYLIGHT = np.array([[0.98, -0.3, -0.13], [-0.43, 1.21, 0.24], [-0.04, 0.13, 0.51]])
LIGHTS = {
    2400: (0.4861, 0.4147),
    2856: (0.4476, 0.4074),
    4000: (0.3805, 0.3768),
    7504: (0.299, 0.3149),
}
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
TO_XYZ = primaries.to_xyz(primaries.REC709)
ILLUMINANTS = {
    "codes": {50778: shorts(17), 50779: shorts(21)},
    "daylight first": {
        50721: fractions(DAYLIGHT), 50722: fractions(TUNGSTEN),
        50778: shorts(21), 50779: shorts(17),
    },
    "chromaticity": {
        50778: shorts(255), 50779: shorts(21),
        52533: (7, 18, struct.pack("<H4I", 0, 4476, 10000, 4074, 10000)),
    },
}  # fmt: skip


def lit_by(x, y):
    """From Rec. 709 to the XYZ of the same surfaces under this white."""
    cones = BRADFORD @ [x / y, 1, (1 - x - y) / y] / (BRADFORD @ TO_XYZ.sum(axis=1))
    return np.linalg.inv(BRADFORD) @ np.diag(cones) @ BRADFORD @ TO_XYZ


@pytest.mark.parametrize("kelvin", LIGHTS)
@pytest.mark.parametrize("way", ILLUMINANTS)
@pytest.mark.parametrize("balance", ["neutral", "white point"])
def test_the_matrix_follows_the_light_between_two_illuminants(dng, kelvin, way, balance):
    share = np.clip((1 / kelvin - 1 / 6504) / (1 / 2856 - 1 / 6504), 0, 1)
    camera = (share * TUNGSTEN + (1 - share) * DAYLIGHT) @ lit_by(*LIGHTS[kelvin])
    camera /= camera.sum(axis=1).max()
    tags = {50721: fractions(TUNGSTEN), 50722: fractions(DAYLIGHT)} | ILLUMINANTS[way]
    tags[50728] = fractions(camera.sum(axis=1)) if balance == "neutral" else None
    tags[50729] = None if balance == "neutral" else fractions(LIGHTS[kelvin])
    assert_shows(dng(SCENE @ camera.T * WHITE, tags), rtol=0.01)


def test_a_forward_matrix_counts_unless_it_needs_a_table_of_hues(dng):
    mixing = np.array([[0.8, 0.2, 0], [0.1, 0.8, 0.1], [0, 0.3, 0.7]])
    tags = {50964: fractions(lit_by(0.3457, 0.3585) @ mixing)}
    assert_shows(dng(SCENE * NEUTRAL * WHITE, tags), SCENE @ mixing.T, rtol=0.005)
    assert_shows(dng(SCENE * NEUTRAL * WHITE, tags | {50938: ("f", 3, (0, 1, 1))}), rtol=0.005)


@pytest.mark.parametrize("way", ["list", "constant"])
def test_bad_pixels_are_mended(dng, way):
    samples = mosaic(SCENE) * WHITE
    samples[20, 21] = samples[0, 0] = samples[:, 50] = samples[40:46, 10:16] = 15999
    listed = struct.pack(">17I", 0, 3, 2, 20, 21, 0, 0, 999, 0, 0, 50, 64, 51, 40, 10, 46, 16)
    opcode = (5, listed) if way == "list" else (4, struct.pack(">2I", 15999, 0))
    scene = dng(samples, {51008: opcodes(opcode)})
    assert_allclose(scene.rgb, dng(mosaic(SCENE) * WHITE).rgb, rtol=0.1)
    assert "notices" not in scene.metadata


@pytest.mark.parametrize("listing", [51008, 51009, 51022])
@pytest.mark.parametrize("opcode", [10, 11, 12, 13])
def test_rows_and_columns_are_offset_and_scaled_in_every_list(dng, listing, opcode):
    shape = (1, 96, 1) if opcode % 2 else (64, 1, 1)
    numbers = np.random.default_rng(0).uniform(-0.005, 0.005, shape)
    samples = SCENE * NEUTRAL
    if opcode < 12:
        samples = samples - numbers
        # The first list counts from 0 to 65535, and the others up to the white level.
        numbers = numbers * (WHITE / 65535 if listing == 51008 else 1)
    else:
        numbers = 1 + 40 * numbers
        samples = samples / numbers
    parameters = area(planes=3) + struct.pack(">I", numbers.size) + numbers.astype(">f4").tobytes()
    assert_shows(dng(samples * WHITE, {listing: opcodes((opcode, parameters))}), rtol=0.01)


def test_an_unsupported_opcode_is_named_unless_it_is_optional(dng):
    samples, unknown = mosaic(SCENE) * WHITE, [(2, bytes(52)), (99, b"")]
    (notice,) = dng(samples, {51022: opcodes(*unknown)}).metadata["notices"]
    assert "WarpFisheye, number 99" in notice
    assert "notices" not in dng(samples, {51022: opcodes(*unknown, flags=1)}).metadata


def test_the_shot_names_the_lens_and_the_faults_that_no_opcode_corrected(dng):
    def warp(*scales):
        terms = [each for scale in scales for each in (scale, 0, 0, 0, 0, 0)]
        return 1, struct.pack(f">I{len(terms) + 2}d", len(scales), *terms, 0.5, 0.5)

    def faults(*listed):
        return dng(mosaic(SCENE) * WHITE, {51022: opcodes(*listed)}).metadata["raw"].faults

    shot = {33437: ("2I", 1, (28, 10)), 37386: ("2I", 1, (35, 1))}
    found = dng(mosaic(SCENE) * WHITE, shot).metadata["raw"]
    assert found == RawShot("Test", focal_length=35, f_number=2.8, faults=FAULTS)
    assert faults(warp(0.99)) == {"fringes", "vignetting"}
    assert faults(warp(0.99, 1, 1.01), (3, bytes(56))) == {"distortion"}
    assert not dng(SCENE * NEUTRAL * WHITE).metadata["raw"].faults


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({50714: shorts(WHITE)}, "white level is not above"),
        ({50829: shorts(0, 0, 64, 500)}, "active area"),
        ({50719: shorts(500, 0)}, "crop or scale"),
        ({50718: fractions([1, 3000])}, "crop or scale"),
        ({51009: opcodes(gain_map(area(), np.full((2, 2, 1), np.nan)))}, "shading map"),
    ],
)
def test_impossible_tags_are_named(dng, tags, cause):
    with pytest.raises(FileError, match=cause):
        dng(mosaic(SCENE) * WHITE, tags)

import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from input_files import light, saved, tiff
from numpy.testing import assert_allclose

from tonewright import read
from tonewright.errors import FileError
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


def opcodes(*pairs):
    listing = struct.pack(">I", len(pairs))
    for opcode, parameters in pairs:
        listing += struct.pack(">4I", opcode, 0x01030000, 0, len(parameters)) + parameters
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

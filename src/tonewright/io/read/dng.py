"""Develop a DNG, of integers or floats alike: white balance, demosaic, colour and crop.

LibRaw alone would ignore lens shading, round floats to 14 bits, and refuse JPEG XL.
"""

import math
import struct
from dataclasses import dataclass, replace

import cv2
import numpy as np

from tonewright.arrays import Floats, Pixels
from tonewright.image.scene import StatedExposure
from tonewright.image.sensor import Sensor
from tonewright.io.colorspace import LINEAR, Encoding, primaries, transfer
from tonewright.io.metadata.dng_private import from_note
from tonewright.io.metadata.light_level import stated_nits
from tonewright.io.read import Stored
from tonewright.io.read import dng_opcodes as opcodes
from tonewright.io.read.dng_page import SensorPage
from tonewright.io.read.raw_sensor import demosaic, fade_clipped, pile_level
from tonewright.io.read.raw_tags import shot_of
from tonewright.io.refusals import Damaged

# Noise may pass the white level by this much. Floats that go further were not clipped there.
_OVERSHOOT = 1.05
_LARGEST_SHIFT = 64  # stops
_LARGEST_SCALE = 4
_TO_XYZ = primaries.to_xyz(primaries.REC709)
# The colour temperatures of EXIF's light sources. A fluorescent lamp's is the middle of its range.
_KELVINS = {
    1: 5500, 2: 4150, 3: 2856, 4: 5500, 9: 5500, 10: 6504, 11: 7504, 12: 6400, 13: 5050, 14: 4150,
    15: 3525, 16: 2925, 17: 2856, 18: 4874, 19: 6774, 20: 5503, 21: 6504, 22: 7504, 23: 5003,
    24: 3200,
}  # fmt: skip
# For each of the three calibrations, the tag that describes a light source which has no code.
_ILLUMINANT_DATA = {1: 52533, 2: 52534, 3: 52535}
_HUE_TABLE = 50938
_WHITE_SEARCH_STEPS = 20


@dataclass(frozen=True, eq=False)
class _CameraColour:
    neutral: Floats
    """What each of the N channels records of grey. The highest is 1."""
    from_xyz: Floats
    """Nx3, from the CIE XYZ of the light in front of the camera to its channels."""
    balanced_from_rgb: Floats
    """Nx3, from the picture's Rec. 709 to white-balanced channels."""


def develop(page: SensorPage, exif: bytes, notices: list[str]) -> Stored:
    """Linear light, in which the most sensitive channel's white level is 1.

    Mandatory opcodes that cannot be applied are named in `notices`.
    """
    lists = [opcodes.parse(page.content(f"OpcodeList{number}")) for number in (1, 2, 3)]
    listed = [opcode for each in lists for opcode in each]
    if missing := opcodes.unsupported(listed):
        notices.append(f"its DNG opcode {missing} is unsupported; it is read without that step")
    note = from_note(page.content("DNGPrivateData"))
    light = page.samples(lists[0])
    # Clipping shows as one level only until the lens's shading is undone.
    levels, lens = opcodes.split_at_gains(lists[1])
    opcodes.apply(levels, light)
    saturation = math.inf if note else _saturation(light)
    opcodes.apply(lens, light)
    pattern = _pattern(page) if page.is_mosaic else None
    channels = light.shape[2] if pattern is None else int(pattern.max()) + 1
    colour = _colour(page, channels) if channels > 1 else None
    if colour is not None:
        light = _balanced(light, colour, pattern, is_float=page.is_float)
        if saturation < math.inf:
            fade_clipped(light, saturation / colour.neutral)
    opcodes.apply(lists[2], light, white=1 if colour is None else 1 / colour.neutral)
    light = _framed(light, page)

    exposure: StatedExposure | None = _exposure(page, stated_nits(exif, raw=True))
    # Whatever demosaiced a file has also corrected its lens.
    shot = shot_of(exif, opcodes.faults_left(listed) if page.is_mosaic else frozenset())
    stored = Stored(light, None, LINEAR, exif=exif, shot=None if note else shot)
    if note is not None:
        unit, exposure = note
        light *= np.float32(unit)
    if colour is None:
        return replace(stored, exposure=exposure)
    to_rgb = np.linalg.pinv(colour.balanced_from_rgb)
    if channels > 3:
        return replace(stored, colour=cv2.transform(light, to_rgb), exposure=exposure)
    if exposure is not None and note is None:
        from_rgb = colour.neutral[:, None] * colour.balanced_from_rgb
        clip = saturation if saturation < math.inf else None
        exposure = replace(exposure, sensor=Sensor(from_rgb, colour.from_xyz, clip))
    return replace(stored, encoding=Encoding(transfer.linear, to_rgb), exposure=exposure)


def _colour(page: SensorPage, channels: int) -> _CameraColour:
    """The white balance, and the matrices for its light (DNG 1.7, chapter 6)."""
    stated = [number for number in (1, 2, 3) if page.numbers(f"ColorMatrix{number}").any()]
    known = {_mireds(page, number): number for number in stated}
    calibrations = sorted((mireds, number) for mireds, number in known.items() if mireds)
    mireds, numbers = zip(*calibrations or [(1, min(stated, default=1))], strict=True)

    def blended(name: str, white: Floats, default: Floats) -> Floats:
        """The calibrations' matrices, weighted by how near their lights are to this white."""
        weights = [np.interp(_mireds_of(white), mireds, row) for row in np.eye(len(mireds))]
        matrices = [page.numbers(f"{name}{number}", default) for number in numbers]
        return np.dot(weights, matrices).reshape(default.shape)

    def calibration(white: Floats) -> Floats:
        balance = page.numbers("AnalogBalance", np.ones(channels))
        return np.diag(balance) @ blended("CameraCalibration", white, np.eye(channels))

    def camera_matrix(white: Floats) -> Floats:
        if not stated:
            # With nothing to go by, the channels are taken as red, green and blue.
            return np.linalg.inv(_TO_XYZ)
        return calibration(white) @ blended("ColorMatrix", white, np.zeros((channels, 3)))

    x, y = page.numbers("AsShotWhiteXY", primaries.D65)
    white, neutral = np.array([x, y, 1 - x - y]), page.numbers("AsShotNeutral")
    if neutral.size == channels and neutral.min() > 0:
        # The matrix depends on the white, which is found through the matrix.
        for _ in range(_WHITE_SEARCH_STEPS):
            found = np.linalg.pinv(camera_matrix(white)) @ neutral
            white = (white + found / np.abs(found).sum()) / 2
    else:
        neutral = camera_matrix(white) @ white
    if neutral.min() <= 0:
        raise Damaged("its colour matrix and white balance describe no colour")

    from_xyz = camera_matrix(white)
    # Adobe fits a forward matrix together with its table of hues, and alone it gives dull colours.
    is_forward = all(page.numbers(f"ForwardMatrix{number}").any() for number in numbers)
    if is_forward and not page.content(_HUE_TABLE):
        forward = blended("ForwardMatrix", white, np.zeros((3, channels)))
        to_xyz = primaries.adaptation(forward.sum(axis=1)) @ forward
        reference = np.linalg.solve(calibration(white), neutral)
        from_rgb = calibration(white) * reference @ np.linalg.pinv(to_xyz) @ _TO_XYZ
    elif calibrations:
        from_rgb = from_xyz @ np.linalg.solve(primaries.adaptation(white / white[1]), _TO_XYZ)
    else:
        # A matrix for an unnamed light is taken to hold under any, as LibRaw takes it.
        from_rgb = from_xyz @ _TO_XYZ
    balanced = from_rgb / from_rgb.sum(axis=1, keepdims=True)
    return _CameraColour(neutral / neutral.max(), from_xyz, balanced)


def _mireds(page: SensorPage, number: int) -> float:
    """A million over the temperature of a calibration's light, or 0 if the file does not say."""
    if kelvin := _KELVINS.get(int(page.numbers(f"CalibrationIlluminant{number}", 0)[0])):
        return 1e6 / kelvin
    data = page.content(_ILLUMINANT_DATA[number])
    # A first short of 0 announces a chromaticity, as two fractions. A spectrum is not used.
    if len(data) < 18 or any(data[:2]):
        return 0
    x, x_unit, y, y_unit = struct.unpack_from(page.byte_order + "4I", data, 2)
    return _mireds_of(np.array([x / x_unit, y / y_unit, 1 - x / x_unit - y / y_unit]))


def _mireds_of(white: Floats) -> float:
    """The same for a white in CIE XYZ, by McCamy's cubic within the range where that rises."""
    x, y = white[:2] / white.sum()
    slope = np.clip((0.3320 - x) / max(y - 0.1858, 0.01), -1.2, 2)
    return 1e6 / float(np.polyval([449, 3525, 6823.3, 5520.33], slope))


def _saturation(samples: Floats) -> float:
    """The level at which the samples clip, or infinity if they do not."""
    pile = pile_level(samples, 0, 1)
    if samples.max() < _OVERSHOOT:
        return min(pile or 1, 1)
    return pile or math.inf


def _pattern(page: SensorPage) -> Pixels:
    """The mosaic's tile, as channel numbers."""
    colours = page.numbers("CFAPlaneColor", (0, 1, 2)).tolist()
    tile = np.array([colours.index(each) for each in page.numbers("CFAPattern")], np.uint8)
    return tile.reshape(page.numbers("CFARepeatPatternDim", (2, 2)).astype(int))


def _balanced(
    samples: Floats, colour: _CameraColour, pattern: Pixels | None, *, is_float: bool
) -> Floats:
    """Every channel at every pixel, white-balanced."""
    neutral = colour.neutral.astype(np.float32)
    if pattern is None:
        samples /= neutral
        return samples
    mosaic, (down, across) = samples.squeeze(axis=2), pattern.shape
    for (row, column), channel in np.ndenumerate(pattern):
        mosaic[row::down, column::across] /= neutral[channel]
    return demosaic(mosaic, pattern, is_float=is_float)


def _framed(light: Floats, page: SensorPage) -> Floats:
    """The default crop, with square pixels."""
    left, top = page.numbers("DefaultCropOrigin", (0, 0)).round().astype(int)
    width, height = page.numbers("DefaultCropSize", light.shape[1::-1]).round().astype(int)
    light = light[max(top, 0) : top + height, max(left, 0) : left + width]
    scale = page.numbers("DefaultScale", (1, 1))
    if not (light.size and 0 < scale.min() <= scale.max() <= _LARGEST_SCALE):
        raise Damaged("its default crop or scale describes no picture")
    if (scale == 1).all():
        return light
    size = np.maximum(np.rint(light.shape[1::-1] * scale), 1).astype(int)
    # A sharper filter would ring around highlights.
    method = cv2.INTER_AREA if scale.max() <= 1 else cv2.INTER_LINEAR
    return np.atleast_3d(cv2.resize(light, size.tolist(), interpolation=method))


def _exposure(page: SensorPage, nits: float | None) -> StatedExposure:
    stops = sum(page.numbers(name, 0)[0] for name in ("BaselineExposure", "BaselineExposureOffset"))
    gain = 2.0 ** float(np.clip(stops, -_LARGEST_SHIFT, _LARGEST_SHIFT))
    return StatedExposure("camera", 1 / gain, nits and nits * gain)

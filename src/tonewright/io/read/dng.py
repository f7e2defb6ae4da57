"""Develop a DNG, of integers or floats alike: white balance, demosaic, colour and crop.

LibRaw alone would ignore lens shading, round floats to 14 bits, and refuse JPEG XL.
"""

import struct
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import cv2
import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from tonewright.arrays import Array
from tonewright.image.repair import finite
from tonewright.image.scene import Sensor, StatedExposure
from tonewright.image.strips import for_each_strip
from tonewright.io.colorspace import LINEAR, Encoding, primaries, transfer
from tonewright.io.containers.codestreams import jxl_header
from tonewright.io.metadata.exposure import from_note, stated_nits
from tonewright.io.read import Stored
from tonewright.io.read import dng_opcodes as opcodes
from tonewright.io.read.raw_sensor import clip_level, demosaic, fade_clipped, unpacked
from tonewright.io.read.raw_tags import shot_of
from tonewright.io.read.tiff_unusual import RAW_MODELS, page_samples
from tonewright.io.refusals import Damaged, Unsupported, check_size

_VC5, _JPEG_XL = 9, (50002, 52546)
_FULL = 65535
_RATIONALS = (5, 10)
_INTERLEAVE_FACTORS = (50975, 52547)  # of rows, of columns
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
class _Tags:
    """The tags of the sensor's image, and of the first directory, which has colour and exposure."""

    data: bytes
    """The whole file."""
    page: tifffile.TiffPage

    @property
    def is_float(self) -> bool:
        return self.page.sampleformat == tifffile.SAMPLEFORMAT.IEEEFP

    def find(self, name: str | int) -> tifffile.TiffTag | None:
        return self.page.tags.get(name) or self.page.parent.pages.first.tags.get(name)

    def content(self, name: str | int) -> bytes:
        """The tag's bytes, or none."""
        if (tag := self.find(name)) is None:
            return b""
        return self.data[tag.valueoffset : tag.valueoffset + tag.valuebytecount]

    def numbers(self, name: str | int, default: Any = ()) -> Array:
        """The tag's values. One that is missing, or that holds 0/0, gives the default."""
        if (tag := self.find(name)) is not None and tag.count:
            kind = np.dtype(self.page.parent.byteorder + tag.dataformat[-1])
            count = tag.valuebytecount // kind.itemsize
            values = np.frombuffer(self.data, kind, count, tag.valueoffset).astype(np.float64)
            if tag.dtype not in _RATIONALS:
                return values
            if values[1::2].all():
                return values[::2] / values[1::2]
        return np.array(default, np.float64).ravel()


@dataclass(frozen=True, eq=False)
class _CameraColour:
    neutral: Array
    """What each of the N channels records of grey. The highest is 1."""
    from_xyz: Array
    """Nx3, from the CIE XYZ of the light in front of the camera to its channels."""
    balanced_from_rgb: Array
    """Nx3, from the picture's Rec. 709 to white-balanced channels."""


def read(data: bytes, exif: bytes, notices: list[str]) -> Stored | None:
    """Linear light, in which the most sensitive channel's white level is 1.

    Mandatory opcodes that cannot be applied are named in `notices`. None stands for the staggered
    rows of Fujifilm's Super CCD, which only LibRaw can develop.
    """
    tags = _Tags(data, _sensor_page(data))
    if tags.numbers("CFALayout", 1)[0] != 1:
        return None
    lists = [opcodes.parse(tags.content(f"OpcodeList{number}")) for number in (1, 2, 3)]
    listed = [opcode for each in lists for opcode in each]
    if missing := opcodes.unsupported(listed):
        notices.append(f"its DNG opcode {missing} is unsupported; it is read without that step")
    # A DNG that Tonewright wrote holds a scene, with its unit and exposure in a note.
    note = from_note(tags.content("DNGPrivateData"))
    light = _stored_samples(tags)
    opcodes.apply(lists[0], light, white=1 if tags.is_float else _FULL)
    light = _normalised(light, tags)
    # Clipping shows as one level only until the lens's shading is undone.
    levels, lens = opcodes.split_at_gains(lists[1])
    opcodes.apply(levels, light)
    saturation = None if note else _saturation(light)
    opcodes.apply(lens, light)
    pattern = _pattern(tags) if tags.page.photometric == PHOTOMETRIC.CFA else None
    channels = light.shape[2] if pattern is None else int(pattern.max()) + 1
    colour = _colour(tags, channels) if channels > 1 else None
    if colour is not None:
        light = _balanced(light, colour, pattern, is_float=tags.is_float)
        if saturation is not None:
            fade_clipped(light, saturation / colour.neutral)
    opcodes.apply(lists[2], light, white=1 if colour is None else 1 / colour.neutral)
    light = _framed(light, tags)

    encoding, sensor = LINEAR, None
    if note is not None:
        light *= np.float32(note[0])
    if colour is not None and channels > 3:
        light = cv2.transform(light, np.linalg.pinv(colour.balanced_from_rgb))
    elif colour is not None:
        encoding = Encoding(transfer.linear, np.linalg.pinv(colour.balanced_from_rgb))
        from_rgb = colour.neutral[:, None] * colour.balanced_from_rgb
        sensor = Sensor(from_rgb, colour.from_xyz, saturation)
    if note is not None:
        return Stored(light, None, encoding, exif=exif, exposure=note[1])
    # Whatever demosaiced a file has also corrected its lens.
    shot = shot_of(exif, frozenset() if pattern is None else opcodes.faults_left(listed))
    exposure = _exposure(tags, stated_nits(exif, raw=True), sensor)
    return Stored(light, None, encoding, exif=exif, exposure=exposure, shot=shot)


def _sensor_page(data: bytes) -> tifffile.TiffPage:
    """The full-size sensor image, once its size is found to be within the limit."""
    first = tifffile.TiffFile(BytesIO(data)).pages.first
    for each in (first, *(first.pages or ())):
        if (page := each.aspage()).photometric in RAW_MODELS and not page.is_reduced:
            check_size(page.imagewidth, page.imagelength)
            return page
    raise Damaged("it holds no sensor data that can be decoded")


def _stored_samples(tags: _Tags) -> Array:
    """The file's own values, as HxWxC float32."""
    page, data = tags.page, tags.data
    shape = page.imagelength, page.imagewidth, page.samplesperpixel
    if page.compression == _VC5:
        raise Unsupported("GoPro's VC-5 compression", "convert it with Adobe's DNG Converter")
    if page.compression == tifffile.COMPRESSION.JPEG:
        if np.add(page.dataoffsets, page.databytecounts).max() > len(data):
            raise Damaged("the pixels end early")
        if table := tags.find("LinearizationTable"):
            # The tag is renamed so that LibRaw does not act on it.
            data = data[: table.offset] + b"\xff\xff" + data[table.offset + 2 :]
        # Cameras lay lossless JPEG out in many ways. LibRaw knows them.
        with unpacked(data) as raw:
            codes = np.atleast_3d(raw.raw_image)
            stored = codes[: shape[0], : shape[1], : shape[2]].astype(np.float32)
    else:
        with np.errstate(all="ignore"):
            stored = finite(page_samples(page).astype(np.float32, copy=False)).reshape(shape)
        if page.compression in _JPEG_XL and not tags.is_float:
            stored *= np.float32(_jpeg_xl_gain(tags))
    for axis, name in enumerate(_INTERLEAVE_FACTORS):
        if (factor := int(tags.numbers(name, 1)[0])) > 1:
            # The file holds every nth row or column together, which compresses a mosaic better.
            places = np.argsort(np.arange(stored.shape[axis]) % factor, kind="stable")
            stored = stored.take(np.argsort(places), axis)
    return stored


def _jpeg_xl_gain(tags: _Tags) -> float:
    """The factor from the stream's codes to those that the tags speak of.

    A stream of 10 bits can be decoded at any depth, and some cameras state levels for 16.
    """
    start = tags.page.dataoffsets[0]
    top = 2 ** jxl_header(tags.data[start : start + tags.page.databytecounts[0]]).bits - 1
    table = tags.numbers("LinearizationTable")
    needed = table.size - 1 if table.size else _white_level(tags).max()
    depths = top, 2**tags.page.bitspersample - 1
    return next((each for each in depths if each >= needed), _FULL) / top


def _white_level(tags: _Tags) -> Array:
    return tags.numbers("WhiteLevel", 1 if tags.is_float else 2**tags.page.bitspersample - 1)


def _normalised(stored: Array, tags: _Tags) -> Array:
    """The active area, linear from black at 0 to the white level at 1 (DNG 1.7, chapter 5)."""
    if (table := tags.numbers("LinearizationTable").astype(np.float32)).size:
        stored = table.take(np.rint(stored).clip(0, _FULL).astype(np.uint16), mode="clip")
    top, left, bottom, right = map(int, tags.numbers("ActiveArea", (0, 0, *stored.shape[:2])))
    if not (0 <= top < bottom <= len(stored) and 0 <= left < right <= stored.shape[1]):
        raise Damaged("its active area lies outside the image")
    samples = np.ascontiguousarray(stored[top:bottom, left:right], np.float32)
    height, width, channels = samples.shape

    repeat = tags.numbers("BlackLevelRepeatDim", (1, 1)).astype(int)
    black = tags.numbers("BlackLevel", 0)
    # Some writers give one level for all the samples of a pixel.
    black = black.reshape(*repeat, -1) if black.size > 1 else black.reshape(1, 1, 1)
    black = black[:, np.arange(width) % black.shape[1]]
    black = black + tags.numbers("BlackLevelDeltaH", 0)[:, None]
    by_row = np.broadcast_to(tags.numbers("BlackLevelDeltaV", 0), height)
    white = np.broadcast_to(_white_level(tags), channels)
    span = white - black.max(axis=(0, 1)) - by_row.max()
    if span.min() <= 0:
        raise Damaged("its white level is not above its black level")
    black, by_row, span = (each.astype(np.float32) for each in (black, by_row, span))

    def level(strip: slice) -> None:
        rows = np.arange(strip.start, strip.stop)
        samples[strip] -= black[rows % len(black)] + by_row[strip, None, None]
        samples[strip] /= span

    for_each_strip(height, width, level)
    return samples


def _colour(tags: _Tags, channels: int) -> _CameraColour:
    """The white balance, and the matrices for its light (DNG 1.7, chapter 6)."""
    stated = [number for number in (1, 2, 3) if tags.numbers(f"ColorMatrix{number}").any()]
    known = {_mireds(tags, number): number for number in stated}
    calibrations = sorted((mireds, number) for mireds, number in known.items() if mireds)
    mireds, numbers = zip(*calibrations or [(1, min(stated, default=1))], strict=True)

    def blended(name: str, white: Array, default: Array) -> Array:
        """The calibrations' matrices, weighted by how near their lights are to this white."""
        weights = [np.interp(_mireds_of(white), mireds, row) for row in np.eye(len(mireds))]
        matrices = [tags.numbers(f"{name}{number}", default) for number in numbers]
        return np.dot(weights, matrices).reshape(default.shape)

    def calibration(white: Array) -> Array:
        balance = tags.numbers("AnalogBalance", np.ones(channels))
        return np.diag(balance) @ blended("CameraCalibration", white, np.eye(channels))

    def camera_matrix(white: Array) -> Array:
        if not stated:
            # With nothing to go by, the channels are taken as red, green and blue.
            return np.linalg.inv(_TO_XYZ)
        return calibration(white) @ blended("ColorMatrix", white, np.zeros((channels, 3)))

    x, y = tags.numbers("AsShotWhiteXY", primaries.D65)
    white, neutral = np.array([x, y, 1 - x - y]), tags.numbers("AsShotNeutral")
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
    is_forward = all(tags.numbers(f"ForwardMatrix{number}").any() for number in numbers)
    if is_forward and not tags.content(_HUE_TABLE):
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


def _mireds(tags: _Tags, number: int) -> float:
    """A million over the temperature of a calibration's light, or 0 if the file does not say."""
    if kelvin := _KELVINS.get(int(tags.numbers(f"CalibrationIlluminant{number}", 0)[0])):
        return 1e6 / kelvin
    data = tags.content(_ILLUMINANT_DATA[number])
    # A first short of 0 announces a chromaticity, as two fractions. A spectrum is not used.
    if len(data) < 18 or any(data[:2]):
        return 0
    x, x_unit, y, y_unit = struct.unpack_from(tags.page.parent.byteorder + "4I", data, 2)
    return _mireds_of(np.array([x / x_unit, y / y_unit, 1 - x / x_unit - y / y_unit]))


def _mireds_of(white: Array) -> float:
    """A million over the temperature of a white in CIE XYZ, by McCamy's cubic where that rises."""
    x, y = white[:2] / white.sum()
    slope = np.clip((0.3320 - x) / max(y - 0.1858, 0.01), -1.2, 2)
    return 1e6 / float(np.polyval([449, 3525, 6823.3, 5520.33], slope))


def _saturation(samples: Array) -> float | None:
    """The level at which the samples clip, if they do."""
    pile = clip_level(samples, 0, 1)
    return min(pile or 1, 1) if samples.max() < _OVERSHOOT else pile


def _pattern(tags: _Tags) -> Array:
    """The mosaic's tile, as channel numbers."""
    colours = tags.numbers("CFAPlaneColor", (0, 1, 2)).tolist()
    tile = np.array([colours.index(each) for each in tags.numbers("CFAPattern")], np.uint8)
    return tile.reshape(tags.numbers("CFARepeatPatternDim", (2, 2)).astype(int))


def _balanced(
    samples: Array, colour: _CameraColour, pattern: Array | None, *, is_float: bool
) -> Array:
    """Every channel at every pixel, white-balanced."""
    neutral = colour.neutral.astype(np.float32)
    if pattern is None:
        samples /= neutral
        return samples
    mosaic, (down, across) = samples.squeeze(axis=2), pattern.shape
    for (row, column), channel in np.ndenumerate(pattern):
        mosaic[row::down, column::across] /= neutral[channel]
    return demosaic(mosaic, pattern, is_float=is_float)


def _framed(light: Array, tags: _Tags) -> Array:
    """The default crop, with square pixels."""
    left, top = tags.numbers("DefaultCropOrigin", (0, 0)).round().astype(int)
    width, height = tags.numbers("DefaultCropSize", light.shape[1::-1]).round().astype(int)
    light = light[max(top, 0) : top + height, max(left, 0) : left + width]
    scale = tags.numbers("DefaultScale", (1, 1))
    if not (light.size and 0 < scale.min() <= scale.max() <= _LARGEST_SCALE):
        raise Damaged("its default crop or scale describes no picture")
    if (scale == 1).all():
        return light
    size = np.maximum(np.rint(light.shape[1::-1] * scale), 1).astype(int)
    # A sharper filter would ring around highlights.
    method = cv2.INTER_AREA if scale.max() <= 1 else cv2.INTER_LINEAR
    return np.atleast_3d(cv2.resize(light, size.tolist(), interpolation=method))


def _exposure(tags: _Tags, nits: float | None, sensor: Sensor | None) -> StatedExposure:
    stops = sum(tags.numbers(name, 0)[0] for name in ("BaselineExposure", "BaselineExposureOffset"))
    gain = 2.0 ** float(np.clip(stops, -_LARGEST_SHIFT, _LARGEST_SHIFT))
    return StatedExposure("camera", 1 / gain, nits and nits * gain, sensor=sensor)

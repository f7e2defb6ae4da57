"""Camera raw files, developed to linear light."""

import struct
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import rawpy
from PIL import Image

from tonewright.arrays import Array
from tonewright.image.rgb import luminance, srgb_to_linear
from tonewright.image.scene import Sensor, StatedExposure
from tonewright.io.colorspace import Encoding, primaries, transfer
from tonewright.io.containers.boxes import Box, ItemTable
from tonewright.io.metadata import exif
from tonewright.io.metadata.exposure import stated_nits
from tonewright.io.metadata.ifd import Directory
from tonewright.io.read import Request, Stored, heif
from tonewright.io.read.linearise import linearise
from tonewright.io.read.raw_sensor import clip_level, unpacked
from tonewright.io.read.raw_tags import shot_of, tags_of, with_maker_tags
from tonewright.io.refusals import Unreadable, decoding

_FULL = 65535
# The EXIF orientation for each of LibRaw's flips.
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
USUAL_WHITE = 0.6
"""For a file without a usable preview. Cameras put mid grey about 3.2 stops under saturation."""
# A camera that protects highlights exposes up to three stops less, and brightens its picture.
_WHITE_RANGE = (0.07, 1.4)
_MIDTONES = (0.08, 0.36)  # linear, in the preview
_SHARES = np.linspace(0.01, 0.99, 99)
_SIDE = 200
_CANON_PREVIEW_UUID = bytes.fromhex("eaf42b5e1c984b88b9fbb7dc406e4d16")


def read(path: Path, request: Request) -> Stored:
    """Develop the file. The request's colour space is ignored, since sensor data has none."""
    data = path.read_bytes()
    tags = tags_of(data)
    if exif.DNG_VERSION in tags:
        from tonewright.io.read import dng

        with np.errstate(all="raise", under="ignore"):
            stored = dng.read(data, exif.build(tags) or b"", request.notices)
        if stored is not None:
            return replace(stored, orientation=exif.orientation_in(tags), xmp=exif.xmp_packet(tags))
    return _read_by_libraw(data, tags)


def read_exif(path: Path) -> bytes | None:
    """The EXIF block of the header. None if only LibRaw can find the tags, as in a CRW."""
    return exif.build(tags_of(path.read_bytes()))


def _read_by_libraw(data: bytes, tags: Directory) -> Stored:
    with unpacked(data) as raw:
        block = exif.build(with_maker_tags(tags, data, raw)) or b""
        sizes, preview = raw.sizes, _jpeg_preview(raw)
        codes, scale, saturation = _develop(raw)
        sensor = _sensor(raw, saturation)
    if preview is None:
        preview = _hevc_preview(data)
    light = np.multiply(camera_crop(codes, sizes), scale, dtype=np.float32)
    to_rgb = primaries.to_rec709(primaries.PROPHOTO)
    assert to_rgb is not None
    white = white_of(light if light.shape[2] == 3 else light.repeat(3, axis=2), to_rgb, preview)
    return Stored(
        light,
        None,
        Encoding(transfer.linear, to_rgb),
        orientation=_ORIENTATIONS[sizes.flip % 8],
        exif=block,
        shot=shot_of(block),
        xmp=exif.xmp_packet(tags),
        exposure=StatedExposure("camera", white, stated_nits(block, raw=True), sensor=sensor),
    )


def _develop(raw: rawpy.RawPy) -> tuple[Array, float, float]:
    """Develop to ProPhoto codes. Also gives the factor that makes white 1, and the clip level."""
    stated = [level for level in raw.camera_white_level_per_channel or () if level > 0]
    white, black = min([raw.white_level, *stated]), min(raw.black_level_per_channel)
    # Highlights turn magenta if this is set too high.
    saturation = int(min(clip_level(raw.raw_image_visible, black, white) or white, white))
    codes = raw.postprocess(
        # With no balance on record LibRaw would guess one for each file; daylight is steadier.
        use_camera_wb=min((raw.camera_whitebalance or [0])[:3]) > 0,
        no_auto_bright=True,
        adjust_maximum_thr=0,
        user_sat=saturation - black,
        user_flip=0,
        highlight_mode=rawpy.HighlightMode.Blend,
        output_color=rawpy.ColorSpace.ProPhoto,
        gamma=(1, 1),
        output_bps=16,
    )
    clip = (saturation - black) / (white - black)
    # To leave room for blending, LibRaw scales the strongest multiplier to 1, not the weakest.
    return codes, clip / _multipliers(raw).min() / _FULL, clip


def _multipliers(raw: rawpy.RawPy) -> Array:
    """The white balance that developing used."""
    return np.array([gain for gain in (raw.auto_whitebalance or [1])[: raw.num_colors] if gain > 0])


def _sensor(raw: rawpy.RawPy, clip: float) -> Sensor | None:
    """The camera's channels, or None unless LibRaw has a matrix for three of them."""
    from_xyz, gains = raw.rgb_xyz_matrix[:3].astype(np.float64), _multipliers(raw)
    if len(gains) != 3 or not from_xyz.any():
        return None
    from_rgb = from_xyz @ primaries.to_xyz(primaries.REC709)
    return Sensor(from_rgb / (from_rgb.sum(axis=1) * gains / gains.min())[:, None], from_xyz, clip)


def camera_crop(pixels: Array, sizes: rawpy.ImageSizes) -> Array:
    """The part that the camera's own picture shows, if the file says and the grid is unchanged."""
    starts = sizes.crop_top_margin - sizes.top_margin, sizes.crop_left_margin - sizes.left_margin
    window = []
    for start, length, whole in zip(
        starts, (sizes.crop_height, sizes.crop_width), pixels.shape, strict=False
    ):
        # LibRaw gives up a first row or column to begin on a Bayer tile. Cameras' sizes are even.
        start, length = max(start - length % 2, 0), length + length % 2
        if length == 0 or start + length > whole:
            return pixels
        window.append(slice(start, start + length))
    return pixels[tuple(window)] if pixels.shape[:2] == (sizes.height, sizes.width) else pixels


def _jpeg_preview(raw: rawpy.RawPy) -> Array | None:
    """The camera's own picture, small and linear, if it is a JPEG or a bitmap that can be used."""
    unusable = rawpy.LibRawError, NotImplementedError, OSError, ValueError
    with suppress(*unusable, Image.DecompressionBombError):
        data = raw.extract_thumb().data
        picture = Image.open(BytesIO(data)) if isinstance(data, bytes) else Image.fromarray(data)
        picture.thumbnail((_SIDE, _SIDE), Image.Resampling.NEAREST)
        return srgb_to_linear(np.asarray(picture.convert("RGB")) / np.float32(255))
    return None


def _hevc_preview(data: bytes) -> Array | None:
    """The camera's picture in a CR3 shot in HDR PQ, which is a HEIF picture without its file."""
    with suppress(Unreadable, LookupError), decoding():
        boxes = {box.take(16): box for box in Box.whole(data).children() if box.kind == b"uuid"}
        preview = boxes[_CANON_PREVIEW_UUID]
        # The header of a PRVW box, and after it the picture's boxes.
        size = struct.pack(">4x2I", *struct.unpack(">22x2H6x", preview.take(32)))
        parts = {box.kind: box.rest() for box in preview.children()}
        properties = [(b"ispe", size), *((kind, parts[kind]) for kind in (b"hvcC", b"colr"))]
        items, file = ItemTable(b"heix"), BytesIO()
        items.write(file, primary=items.add(b"hvc1", parts[b"IMGD"][4:], properties))
        return linearise(heif.decode(file.getvalue(), Request()))[0][::8, ::8]
    return None


def white_of(light: Array, to_rgb: Array, preview: Array | None) -> float:
    """Find the value of `light` that must be white for its midtones to match the preview's.

    Only the distributions are compared, so the preview may be turned or slightly cropped.
    """
    if preview is None:
        return USUAL_WHITE
    step = max(1, max(light.shape[:2]) // _SIDE)
    ours = np.quantile(luminance((light[::step, ::step] @ to_rgb.T).astype(np.float32)), _SHARES)
    theirs = np.quantile(luminance(preview), _SHARES)
    is_midtone = (theirs > _MIDTONES[0]) & (theirs < _MIDTONES[1])
    if not is_midtone.any():
        return USUAL_WHITE
    return float(np.clip(np.median(ours[is_midtone] / theirs[is_midtone]), *_WHITE_RANGE))

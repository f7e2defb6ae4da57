"""The TIFF structures that OpenImageIO and LibRaw get wrong, decoded whole through tifffile."""

import itertools
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from tonewright.arrays import Array
from tonewright.io.colorspace import LINEAR, SRGB, Encoding, primaries
from tonewright.io.colorspace.names import from_name
from tonewright.io.read import Request, Stored
from tonewright.io.refusals import Damaged, Unsupported, check_size

RAW_MODELS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_COLOUR_CHANNELS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.SEPARATED: 4,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.ICCLAB: 3,
}
_ORIENTATION = 274
_PREVIEW_OR_MASK = 0b101
_MOST_PREVIEWS = 16
# For each predictor, how many pixels back it looks, and whether it is one of those for floats.
_PREDICTORS = {
    3: (1, True),
    34892: (2, False),
    34893: (4, False),
    34894: (2, True),
    34895: (4, True),
}


def read(path: Path, request: Request) -> tuple[Stored, bytes] | None:
    """The picture as if it had no ICC profile, and any profile to apply. None for raw data."""
    with tifffile.TiffFile(path) as file:
        page = _main_page(file)
        if page.photometric in RAW_MODELS:
            return None
        check_size(page.imagewidth, page.imagelength)
        first = file.pages.first.tags.valueof(_ORIENTATION, 1)
        turn = int(page.tags.valueof(_ORIENTATION, first))
        if page.photometric in (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV):
            light = _log_luminance(path, page)
            encoding = from_name("xyz") if light.shape[2] == 3 else LINEAR
            return Stored(light, None, encoding, orientation=turn), b""
        model = _colour_model(page)
        samples = _full_range(np.atleast_3d(page_samples(page)), page)
        count, profile = _COLOUR_CHANNELS[model], page.iccprofile or b""
        if samples.shape[2] < count:
            raise Damaged("the header contradicts itself")
        colour, encoding = samples[..., :count], LINEAR if samples.dtype.kind == "f" else SRGB
        kinds = page.extrasamples[:1] if samples.shape[2] > count else ()
        alpha = samples[..., count] if kinds and kinds[0] != EXTRASAMPLE.UNSPECIFIED else None
        if model == PHOTOMETRIC.MINISWHITE:
            colour = 1 - colour if colour.dtype.kind == "f" else ~colour
        elif model == PHOTOMETRIC.PALETTE and page.colormap is not None:
            colour, alpha = page.colormap.T.take(colour[..., 0], axis=0, mode="clip"), None
        elif model == PHOTOMETRIC.SEPARATED:
            colour, profile = request.from_cmyk(colour, profile), b""
        elif model in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
            colour, encoding = _lab(colour, is_signed=model == PHOTOMETRIC.CIELAB)
            profile = b""
        premultiplied = kinds == (EXTRASAMPLE.ASSOCALPHA,)
        return Stored(colour, alpha, encoding, premultiplied, orientation=turn), profile


def _colour_model(page: tifffile.TiffPage) -> int:
    """The photometric model of the decoded samples. Raises Unsupported if there can be none."""

    def name(code: int) -> str:
        return getattr(code, "name", str(code))

    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise Unsupported(f"TIFF compression {name(page.compression)}")
    if page.dtype is None or page.dtype.kind not in "buif" or page.imagedepth > 1:
        raise Unsupported(
            f"TIFF volumes, and {page.bitspersample}-bit {name(page.sampleformat)} samples"
        )
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG:
        return PHOTOMETRIC.RGB
    is_codes_only = page.photometric > PHOTOMETRIC.RGB
    if page.photometric not in _COLOUR_CHANNELS or (is_codes_only and page.dtype.kind == "f"):
        raise Unsupported(f"{name(page.photometric)} TIFF with {page.dtype} samples")
    inks = page.samplesperpixel - len(page.extrasamples)
    if page.photometric == PHOTOMETRIC.SEPARATED and inks != 4:
        raise Unsupported("TIFF with inks other than CMYK")
    return page.photometric


def _full_range(samples: Array, page: tifffile.TiffPage) -> Array:
    """Floats as halves or singles, and codes as 8 or 16 bits in which the largest is white."""
    if samples.dtype.kind == "f":
        with np.errstate(all="ignore"):
            return samples.astype(np.float32) if samples.itemsize > 4 else samples
    if page.photometric == PHOTOMETRIC.PALETTE:
        return samples.astype(np.uint16)
    bits = np.asarray(page.bitspersample)
    if samples.dtype.kind == "u" and samples.itemsize <= 2 and (bits == 8 * samples.itemsize).all():
        return samples
    white = 2.0 ** (bits - (samples.dtype.kind == "i")) - 1
    return (samples * (65535 / white).astype(np.float32)).clip(0, 65535).round().astype(np.uint16)


def _lab(codes: Array, *, is_signed: bool) -> tuple[Array, Encoding]:
    """CIELAB under D50, with a* and b* counted from the middle code."""
    white = np.iinfo(codes.dtype).max
    middle = (white + 1) // 2
    if is_signed:
        codes = codes ^ np.array([0, middle, middle], codes.dtype)
    # With X, Y and Z for primaries, each channel is its share of the white's.
    matrix = primaries.to_rec709((*primaries.XYZ[:6], *primaries.D50))

    def relative_xyz(signal: Array) -> Array:
        y = (100 * signal[..., :1] + 16) / 116
        a, b = np.moveaxis((signal[..., 1:, None] * white / middle - 1) * 128, -2, 0)
        roots = np.concatenate([y + a / 500, y, y - b / 200], axis=-1)
        return np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * 108 / 841)

    return codes, Encoding(relative_xyz, matrix, mixes_channels=True)


def _log_luminance(path: Path, page: tifffile.TiffPage) -> Array:
    """XYZ from LogLuv, or luminance from LogL. OpenImageIO would give only an 8-bit rendition."""
    pixels = np.atleast_3d(imagecodecs.tiff_decode(path.read_bytes(), index=page.index))
    if pixels.dtype == np.int16:
        # A sign, and 256 steps for each stop.
        steps = (pixels & 0x7FFF).astype(np.float32)
        pixels = np.where(pixels > 0, np.exp2((steps + 0.5) / 256 - 64), np.float32(0))
    if pixels.dtype != np.float32 or pixels.shape[2:] not in [(1,), (3,)]:
        raise Damaged("the header contradicts itself")
    return pixels


def _main_page(file: tifffile.TiffFile) -> tifffile.TiffPage:
    """The first page that is no preview or mask, be it one that hangs from a preview."""
    for page in itertools.islice(file.pages, _MOST_PREVIEWS):
        for each in (page, *(page.pages or ())):
            if not each.aspage().subfiletype & _PREVIEW_OR_MASK:
                return each.aspage()
    return file.pages.first


def page_samples(page: tifffile.TiffPage) -> Array:
    """Decode the page as HxW or HxWxC, in the file's own type."""
    # tifffile would fill missing tiles with zeros.
    ends = np.add(page.dataoffsets, page.databytecounts)
    if len(ends) < np.prod(page.chunked) or ends.max() > page.parent.filehandle.size:
        raise Damaged("the pixels end early")
    with np.errstate(all="ignore"):
        is_known = page.predictor in (1, 2) or (page.predictor == 3 and page.bitspersample != 24)
        samples = page.asarray() if is_known else _unpredicted(page)
    if not 0 < samples.size == page.imagewidth * page.imagelength * page.samplesperpixel:
        raise Damaged("the header contradicts itself")
    return np.moveaxis(samples, 0, 2) if page.axes == "SYX" else samples


def _unpredicted(page: tifffile.TiffPage) -> Array:
    """What `page.asarray` would give if it knew DNG's predictors, and those of 24-bit floats."""
    if page.predictor not in _PREDICTORS or page.dtype is None or page.bitspersample % 8:
        raise Unsupported(f"TIFF predictor {int(page.predictor)} on {page.bitspersample} bits")
    distance, is_for_floats = _PREDICTORS[page.predictor]
    planes, _, height, width, channels = page.shaped
    rows, columns = page.tilelength or page.rowsperstrip, page.tilewidth or width
    size, step, file = page.bitspersample // 8, distance * channels, page.parent.filehandle
    kind = np.dtype(np.uint8 if is_for_floats else f"{page.parent.byteorder}u{size}")
    samples = np.empty((planes, height, width, channels), page.dtype)
    places = itertools.product(range(planes), range(0, height, rows), range(0, width, columns))
    for (plane, top, left), start, length in zip(
        places, page.dataoffsets, page.databytecounts, strict=False
    ):
        file.seek(start)
        data = tifffile.TIFF.DECOMPRESSORS[page.compression](file.read(length))
        target = samples[plane, top : top + rows, left : left + columns]
        count = len(target) * columns * channels * size // kind.itemsize
        lines = np.frombuffer(data, kind, count).reshape(len(target), -1).astype(kind.type)
        for first in range(step):
            lines[:, first::step] = lines[:, first::step].cumsum(axis=1, dtype=lines.dtype)
        if is_for_floats:
            # A line holds the highest byte of every sample, then the next byte of each.
            packed = lines.reshape(len(target), size, -1).swapaxes(1, 2).tobytes()
            lines = (
                imagecodecs.float24_decode(packed, byteorder=">")
                if size == 3
                else np.frombuffer(packed, f">f{size}")
            )
        target[:] = lines.reshape(len(target), columns, channels)[:, : target.shape[1]]
    return samples.reshape(page.shape)

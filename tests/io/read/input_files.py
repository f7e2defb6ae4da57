"""Writers of the files that the reading tests need, independent of the code under test."""

import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import OpenImageIO as oiio
import tifffile
from PIL import Image

# Published matrices from linear Rec. 709; the ACES ones include Bradford adaptation.
TO_ACESCG = np.array(
    [[0.613097, 0.339523, 0.047379], [0.070194, 0.916354, 0.013452], [0.020616, 0.10957, 0.869815]]
)
TO_AP0 = np.array(
    [[0.439633, 0.382989, 0.177378], [0.089776, 0.813439, 0.096784], [0.017541, 0.111547, 0.870912]]
)
TO_REC2020 = np.array(
    [[0.627404, 0.329283, 0.043313], [0.069097, 0.91954, 0.011362], [0.016391, 0.088013, 0.895595]]
)
TO_P3 = np.array([[0.822462, 0.177538, 0], [0.033194, 0.966806, 0], [0.017083, 0.072397, 0.91052]])
TO_ADOBE = np.array([[0.715126, 0.284874, 0], [0, 1, 0], [0, 0.041162, 0.958838]])
TO_XYZ = np.array(
    [[0.412391, 0.357584, 0.180481], [0.212639, 0.715169, 0.072192], [0.019331, 0.119195, 0.950532]]
)
ACESCG = (0.713, 0.293, 0.165, 0.830, 0.128, 0.044, 0.32168, 0.33767)
P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)


def light(height=32, width=48, peak=40.0):
    """Smooth coloured light that no flip or turn maps onto itself."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    colour = np.stack([0.4 + 0.6 * x, 1 - 0.5 * y, 0.4 + 0.5 * x * y], axis=-1)
    return (colour * (peak * 2 ** (-5 * (1 - x) - 2 * y))[..., None]).astype(np.float32)


def sphere():
    """An equirectangular image: its edges meet, and its top and bottom rows are each one point."""
    latitude, longitude = np.mgrid[0 : np.pi : 128j, 0 : 2 * np.pi : 256j]
    across = np.sin(latitude)
    directions = np.dstack(
        [across * np.cos(longitude), across * np.sin(longitude), np.cos(latitude)]
    )
    waves = np.sin(directions @ np.random.default_rng(0).normal(0, 5, (3, 12)) + np.arange(12))
    return np.exp(0.3 * waves.sum(axis=2, keepdims=True)).repeat(3, axis=2).astype(np.float32)


def srgb(linear):
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def pq(linear):
    level = (linear.astype(np.float64) * 203 / 10000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * level) / (1 + 18.6875 * level)) ** 78.84375


def hlg(linear):
    """The signal that shows this Rec. 2020 light on a display of 1000 cd/m2."""
    level = linear * (linear @ [0.2627, 0.678, 0.0593])[..., None] ** (-1 / 6) * 0.26496256
    upper = 0.17883277 * np.log(np.maximum(12 * level - 0.28466892, 1e-9)) + 0.55991073
    return np.where(level <= 1 / 12, np.sqrt(3 * level), upper)


def codes(signal, bits=8):
    return np.round(signal * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)


def saved(path, data):
    path.write_bytes(data)
    return path


def part(pixels, channels="RGB", dtype="float", tile=0, origin=(0, 0), window=None, **attributes):
    pixels = np.ascontiguousarray(np.atleast_3d(pixels), np.float32)
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], dtype)
    spec.channelnames = tuple(channels)
    spec.tile_width = spec.tile_height = tile
    spec.x, spec.y = origin
    if window:
        spec.full_x, spec.full_y, spec.full_width, spec.full_height = window
    for name, value in attributes.items():
        if isinstance(value, tuple):
            kind = {str: "string", int: "int", float: "float"}[type(value[0])]
            spec.attribute(name, f"{kind}[{len(value)}]", value)
        else:
            spec[name] = value
    return spec, pixels


def with_parts(path, *parts):
    output = oiio.ImageOutput.create(str(path))
    specs = tuple(spec for spec, _ in parts)
    assert output.open(str(path), specs if len(parts) > 1 else specs[0]), output.geterror()
    for index, (spec, pixels) in enumerate(parts):
        assert index == 0 or output.open(str(path), spec, "AppendSubimage")
        assert output.write_image(pixels), output.geterror()
    assert output.close()
    return path


def image(path, pixels, *args, **options):
    """Any format that OpenImageIO writes."""
    return with_parts(path, part(pixels, *args, **options))


def plain_exr(width, height, planes, **more):
    """Uncompressed half channels, subsampled where a plane is smaller than the picture."""

    def attribute(name, kind, value):
        return f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value

    steps = {name: -(-width // plane.shape[1]) for name, plane in sorted(planes.items())}
    listing = [n.encode() + struct.pack("<xi4xii", 1, step, step) for n, step in steps.items()]
    window = struct.pack("<4i", 0, 0, width - 1, height - 1)
    header = b"v/1\x01\x02\0\0\0" + attribute("channels", "chlist", b"".join(listing) + b"\0")
    header += attribute("compression", "compression", b"\0")
    header += attribute("dataWindow", "box2i", window) + attribute("displayWindow", "box2i", window)
    header += attribute("lineOrder", "lineOrder", b"\0")
    header += attribute("screenWindowCenter", "v2f", bytes(8))
    for name in ("pixelAspectRatio", "screenWindowWidth"):
        header += attribute(name, "float", struct.pack("<f", 1))
    header += b"".join(attribute(name, *typed) for name, typed in more.items())
    lines = []
    for y in range(height):
        rows = [planes[name][y // step] for name, step in steps.items() if y % step == 0]
        line = np.concatenate(rows).astype("<f2").tobytes()
        lines.append(struct.pack("<ii", y, len(line)) + line)
    offsets = np.cumsum([len(header) + 1 + 8 * height, *map(len, lines[:-1])])
    return header + b"\0" + offsets.astype("<u8").tobytes() + b"".join(lines)


def radiance(pixels, resolution=None, header="FORMAT=32-bit_rle_rgbe"):
    resolution = resolution or f"-Y {pixels.shape[0]} +X {pixels.shape[1]}"
    body = imagecodecs.rgbe_encode(np.ascontiguousarray(pixels, "f4"), header=False, rle=True)
    return f"#?RADIANCE\n{header}\n\n{resolution}\n".encode() + body


def pfm(pixels, order="<", newline="\n"):
    lines = ["PF" if pixels.ndim == 3 else "Pf", f"{pixels.shape[1]} {pixels.shape[0]}"]
    header = newline.join([*lines, "-1.0" if order == "<" else "1.0", ""])
    return header.encode() + pixels[::-1].astype(f"{order}f4").tobytes()


def tiff(pixels, **options):
    file = io.BytesIO()
    options.setdefault("photometric", "rgb" if pixels.ndim == 3 else "minisblack")
    # tifffile's releases disagree on how many channels a DNG's "linear_raw" has.
    if is_linear_raw := options["photometric"] == "linear_raw":
        options["photometric"] = "rgb" if pixels.ndim == 3 else "minisblack"
    tifffile.imwrite(file, pixels, metadata=None, **options)
    if is_linear_raw:
        file.seek(0)
        with tifffile.TiffFile(file) as opened:
            opened.pages.first.tags[262].overwrite(34892)
    return file.getvalue()


def tiff24(pixels):
    """24-bit floats, written as three times as many bytes and then labelled."""
    packed = np.frombuffer(imagecodecs.float24_encode(pixels), np.int8)
    file = io.BytesIO(tiff(packed.reshape(len(pixels), -1, 3)))
    with tifffile.TiffFile(file) as opened:
        for tag, value in {256: pixels.shape[1], 258: (24,) * 3, 339: (3,) * 3}.items():
            opened.pages.first.tags[tag].overwrite(value)
    return file.getvalue()


def logluv(pixels):
    options = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_SGILOG]
    return cv2.imencode(".tif", pixels[..., ::-1], options)[1].tobytes()


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(pixels, **chunks):
    data = imagecodecs.png_encode(np.ascontiguousarray(pixels))
    extra = b"".join(chunk(kind.encode(), body) for kind, body in chunks.items())
    return data[:33] + extra + data[33:]


def pillow(pixels, kind="JPEG", **options):
    file = io.BytesIO()
    if kind == "JPEG":
        options = {"quality": 100, "subsampling": 0} | options
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, kind, **options)
    return file.getvalue()


def exif_block(main=None, shot=None):
    tags = Image.Exif()
    tags.update(main or {})
    if shot:
        tags[0x8769] = shot
    return tags.tobytes()


def xmp_packet(prefix, namespace, elements="", **attributes):
    listed = " ".join(f'{prefix}:{name}="{value}"' for name, value in attributes.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:{prefix}="{namespace}" {listed}>{elements}</rdf:Description>'
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def icc(chromaticities=P3, gamma=2.2):
    corners = np.column_stack([np.reshape(chromaticities, (3, 2)), np.ones(3)]).ravel().tolist()
    white = (0.3127, 0.3290, 1.0)
    return imagecodecs.cms_profile("rgb", whitepoint=white, primaries=corners, gamma=gamma)


def dng(
    scene,
    neutral=(0.5, 1, 0.7),
    saturation=16000,
    tags=(),
    dtype=np.uint16,
    is_mosaic=True,
    **options,
):
    """What a Bayer sensor with Rec. 709 primaries records. Green reaches the white level at 1."""
    black, white = (0, 1) if np.dtype(dtype).kind == "f" else (512, 16000)
    response = scene * np.array(neutral)
    mosaic = response[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = response[::2, ::2, 0], response[1::2, 1::2, 2]
    samples = black + (mosaic if is_mosaic else response) * (white - black)
    samples = (samples if white == 1 else samples.round()).clip(0, saturation)

    def rationals(values):
        return [int(each) for value in values for each in (round(value * 1e5), 1e5)]

    from_xyz = np.linalg.inv(TO_XYZ) * np.array(neutral)[:, None]
    extra = [
        (271, "s", 0, "Test"),
        (272, "s", 0, "Sensor"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test Sensor"),
        (50714, "H", 1, black),
        (50717, "H", 1, white),
        (50721, "2i", 9, rationals(from_xyz.ravel())),
        (50728, "2I", 3, rationals(neutral)),
        (50778, "H", 1, 21),
    ]
    kind = "cfa" if is_mosaic else "linear_raw"
    return tiff(samples.astype(dtype), photometric=kind, extratags=[*extra, *tags], **options)


def avif(pixels, bits=8, **options):
    options = {"pixelformat": "yuv444" if pixels.ndim == 3 else None} | options
    pixels = np.ascontiguousarray(pixels)
    return imagecodecs.avif_encode(pixels, 100, speed=10, bitspersample=bits, **options)


def heic(pixels, **options):
    """16-bit pixels are stored in 10 bits."""
    import pillow_heif

    mode = {2: "L", 3: "RGB"}[pixels.ndim] if pixels.shape[2:] != (4,) else "RGBA"
    mode += ";16" if pixels.itemsize == 2 else ""
    file = io.BytesIO()
    picture = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    picture.save(file, quality=-1, chroma=444, **options)
    return file.getvalue()

"""A simulated scene and camera, so that the true radiance is known."""

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from tonewright.brackets.frame import Frame
from tonewright.image.rgb import linear_to_srgb, srgb_to_linear
from tonewright.io.metadata.ifd import (
    BYTE,
    EXIF_POINTER,
    LONG,
    RATIONAL,
    SHORT,
    SIGNED_RATIONAL,
    Field,
    to_block,
)


def with_contrast(light, amount):
    level = linear_to_srgb(light)
    return level + amount * (level * level * (3 - 2 * level) - level)


RESPONSES = {
    "srgb": linear_to_srgb,
    "gamma": lambda light: light ** (1 / 2.2),
    "contrasty": lambda light: 1.16 * light**0.95 / (light**0.95 + 0.16),
    "rec709": lambda light: np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099),
    "half smoothstep": lambda light: with_contrast(light, 0.5),
    "smoothstep": lambda light: with_contrast(light, 1),
    "sine": lambda light: (
        linear_to_srgb(light) / 2 + (1 - np.cos(np.pi * linear_to_srgb(light))) / 4
    ),
    "linear": lambda light: light,
}


def scene(seed=0, height=240, width=320, stops=9):
    """Coloured, textured patches under light that rises from left to right."""
    random = np.random.default_rng(seed)
    surface = np.full((height, width, 3), 0.5, np.float32)
    for _ in range(height * width // 300):
        corner = random.integers(-10, (width, height))
        colour = random.uniform(0.25, 1) * random.uniform(0.6, 1, 3)
        cv2.rectangle(surface, corner, corner + random.integers(6, 36, 2), colour.tolist(), -1)
    light = 0.2 * 2 ** np.linspace(-stops / 2, stops / 2, width, dtype=np.float32)
    return cv2.GaussianBlur(surface, (0, 0), 0.8) * light[:, None]


def shoot(radiance, exposure, response="srgb", noise=0.003, depth=8):
    """The codes that a camera would save, with photon and read noise."""
    random = np.random.default_rng(round(exposure * 1e6))
    light = radiance * exposure
    light = light + noise * np.sqrt(light + 0.002) * random.standard_normal(light.shape)
    return (RESPONSES[response](light.clip(0, 1)) * (2**depth - 1)).round().astype(f"uint{depth}")


def frame(codes, exposure=None):
    light = srgb_to_linear(codes / np.float32(np.iinfo(codes.dtype).max))
    return Frame.of(light, f"frame at {exposure}", exposure)


def turned(radiance, degrees, right, down):
    """The scene after the camera moved, and the matrix that says where each pixel went."""
    height, width = radiance.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    matrix[:, 2] += right, down
    moved = cv2.warpAffine(
        radiance, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return moved.clip(0), np.vstack([matrix, [0, 0, 1]])


def errors(result, truth):
    """Each value's relative error, up to one overall scale."""
    ratio = np.asarray(result) / truth
    return np.abs(ratio / np.median(ratio) - 1)


def save(path, codes, **tags):
    """Save a frame with EXIF tags, such as ExposureTime=0.01."""
    exif = Image.Exif()
    for name, value in tags.items():
        tag = ExifTags.Base[name]
        home = exif if tag < ExifTags.Base.ExposureTime else exif.get_ifd(ExifTags.IFD.Exif)
        home[tag] = IFDRational(value) if isinstance(value, float) else value
    options = {"quality": 95, "subsampling": 0} if path.suffix.lower() == ".jpg" else {}
    Image.fromarray(codes).save(path, exif=exif.tobytes(), **options)
    return path


def save_bracket(folder, radiance, prefix="a", start=0, suffix=".jpg"):
    """Three frames two stops apart, taken a second apart in a camera's usual order."""
    return [
        save(
            folder / f"{prefix}{index}{suffix}",
            shoot(radiance, exposure, "contrasty"),
            Model="Pinhole",
            ExposureTime=exposure / 64,
            DateTimeOriginal=f"2024:05:01 10:{start:02}:0{index}",
        )
        for index, exposure in enumerate([1, 1 / 4, 4])
    ]


def save_dng(path, radiance, exposure, seconds, saturation=1.0, balance=(2.0, 1.5), lens=False):
    """A Bayer sensor with Rec. 709 primaries, whose red and blue need gains of 2 and 1.5."""
    light = shoot(radiance / (2, 1, 1.5), exposure, "linear", depth=16)
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    mosaic = mosaic.clip(0, round(65535 * saturation)).astype("<u2")
    from_xyz = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    red, blue = balance
    tag = ExifTags.Base
    tags = {
        tag.NewSubfileType: Field.of(LONG, 0),
        tag.ImageWidth: Field.of(LONG, mosaic.shape[1]),
        tag.ImageLength: Field.of(LONG, mosaic.shape[0]),
        tag.BitsPerSample: Field.of(SHORT, 16),
        tag.Compression: Field.of(SHORT, 1),
        tag.PhotometricInterpretation: Field.of(SHORT, 32803),
        tag.Make: Field.of_text("Test"),
        tag.Model: Field.of_text("Pinhole"),
        tag.StripOffsets: Field.of(LONG, 1024),
        tag.SamplesPerPixel: Field.of(SHORT, 1),
        tag.StripByteCounts: Field.of(LONG, mosaic.nbytes),
        33421: Field.of(SHORT, 2, 2),
        33422: Field.of(BYTE, 0, 1, 1, 2),
        tag.DNGVersion: Field.of(BYTE, 1, 4, 0, 0),
        tag.WhiteLevel: Field.of(LONG, 65535),
        tag.ColorMatrix1: Field.of(SIGNED_RATIONAL, *(n for v in from_xyz for n in (v, 10000))),
        tag.AsShotNeutral: Field.of(RATIONAL, 100, round(100 * red), 1, 1, 100, round(100 * blue)),
        EXIF_POINTER: {tag.ExposureTime: Field.of(RATIONAL, 1, round(1 / seconds))},
    }
    if lens:
        tags |= {tag.Make: Field.of_text("Canon"), tag.Model: Field.of_text("Canon EOS 30D")}
        tags[EXIF_POINTER] |= {
            tag.LensModel: Field.of_text("EF-S18-55mm f/3.5-5.6 IS"),
            tag.FocalLength: Field.of(RATIONAL, 18, 1),
            tag.FNumber: Field.of(RATIONAL, 4, 1),
        }
    path.write_bytes(to_block(tags).ljust(1024, b"\0") + mosaic.tobytes())
    return path

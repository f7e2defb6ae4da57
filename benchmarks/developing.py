"""Develop raw files and set them beside the camera's own JPEG, and try the white balance.

    python benchmarks/developing.py DATA_FOLDER

Prints the table of docs/benchmarks/developing.md. The status is 1 if a limit is missed.
"""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import rawpy
import typer
from PIL import Image
from preference import Row, chroma, levels, picture
from trials import delta_e, lab

from tonewright import read, tonemap
from tonewright.arrays import Pixels

DAYLIGHT = (
    "hdr/test/MtTamWest.exr", "hdr/test/Tree.exr", "hdr/test/Ocean.hdr", "hdr/test/groveC.hdr",
    "pairs/android_desert_palms.exr", "pairs/dji_0927_d.exr", "pairs/iphone_img_3853.exr",
    "pairs/pixel6_04.exr",
)  # fmt: skip
WARM_CAST = np.float32([1.5, 1, 0.45])
# In the preview of IMG_5952.CR2.
SKY = np.s_[300:420, 900:1500]


def fitted(ours: Pixels, theirs: Pixels) -> Pixels:
    return cv2.resize(ours, theirs.shape[1::-1], interpolation=cv2.INTER_AREA)


def chroma_noise(shown: Pixels) -> float:
    colour = np.ascontiguousarray(lab(shown)[..., 1:])
    return float((colour - cv2.GaussianBlur(colour, (0, 0), 2)).std())


def thumbnails(data: Path) -> Iterator[Row]:
    for path in sorted(data.glob("formats/raw/*.CRW")):
        theirs = picture(path.with_suffix(".THM"))
        ours = fitted(tonemap(read(path)), theirs)
        percent = 100 * chroma(ours) / chroma(theirs)
        yield Row(f"`{path.name}`: chroma, in % of the camera's", percent, lowest=95)
        yield Row(f"`{path.name}`: levels from the camera's", levels(ours, theirs), highest=14)


def sky(data: Path) -> Iterator[Row]:
    path = data / "formats/raw/IMG_5952.CR2"
    with rawpy.imread(str(path)) as raw:
        theirs = np.asarray(Image.open(BytesIO(raw.extract_thumb().data)))
    scene = read(path)
    untouched, default = (
        chroma_noise(fitted(tonemap(scene, denoise=amount), theirs)[SKY])
        / chroma_noise(theirs[SKY])
        for amount in (0, None)
    )
    yield Row(
        f"Sky's chroma noise over the camera's ({untouched:.1f} at `--denoise 0`)",
        default,
        highest=1,
    )


def casts(data: Path) -> Iterator[Row]:
    distances = []
    for name in DAYLIGHT:
        rgb = np.asarray(read(data / name))[::2, ::2]
        pictures = (tonemap(each, white_balance="auto") for each in (rgb, rgb * WARM_CAST))
        distances.append(delta_e(*pictures).mean())
    yield Row("`auto`: delta E between a scene and its warm copy, worst", max(distances), highest=5)


def main(data: Path) -> None:
    rows = [row for measure in (thumbnails, sky, casts) for row in measure(data)]
    print("| Measure | Tonewright | Limit |", "|---|--:|--:|", *rows, sep="\n")
    raise typer.Exit(0 if all(row.holds for row in rows) else 1)


if __name__ == "__main__":
    typer.run(main)

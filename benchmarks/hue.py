"""How far a merge's hue lies from that of the frame which exposes each place best.

python benchmarks/hue.py DATA_FOLDER
"""

from pathlib import Path

import cv2
import numpy as np
import typer
from preference import picture

from tonewright import merge
from tonewright.arrays import Array
from tonewright.image.rgb import linear_to_srgb, srgb_to_linear
from tonewright.io.read.reader import find_images
from tonewright.metrics.guards import luma

TRIPOD_BRACKETS = ("warm_room", "pantry", "film_church")


def smoothed(rgb: Array) -> Array:
    return cv2.blur(np.asarray(rgb, np.float32), (5, 5))[::2, ::2]


def opponents(encoded: Array) -> Array:
    lab = cv2.cvtColor(encoded.astype(np.float32), cv2.COLOR_RGB2Lab)
    return lab[..., 1] + 1j * lab[..., 2]


def hue_errors(paths: list[Path]) -> Array:
    """In degrees, for each frame, best first, and each judged place. NaN where it is no judge."""
    radiance = np.asarray(merge(paths, align=False)).clip(1e-12)
    colour = radiance / radiance.max(axis=2, keepdims=True)
    shown, errors = [], []
    for path in paths:
        frame = picture(path) / 255
        merged = linear_to_srgb(colour * srgb_to_linear(frame.max(axis=2, keepdims=True)))
        shown.append(smoothed(frame))
        errors.append(np.angle(opponents(smoothed(merged)) * opponents(shown[-1]).conj(), deg=True))

    frames = np.array(shown)
    from_mid_grey = np.where(frames.max(axis=3) > 0.95, 1, np.abs(luma(frames) - 0.5))
    order = from_mid_grey.argsort(axis=0)
    best = np.take_along_axis(frames, order[:1, ..., None], 0)[0]
    judged = (from_mid_grey.min(axis=0) < 0.25) & (np.abs(opponents(best)) > 15)
    return np.take_along_axis(np.where(from_mid_grey < 0.25, errors, np.nan), order, 0)[:, judged]


def main(data: Path) -> None:
    folders = [data / "formats/brackets" / name for name in TRIPOD_BRACKETS]
    folders += [path.with_suffix("") for path in sorted(data.glob("rated/*.png"))]
    print("| Bracket | Median | Over 5° | Over 5° from them all | They differ by over 10° |")
    print("|---|--:|--:|--:|--:|")
    for folder in folders:
        errors = hue_errors(find_images(folder))
        misses = (
            np.abs(errors[0]) > 5,
            np.nanmin(np.abs(errors), axis=0) > 5,
            np.nanmax(errors, axis=0) - np.nanmin(errors, axis=0) > 10,
        )
        shares = " | ".join(f"{100 * each.mean():.0f} %" for each in misses)
        print(f"| `{folder.name}` | {np.median(np.abs(errors[0])):.1f}° | {shares} |")


if __name__ == "__main__":
    typer.run(main)

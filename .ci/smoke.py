"""Run the main commands as a user does, and check the pictures that they write."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

import tonewright


def run(folder: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "tonewright", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    print("tonewright", *arguments, flush=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr


def levels(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.asarray(picture, np.float32)


def check(folder: Path) -> None:
    run(folder, "sample")
    light = np.asarray(tonewright.read(folder / "sample.exr"))
    expected = tonewright.tonemap(tonewright.read(folder / "sample.exr"))
    assert 60 < expected.mean() < 190 and expected.std() > 25
    run(folder, "map", "sample.exr", "-o", "one.png", "--exposure=-1")
    run(folder, "map", "sample.exr", "-o", "one.png", "--overwrite")
    assert np.abs(levels(folder / "one.png") - expected).mean() < 1

    (folder / "bracket").mkdir()
    for stops in (-2, 0, 2):
        exposed = (light * 2.0**stops * 0.18 / np.median(light)).clip(0, 1) ** (1 / 2.2)
        tags = Image.Exif()
        tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ExposureTime] = 2.0**stops / 100
        frame = Image.fromarray(np.uint8(255 * exposed + 0.5))
        frame.save(folder / f"bracket/é{stops + 2}.jpg", quality=95, exif=tags)
    run(folder, "merge", "bracket", "-o", "merged.png")
    assert np.corrcoef(levels(folder / "merged.png").ravel(), expected.ravel())[0, 1] > 0.9

    (folder / "shot").mkdir()
    for number in range(4):
        tonewright.write(folder / f"shot/é{number}.exr", light)
    batch = "map", "shot", "-o", "batch", "--jobs=2"
    assert "4 written" in run(folder, *batch)
    assert "4 skipped" in run(folder, *batch)

    tonewright.write_video(folder / "clip.mov", [expected] * 3, fps=24)
    run(folder, "map", "clip.mov")
    frames = list(tonewright.tonemap_frames(tonewright.read_video(folder / "clip_toned.mp4")))
    height, width, _ = expected.shape
    assert len(frames) == 3
    assert np.abs(np.float32(frames[2][:height, :width]) - expected).mean() < 4


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        check(Path(name))
    print(f"map, merge, a batch and a clip work on {sys.platform}")

"""Time a card's delivery beside align_image_stack plus Enfuse, and measure a large merge's memory.

    python benchmarks/merge.py --data DATA [--brackets N] [--only speed|memory]

The status is 1 if a target is missed.
"""

import argparse
import os
import shlex
import shutil
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base
from speed_runs import Cost, process, race

_TIME_SHARE, _MEGABYTES = 0.3, 1200
_MEGAPIXELS, _GRAIN_LEVELS = 24, 2
_MERGE = sys.executable, "-m", "tonewright", "merge"
_DELIVERY = shlex.split(
    "-r --preset interior --perspective auto --size 2048x1365 --sharpen 1 "
    "--name 'elm_{number:02}' --copyright 'Example Ltd' --max-bytes 2MB"
)
# Three frames of each, two stops apart: handheld, an interior, people walking, and a night.
_SAMPLES = {
    "stack_alignment": slice(None),
    "pantry": slice(2, 7, 2),
    "stack_ghost": slice(None),
    "night_shop": slice(2, 7, 2),
}


def enlarged(sources: list[Path], folder: Path, number: int = 0) -> list[Path]:
    """The frames as the bracket `number` of a shoot: at a camera's size, with grain and EXIF."""
    folder.mkdir(parents=True, exist_ok=True)
    frames = [folder / f"IMG_{number:03}{index}.JPG" for index in range(len(sources))]
    for index, (source, frame) in enumerate(zip(sources, frames, strict=True)):
        with Image.open(source) as small:
            scale = (_MEGAPIXELS * 1e6 / (small.width * small.height)) ** 0.5
            pixels = cv2.resize(np.asarray(small), None, None, scale, scale, cv2.INTER_CUBIC)
            exif = small.getexif()
            exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"2024:05:01 {number:02}:00:0{index}"
        grain = cv2.randn(np.empty(pixels.shape[:2], np.int8), 0, _GRAIN_LEVELS)
        pixels = cv2.add(pixels, cv2.merge([grain] * 3), dtype=cv2.CV_8U)
        Image.fromarray(pixels).save(frame, quality=95, exif=exif)
    return frames


def deliver(card: Path, brackets: int) -> Cost:
    delivery = card.with_name("delivery")
    cost = process(*_MERGE, card, "-o", delivery, *_DELIVERY)
    if len(list(delivery.glob("elm_*.jpg"))) != brackets:
        raise SystemExit(f"{brackets} brackets did not give as many pictures")
    shutil.rmtree(delivery)
    return cost


def align_and_enfuse(brackets: list[list[Path]], folder: Path) -> Cost:
    costs = []
    for frames in brackets:
        costs.append(process("align_image_stack", "-a", folder / "aligned", *frames))
        aligned = sorted(folder.glob("aligned*.tif"))
        costs.append(process("enfuse", *aligned, output=folder / "fused.jpg"))
    return Cost(
        sum(each.seconds for each in costs),
        sum(each.cpu_seconds for each in costs),
        max(each.megabytes for each in costs),
    )


def show(name: str, cost: Cost) -> None:
    print(f"| {name} | {cost.seconds:.1f} s | {cost.cpu_seconds:.1f} s | {cost.megabytes:.0f} MB |")


def speed(samples: Path, folder: Path, count: int, rounds: int) -> bool:
    card = folder / "card"
    brackets = [
        enlarged(sorted((samples / name).iterdir())[frames], card / "DCIM/100CANON", number)
        for number, (name, frames) in enumerate(islice(cycle(_SAMPLES.items()), count))
    ]
    contenders = [lambda: deliver(card, count), lambda: align_and_enfuse(brackets, folder)]
    ours, theirs = race(contenders, rounds, warm=False)
    show(f"{count} brackets of three 24 MP JPEGs: Tonewright", ours)
    show("The same: align_image_stack and Enfuse", theirs)
    share = ours.seconds / theirs.seconds
    print(f"Share of their time: {share:.2f}; target at most {_TIME_SHARE}", file=sys.stderr)
    return share <= _TIME_SHARE


def memory(samples: Path, folder: Path) -> bool:
    frames = enlarged(sorted((samples / "night_shop").iterdir()), folder / "nine")
    cost = process(*_MERGE, *frames, output=folder / "merged.jpg")
    show("Nine 24 MP JPEGs: Tonewright", cost)
    print(f"Peak memory: {cost.megabytes:.0f} MB; target under {_MEGABYTES}", file=sys.stderr)
    return cost.megabytes < _MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("TONEWRIGHT_DATA"))
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--brackets", type=int, default=10, choices=range(1, 25), metavar="N")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data, or set TONEWRIGHT_DATA")
    samples, met = arguments.data / "formats/brackets", []
    print("| Job | Time | CPU time | Peak memory |\n|---|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        if arguments.only != "memory":
            met.append(speed(samples, Path(scratch), arguments.brackets, arguments.rounds))
        if arguments.only != "speed":
            met.append(memory(samples, Path(scratch)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()

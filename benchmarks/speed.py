"""Time Tonewright beside other tools, and rewrite the table and plot in docs/speed.md.

    python benchmarks/speed.py [HDR_FILE]

Run it on an idle machine with luminance-hdr-cli. The status is 1 if a target is missed.
"""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import cv2
import typer
from speed_plot import plot
from speed_runs import Cost, call, process, race
from speed_scenes import as_array, as_exr

import tonewright
from tonewright.io.sample import SAMPLE

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
START, END = "<!-- speed table: start -->", "<!-- speed table: end -->"
COMMAND = (sys.executable, "-m", "tonewright")
PEER = "luminance-hdr-cli"
ROUNDS = 11
USUAL, HUGE = 24, 240
# Megapixels, and the rounds at each. The peer would need 7 GB for the last.
PLOTTED = {1: 3, 6: 3, USUAL: 3, 96: 1, HUGE: 1}
# These would make either tool faster or slower than it is for a user.
TUNING = ("MALLOC_", "OMP_", "OPENBLAS_", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class Row:
    job: str
    own: Cost
    target: str
    holds: bool
    beside: str = ""
    other: Cost | None = None
    ratio: float | None = None

    def __str__(self) -> str:
        other = "" if self.other is None else f"{self.beside}: {_figures(self.other)}"
        ratio = "" if self.ratio is None else f"{self.ratio:#.2g}"
        verdict = self.target + ("" if self.holds else " (missed)")
        return f"| {self.job} | {_figures(self.own)} | {other} | {ratio} | {verdict} |"


def _figures(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s" + (f", {cost.megabytes:.0f} MB" if cost.megabytes else "")


def versus(
    job: str, own: Cost, beside: str, other: Cost, most: float, megabytes: int = 0, scale: float = 1
) -> Row:
    """The target is a ratio of at most `most`, after dividing by `scale` times the pixels."""
    ratio = own.seconds / other.seconds / scale
    target = f"{most:g}" + (f", {megabytes} MB" if megabytes else "")
    holds = ratio <= most and (not megabytes or own.megabytes <= megabytes)
    print(f"{job}: {own}, beside {other}", file=sys.stderr)
    return Row(job, own, target, holds, beside, other, ratio)


def race_arrays(small: Path) -> list[Cost]:
    rgb, reinhard = as_array(small, USUAL), cv2.createTonemapReinhard(2.2)
    mappers = (tonewright.tonemap, reinhard.process)
    return race([partial(call, partial(mapper, rgb)) for mapper in mappers], ROUNDS)


def ours(source: Path, suffix: str) -> Cost:
    return process(*COMMAND, "map", source, output=source.with_suffix(suffix))


def peer(source: Path, suffix: str, operator: str = "reinhard02") -> Cost:
    return process(PEER, "-l", source, "--tmo", operator, output=source.with_suffix(suffix))


def measure(small: Path, source: Path) -> tuple[list[Row], dict[str, dict[int, Cost]]]:
    # A new process, which starts without the tuning.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        array, opencv = pool.submit(race_arrays, small).result()
    (usage,) = race([partial(process, *COMMAND, "--help")], ROUNDS)
    as_exr(small, USUAL, source)
    tools = [partial(tool, source, ".jpg") for tool in (ours, peer)]
    jpeg, reinhard, mantiuk = race([*tools, partial(peer, source, ".jpg", "mantiuk06")], ROUNDS)

    own, other = {}, {}
    for size, rounds in PLOTTED.items():
        as_exr(small, size, source)
        tools = [partial(tool, source, ".tif") for tool in (ours, peer)]
        if size == HUGE:
            (own[size],) = race(tools[:1], rounds, warm=False)
        else:
            own[size], other[size] = race(tools, rounds, warm=False)

    to_jpeg, to_tiff = f"{USUAL} MP EXR to JPEG", f"{HUGE} MP EXR to TIFF"
    per_pixel = {"most": 1.5, "megabytes": 1000, "scale": HUGE / USUAL}
    rows = [
        versus(f"{USUAL} MP array to array", array, "OpenCV Reinhard", opencv, 0.33),
        versus(to_jpeg, jpeg, "Luminance HDR reinhard02", reinhard, 1, 500),
        versus(to_jpeg, jpeg, "Luminance HDR mantiuk06", mantiuk, 0.1),
        versus(to_tiff, own[HUGE], f"Per pixel, {USUAL} MP to TIFF", own[USUAL], **per_pixel),
        Row("`tonewright --help`", Cost(usage.seconds, 0), "0.3 s", usage.seconds < 0.3),
    ]
    return rows, {"Tonewright": own, "Luminance HDR reinhard02": other}


def table(rows: list[Row], load: float) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return "\n".join([
        "| Job | Tonewright | Beside | Ratio of times | Target, at most |",
        "|---|---|---|---|---|",
        *map(str, rows),
        "",
        f"Measured on {cv2.getNumberOfCPUs()} cores ({next(names, os.uname().machine)}) with "
        f"OpenCV {cv2.__version__}. The load average at the start was {load:.1f}.",
    ])  # fmt: skip


def main(
    hdr_file: Annotated[Path, typer.Argument(help="The image to enlarge.")] = SAMPLE,
    only: Annotated[
        int | None, typer.Option(help="Just time one EXR of these megapixels to TIFF.", min=1)
    ] = None,
    page: Annotated[Path, typer.Option(help="The page whose table and plot to rewrite.")] = PAGE,
) -> None:
    load = os.getloadavg()[0]
    for name in [name for name in os.environ if name.startswith(TUNING)]:
        del os.environ[name]
    if only is None and not shutil.which(PEER):
        raise SystemExit(f"{PEER} is missing; Debian's luminance-hdr package has it")
    with tempfile.TemporaryDirectory() as folder:
        # An empty home keeps the user's saved settings out of the run.
        os.environ.update(QT_QPA_PLATFORM="offscreen", XDG_CONFIG_HOME=folder)
        source = Path(folder, "scene.exr")
        if only is not None:
            as_exr(hdr_file, only, source)
            print(f"{only} MP, {source.stat().st_size / 1e6:.0f} MB: {ours(source, '.tif')}")
            return
        before, _, rest = page.read_text().partition(START)
        if END not in rest:
            raise SystemExit(f"{page} has no place marked for the table")
        rows, costs = measure(hdr_file, source)
    print(text := table(rows, load))
    page.write_text(f"{before}{START}\n{text}\n{rest[rest.index(END) :]}")
    plot(costs, page.with_suffix(".png"))
    if not all(row.holds for row in rows):
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    typer.run(main)

"""Time Tonewright beside other tools, and rewrite the tables and plot in docs/speed.md.

    python benchmarks/speed.py [HDR_FILE] [--quick]

Run it on an idle machine with luminance-hdr-cli. The status is 1 if a target is missed.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer
from speed_jobs import COMMAND, command_table, library_table, module_table
from speed_plot import plot
from speed_runs import Cost, call, process, race
from speed_scenes import SIZES, as_array, as_exr

import tonewright
from tonewright.io import SAMPLE

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
PEER = "luminance-hdr-cli"
QUALITY = "95"
USUAL, HUGE = 24, 240
# Megapixels, and the rounds at each. The peer would need 7 GB for the last.
PLOTTED = {1: 3, 6: 3, USUAL: 3, 96: 1, HUGE: 1}
# Our size, OpenCV's, and the highest ratio of the times.
ARRAY_TARGETS = (("256x256", "1080p", 0.5), ("1080p", "1080p", 1.6), ("24 MP", "24 MP", 0.18))
# Decodes the source, and encodes a picture that was rendered before.
FLOOR = f"""
import os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy, tonewright
tonewright.read(sys.argv[1])
tonewright.write(sys.argv[-1], numpy.load(sys.argv[2], "r"), quality={QUALITY})
os._exit(0)
"""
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
        other = "" if self.other is None else f"{self.beside}: {self.other}"
        ratio = "" if self.ratio is None else f"{self.ratio:#.2g}"
        verdict = self.target + ("" if self.holds else " (missed)")
        return f"| {self.job} | {self.own} | {other} | {ratio} | {verdict} |"


def versus(
    job: str, own: Cost, beside: str, other: Cost, most: float, megabytes: int = 0, scale: float = 1
) -> Row:
    """The target is a ratio of at most `most`, after dividing by `scale` times the pixels."""
    ratio = own.seconds / other.seconds / scale
    target = f"{most:g}" + (f", {megabytes} MB" if megabytes else "")
    holds = ratio <= most and (not megabytes or own.megabytes <= megabytes)
    print(f"{job}: {own!r}, beside {other!r}", file=sys.stderr)
    return Row(job, own, target, holds, beside, other, ratio)


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    """It starts without the tuning, and with memory as a user's program has it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def race_arrays(small: Path, own_size: str, peer_size: str, rounds: int) -> list[Cost]:
    mappers = ((tonewright.tonemap, own_size), (cv2.createTonemapReinhard(2.2).process, peer_size))
    calls = [partial(mapper, as_array(small, SIZES[size])) for mapper, size in mappers]
    return race([partial(call, each) for each in calls], rounds)


def ours(source: Path, suffix: str) -> Cost:
    return process(*COMMAND, source, "--quality", QUALITY, output=source.with_suffix(suffix))


def peer(source: Path, suffix: str, operator: str = "reinhard02") -> Cost:
    options = ("--tmo", operator, "-q", QUALITY)
    return process(PEER, "-l", source, *options, output=source.with_suffix(suffix))


def beside_peers(small: Path, source: Path, rounds: int) -> list[Row]:
    rows = []
    for size, other, most in ARRAY_TARGETS:
        repeats = rounds if size == "24 MP" else 5 * rounds
        own, opencv = in_new_process(race_arrays, small, size, other, repeats)
        rows.append(versus(f"`tonemap`, {size}", own, f"OpenCV Reinhard, {other}", opencv, most))
    as_exr(small, USUAL, source)
    np.save(picture := source.with_suffix(".npy"), tonewright.tonemap(tonewright.read(source)))
    output = source.with_suffix(".jpg")
    tools = [partial(tool, source, ".jpg") for tool in (ours, peer)]
    tools.append(partial(process, sys.executable, "-c", FLOOR, source, picture, output=output))
    jpeg, reinhard, floor = race(tools, rounds)
    (mantiuk,) = race([partial(peer, source, ".jpg", "mantiuk06")], rounds // 3, warm=False)
    (usage,) = race([partial(process, *COMMAND[:-1], "--help")], rounds)
    job, beside = f"{USUAL} MP EXR to JPEG", "Luminance HDR reinhard02"
    share = floor.seconds / reinhard.seconds
    return [
        *rows,
        versus(job, jpeg, beside, reinhard, 0.5, 500),
        Row("The floor: decoding and encoding alone", floor, "", True, beside, reinhard, share),
        versus(job, jpeg, "Luminance HDR mantiuk06", mantiuk, 0.1),
        Row("`tonewright --help`", Cost(usage.seconds, 0), "0.3 s", usage.seconds < 0.3),
    ]


def by_size(small: Path, source: Path, plot_file: Path) -> Row:
    own, other = {}, {}
    for size, rounds in PLOTTED.items():
        as_exr(small, size, source)
        tools = [partial(tool, source, ".tif") for tool in (ours, peer)]
        if size == HUGE:
            (own[size],) = race(tools[:1], rounds, warm=False)
        else:
            own[size], other[size] = race(tools, rounds, warm=False)
    plot({"Tonewright": own, "Luminance HDR reinhard02": other}, plot_file)
    job, beside = f"{HUGE} MP EXR to TIFF", f"Per pixel, {USUAL} MP to TIFF"
    return versus(job, own[HUGE], beside, own[USUAL], 1.5, 1000, scale=HUGE / USUAL)


def table(rows: list[Row]) -> str:
    head = ["| Job | Tonewright | Beside | Ratio of times | Target, at most |", "|---" * 5 + "|"]
    return "\n".join([*head, *map(str, rows)])


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return (
        f"Measured on {cv2.getNumberOfCPUs()} cores ({next(names, os.uname().machine)}) with "
        f"OpenCV {cv2.__version__}. The load average at the start was {os.getloadavg()[0]:.1f}."
    )


def rewrite(page: Path, name: str, text: str) -> None:
    print(text, end="\n\n", flush=True)
    start, end = (f"<!-- {name} table: {each} -->" for each in ("start", "end"))
    before, _, rest = page.read_text().partition(start)
    if end not in rest:
        raise SystemExit(f"{page} has no place marked for the {name} table")
    page.write_text(f"{before}{start}\n{text}\n{rest[rest.index(end) :]}")


def main(
    hdr_file: Annotated[Path, typer.Argument(help="The image to enlarge.")] = SAMPLE,
    quick: Annotated[bool, typer.Option(help="Fewer runs, and nothing above 24 MP.")] = False,
    only: Annotated[
        int | None, typer.Option(help="Just time one EXR of these megapixels to TIFF.", min=1)
    ] = None,
    torch: Annotated[
        str | None, typer.Option(help="Just time ToneMapper on this device, such as cpu or cuda.")
    ] = None,
    page: Annotated[Path, typer.Option(help="The page whose tables and plot to rewrite.")] = PAGE,
) -> None:
    where = machine()
    for name in [name for name in os.environ if name.startswith(TUNING)]:
        del os.environ[name]
    if torch is not None:
        return print(in_new_process(module_table, hdr_file, torch), where, sep="\n\n")
    if only is None and not shutil.which(PEER):
        raise SystemExit(f"{PEER} is missing; Debian's luminance-hdr package has it")
    with tempfile.TemporaryDirectory() as folder:
        # An empty home keeps the user's saved settings out of the run.
        os.environ.update(QT_QPA_PLATFORM="offscreen", XDG_CONFIG_HOME=folder)
        source = Path(folder, "scene.exr")
        if only is not None:
            as_exr(hdr_file, only, source)
            return print(
                f"{only} MP, {source.stat().st_size / 1e6:.0f} MB: {ours(source, '.tif')!r}"
            )
        rows = beside_peers(hdr_file, source, 5 if quick else 11)
        rewrite(page, "speed", f"{table(rows)}\n\n{where}")
        rewrite(page, "library", in_new_process(library_table, hdr_file, quick))
        rewrite(page, "command", command_table(hdr_file, source, quick))
        if not quick:
            # The last table's TIFF source lies where these runs write.
            source.with_suffix(".tif").unlink()
            rows.append(by_size(hdr_file, source, page.with_suffix(".png")))
            rewrite(page, "size", table(rows[-1:]))
    if not all(row.holds for row in rows):
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    typer.run(main)

"""Time the studio's sliders on a 24 MP image, in headless Chromium. Run it on an idle machine.

python benchmarks/studio.py [HDR_FILE] [--no-page]
python benchmarks/studio.py BLENDER/datafiles/studiolights/world --screenshot docs/studio.jpg
"""

import itertools
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer
from playwright.sync_api import Browser, Page, expect, sync_playwright

import tonewright
from tonewright.io import SAMPLE
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.settings import Settings
from tonewright.jobs.sidecar_folder import SIDECAR_FOLDER
from tonewright.studio.library import Library
from tonewright.studio.messages import PictureEdit, View
from tonewright.studio.preview import frame

WIDTH, HEIGHT = 6000, 4000
TARGET_MS = 100
SAVED_EDITS = 10_000
# The window in CSS pixels, and the screen's pixels to each.
SCREENS = [(1920, 1080, 1), (1440, 900, 2)]
# Each slider's first place and its step. Soon no control is neutral, since neutral ones cost less.
SLIDERS = {
    "exposure": (0.3, 0.05),
    "contrast": (1.1, 0.05),
    "highlights": (-0.4, 0.05),
    "shadows": (0.2, 0.05),
    "whites": (0.1, 0.05),
    "blacks": (-0.3, 0.05),
    "detail": (1.2, 0.05),
    "saturation": (1.1, 0.05),
    "warmth": (0.1, 0.05),
}
# These make the picture anew once they rest.
PREPARING_SLIDERS = {
    "temperature": (-200, 5),
    "tint": (0.1, 0.05),
    "denoise": (0.5, 0.1),
    "straighten": (2, 0.5),
    "perspective": (0.2, 0.05),
}
MOVES = 4
QUIET_BROWSER = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]

# From the slider's event to the end of the first screen update that holds its pixels.
MOVE = """async ([name, value, rest]) => {
    const painted = new Promise((resolve) => {
        const prototype = CanvasRenderingContext2D.prototype, paint = prototype.putImageData;
        prototype.putImageData = function (...args) {
            prototype.putImageData = paint;
            paint.apply(this, args);
            requestAnimationFrame(() => setTimeout(resolve));
        };
    });
    const slider = document.getElementById(name), start = performance.now();
    slider.value = value;
    slider.dispatchEvent(new Event("input"));
    await painted;
    const first = performance.now() - start;
    const side = document.getElementById("after");
    while (rest && side.ariaBusy === "true") await new Promise(requestAnimationFrame);
    return [first, performance.now() - start];
}"""


def large_scene(path: Path) -> np.ndarray:
    """The image enlarged, with 1 % grain."""
    rgb = cv2.resize(np.asarray(tonewright.read(path)), (WIDTH, HEIGHT))
    return rgb * (1 + 0.01 * np.random.default_rng(0).standard_normal(rgb.shape, np.float32))


def milliseconds(work: Callable[..., object], cases: Iterable[object]) -> np.ndarray:
    """The medians of the time that passes, and of the processor's time, for one case."""
    times = []
    for case in cases:
        start = time.perf_counter(), time.process_time()
        work(case)
        times.append(np.subtract((time.perf_counter(), time.process_time()), start))
    return 1000 * np.median(times, axis=0)


def compare_drafts(folder: Path, rgb: np.ndarray) -> None:
    """The server's part of a move: as a draft, exactly, and by a peer at the draft's size."""
    print("| View | Slider | Pixels | Draft | Exact | Draft over the peer |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        library = Library(folder, [], Path(scratch))
        (entry,) = library.scan(folder).versions

        def show(corner: tuple[int, int] | None, draft: bool, settings: dict) -> np.ndarray:
            edit = PictureEdit(picture=entry.key, settings=settings)
            view = View(edit=edit, width=1572, height=888, corner=corner, draft=draft)
            return frame(library, view)[0]

        for corner, name in itertools.product((None, (2000, 1500)), ("exposure", "straighten")):
            show(corner, False, {})
            moves = [{name: step / 10 + (0.05 if corner else 0)} for step in range(1, 10)]
            height, width = show(corner, True, moves.pop()).shape[:2]
            drafted = milliseconds(partial(show, corner, True), moves)
            exact = milliseconds(partial(show, corner, False), moves[:3])
            small = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
            ratios = drafted / milliseconds(reinhard, [small] * 9)
            print(
                f"| {'100%' if corner else 'Fit'} | {name} | {width}x{height} "
                f"| {drafted[0]:.0f} | {exact[0]:.0f} | {ratios[0]:.1f} ({ratios[1]:.1f}) |",
                flush=True,
            )
    print("\nTimes are in ms. The ratio of processor times is in brackets.\n")


def reinhard(rgb: np.ndarray) -> np.ndarray:
    """The peer, as far as bytes for the screen."""
    return cv2.convertScaleAbs(cv2.createTonemapReinhard(2.2).process(rgb), alpha=255)


def time_saved_edits() -> None:
    """Finding one picture's edit as `map` does, alone and among many that are edited."""

    def look_up(picture: Path) -> None:
        saved = SavedEdits()
        saved.settings_for([picture], Settings())
        list(saved.remarks())

    for count in (1, SAVED_EDITS):
        with tempfile.TemporaryDirectory() as folder:
            pictures = [Path(folder, f"{number}.exr") for number in range(count + 1)]
            for picture in pictures:
                picture.write_text(picture.name)
            saved = SavedEdits()
            for picture in pictures[1:]:
                saved.save([picture], {"exposure": 1})
            plain, edited = (milliseconds(look_up, [each] * 5) for each in pictures[:2])
        print(
            f"Among {count} saved edits, an edited picture takes {edited[0]:.1f} ms "
            f"({edited[1]:.1f}), and another {plain[0]:.1f} ms ({plain[1]:.1f})."
        )


@contextmanager
def studio(path: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "tonewright", "studio", path, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET_BROWSER
        )


def save_screenshot(panoramas: Path, output: Path) -> None:
    """The courtyard, with a wipe against a plain exposure."""
    with chromium() as browser, studio(panoramas) as address:
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(120_000)
        page.goto(address)
        page.get_by_role("option", name=re.compile("court")).click()
        page.get_by_role("button", name="Compare").click()
        page.get_by_label("Compare with").select_option(label="Plain exposure")
        settle(page)
        page.locator("#before:not(.waiting)[aria-busy=false]").wait_for()
        for in_view in page.locator("#filmstrip canvas").all()[:7]:
            expect(in_view).not_to_have_attribute("width", "0", timeout=120_000)
        page.screenshot(path=output, quality=88)


def settle(page: Page) -> None:
    page.locator("#after:not(.waiting)[aria-busy=false]").wait_for(timeout=120_000)


def move_sliders(
    page: Page, sliders: dict[str, tuple[float, float]], start: int
) -> tuple[np.ndarray, float]:
    """The milliseconds from each move to its picture, and from the last until all is sharp."""
    settle(page)
    moves = [
        [name, first + step * count, False]
        for count in range(start, start + MOVES)
        for name, (first, step) in sliders.items()
    ]
    moves[-1][-1] = True
    times = np.array([page.evaluate(MOVE, move) for move in moves])
    return times[:, 0], times[-1, 1]


def main(
    hdr_file: Annotated[Path, typer.Argument()] = SAMPLE,
    page: Annotated[bool, typer.Option(help="Also time the sliders in the browser.")] = True,
    screenshot: Annotated[
        Path | None, typer.Option(help="Only save a picture of the page on a folder of panoramas.")
    ] = None,
) -> None:
    if screenshot is not None:
        return save_screenshot(hdr_file, screenshot)
    rgb = large_scene(hdr_file)
    with tempfile.TemporaryDirectory() as folder:
        tonewright.write(Path(folder, "scene.exr"), rgb)
        compare_drafts(Path(folder).resolve(), rgb)
        time_saved_edits()
        if page:
            time_sliders(Path(folder))


def time_sliders(folder: Path) -> None:
    slowest = 0.0
    print("\n| Screen | View | Tone | Light, frame |\n|---|---|---|---|")
    with chromium() as browser:
        for width, height, density in SCREENS:
            window = {"width": width, "height": height}
            shutil.rmtree(folder / SIDECAR_FOLDER, ignore_errors=True)
            with (
                studio(folder) as address,
                browser.new_page(viewport=window, device_scale_factor=density) as page,
            ):
                page.goto(address)
                for view, start in (("Fit", 0), ("100%", MOVES)):
                    settle(page)
                    page.get_by_role("button", name=view).click()
                    row = f"| {width * density}x{height * density} | {view} |"
                    for sliders in (SLIDERS, PREPARING_SLIDERS):
                        # New values, so that no picture is already kept from the other view.
                        first, settled = move_sliders(page, sliders, start)
                        median, high = np.percentile(first, [50, 95])
                        slowest = max(slowest, high)
                        row += f" {median:.0f}/{high:.0f}/{settled:.0f} |"
                    print(row, flush=True)
    if slowest > TARGET_MS:
        raise SystemExit(f"19 of 20 slider moves must show within {TARGET_MS} ms")


if __name__ == "__main__":
    typer.run(main)

import shutil

import numpy as np
import pytest

from tonewright import tonemap, write
from tonewright.metrics.guards import octave_noise

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def make_folders():
    """Writes root/hdr with a scene for each name, and root/dim with a dark picture of each."""

    def make(root, names=("hall", "yard"), ending=""):
        for folder in ("hdr", "dim"):
            (root / folder).mkdir()
        for seed, name in enumerate(names):
            light = np.exp(1.5 * octave_noise(200, 300, np.random.default_rng(seed)))
            scene = (light[..., None] * [1.2, 1.0, 0.7]).astype(np.float32)
            write(root / "hdr" / f"{name}.exr", scene)
            write(root / "dim" / f"{name}{ending}.png", tonemap(scene, "curve") // 4)
        return root / "hdr", root / "dim"

    return make


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("install Chromium to test the pages in a browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_BROWSER)


@pytest.fixture
def tab(chromium):
    """A fresh page. The test fails if it logs an error or asks for anything outside its file."""
    faults = []
    with chromium.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))
        yield page
    assert not faults

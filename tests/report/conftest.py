import numpy as np
import pytest

from tonewright import tonemap, write
from tonewright.metrics.guards import octave_noise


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

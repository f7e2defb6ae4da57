import cv2
import numpy as np
import pytest

import tonewright
from tonewright.metrics.guards import octave_noise

TINY_RECIPE = """
format_version = 3
method = "natural"
[generator]
widths = [4, 4, 8]
working_size = 128
[meter]
backbone = "backbone.safetensors"
examples = 40
[data]
view_size = 64
photo_contrast = 0
[schedule]
steps = 30
batch_size = 2
learning_rate = 1e-2
checkpoint_every = 5
validate_every = 20
"""


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """A folder with a tiny recipe, HDR images (one a panorama) and photographs."""
    root = tmp_path_factory.mktemp("workshop")
    (root / "hdr/panoramas").mkdir(parents=True)
    (root / "ldr").mkdir()
    (root / "tiny.toml").write_text(TINY_RECIPE)
    pytest.importorskip("backbone_files").write_backbone(root / "backbone.safetensors")
    rng = np.random.default_rng(0)
    for name, width in [("a.exr", 200), ("b.hdr", 220), ("panoramas/c.exr", 360)]:
        light = np.exp(2 * octave_noise(180, width, rng)).astype(np.float32)
        tonewright.write(root / "hdr" / name, np.dstack([light] * 3))
    for index in range(3):
        photograph = (170 + 35 * octave_noise(90, 120, rng)).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(root / f"ldr/{index}.jpg"), photograph)
    return root

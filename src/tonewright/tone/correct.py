"""Apply a development to a scene."""

from tonewright.image.scene import SceneT
from tonewright.tone.denoise import denoised
from tonewright.tone.development import Development
from tonewright.tone.white_balance import WhiteBalancer


def correct(scene: SceneT, development: Development) -> SceneT:
    """The scene itself if there is nothing to do. Its arrays are never changed."""
    scene = denoised(scene, development.denoise)
    balance = WhiteBalancer(scene).resolve(development)
    return scene if balance is None else balance.apply(scene)

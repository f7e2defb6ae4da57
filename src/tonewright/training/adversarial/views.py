# SHIM
from tonewright.training.data import is_panorama, random_crop  # noqa: F401

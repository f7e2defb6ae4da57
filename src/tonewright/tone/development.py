# SHIM
from tonewright.image.development import CAMERA_DENOISE, KELVIN_RANGE, Development  # noqa: F401

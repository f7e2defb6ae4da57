# SHIM
from tonewright.image.scene import Sensor  # noqa: F401

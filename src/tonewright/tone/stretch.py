# SHIM
from tonewright.tone.field import FullSizeMap as Stretched  # noqa: F401
from tonewright.tone.field import mix  # noqa: F401

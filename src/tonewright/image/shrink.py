# SHIM
from tonewright.image.resample import area_average, area_shares  # noqa: F401

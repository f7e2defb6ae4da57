# SHIM
from tonewright.io.metadata.exposure import camera_exposure, nits_at, number, shot_tags, stated_nits  # noqa: F401

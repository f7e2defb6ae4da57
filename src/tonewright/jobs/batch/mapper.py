# SHIM
from tonewright.jobs.convert import Lock, Mapper  # noqa: F401

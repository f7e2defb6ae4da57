# SHIM
from tonewright.jobs.edits import with_one_operator, with_saved_edits  # noqa: F401

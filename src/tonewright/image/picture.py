# SHIM
from tonewright.image.conversion import Finish, finish_of, marked  # noqa: F401

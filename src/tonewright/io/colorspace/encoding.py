# SHIM
from tonewright.io.colorspace import LINEAR, SRGB, Encoding  # noqa: F401
from tonewright.io.colorspace.names import CICP_HDR_TRANSFERS, from_cicp  # noqa: F401

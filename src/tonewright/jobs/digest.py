# SHIM
from tonewright.io.checksum import digest, digest_ahead  # noqa: F401

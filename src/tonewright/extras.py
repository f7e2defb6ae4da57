"""Optional dependencies, and the line that installs them."""

import gc
import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tonewright.errors import TonewrightError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs `extra`."""
    # Searching PyTorch's modules for garbage, as they load adds over a second.
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    except ModuleNotFoundError as error:
        command = shlex.join([sys.executable, "-m", "pip", "install", _requirement(extra)])
        raise TonewrightError(f"this needs {error.name}; install it with: {command}") from error
    finally:
        if collecting:
            gc.enable()


def _requirement(extra: str) -> str:
    """Names the place that this copy was installed from (PEP 610)."""
    from importlib.metadata import distribution

    origin = json.loads(distribution("tonewright").read_text("direct_url.json") or "{}")
    if not origin:
        return f"tonewright[{extra}]"
    scheme = f"{origin['vcs_info']['vcs']}+" if "vcs_info" in origin else ""
    return f"tonewright[{extra}] @ {scheme}{origin['url']}"

"""One-line remarks on a job that went well, for whoever started it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

METERED_REMARK = (
    "nothing marks this EXR as a render, so it was metered; "
    "--metering file keeps a render's own exposure"
)
"""A listener hears this of the first such file only."""

_listener: ContextVar[Callable[[str], object] | None] = ContextVar("notices", default=None)


def notice(text: str) -> None:
    if (listener := _listener.get()) is not None:
        listener(text)


@contextmanager
def noticing(listener: Callable[[str], object]) -> Iterator[None]:
    """Pass the notices that this thread gives inside the block to the listener."""
    remarked = False

    def hear(text: str) -> None:
        nonlocal remarked
        if not (remarked and text.endswith(METERED_REMARK)):
            listener(text)
        remarked |= text.endswith(METERED_REMARK)

    token = _listener.set(hear)
    try:
        yield
    finally:
        _listener.reset(token)

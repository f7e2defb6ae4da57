"""Why a file is not read. `read` adds the file's name to each cause."""

from collections.abc import Iterator
from contextlib import contextmanager

PIXEL_LIMIT = 2_500_000_000
BASE_LAYER = "base"


class Unreadable(Exception):
    """The message is the cause."""


class Damaged(Unreadable):
    def __init__(self, detail: object) -> None:
        super().__init__(f"truncated or damaged: {detail}")


class UnknownColorspace(Unreadable):
    def __init__(self, detail: str) -> None:
        super().__init__(f"{detail}; name the colour space with --colorspace")


class UnusableGainMap(Unreadable):
    def __init__(self, detail: object) -> None:
        super().__init__(
            f"its gain map cannot be applied ({detail}); "
            f"--layer {BASE_LAYER} reads the picture without it"
        )


def check_size(width: int, height: int) -> None:
    """Refuse a header's claim before anything is allocated for it."""
    if width < 1 or height < 1:
        raise Damaged(f"the header claims {width} x {height} pixels")
    if width * height > PIXEL_LIMIT:
        raise Unreadable(
            f"the header claims {width} x {height} pixels, "
            f"over the limit of {PIXEL_LIMIT / 1e9:g} gigapixels"
        )


@contextmanager
def decoding() -> Iterator[None]:
    """Whatever a decoder raises inside the block means that its input is damaged."""
    try:
        yield
    except (Unreadable, MemoryError, ImportError):
        raise
    except Exception as error:
        raise Damaged(error) from error

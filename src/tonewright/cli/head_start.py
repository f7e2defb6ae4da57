"""Work for the core that is idle while `map` imports its libraries."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from tonewright.io.video.formats import VIDEO_SUFFIXES
from tonewright.jobs.digest import digest_ahead
from tonewright.jobs.settings import Settings
from tonewright.operators.registry import load_operator


@contextmanager
def head_start(
    inputs: Sequence[Path], settings: Settings, device: str
) -> Iterator[dict[Path, Future[str]]]:
    """Hash a lone image and load a shipped model, neither of which holds Python's lock.

    Yields the digest under way. The registry keeps the model, and any error comes up again later.
    """
    lone = inputs if len(inputs) == 1 and inputs[0].suffix.lower() not in VIDEO_SUFFIXES else ()
    hashing = {path: digest_ahead(path) for path in lone}
    # The model's own libraries come first, so that it loads beside all the others.
    import_module("tonewright.operators.network")
    with ThreadPoolExecutor(1) as helper:
        if settings.model is None:
            helper.submit(
                load_operator,
                settings.operator,
                device=device,
                steps=settings.steps,
                seed=settings.seed,
            )
        yield hashing
        from tonewright.io.read.reader import import_reader

        for path in lone:
            import_reader(path)

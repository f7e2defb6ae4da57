"""`tonewright sample`."""

from pathlib import Path

from tonewright.cli.console import print_path
from tonewright.cli.options import argument
from tonewright.errors import FileError
from tonewright.io import SAMPLE
from tonewright.io.atomic import atomic_path, make_folder


def command(folder: Path = argument("Where to put it.", Path(), file_okay=False)) -> None:
    """Save sample.exr, a small HDR render to try `map` on."""
    target, content = folder / SAMPLE.name, SAMPLE.read_bytes()
    if not target.exists():
        make_folder(folder)
        with atomic_path(target) as partial:
            partial.write_bytes(content)
    elif not target.is_file() or target.read_bytes() != content:
        raise FileError(target, "exists and is not the sample; choose another folder")
    print_path(target)

"""From one file, or one loaded scene, to one finished picture file."""

from pathlib import Path

from tonewright.io.atomic import make_folder
from tonewright.io.reading import read
from tonewright.io.writing import ALPHA_SUFFIXES, write
from tonewright.operators import Operator
from tonewright.reduce import Reduced, reduce
from tonewright.render import render, settle_panorama
from tonewright.scene import Scene
from tonewright.settings import Settings
from tonewright.spec import OperatorSpec


def convert(
    source: Path | Scene, target: Path, operator: Operator, settings: Settings, software: str
) -> None:
    """`software` is the record that the picture carries."""
    scene = _load(source, settings)
    picture = render(
        scene,
        operator,
        settings.controls,
        size=settings.size,
        dtype=f"uint{settings.depth}",
        full_size=settings.full_size,
        keep_alpha=target.suffix.lower() in ALPHA_SUFFIXES,
    )
    make_folder(target.parent)
    write(
        target,
        picture,
        quality=settings.quality,
        source=scene,
        strip_metadata=settings.strip_metadata,
        software=software,
        gain_map=settings.gain_map,
    )


def reduce_file(source: Path, suffix: str, spec: OperatorSpec, settings: Settings) -> Reduced:
    """What `convert` would show the operator for a target with this suffix."""
    return reduce(_load(source, settings), spec, over_black=suffix.lower() not in ALPHA_SUFFIXES)


def _load(source: Path | Scene, settings: Settings) -> Scene:
    if isinstance(source, Path):
        source = read(source, layer=settings.layer, colorspace=settings.colorspace)
    return settle_panorama(source, settings.panorama)

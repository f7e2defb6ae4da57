"""Options that read the same in several commands."""

from typing import Annotated

import typer

Quality = Annotated[int, typer.Option(help="JPEG, WebP and AVIF quality.", min=1, max=100)]
StripMetadata = Annotated[
    bool, typer.Option("--strip-metadata", help="Leave out EXIF and XMP, GPS included.")
]

"""Image files. Nothing outside this package knows a file format."""

from pathlib import Path

SAMPLE = Path(__file__).parent.parent / "sample.exr"
"""The small HDR render that comes with the package."""

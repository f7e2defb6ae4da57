"""A MkDocs hook that fills the reference page with every command's help."""

import subprocess
import sys

MARK = "<!-- commands -->"


def on_page_markdown(markdown: str, **_: object) -> str:
    if MARK not in markdown:
        return markdown
    command = ["-m", "typer", "tonewright.cli", "utils", "docs", "--name", "tonewright"]
    return markdown.replace(MARK, subprocess.check_output([sys.executable, *command], text=True))

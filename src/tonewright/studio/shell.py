"""Command lines in which every word stays text, whatever a file is called."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path


def command_line(words: Iterable[str | Path]) -> str:
    """For PowerShell on Windows, and for bash or zsh elsewhere."""
    quote = powershell_word if os.name == "nt" else posix_word
    return " ".join(quote(_spelled(word)) for word in words)


def posix_word(word: str) -> str:
    if not word.isprintable():
        # A terminal would obey a pasted control character, and a clipboard holds only Unicode.
        plain = set(range(32, 127)) - set(b"\\'!")
        escaped = (chr(byte) if byte in plain else f"\\{byte:03o}" for byte in os.fsencode(word))
        return f"$'{''.join(escaped)}'"
    return shlex.quote(word)


def powershell_word(word: str) -> str:
    if re.fullmatch(r"--?[a-z-]+|[a-z]+", word):
        return word
    # PowerShell takes curly quotes for straight ones.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def _spelled(word: str | Path) -> str:
    """A bare name could pass for an option, or be expanded by the shell."""
    if isinstance(word, Path) and not word.is_absolute() and not str(word)[0].isalnum():
        return f".{os.sep}{word}"
    return str(word)

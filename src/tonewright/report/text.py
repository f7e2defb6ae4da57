"""File names as text that no page or spreadsheet will act on."""


def visible(text: str) -> str:
    """Control characters and undecodable bytes become escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def cell(text: str) -> str:
    """An apostrophe stops a spreadsheet from running a name as a formula."""
    text = visible(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

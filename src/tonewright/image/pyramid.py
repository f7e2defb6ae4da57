"""Rows with a margin."""


def widened(rows: slice, margin: int, height: int) -> tuple[slice, slice]:
    """The rows with a margin on both sides, and where they lie within those."""
    top = max(rows.start - margin, 0)
    return slice(top, min(rows.stop + margin, height)), slice(rows.start - top, rows.stop - top)

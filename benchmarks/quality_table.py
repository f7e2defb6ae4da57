"""The quality table in Markdown, and its place in a page."""

from tonewright.metrics.scorer import Scores

START, END = "<!-- quality table: start -->", "<!-- quality table: end -->"

# Each score's heading and decimal places.
_COLUMNS = {
    "tmqi": ("TMQI ↑", 3),
    "structural_fidelity": ("Fidelity ↑", 3),
    "naturalness": ("Naturalness ↑", 3),
    "niqe": ("NIQE ↓", 2),
    "published_niqe": ("NIQE, published model ↓", 2),
    "btmqi": ("BTMQI ↓", 2),
    "pixfid": ("pixFID ↓", 2),
    "clipped_percent": ("% at 250 or more", 2),
    "crushed_percent": ("% at 3 or less", 2),
    "first_percentile": ("1st percentile", 0),
    "last_percentile": ("99th percentile", 0),
}


def markdown_table(rows: dict[str, Scores]) -> str:
    keys = [key for key in _COLUMNS if all(key in scores for scores in rows.values())]
    lines = [
        ["Method", *(_COLUMNS[key][0] for key in keys)],
        ["---", *("--:" for _ in keys)],
        *([name, *(_cell(scores, key) for key in keys)] for name, scores in rows.items()),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def replace_table(page: str, table: str) -> str:
    before, start, rest = page.partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"the page needs the lines {START} and {END}")
    return f"{before}{start}\n\n{table}\n\n{end}{after}"


def _cell(scores: Scores, key: str) -> str:
    if (value := scores[key]) is None:
        return "none"
    text = f"{value:.{_COLUMNS[key][1]}f}"
    if key == "pixfid" and (high := scores["high"]) is not None:
        return f"{text} ± {high - value:.2f}"
    return text

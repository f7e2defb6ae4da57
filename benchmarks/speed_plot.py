"""Plot time and memory against image size."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from speed_runs import Cost

_COLOURS = ("#1f6fb2", "#c8641e")


def plot(tools: Mapping[str, Mapping[int, Cost]], path: Path) -> None:
    """Each tool's costs by megapixels."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    sizes = sorted({size for costs in tools.values() for size in costs})
    panels = (("seconds", "Time (s)", "{:.1f}"), ("megabytes", "Peak memory (MB)", "{:.0f}"))
    for axes, (quantity, title, style) in zip(figure.subplots(1, 2), panels, strict=True):
        for (tool, costs), colour in zip(tools.items(), _COLOURS, strict=True):
            values = [getattr(cost, quantity) for cost in costs.values()]
            axes.loglog(list(costs), values, "o-", color=colour, label=tool, markersize=4)
            for place in zip(costs, values, strict=True):
                rivals = [each[place[0]] for each in tools.values() if place[0] in each]
                lift = 6 if place[1] == max(getattr(cost, quantity) for cost in rivals) else -13
                look = {"textcoords": "offset points", "ha": "center", "fontsize": 8}
                axes.annotate(style.format(place[1]), place, (0, lift), color=colour, **look)
        axes.set(title=title, xlabel="Megapixels")
        axes.set_xticks(sizes, map(str, sizes))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter("{x:g}")
        axes.margins(0.06, 0.12)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles=figure.axes[0].lines, frameon=False, loc="outside lower center", ncols=2)
    figure.savefig(path, dpi=110)

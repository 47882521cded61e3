"""A comparison as a bar chart."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from offspan.output.comparisons import Comparison
from offspan.output.files import replacing
from offspan.output.highlights import visible

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {"published": "#E69F00", "this grid": "#56B4E9", "our recipe": "#0072B2"}
_OTHER_COLOUR = "#999999"


def write_chart(path: Path, table: Comparison, named_by: Sequence[str], caption: str) -> None:
    """Write a PNG with a panel for each measure, and a bar for each row, coloured by `Source`.

    Args:
        named_by: The columns that make up a row's name.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    rows, measures = table.rows, table.filled_measures
    names = [", ".join(str(x) for c in named_by if (x := row.labels.get(c))) for row in rows]
    sources = [str(row.labels["Source"]) for row in rows]
    colours = {source: _COLOURS.get(source, _OTHER_COLOUR) for source in sources}
    scale = 100 if table.percent else 1
    with rc_context({"text.parse_math": False, "font.size": 9}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Glyph .* missing|Matplotlib currently does not)")
        size = (2 + 0.07 * max(map(len, names)) + 2.4 * len(measures), 1.8 + 0.24 * len(rows))
        figure = Figure(figsize=size, layout="constrained")
        (panels,) = figure.subplots(1, len(measures), sharex=True, sharey=True, squeeze=False)
        for panel, measure in zip(panels, measures, strict=True):
            for place, row in enumerate(rows):
                if score := row.scores.get(measure):
                    spread = None if score.sd is None else scale * score.sd
                    colour = colours[sources[place]]
                    bar = panel.barh(place, scale * score.mean, xerr=spread, color=colour)
                    panel.bar_label(bar, [table.number(score.mean)], padding=3)
            panel.set_title(measure)
            panel.margins(x=0.25)
            panel.grid(axis="x", alpha=0.3)
            panel.set_axisbelow(True)
            panel.spines[["top", "right"]].set_visible(False)
        panels[0].set_yticks(range(len(rows)), [visible(name) for name in names])
        panels[0].set_ylim(len(rows) - 0.4, -0.6)
        figure.suptitle(f"{table.heading}\n{caption}".strip())
        keys = [Patch(color=colour, label=source) for source, colour in colours.items()]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
        with replacing(path) as draft:
            figure.savefig(draft, format="png", dpi=120)

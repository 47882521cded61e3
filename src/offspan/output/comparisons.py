"""Tables of systems and their scores over seeds: for a terminal, as Markdown, CSV or a chart."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import TextIO

from rich.cells import cell_len

from offspan.output.files import replacing
from offspan.output.highlights import visible
from offspan.output.spreadsheet import write_csv
from offspan.output.terminal import print_table, table_console

# An underscore inside a word is no emphasis. The last three would start a link.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_GAP = 2
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {"published": "#E69F00", "this grid": "#56B4E9", "our recipe": "#0072B2"}
_OTHER_COLOUR = "#999999"


@dataclass(frozen=True)
class Score:
    """A mean, and the sample standard deviation if there were several runs."""

    mean: float
    sd: float | None = None

    @classmethod
    def of(cls, values: Sequence[float]) -> "Score":
        return cls(fmean(values), stdev(values) if len(values) > 1 else None)


@dataclass(frozen=True)
class Row:
    """What a system is, and how it scored, each by column. It may leave any column out."""

    labels: Mapping[str, str | int | None]
    scores: Mapping[str, Score]


@dataclass(frozen=True)
class Comparison:
    """A table. A column that no row fills is not shown.

    Args:
        percent: Show the scores in percent, except in CSV.
    """

    title: str
    labels: Sequence[str]
    measures: Sequence[str]
    rows: Sequence[Row]
    percent: bool = False

    @property
    def filled_labels(self) -> list[str]:
        return [name for name in self.labels if any(row.labels.get(name) for row in self.rows)]

    @property
    def filled_measures(self) -> list[str]:
        return [name for name in self.measures if any(name in row.scores for row in self.rows)]

    @property
    def heading(self) -> str:
        return f"{self.title}, × 100" if self.percent else self.title

    def number(self, value: float) -> str:
        return f"{100 * value:z.2f}" if self.percent else f"{value:z.3f}"

    def cells(self) -> list[list[str]]:
        """The header and then each row, as a person reads them."""
        labels, measures = self.filled_labels, self.filled_measures
        body = (
            [_label(row, name) for name in labels]
            + [self._score(row.scores.get(name)) for name in measures]
            for row in self.rows
        )
        return [[*labels, *measures], *body]

    def is_numeric(self, column: str) -> bool:
        return not any(isinstance(row.labels.get(column), str) for row in self.rows)

    def _score(self, score: Score | None) -> str:
        parts = (score.mean, score.sd) if score else ()
        return " ± ".join(self.number(part) for part in parts if part is not None)


def print_comparisons(tables: Iterable[Comparison]) -> None:
    """Print the tables on standard output. One that is too wide for a terminal comes in parts."""
    width = table_console().width
    for table in (part for whole in tables for part in _parts(whole, width)):
        header, *body = ([visible(cell) for cell in row] for row in table.cells())
        left = [name for name in header if not table.is_numeric(name)]
        print_table(visible(table.heading), header, body, left=left)


def as_markdown(tables: Iterable[Comparison], notes: Iterable[str]) -> str:
    """The tables under their headings, and then the notes as a list."""
    lines = []
    for table in tables:
        header, *body = table.cells()
        rule = ["--:" if table.is_numeric(name) else "---" for name in header]
        rows = [map(_escaped, header), rule, *(map(_escaped, cells) for cells in body)]
        lines += [f"## {_escaped(table.heading)}", ""]
        lines += [*(f"| {' | '.join(row)} |" for row in rows), ""]
    return "\n".join([*lines, *(f"- {_escaped(note)}" for note in notes)]).rstrip() + "\n"


def write_comparisons_csv(tables: Sequence[Comparison], stream: TextIO) -> None:
    """Write the tables as one, with a column for each mean and for each standard deviation."""
    labels = dict.fromkeys(name for table in tables for name in table.filled_labels)
    measures = dict.fromkeys(name for table in tables for name in table.filled_measures)
    rows = [["Table", *labels, *(name + end for name in measures for end in ("", " SD"))]]
    for table in tables:
        for row in table.rows:
            scores = map(row.scores.get, measures)
            parts = (x for each in scores for x in ((each.mean, each.sd) if each else (None, None)))
            numbers = ("" if part is None else str(round(part, 6)) for part in parts)
            rows.append([table.title, *(visible(_label(row, name)) for name in labels), *numbers])
    write_csv(rows, stream)


def _parts(table: Comparison, width: int) -> Iterator[Comparison]:
    """The table with as many measures at a time as fit. Whole, if not even one does."""

    def fits(measures: Sequence[str]) -> bool:
        columns = zip(*replace(table, measures=measures).cells(), strict=True)
        return sum(max(map(cell_len, column)) + _GAP for column in columns) - _GAP <= width

    left = table.filled_measures
    while left:
        count = next((n for n in range(len(left), 0, -1) if fits(left[:n])), len(left))
        yield replace(table, measures=left[:count])
        left = left[count:]


def _label(row: Row, column: str) -> str:
    value = row.labels.get(column)
    return "" if value is None else str(value)


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", visible(text))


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

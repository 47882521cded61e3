"""Scores and highlighted comments for a person to read."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import cycle, groupby
from typing import Any

import regex
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from offspan.schema import Result, Span
from offspan.text.offsets import clip_spans, offsets_of

# In the order of a table's rows.
_MEASURE_NAMES = {
    "char_f1": "Character F1",
    "char_f1_under_30": "F1, under 30 characters",
    "char_f1_30_to_50": "F1, 30 to 50 characters",
    "char_f1_over_50": "F1, over 50 characters",
    "char_precision": "Character precision",
    "char_recall": "Character recall",
    "marked_share": "Share of text marked",
    "word_ap": "Word average precision",
    "word_auc": "Word ranking AUC",
    "clean_marked_share": "Clean comments marked",
    "comprehensiveness": "Probability drop if masked",
    "completeness_error": "Completeness error",
    "instance_f1": "Instance F1",
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
}
_TASK_STYLES = ("bold red", "bold magenta", "bold cyan", "bold yellow", "bold green")

# Controls, line separators, lone surrogates, and bidi embeddings, overrides and isolates.
# Joiners are not among them: Indic scripts and emoji need those.
_UNSAFE = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\p{Cs}\u202a-\u202e\u2066-\u2069]")
_GRAPHEME = regex.compile(r"\X")


class _LiteralConsole(Console):
    """A console that prints a string as it is, whatever markup or escape codes it holds."""

    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(visible(text, keep="\n\t"), **options)


@cache
def messages() -> Console:
    """The console for messages and progress, on standard error.

    Strings are never read as markup. Style them with `style=` or `rich.text.Text`.
    """
    console = _LiteralConsole(stderr=True)
    console.soft_wrap = True  # so that a long path or command can be copied in one piece
    return console


def print_scores(
    title: str, columns: Mapping[str, Mapping[str, float]], rows: Mapping[str, str] | None = None
) -> None:
    """Print a table with a column for each system. See `score_rows` for the arguments."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(overflow="fold")
    for system in columns:
        table.add_column(system, justify="right", overflow="fold", min_width=len("-0.000"))
    for row in score_rows(columns, rows):
        table.add_row(*row)
    console = _LiteralConsole()
    console.print(title, style="bold")
    console.print(table)
    console.line()


def print_highlighted(results: Iterable[Result]) -> None:
    """Print each comment under its labels, with its spans in colour and in ⟦brackets⟧.

    Spans of different tasks may overlap, so each task that has any gets a line of its own.
    """
    console = _LiteralConsole()
    for result in results:
        # The terminal does the wrapping: rich would break a long word inside a grapheme.
        console.print(_heading(result), *_comment_lines(result), sep="\n", soft_wrap=True)
        console.line()


def score_rows(
    columns: Mapping[str, Mapping[str, float]], rows: Mapping[str, str] | None = None
) -> list[list[str]]:
    """The body of a score table: each measure's name, then its value for each system.

    Args:
        columns: The measures of each system.
        rows: The measures to show, in order, with their names. By default all of them.
            A measure that no system has is left out.
    """
    present = dict.fromkeys(measure for scores in columns.values() for measure in scores)
    if rows is None:
        rows = {measure: _measure_name(measure) for measure in sorted(present, key=_measure_rank)}
    return [
        [name, *(_format_score(scores.get(measure)) for scores in columns.values())]
        for measure, name in rows.items()
        if measure in present
    ]


def visible(text: str, keep: str = "") -> str:
    r"""Spell out, like `\x1b`, the characters that act on a display, except those in `keep`."""
    return _UNSAFE.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def split_at_spans(text: str, *layers: Iterable[Span]) -> list[tuple[str, tuple[bool, ...]]]:
    """Cut a text into pieces, each with whether each layer of spans covers it.

    A span that touches a grapheme covers all of it, so that no vowel sign or emoji is torn apart.
    """
    covered = [offsets_of(clip_spans(spans, text)) for spans in layers]

    def coverage(grapheme: regex.Match[str]) -> tuple[bool, ...]:
        return tuple(not offsets.isdisjoint(range(*grapheme.span())) for offsets in covered)

    return [
        ("".join(grapheme[0] for grapheme in graphemes), inside)
        for inside, graphemes in groupby(_GRAPHEME.finditer(text), key=coverage)
    ]


def _measure_name(key: str) -> str:
    measure, _, task = key.partition("/")
    name = _MEASURE_NAMES.get(measure, measure)
    return f"{name}, {task}" if task else name


def _measure_rank(key: str) -> int:
    known = list(_MEASURE_NAMES)
    measure = key.partition("/")[0]
    return known.index(measure) if measure in known else len(known)


def _format_score(score: float | None) -> str:
    return "-" if score is None else f"{score:z.3f}"


def _heading(result: Result) -> Text:
    heading = Text.assemble((f"#{visible(result.id)}", "dim"))
    for task, label in result.labels.items():
        heading.append(f"  {visible(task)}: ").append(visible(label), "bold")
        if (probability := result.scores.get(task, {}).get(label)) is not None:
            heading.append(f" {probability:.2f}", "dim")
    return heading


def _comment_lines(result: Result) -> list[Text]:
    styles = dict(zip(result.labels, cycle(_TASK_STYLES)))
    marked_tasks = [task for task in styles if result.spans_of(task)]
    width = max(map(len, marked_tasks), default=0)
    lines = []
    for task in marked_tasks:
        line = Text("  ")
        if len(styles) > 1:
            line.append(f"{visible(task):{width}}  ", "dim")
        for piece, (inside,) in split_at_spans(result.text, result.spans_of(task)):
            line.append(Text(f"⟦{visible(piece)}⟧", styles[task]) if inside else visible(piece))
        lines.append(line)
    return lines or [Text(f"  {visible(result.text)}")]

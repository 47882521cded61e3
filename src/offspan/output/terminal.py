"""Scores and highlighted comments for a person to read."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import cycle
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from offspan.output.highlights import split_at_spans, visible
from offspan.output.tables import WIDTH_OF_A_PIPE, score_rows
from offspan.schema import Outcome, Result

_TASK_STYLES = ("bold red", "bold magenta", "bold cyan", "bold yellow", "bold green")


class _LiteralConsole(Console):
    """A console that prints a string as it is, whatever markup or escape codes it holds."""

    def __init__(self, *, stderr: bool = False, file: TextIO | None = None) -> None:
        super().__init__(stderr=stderr, file=file, markup=False, emoji=False, highlight=False)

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
    console, is_wide = _LiteralConsole(), len(columns) > 4
    if is_wide and not console.is_terminal:
        console.width = WIDTH_OF_A_PIPE
    table = _plain_table()
    table.add_column(overflow="fold")
    for system in columns:
        # In a terminal, the headings wrap so that the names of the rows need not.
        heading = system.replace(" ", "\n") if is_wide and console.is_terminal else system
        table.add_column(heading, justify="right", overflow="fold", min_width=len("-0.000"))
    for row in score_rows(columns, rows):
        table.add_row(*row)
    console.print(title, style="bold")
    console.print(table)
    console.line()


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], note: str
) -> None:
    """Print figures that are strings already, and a note under them."""
    console = _LiteralConsole()
    if not console.is_terminal:
        console.width = WIDTH_OF_A_PIPE
    table = _plain_table()
    for name in header:
        table.add_column(name, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(title, style="bold")
    console.print(table, note, sep="\n")
    console.line()


def _plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def print_highlighted(outcomes: Iterable[Outcome], stream: TextIO) -> None:
    """Print each comment under its labels, with its spans in colour and in ⟦brackets⟧.

    Spans of different tasks may overlap, so each task that has any gets a line of its own.
    """
    console = _LiteralConsole(file=stream)
    for row, result in outcomes:
        failure = Text(visible(f"#{row.id}  error: {row.error}"), "yellow")
        lines = [_heading(result), *_comment_lines(result)] if result else [failure]
        # The terminal does the wrapping: rich would break a long word inside a grapheme.
        console.print(*lines, sep="\n", soft_wrap=True)
        console.line()


def _heading(result: Result) -> Text:
    heading = Text.assemble((f"#{visible(result.id)}", "dim"))
    for task, label in result.labels.items():
        heading.append(f"  {visible(task)}: ").append(visible(label), "bold")
        if (probability := result.scores.get(task, {}).get(label)) is not None:
            heading.append(f" {probability:.2f}", "dim")
        if decider := (result.decided_by or {}).get(task):
            heading.append(f" by {decider}", "dim")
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

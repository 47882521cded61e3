"""Scores and highlighted comments for a person to read."""

from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cache
from itertools import cycle
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from offspan.output.highlights import split_at_spans, visible
from offspan.output.score_tables import score_rows
from offspan.schema import Outcome, Result

_WIDTH_OF_A_PIPE = 10_000  # A pipe or a file has no edge, so a wide table keeps its rows whole.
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
    console = table_console(is_wide := len(columns) > 4)
    # In a terminal, the headings wrap so that the names of the rows need not.
    header = [x.replace(" ", "\n") if is_wide and console.is_terminal else x for x in columns]
    print_table(title, ["", *header], score_rows(columns, rows), left=[""], console=console)


def print_table(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    note: str = "",
    left: Container[str] = (),
    console: Console | None = None,
) -> None:
    """Print figures that are strings already, and a note. `left` names the columns of words."""
    console = console or table_console()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in header:
        table.add_column(name, justify="left" if name in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(title, style="bold")
    console.print(table, *([note] if note else []), sep="\n")
    console.line()


def table_console(is_wide: bool = True) -> Console:
    """The console for tables, on standard output."""
    console = _LiteralConsole()
    if is_wide and not console.is_terminal:
        console.width = _WIDTH_OF_A_PIPE
    return console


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
    if result.unknown_script:
        heading.append("  unknown script", "yellow")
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

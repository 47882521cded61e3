"""The ComMA corpus: aggression, gender bias and communal bias in four language sets."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

from offspan.corpora.sources import corpus_file
from offspan.errors import OffspanError
from offspan.schema import Comment, Task
from offspan.tables import RowError, Table, read_table

Language = Literal["meitei", "bangla", "hindi", "multi"]

# In the order of the labels in a triple such as `(OAG,GEN,NCOM)`.
TASKS = (
    Task("aggression", ("NAG", "CAG", "OAG"), clean=("NAG",)),
    Task("gender", ("NGEN", "GEN"), clean=("NGEN",)),
    Task("communal", ("NCOM", "COM"), clean=("NCOM",)),
)
CODES: Mapping[Language, str] = {"meitei": "mni", "bangla": "ben", "hindi": "hin", "multi": "multi"}
TEXT_HEADER = ("ID", "Text")
LABEL_HEADER = ("ID", "Labels")


def files_of(language: Language) -> tuple[str, ...]:
    """The names of a language's corpus files."""
    return tuple(_file_name(part, language) for part in ("train", "dev", "test", "gold"))


def read_comma(language: Language, split: Literal["train", "val", "test"]) -> list[Comment]:
    """Every row of a split, in order. IDs are as given, and some repeat."""

    def read(part: str, *header: str) -> Table:
        return read_table(corpus_file(_file_name(part, language)), header)

    if split == "test":
        return _join_by_position(read("test", *TEXT_HEADER), read("gold", *LABEL_HEADER))
    return comma_comments(read("dev" if split == "val" else split, "ID", "Text", "Labels"))


def comma_comments(table: Table) -> list[Comment]:
    """One comment for each row of a table in ComMA's layout."""
    identifier = table.column("ID")
    text = table.column("Text") if table.has("Text") else None
    triple = table.column("Labels") if table.has("Labels") else None
    return [
        Comment(
            id=row.cells[identifier],
            text="" if text is None else row.cells[text],
            labels={} if triple is None else _labels(row.cells[triple], table.source, row.line),
        )
        for row in table.rows
    ]


def first_of_each_id(comments: Iterable[Comment]) -> list[Comment]:
    """The rows that the organisers score: of those that share an ID, only the first."""
    first: dict[str, Comment] = {}
    for comment in comments:
        first.setdefault(comment.id, comment)
    return list(first.values())


def parse_label(given: str, task: Task, source: str, line: int) -> str:
    """The label of `task` that `given` spells, whatever its case and surrounding space."""
    label = given.strip().upper()
    if label not in task.labels:
        problem = f"unknown {task.name} label {given[:40]!r}. Use {' or '.join(task.labels)}."
        raise RowError(source, line, problem)
    return label


def _file_name(part: str, language: Language) -> str:
    return f"comma/{part}_{CODES[language]}.tsv"


def _labels(triple: str, source: str, line: int) -> dict[str, str]:
    parts = triple.strip().removeprefix("(").removesuffix(")").split(",")
    if len(parts) != len(TASKS):
        problem = f"{triple[:40]!r} is not three labels. Write them like (OAG,GEN,NCOM)."
        raise RowError(source, line, problem)
    pairs = zip(TASKS, parts, strict=True)
    return {task.name: parse_label(part, task, source, line) for task, part in pairs}


def _join_by_position(texts: Table, gold: Table) -> list[Comment]:
    """IDs repeat, even with different texts, so they can check a join but not make one."""
    fix = "Restore the published files: `offspan data --verify` names those that changed."
    if len(texts.rows) != len(gold.rows):
        raise OffspanError(
            f"{texts.source} has {len(texts.rows)} rows, "
            f"but {gold.source} has {len(gold.rows)}. {fix}"
        )
    joined = []
    pairs = zip(comma_comments(texts), comma_comments(gold), gold.rows, strict=True)
    for comment, answer, row in pairs:
        if comment.id != answer.id:
            problem = f"the ID is {answer.id!r}, but {texts.source} has {comment.id!r}. {fix}"
            raise RowError(gold.source, row.line, problem)
        joined.append(replace(comment, labels=answer.labels))
    return joined

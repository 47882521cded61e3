"""The ComMA corpus: aggression, gender bias and communal bias in four language sets."""

from collections.abc import Iterable, Mapping
from typing import Literal

from offspan.corpora.downloads import corpus_file
from offspan.errors import OffspanError
from offspan.reading.label_triples import comma_labels
from offspan.schema import Comment
from offspan.tables import RowError, Table, read_table

Language = Literal["meitei", "bangla", "hindi", "multi"]

CODES: Mapping[Language, str] = {"meitei": "mni", "bangla": "ben", "hindi": "hin", "multi": "multi"}


def read_comma(language: Language, split: Literal["train", "val", "test"]) -> list[Comment]:
    """Every row of a split, in order. IDs are as given, and some repeat."""

    def read(part: str, *header: str) -> Table:
        return read_table(corpus_file(f"comma/{part}_{CODES[language]}.tsv"), ("ID", *header))

    if split != "test":
        texts = gold = read("dev" if split == "val" else split, "Text", "Labels")
    else:
        texts, gold = read("test", "Text"), read("gold", "Labels")
        _check_positions(texts, gold)
    identifier, text = texts.column("ID"), texts.column("Text")
    pairs = zip(texts.rows, comma_labels(gold), strict=True)
    return [Comment(row.cells[identifier], row.cells[text], labels) for row, labels in pairs]


def first_of_each_id(comments: Iterable[Comment]) -> list[Comment]:
    """The rows that the organisers score: of those that share an ID, only the first."""
    first: dict[str, Comment] = {}
    for comment in comments:
        first.setdefault(comment.id, comment)
    return list(first.values())


def _check_positions(texts: Table, gold: Table) -> None:
    """IDs repeat, even with different texts, so they can check a join but not make one."""
    fix = "Restore the published files: `offspan data --verify` names those that changed."
    if len(texts.rows) != len(gold.rows):
        raise OffspanError(
            f"{texts.source} has {len(texts.rows)} rows, "
            f"but {gold.source} has {len(gold.rows)}. {fix}"
        )
    for comment, answer in zip(texts.rows, gold.rows, strict=True):
        ours, theirs = answer.cells[gold.column("ID")], comment.cells[texts.column("ID")]
        if ours != theirs:
            problem = f"the ID is {ours!r}, but {texts.source} has {theirs!r}. {fix}"
            raise RowError(gold.source, answer.line, problem)

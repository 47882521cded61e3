"""Choosing the unlabelled comments that are most worth labelling: `offspan.suggest`."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from unicodedata import normalize

from offspan.corpora.columns import Column, Layout
from offspan.corpora.given_rows import Comments, given_rows
from offspan.errors import (
    OffspanError,
    as_names,
    as_path,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
    warn,
)
from offspan.output.files import check_output
from offspan.output.results import ResultWriter
from offspan.predictor import Predictor, load
from offspan.review.arguments import check_type, layout_and_rules
from offspan.review.drawing import Draw, log_weights
from offspan.review.shading import with_word_scores
from offspan.schema import Comment, InputRow, Result, Task
from offspan.tables.reading import workbook_of
from offspan.text.chunks import COMMENTS_AT_ONCE, chunks_of
from offspan.text.fingerprints import fingerprint

_CHARACTERS_AT_ONCE = 1_000_000


@dataclass
class Counts:
    """How many rows the input has, and how many of them had no part in the draw, by the reason."""

    rows: int = 0
    excluded: int = 0
    blank: int = 0
    unreadable: int = 0


@dataclass(frozen=True)
class Suggestions:
    """The comments to label next, the most wanted first.

    Attributes:
        results: What the model says about each, with spans.
        shaded: The same, with the word scores by which a page shades the spans.
        rows: Each one's row of the input.
        method: The name of the method that gave the spans.
        sources: The files and folders that were read, which `save` never replaces.
    """

    results: Sequence[Result]
    shaded: Sequence[Result]
    rows: Sequence[InputRow]
    counts: Counts
    tasks: Sequence[Task]
    method: str
    sources: Sequence[Path]

    @reporting_file_errors()
    def save(self, file: str | os.PathLike[str], format: str | None = None) -> None:
        """Write a page or a table, in the format of the file's suffix unless one is named."""
        check_output(path := as_path(file), self.sources)
        self.write(ResultWriter(path, format, with_spans=True, title="Comments to label"))

    def write(self, writer: ResultWriter) -> None:
        """`save`, with all of a writer's settings."""
        results = self.shaded if writer.chosen_format == "html" else self.results
        outcomes = zip(self.rows, results, strict=True)
        with writer.open() as stream:
            writer.write(outcomes, stream, self.tasks, self.method, keep_order=True)


@naming_missing_libraries()
@reporting_file_errors()
def suggest(
    model: Predictor | str | os.PathLike[str],
    comments: Comments,
    count: int,
    *,
    exclude: Comments = (),
    task: str | Collection[str] | None = None,
    method: str | None = None,
    on_progress: Callable[[int], None] = lambda rows: None,
    text_column: Column | None = None,
    id_column: Column | None = None,
    header: bool | None = None,
) -> Suggestions:
    """Draw comments that the model suspects but is unsure of, without near-duplicates.

    The same model and texts give the same draw. Memory grows with `count` and `exclude` alone.

    Args:
        model: A model, or its folder.
        comments: A path, any iterable of texts or `Comment`s, or a pandas, polars or Arrow table.
        exclude: Comments that are labelled already, as paths, `Comment`s or a table.
        task: Choose for this task, or for these. The default is all that have a clean label.
        method: The method that gives the spans. The default is the model's own.
        on_progress: Is given the number of rows read so far.
    """
    require_number("The count", count, least=1, whole=True)
    check_type("on_progress", on_progress, Callable, "a function")
    layout, _ = layout_and_rules(
        {"text_column": text_column, "id_column": id_column, "header": header}
    )
    rows = given_rows(comments, layout, "comments")
    are_paths = isinstance(exclude, list | tuple) and all(map(_is_path, exclude))
    labelled = list(exclude) if are_paths else [exclude]
    known = {text for source in labelled for text in _keys(source, layout)}
    sources = [workbook_of(as_path(x))[0] for x in (model, comments, *labelled) if _is_path(x)]
    model = model if isinstance(model, Predictor) else load(model)
    explain = partial(model.iter_explain, method=method, task=task)
    explain([])  # This refuses a wrong setting before the long part.
    named = None if task is None else as_names("task", task)
    tasks = [each for each in model.tasks if each.clean and (not named or each.name in named)]

    counts, draw = Counts(), Draw(count, seed=model.fingerprint)
    candidates = _candidates(rows, known, counts)
    for batch in chunks_of(candidates, COMMENTS_AT_ONCE, _length, _CHARACTERS_AT_ONCE):
        draw.offer(batch, log_weights(tasks, model.predict_proba([row.text for row in batch])))
        on_progress(counts.rows)
    chosen = draw.winners()
    require(
        bool(chosen),
        f"There is nothing to suggest: of {counts.rows:,} rows, {counts.excluded:,} are excluded, "
        f"{counts.blank:,} are blank and {counts.unreadable:,} cannot be read. Give more comments.",
    )
    if len(chosen) < count:
        warn(f"Only {len(chosen):,} comments are new and unlike each other, not {count:,}.")
    shaded = list(with_word_scores(model, explain)([Comment(row.id, row.text) for row in chosen]))
    results = [replace(result, words=None) for result in shaded]
    name = method or model.methods.default
    return Suggestions(results, shaded, chosen, counts, model.tasks, name, sources)


def _keys(source: Comments, layout: Layout) -> Iterator[str]:
    """The labelled texts. A labelling tool names and orders its columns in its own way."""
    readings, errors = [], []
    for each in dict.fromkeys([layout, Layout()]):
        try:
            readings.append(given_rows(source, each, "exclude"))
        except OffspanError as error:
            errors.append(error)
        # A number finds some column in any file, so the column with a usual name is read too.
        if readings and not isinstance(layout.text, int):
            break
    if not readings:
        raise errors[0]
    for row in chain(*readings):
        if row.error:
            raise OffspanError(row.error)
        yield _key(row.text)


def _key(text: str) -> str:
    return fingerprint(normalize("NFC", text))


def _candidates(rows: Iterable[InputRow], known: set[str], counts: Counts) -> Iterator[InputRow]:
    first_error = None
    for row in rows:
        counts.rows += 1
        if row.error:
            counts.unreadable += 1
            first_error = first_error or row.error
        elif not row.text.strip():
            counts.blank += 1
        elif known and _key(row.text) in known:
            counts.excluded += 1
        else:
            yield row
    if first_error:
        warn(f"Rows that cannot be read: {counts.unreadable:,}. The first is {first_error}")


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _length(row: InputRow) -> int:
    return len(row.text)

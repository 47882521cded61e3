"""Choosing the unlabelled comments that are most worth labelling: `offspan.suggest`."""

import heapq
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from offspan.errors import (
    OffspanError,
    as_path,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
    warn,
)
from offspan.explain.protocols import Floats, abuse_of
from offspan.inference.pipeline import chosen_tasks
from offspan.output.files import check_output
from offspan.output.results import ResultWriter
from offspan.predictor import Predictor, load
from offspan.reading.columns import Column, Layout
from offspan.reading.inputs import Comments, given_rows
from offspan.reading.options import check_type, layout_and_rules
from offspan.review.labelling import with_word_scores
from offspan.schema import Comment, InputRow, Result, Task
from offspan.tables.formats import workbook_of
from offspan.text.fingerprints import fingerprint, stable_random
from offspan.text.limits import COMMENTS_AT_ONCE, chunks_of
from offspan.text.near_duplicates import NearDuplicates, signature

_TINY = 1e-12
_CHARACTERS_AT_ONCE = 1_000_000


def log_weights(tasks: Sequence[Task], probabilities: Mapping[str, Floats]) -> Floats:
    """How strongly each comment is favoured in the draw, by the task that wants it most.

    The weight peaks where abuse has a probability of two thirds, since abuse is the rarer label.
    To take only the least certain comments teaches less: they are too like each other.
    """
    abuse = np.array([abuse_of(task, probabilities[task.name]) for task in tasks])
    found: Floats = 3 * np.log((abuse**2 * (1 - abuse)).max(axis=0).clip(_TINY))
    return found


class Draw:
    """A weighted random sample without near-duplicates. It holds only the rows that lead.

    Each row gets its log weight plus Gumbel noise, and the highest sums win. The noise comes from
    the text, so a comment that is posted many times has no more chances than one posted once.

    Args:
        seed: Another seed gives another draw.
    """

    def __init__(self, count: int, seed: str) -> None:
        self._count, self._seed = count, seed
        self._leaders: dict[bytes, tuple[float, InputRow]] = {}
        self._lowest_first: list[tuple[float, bytes]] = []
        self._near = NearDuplicates()

    def offer(self, rows: Sequence[InputRow], log_weights: Floats) -> None:
        """Enter some rows."""
        uniform = np.array([stable_random(row.text, self._seed) for row in rows])
        sums = log_weights - np.log(-np.log(uniform.clip(_TINY)))
        for place in np.argsort(-sums, kind="stable").tolist():
            if len(self._leaders) == self._count and sums[place] <= self._lowest()[0]:
                break
            self._enter(rows[place], float(sums[place]))

    def winners(self) -> list[InputRow]:
        """The rows that lead now, the highest first."""
        return [row for _, row in sorted(self._leaders.values(), key=lambda pair: -pair[0])]

    def _enter(self, row: InputRow, total: float) -> None:
        own = signature(row.text)
        rivals = self._near.like(own)
        # To replace two rivals would leave a gap, and the rows that could fill it are gone.
        if len(rivals) > 1 or (rivals and self._leaders[rivals[0]][0] >= total):
            return
        if rivals or len(self._leaders) == self._count:
            loser = rivals[0] if rivals else self._lowest()[1]
            del self._leaders[loser]
            self._near.remove(loser)
        self._leaders[own] = total, row
        self._near.add(own)
        heapq.heappush(self._lowest_first, (total, own))

    def _lowest(self) -> tuple[float, bytes]:
        """The last of the leaders. The heap still lists those that were replaced."""
        while True:
            total, own = self._lowest_first[0]
            if own in self._leaders and self._leaders[own][0] == total:
                return total, own
            heapq.heappop(self._lowest_first)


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
        shaded: The `results`, with the word scores by which a page shades the spans.
        rows: Each one's row of the input.
        fingerprint: That of the model.
        method: The name of the method that gave the spans.
        sources: The files and folders that were read, which `save` never replaces.
    """

    shaded: Sequence[Result]
    rows: Sequence[InputRow]
    counts: Counts
    tasks: Sequence[Task]
    fingerprint: str
    method: str
    sources: Sequence[Path]

    @property
    def results(self) -> list[Result]:
        """What the model says about each comment, with spans."""
        return [replace(result, words=None) for result in self.shaded]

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
            writer.write(outcomes, stream, self, self.method, keep_order=True)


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

    Returns:
        The comments with the model's answers, the most wanted first.

    Example:
        >>> offspan.suggest("runs/mine/model", "unlabelled.csv", 200).save("next.html")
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
    tasks = chosen_tasks(model.tasks, task, "explain", "--clean_labels")

    counts, draw = Counts(), Draw(count, seed=model.fingerprint)
    candidates = readable_rows(rows, known, counts)
    for batch in chunks_of(
        candidates, COMMENTS_AT_ONCE, lambda r: len(r.text), _CHARACTERS_AT_ONCE
    ):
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
    name = method or model.methods.default
    return Suggestions(shaded, chosen, counts, model.tasks, model.fingerprint, name, sources)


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
        yield fingerprint(row.text)


def readable_rows(rows: Iterable[InputRow], known: set[str], counts: Counts) -> Iterator[InputRow]:
    """The rows that have a text whose fingerprint is not `known`. The others are counted."""
    first_error = None
    for row in rows:
        counts.rows += 1
        if row.error:
            counts.unreadable += 1
            first_error = first_error or row.error
        elif not row.text.strip():
            counts.blank += 1
        elif known and fingerprint(row.text) in known:
            counts.excluded += 1
        else:
            yield row
    if first_error:
        warn(f"Rows that cannot be read: {counts.unreadable:,}. The first is {first_error}")


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)

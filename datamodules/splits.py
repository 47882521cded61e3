"""What the DataModules with labels and spans share, whether they read a corpus or your files."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from offspan.corpora.columns import Column, Layout
from offspan.corpora.labels import LabelRules
from offspan.corpora.own import OwnFiles, own_splits, with_corrections
from offspan.corpora.own.files import FLAGS
from offspan.corpora.splits import Splits
from offspan.corpora.tamil_splits import sample_splits
from offspan.errors import require
from offspan.output.jsonl import save_results
from offspan.schema import Comment, Result, Task
from offspan.scoring.baselines import span_words

from .base import CommentDataModule
from .learnt_spans import LearntSpans
from .settings import Files, Label, by_split, listed, names, paths_of
from .source import Split

_ROWS_THAT_A_CPU_TRAINS_IN_AN_HOUR = 20_000


class SplitsDataModule(CommentDataModule):
    """Comments with labels and spans, divided for training, validation and the test.

    A subclass names a corpus. Your own files, if you give any, take its place. They may be CSV,
    TSV, JSON Lines, XLSX or Parquet. A column is given by its name or its number.

    Args:
        train_file: Comments with labels. Of several files, a later label for a text wins, and
            makes the text a correction.
        val_file: Labels for choosing the checkpoint and thresholds. By default, held-out rows.
        test_file: Labels for `test`. By default, rows held out from the train_file.
        span_file: Comments with gold spans. Without a train_file it gives the labels too.
        val_span_file: Spans for validation. By default, rows held out from the span_file.
        test_span_file: Spans for `test`. By default, rows held out from the span_file.
        text_column: The comments, if their column has no usual name.
        label_columns: The labels. Each column becomes a task.
        id_column: The ids.
        span_column: The spans, in the span files.
        header: Whether the files have a header, where that is not clear.
        label_map: New names for labels, for all tasks or under each task. null drops a label.
        clean_labels: The labels that mean a clean comment, for all tasks or under each task.
        span_task: The task that the spans belong to, if there are several.
        held_out: The share of the comments for validation, and for the test, where it has no file.
        split_seed: Decides which comments those are.
        min_epoch_rows: Repeat the rows of a small file until an epoch has this many.
        train_on_spans: Train the token head on the gold spans. With `auto`, it learns from the
            labels of a train_file instead if few comments have a span.
        span_types: The types of span that count. By default, all of them.
        label_cutoff: A fractional label at or above this is abusive.
        annotators: With `vote`, rows with the same text are annotators, and the majority wins.
        corrections: Labels and spans that always train, are never scored, and overrule all others.
    """

    def __init__(
        self,
        train_file: Files = None,
        val_file: Files = None,
        test_file: Files = None,
        span_file: Files = None,
        val_span_file: Files = None,
        test_span_file: Files = None,
        text_column: Column | None = None,
        label_columns: list[Column] | Column | None = None,
        id_column: Column | None = None,
        span_column: Column | None = None,
        header: bool | None = None,
        label_map: dict[str, Label | dict[str, Label | None] | None] | None = None,
        clean_labels: list[Label] | dict[str, list[Label]] | None = None,
        span_task: str | None = None,
        held_out: float = 0.1,
        split_seed: int = 0,
        min_epoch_rows: int = 0,
        train_on_spans: bool | Literal["auto"] = False,
        span_types: list[Label] | None = None,
        label_cutoff: float | None = None,
        annotators: Literal["vote"] | None = None,
        corrections: Files = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(0 < held_out < 0.5, f"data.held_out is {held_out}. It must lie between 0 and 0.5.")
        self.min_epoch_rows = min_epoch_rows
        self.train_on_spans = train_on_spans
        self.files = OwnFiles(
            labels=by_split(train_file, val_file, test_file),
            spans=by_split(span_file, val_span_file, test_span_file),
            layout=Layout(
                text_column, tuple(listed(label_columns)), id_column, span_column, header, FLAGS
            ),
            rules=LabelRules(
                names(label_map or {}),
                names(clean_labels),
                FLAGS,
                names(span_types),
                label_cutoff,
                annotators,
            ),
            span_task=span_task,
            held_out=held_out,
            seed=split_seed,
            corrections=paths_of(corrections),
        )
        require(
            not (self.sample and self.has_own_files),
            "The sample would take the place of your files. Leave out overlays/sample, or pass "
            "--data.sample false.",
        )

    @property
    def has_own_files(self) -> bool:
        return bool(self.files.labels or self.files.spans)

    @abstractmethod
    def corpus(self) -> Splits:
        """The comments to use when neither files nor the sample are asked for."""

    @cached_property
    def splits(self) -> Splits:
        if self.has_own_files:
            return own_splits(self.files)
        return with_corrections(self._published, self.files)

    @cached_property
    def _published(self) -> Splits:
        """The corpus before any correction, since a shared task wants an answer for every row."""
        return sample_splits() if self.sample else self.corpus()

    @cached_property
    def tasks(self) -> tuple[Task, ...]:  # type: ignore[override]
        return self.splits.tasks

    def comments(self, split: Split) -> Sequence[Comment]:
        if split == "predict":
            return (self.splits if self.has_own_files else self._published).labelled["test"]
        labelled = self.splits.labelled[split]
        return labelled + self._span_rows if split == "train" and self._span_rows else labelled

    def corrected_comments(self) -> Sequence[Comment]:
        rows = map(self._spans.only_learnt, self.splits.corrections)
        return [comment for comment in rows if comment.labels or comment.spans]

    def span_tasks(self) -> tuple[str, ...]:
        return tuple({task for comment in self._span_rows for task in comment.spans})

    def setup(self, stage: str) -> None:
        require(
            not self._span_rows or bool(self._learns_from),
            "Only a token head learns from spans. Pass --model.token_head true, or "
            "--data.train_on_spans false.",
        )

    @cached_property
    def _spans(self) -> LearntSpans:
        return LearntSpans(self.splits, self.files, self.train_on_spans)

    @cached_property
    def _span_rows(self) -> list[Comment]:
        return self._spans.rows()

    def span_comments(self, split: Split) -> Sequence[Comment]:
        return self.splits.annotated[split] or super().span_comments(split)

    def report(self) -> Sequence[str]:
        return [*self.splits.report, *self._spans.warnings()]

    def describe(self) -> str:
        if count := len(self._span_rows):
            return f"Tier: supervised. Trained on comment labels and {count:,} comments' spans."
        if "train" in self.files.spans and "train" not in self.files.labels:
            return "Tier: zero-shot. Trained only on whether each comment has a span."
        return "Tier: zero-shot. Trained on comment labels alone."

    def needs_a_gpu(self) -> bool:
        large = len(self.comments("train")) > _ROWS_THAT_A_CPU_TRAINS_IN_AN_HOUR
        return super().needs_a_gpu() and (large or not self.has_own_files)

    def rows_in_an_epoch(self, rows: int) -> int:
        return super().rows_in_an_epoch(max(rows, self.min_epoch_rows))

    def baseline_lexicon(self) -> frozenset[str]:
        source = self.splits.lexicon_source
        return frozenset().union(*(span_words(source, task.name) for task in self.tasks))

    def write_submission(self, folder: Path, results: Sequence[Result]) -> Path:
        path = folder / "pred_test.jsonl"
        save_results(results, path)
        return path

"""What the DataModules with labels and spans share, whether they read a corpus or your files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from offspan.corpora.mixing import gather
from offspan.corpora.sources import Entries, read_sources
from offspan.corpora.tamil import sample_splits
from offspan.errors import listing, require
from offspan.inference.model_card import Credit
from offspan.output.results import save_results
from offspan.reading.columns import Column
from offspan.reading.source import READING_KEYS, Source
from offspan.reading.splits import Splits
from offspan.schema import Comment, Correction, Result, Task
from offspan.scoring.baselines import span_words

from .base import CommentDataModule
from .source import Files, Label, Split, credits_of, labellers

_FEWEST_MARKED_COMMENTS = 40
_ROWS_THAT_A_CPU_TRAINS_IN_AN_HOUR = 20_000


class SplitsDataModule(CommentDataModule):
    """Comments with labels and spans, divided for training, validation and the test.

    A subclass names a corpus. Your own files, if you give any, take its place. They may be CSV,
    TSV, JSON Lines, XLSX or Parquet. A column is given by its name or its number.

    Args:
        train_file: Comments with labels. A text that is repeated gets its commonest label.
        val_file: Labels for choosing the checkpoint and thresholds. By default, held-out rows.
        test_file: Labels for `test`. By default, rows held out from the train_file.
        span_file: Comments with gold spans. Without a train_file it gives the labels too.
        val_span_file: Spans for validation. By default, rows held out from the span_file.
        test_span_file: Spans for `test`. By default, rows held out from the span_file.
        text_column: The comments, if their column has no usual name.
        label_columns: The labels. Each column becomes a task.
        id_column: The ids.
        span_column: The spans, in the span files. It may be several columns.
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
        corrections: Moderators' labels and spans. They train, are never scored, and decide the
            model's answer for their texts.
        exclude_moderators: Leave out the corrections of these moderators.
        sources: A list, or a YAML file, of further files with settings and weights of their own.
        labelled_by: The model that wrote the labels of your files, for the report and model card.
    """

    corpora: tuple[str, ...] = ()  # The names of those that `corpus` reads.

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
        span_column: list[Column] | Column | None = None,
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
        exclude_moderators: list[Label] | Label | None = None,
        sources: Entries = None,
        labelled_by: Label | None = None,
        **kwargs: Any,
    ) -> None:
        settings = dict(locals())  # The config's keys, of which a source takes its own.
        super().__init__(**kwargs)
        require(0 < held_out < 0.5, f"data.held_out is {held_out}. It must lie between 0 and 0.5.")
        self.min_epoch_rows = min_epoch_rows
        self.train_on_spans = train_on_spans
        self.source, self._entries = Source.of(settings), sources
        require(
            not (self.sample and self.has_own_files),
            "The sample would take the place of your files. Leave out overlays/sample, or pass "
            "--data.sample false.",
        )
        unused = [f"--data.{key}" for key in READING_KEYS if settings[key] is not None]
        require(
            not (sources and unused) or bool(self.source.training_files or corrections),
            f"{listing(unused)} would have no effect on data.sources. Put it in each source.",
        )

    @property
    def has_own_files(self) -> bool:
        """Whether the user's files take the place of a corpus."""
        return bool(self.source.labels or self.source.spans)

    def corpus(self) -> Splits:
        """The comments to use when neither files nor the sample are asked for."""
        return gather(self.source, ())  # This asks for files.

    @cached_property
    def sources(self) -> list[Source]:
        """Those of `data.sources`."""
        return read_sources(self._entries)

    @cached_property
    def splits(self) -> Splits:
        return gather(self.source, self.sources, None if self.has_own_files else self._published)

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

    def corrected_comments(self) -> Sequence[Correction]:
        return self.splits.corrections

    def span_tasks(self) -> tuple[str, ...]:
        return tuple({task for comment in self._span_rows for task in comment.spans})

    def setup(self, stage: str) -> None:
        require(
            not self._span_rows or bool(self._learns_from),
            "Only a token head learns from spans. Pass --model.token_head true, or "
            "--data.train_on_spans false.",
        )

    @cached_property
    def _is_learnt(self) -> dict[str, bool]:
        """For each task that has spans, whether they are wanted and enough to be learnt."""
        rows, wanted = self.splits.training_spans, self.train_on_spans
        marked = Counter(task for c in rows for task, spans in c.spans.items() if spans)
        has_labels = any("train" in source.labels for source in (self.source, *self.sources))
        fewest = _FEWEST_MARKED_COMMENTS if wanted == "auto" and has_labels else 1
        return {task: bool(wanted) and count >= fewest for task, count in marked.items()}

    @cached_property
    def _span_rows(self) -> list[Comment]:
        """The rows that teach spans. The labelled rows already have or hold out their labels."""
        rows = [
            replace(comment, labels={}, spans=spans)
            for comment in self.splits.training_spans
            if (spans := {t: x for t, x in comment.spans.items() if self._is_learnt.get(t)})
        ]
        require(
            bool(rows) or self.train_on_spans is not True,
            "There are no spans to train on. Pass --data.span_file FILE, or use --config "
            "spans_zero_shot.",
        )
        return rows

    def span_comments(self, split: Split) -> Sequence[Comment]:
        return self.splits.annotated[split] or super().span_comments(split)

    def report(self) -> Sequence[str]:
        lines, flag = list(self.splits.report), "--data.train_on_spans true"
        unlearnt = sorted(task for task, is_learnt in self._is_learnt.items() if not is_learnt)
        if unlearnt and self.train_on_spans:
            is_scored = any(source.spans for source in (self.source, *self.sources))
            lines.append(
                f"warning: Under {_FEWEST_MARKED_COMMENTS} training comments have a span for "
                f"{listing(unlearnt)}, so the spans are "
                f"{'only scored' if is_scored else 'not learnt'}. Mark more, or pass {flag}."
            )
        elif unlearnt and any(any(c.spans.values()) for c in self.splits.corrections):
            fix = f"To learn their spans too, pass {flag}."
            lines.append(f"warning: The corrections teach only their labels. {fix}")
        return lines

    def describe(self) -> str:
        if not (by := labellers([self.source, *self.sources], self.splits)):
            return self._tier()
        return (
            f"{self._tier()} {'Some' if self.sources else 'The'} comments are model-labelled, so "
            f"their scores show only agreement with {by}."
        )

    def _tier(self) -> str:
        if count := len(self._span_rows):
            return f"Tier: supervised. Trained on comment labels and {count:,} comments' spans."
        if any(source.lexicon for source in self.sources):
            return "Tier: lexicon-assisted. Trained on comment labels and word lists."
        if "train" in self.source.spans and "train" not in self.source.labels:
            return "Tier: zero-shot. Trained only on whether each comment has a span."
        return "Tier: zero-shot. Trained on comment labels alone."

    def credits(self) -> Sequence[Credit]:
        corpora = () if self.has_own_files else self.corpora
        return credits_of(corpora, self.sample, [self.source, *self.sources], self.splits)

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


class OwnDataModule(SplitsDataModule):
    """Your own comments, in CSV, TSV, JSON Lines, XLSX or Parquet files."""

    @property
    def has_own_files(self) -> bool:
        return super().has_own_files or bool(self._entries)

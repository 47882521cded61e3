"""The ComMA shared task's data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from offspan.corpora.comma import CODES, Language, first_of_each_id, read_comma
from offspan.corpora.mixing import gather
from offspan.corpora.sample import comma_sample
from offspan.corpora.sources import Entries, read_sources
from offspan.errors import require
from offspan.inference.model_card import Credit
from offspan.output.results import save_results
from offspan.output.submissions import write_comma_submission
from offspan.reading.label_triples import TASKS
from offspan.reading.source import Source
from offspan.reading.splits import Splits
from offspan.schema import Comment, Correction, Result

from .base import CommentDataModule
from .source import Files, Label, Split, credits_of


class CommaDataModule(CommentDataModule):
    """Comments labelled for aggression, gender bias and communal bias.

    Args:
        language: One language's set, or the multilingual one.
        tasks: The tasks to learn. The default is all three.
        remove_urls: Remove URLs.
        remove_punctuation: Replace punctuation with a space.
        bangla_emoji: Replace emoji with their Bangla names.
        batch_size: Comments in a batch, over all devices together.
        balance: Draw a task, then one of its classes, then a comment of that class.
        train_on_dev: Train on the dev set too. Its scores then say nothing about the model.
        corrections: Moderators' labels. They train, are never scored, and decide the model's
            answer for their texts.
        exclude_moderators: Leave out the corrections of these moderators.
        sources: A list, or a YAML file, of further files with settings and weights of their own.
    """

    def __init__(
        self,
        language: Language = "multi",
        tasks: list[Literal["aggression", "gender", "communal"]] | None = None,
        remove_urls: bool = True,
        remove_punctuation: bool = True,
        bangla_emoji: bool = False,
        batch_size: int = 8,
        balance: bool = True,
        train_on_dev: bool = False,
        corrections: Files = None,
        exclude_moderators: list[Label] | Label | None = None,
        sources: Entries = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(batch_size=batch_size, balance=balance, **kwargs)
        self.language = language
        self.train_on_dev = train_on_dev
        self.source = Source.of(
            {"corrections": corrections, "exclude_moderators": exclude_moderators}
        )
        self._entries = sources
        self.tasks = tuple(task for task in TASKS if tasks is None or task.name in tasks)
        require(bool(self.tasks), "data.tasks is empty. Name a task, such as '[gender]'.")
        self.cleaning = replace(
            self.cleaning,
            urls=remove_urls,
            punctuation=remove_punctuation,
            bangla_emoji=bangla_emoji,
        )

    def comments(self, split: Split) -> Sequence[Comment]:
        return self._rows["test"] if split == "predict" else self._splits.labelled[split]

    def corrected_comments(self) -> Sequence[Correction]:
        return self._splits.corrections

    def report(self) -> Sequence[str]:
        lines = list(self._splits.report)
        if any(any(comment.spans.values()) for comment in self._splits.corrections):
            lines.append("warning: With ComMA's data, the corrections teach only their labels.")
        return lines

    def describe(self) -> str:
        seen = " The dev set is among them, so only `test` gives fair scores." * self.train_on_dev
        return f"ComMA, {self.language} set. Trained on comment labels alone.{seen}"

    def credits(self) -> Sequence[Credit]:
        return credits_of(["comma"], self.sample, [self.source, *self._sources], self._splits)

    def write_submission(self, folder: Path, results: Sequence[Result]) -> Path:
        code = CODES[self.language]
        if self.tasks == TASKS:
            return write_comma_submission(folder, code, results)
        # The shared task's format needs all three labels.
        path = folder / f"pred_{code}.jsonl"
        save_results(results, path)
        return path

    @cached_property
    def _sources(self) -> list[Source]:
        return read_sources(self._entries)

    @cached_property
    def _splits(self) -> Splits:
        scored = {split: first_of_each_id(self._rows[split]) for split in ("val", "test")}
        corpus = Splits(self.tasks, self._rows | scored, {}, [])
        return gather(self.source, self._sources, corpus)

    @cached_property
    def _rows(self) -> dict[str, list[Comment]]:
        read = comma_sample if self.sample else read_comma
        train, dev = read(self.language, "train"), read(self.language, "val")
        return {
            "train": train + dev if self.train_on_dev else train,
            "val": dev,
            "test": read(self.language, "test"),
        }

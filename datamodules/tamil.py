"""The span paper's baseline: Tamil-English comments with one label each."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from offspan.corpora.augmentation import build_lexicon, masked_copies, position_labels, read_lexicon
from offspan.corpora.tamil import corpus_splits
from offspan.errors import listing, require
from offspan.output.submissions import write_span_submission
from offspan.reading.splits import Splits
from offspan.schema import Comment, Result, Task

from .batches import Positions
from .source import Split
from .splits import SplitsDataModule


class BaselineDataModule(SplitsDataModule):
    """The Tamil comment-label files for training, and the span files for scoring only.

    Your own files, if you give any, take the place of all of them.

    Args:
        keep_overlap: Train on the Tamil comments that spans are scored on too, as the paper did.
    """

    corpora = ("codemix-tamil", "dosa-tamil")

    def __init__(self, keep_overlap: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keep_overlap = keep_overlap
        self.predicts_spans = not self.has_own_files

    def corpus(self) -> Splits:
        return corpus_splits(self.keep_overlap)

    def comments(self, split: Split) -> Sequence[Comment]:
        if split == "predict" and self.predicts_spans:
            return self._published.annotated["test"] or self.span_comments("test")
        return super().comments(split)

    def write_submission(self, folder: Path, results: Sequence[Result]) -> Path:
        if self.has_own_files:
            return super().write_submission(folder, results)
        path = folder / "pred_tamil.tsv"
        write_span_submission(path, results)
        return path


class AugmentedDataModule(BaselineDataModule):
    """The baseline's rows, and copies of the clean ones with offensive words put in.

    Args:
        copies: Masked copies of each clean comment.
        mask_probability: Each word's chance to be replaced. The default gives the paper's
            class balance.
        lexicon_file: Your own word list, one entry on each line, in place of the words of the
            span training file.
        lexicon_ratio: How many times more common inside spans than in clean comments a word
            of the span training file must be.
    """

    def __init__(
        self,
        copies: int = 3,
        mask_probability: float = 0.24,
        lexicon_file: Path | None = None,
        lexicon_ratio: float = 3.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(copies > 0, f"data.copies is {copies}. It must be at least 1.")
        require(
            0 < mask_probability <= 1,
            f"data.mask_probability is {mask_probability}. It must be above 0 and at most 1.",
        )
        self.copies = copies
        self.mask_probability = mask_probability
        self.lexicon_file = lexicon_file
        self.lexicon_ratio = lexicon_ratio

    @cached_property
    def task(self) -> Task:
        """The one task. A masked copy needs a label, so it may have only one that is not clean."""
        task = self.tasks[0]
        require(
            len(self.tasks) == 1 and len(task.clean) == 1 and len(task.labels) == 2,
            "Masked copies need one task with one clean label and one other, but the data has "
            f"{listing(label for each in self.tasks for label in each.labels)}. Choose one of "
            "--data.label_columns, merge labels with --data.label_map, or use --config own_data.",
        )
        return task

    @cached_property
    def lexicon(self) -> list[str]:
        if self.lexicon_file:
            return read_lexicon(self.lexicon_file)
        source = self.splits.lexicon_source
        require(
            bool(source),
            "Masked copies need offensive words. Pass --data.span_file or --data.lexicon_file.",
        )
        words = build_lexicon(source, self._clean(), self.task.name, self.lexicon_ratio)
        require(bool(words), "No word is left in the lexicon. Lower --data.lexicon_ratio.")
        return words

    def comments(self, split: Split) -> Sequence[Comment]:
        return self._augmented if split == "train" else super().comments(split)

    def span_tasks(self) -> tuple[str, ...]:
        return (self.task.name,)

    def describe(self) -> str:
        if self._span_rows:
            return super().describe()
        if self.lexicon_file:
            return "Trained on comment labels and a word list."
        return "Tier: lexicon-assisted. Trained on comment labels and words from gold spans."

    @cached_property
    def _augmented(self) -> list[Comment]:
        copies = masked_copies(
            self._clean(),
            self.lexicon,
            self.task,
            copies=self.copies,
            probability=self.mask_probability,
            seed=self.seed,
        )
        return [*super().comments("train"), *copies]

    def _clean(self) -> list[Comment]:
        train, task = self.splits.labelled["train"], self.task
        return [comment for comment in train if comment.labels.get(task.name) in task.clean]


class MultiLabelDataModule(AugmentedDataModule):
    """The augmented rows, labelled by the thirds that hold an offensive word.

    Args:
        drop_real_offensive: Leave out the real offensive comments, which have no positions.
    """

    def __init__(self, drop_real_offensive: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.drop_real_offensive = drop_real_offensive

    def comments(self, split: Split) -> Sequence[Comment]:
        comments = super().comments(split)
        if split == "train" and self.drop_real_offensive:
            return [
                comment
                for comment in comments
                if not comment.labels or position_labels(comment, self.task)
            ]
        return comments

    def positions(self) -> Positions:
        return partial(position_labels, task=self.task)

"""What a data set tells the trainer and the callbacks, apart from its batches."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal

from offspan.schema import Comment, Result, Task
from offspan.text.cleaning import Cleaning

from .loading import Positions

Split = Literal["train", "val", "test", "predict"]


class CommentSource(ABC):
    """The comments of each split, and what is known about them."""

    tasks: tuple[Task, ...]
    cleaning = Cleaning()
    predicts_spans = False
    """Whether the shared task asks for spans rather than labels."""

    @abstractmethod
    def comments(self, split: Split) -> Sequence[Comment]:
        """The rows of a split, in order."""

    @abstractmethod
    def describe(self) -> str:
        """Which labels a model trained here has seen, to be shown beside its scores."""

    @abstractmethod
    def write_submission(self, folder: Path, results: Sequence[Result]) -> Path:
        """Write the results for `comments("predict")` as the shared task takes them."""

    def span_comments(self, split: Split) -> Sequence[Comment]:
        """The comments that spans are judged on, with gold spans if the corpus has them."""
        return [
            comment
            for comment in self.comments(split)
            if any(task.flags(comment.labels.get(task.name)) for task in self.tasks)
        ]

    def report(self) -> Sequence[str]:
        """Lines that tell the user how their files were understood."""
        return ()

    def baseline_lexicon(self) -> frozenset[str]:
        """The words that the lexicon baseline marks."""
        return frozenset()

    def positions(self) -> Positions | None:
        """What gives a comment's position labels, if this data set has them."""
        return None

    def span_tasks(self) -> tuple[str, ...]:
        """The tasks for which training rows have spans, gold or from augmentation."""
        return ()

    def marked_share(self, task: str) -> float:
        """How much of a comment its spans cover, as a mean over the training rows with spans."""
        return fmean(
            sum(span.end - span.start for span in comment.spans[task]) / max(len(comment.text), 1)
            for comment in self.comments("train")
            if task in comment.spans
        )

    def corrected_comments(self) -> Sequence[Comment]:
        """The user's corrections, which every epoch repeats."""
        return ()

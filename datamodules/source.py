"""What a data set tells the trainer and the callbacks, apart from its batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Literal

from offspan.corpora.downloads import CORPORA, corpus_of
from offspan.corpora.written import WRITTEN
from offspan.errors import listing
from offspan.inference.model_card import Credit
from offspan.reading.source import Source
from offspan.reading.splits import Splits
from offspan.schema import Comment, Correction, Result, Task
from offspan.text.cleaning import Cleaning

from .batches import Positions

Split = Literal["train", "val", "test", "predict"]

_SAMPLE = Credit("offspan's embedded sample", "Written and labelled by a model", "Not stated", True)
_OWN_FILES = Credit("Its maker's own files", "Not recorded", "Not recorded", None)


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

    def credits(self) -> Sequence[Credit]:
        """Whose data this is, and on which terms, for the model card."""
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

    def corrected_comments(self) -> Sequence[Correction]:
        """The user's corrections, one for each text. They are among the training rows too."""
        return ()


def labellers(sources: Iterable[Source], splits: Splits) -> str:
    """The models that labelled some of a fit's comments, or an empty string."""
    named = dict.fromkeys(source.labelled_by for source in sources if source.labelled_by)
    return listing(named) or "another model" * splits.has_model_answers


def credits_of(
    corpora: Iterable[str], sample: bool, sources: Sequence[Source], splits: Splits
) -> list[Credit]:
    """The credits of some corpora, or of the sample in their place, and of further sources."""
    names: list[str | None] = [] if sample else list(corpora)
    for source in sources:
        groups = [*source.labels.values(), *source.spans.values(), source.clean, source.lexicon]
        # A published file keeps its terms when it is passed as a user's own.
        names += [
            source.corpus or (corpus_of(file) if isinstance(file, Path) else None)
            for files in (*groups, source.corrections)
            for file in files
        ]
    published = (CORPORA[name] for name in dict.fromkeys(names) if name)
    credits = [Credit(c.title, c.credit, c.licence, c.name == WRITTEN) for c in published]
    by = labellers(sources, splits)
    own = replace(_OWN_FILES, credit=f"Labelled by {by}", model_labelled=True) if by else _OWN_FILES
    return [*[_SAMPLE] * sample, *credits, *[own] * (None in names)]


Files = list[Path] | Path | None  # With `Path` first, a config would save a list as one path.
Label = str | int | float | bool  # YAML reads a label such as `no` or `1` as a non-string.

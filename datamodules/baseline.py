"""The span paper's baseline: Tamil-English comments with one label each."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from offspan.corpora.tamil import OFFENSIVE
from offspan.corpora.tamil_splits import TamilSplits, corpus_splits, sample_splits
from offspan.output.submissions import write_span_submission
from offspan.schema import Comment, Result
from offspan.scoring.baselines import span_words

from .base import CommentDataModule, Split


class BaselineDataModule(CommentDataModule):
    """The comment-label files for training, and the span files for scoring only.

    Args:
        keep_overlap: Train on the comments that spans are scored on too, as the paper did.
    """

    tasks = (OFFENSIVE,)
    predicts_spans = True

    def __init__(self, keep_overlap: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keep_overlap = keep_overlap

    @cached_property
    def splits(self) -> TamilSplits:
        return sample_splits() if self.sample else corpus_splits(self.keep_overlap)

    def comments(self, split: Split) -> Sequence[Comment]:
        return self.span_comments("test") if split == "predict" else self.splits.labelled[split]

    def span_comments(self, split: Split) -> Sequence[Comment]:
        return self.splits.annotated[split]

    def describe(self) -> str:
        return "Tier: zero-shot. Trained on comment labels alone."

    def baseline_lexicon(self) -> frozenset[str]:
        return span_words(self.splits.lexicon_source, OFFENSIVE.name)

    def write_submission(self, folder: Path, results: Sequence[Result]) -> Path:
        path = folder / "pred_tamil.tsv"
        write_span_submission(path, results)
        return path

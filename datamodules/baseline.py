"""The span paper's baseline: Tamil-English comments with one label each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from offspan.corpora.splits import Splits
from offspan.corpora.tamil_splits import corpus_splits
from offspan.output.submissions import write_span_submission
from offspan.schema import Comment, Result

from .source import Split
from .splits import SplitsDataModule


class BaselineDataModule(SplitsDataModule):
    """The Tamil comment-label files for training, and the span files for scoring only.

    Your own files, if you give any, take the place of all of them.

    Args:
        keep_overlap: Train on the Tamil comments that spans are scored on too, as the paper did.
    """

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

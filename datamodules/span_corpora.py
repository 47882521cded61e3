"""The English and Vietnamese span corpora."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from offspan.corpora.span_corpora import semeval_splits, vihos_splits
from offspan.errors import require
from offspan.output.files import replacing_text
from offspan.output.submissions import write_semeval_lines
from offspan.reading.splits import Splits
from offspan.schema import Comment, InputRow, Result

from .source import Split
from .splits import SplitsDataModule


class SpanCorpusDataModule(SplitsDataModule):
    """A corpus in which every comment has both a label and gold spans."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reads_corpus = self.predicts_spans = not (self.has_own_files or self.sample)

    def needs_a_gpu(self) -> bool:
        return not self.reads_corpus and super().needs_a_gpu()

    def comments(self, split: Split) -> Sequence[Comment]:
        if split == "train" and self.reads_corpus and self.train_on_spans and not self.sources:
            return self.splits.training_spans  # One row teaches both the label and the spans.
        return super().comments(split)


class SemEvalDataModule(SpanCorpusDataModule):
    """SemEval-2021's toxic spans, validated on the trial file.

    Every post is toxic, so the model flags every comment, and only its spans mean anything.

    Args:
        train_on_spans: It must be true, because the corpus has nothing else to teach.
    """

    corpora = ("semeval",)

    def __init__(self, train_on_spans: bool = True, **kwargs: Any) -> None:
        super().__init__(train_on_spans=train_on_spans, **kwargs)
        require(
            train_on_spans or not self.reads_corpus,
            "Every SemEval post is toxic, so its labels teach nothing. "
            "Pass --data.train_on_spans true.",
        )

    def corpus(self) -> Splits:
        return semeval_splits()

    def describe(self) -> str:
        if not self.reads_corpus:
            return super().describe()
        return (
            f"Tier: supervised. Trained on {len(self.comments('train')):,} posts' spans. Every "
            "post is toxic, so the model flags every comment, and its label scores mean nothing."
        )

    def write_submission(self, folder: Path, results: Sequence[Result]) -> Path:
        if not self.reads_corpus:
            return super().write_submission(folder, results)
        path = folder / "spans-pred.txt"
        with replacing_text(path) as stream:
            outcomes = ((InputRow(result.id, result.text), result) for result in results)
            write_semeval_lines(outcomes, stream, "code-points")
        return path


class ViHosDataModule(SpanCorpusDataModule):
    """ViHOS's Vietnamese comments, of which those without a span are clean."""

    corpora = ("vihos",)

    def corpus(self) -> Splits:
        return vihos_splits()

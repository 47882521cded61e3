"""The linear classifiers that people use now, trained on the light model's comments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import fasttext
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from offspan.reading.splits import Splits
from offspan.scoring.operating_points import fit_threshold

Texts = list[str]


@dataclass(frozen=True)
class Peer:
    """A classifier whose threshold is fitted as the light model's is.

    Attributes:
        predict: The library's own call, which is what is timed.
        abuse: Gives each text's probability of being abusive.
        validation: Texts, and whether each is abusive.
    """

    predict: Callable[[Texts], Any]
    abuse: Callable[[Texts], Sequence[float]]
    validation: tuple[Texts, list[bool]]

    def flags(self, texts: Texts) -> list[bool]:
        """Whether each text is flagged."""
        threshold = fit_threshold(self.abuse(self.validation[0]), self.validation[1]) or 0.5
        return [probability >= threshold for probability in self.abuse(texts)]


def abusive(splits: Splits, split: str) -> list[bool]:
    """Whether each comment of a split is abusive."""
    (task,) = splits.tasks
    return [task.flags(comment.labels[task.name]) for comment in splits.labelled[split]]


def as_lines(texts: Texts) -> Texts:
    """The texts as fastText needs them."""
    return [" ".join(text.lower().split()) for text in texts]


def fasttext_of(splits: Splits) -> Peer:
    """It has 16 dimensions, and trains for 5 epochs with each abusive row twice."""
    pairs = zip(as_lines(_texts(splits, "train")), abusive(splits, "train"), strict=True)
    rows = [f"__label__{flag} {line}\n" for line, flag in pairs for _ in range(1 + flag)]
    with TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        path.write_text("".join(Random(0).sample(rows, len(rows))), encoding="utf-8")
        model = fasttext.train_supervised(
            str(path), minn=2, maxn=5, dim=16, epoch=5, lr=0.5, thread=1, verbose=0
        )

    def abuse(lines: Texts) -> list[float]:
        likeliest = zip(*model.predict(lines), strict=True)
        return [p if label == "__label__True" else 1 - p for (label,), (p,) in likeliest]

    return Peer(model.predict, abuse, (as_lines(_texts(splits, "val")), abusive(splits, "val")))


def pipeline_of(splits: Splits) -> Peer:
    """A logistic regression on TF-IDF vectors of the character n-grams within words."""
    model = make_pipeline(
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), min_df=2, sublinear_tf=True),
        LogisticRegression(C=3, class_weight="balanced", solver="liblinear"),
    ).fit(_texts(splits, "train"), abusive(splits, "train"))
    validation = (_texts(splits, "val"), abusive(splits, "val"))
    return Peer(model.predict, lambda texts: model.predict_proba(texts)[:, 1], validation)


def _texts(splits: Splits, split: str) -> Texts:
    return [comment.text for comment in splits.labelled[split]]

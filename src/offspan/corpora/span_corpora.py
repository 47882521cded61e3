"""The corpora in which one file holds all that is known of a comment: SemEval-2021 and ViHOS."""

from collections.abc import Mapping
from dataclasses import replace

from offspan.corpora.downloads import corpus_file
from offspan.corpora.tamil import marked_splits, read_span_file
from offspan.reading.splits import Splits, without
from offspan.schema import OFFENSIVE, Comment

SEMEVAL_FILES = {
    "train": "semeval/tsd_train.csv",
    "val": "semeval/tsd_trial.csv",
    "test": "semeval/tsd_test.csv",
}
VIHOS_FILES = {"train": "vihos/train.csv", "val": "vihos/dev.csv", "test": "vihos/test.csv"}


def semeval_splits() -> Splits:
    """English posts. Every one is toxic, also those in which no span was marked."""
    return _splits(SEMEVAL_FILES, label_without_spans="OFF")


def vihos_splits() -> Splits:
    """Vietnamese comments. Those without a span are clean."""
    return _splits(VIHOS_FILES, label_without_spans="NOT")


def _splits(files: Mapping[str, str], label_without_spans: str) -> Splits:
    """The published splits, less the training comments that are also validated or tested on."""
    task = OFFENSIVE.name

    def labelled(comment: Comment) -> Comment:
        label = "OFF" if comment.spans[task] else label_without_spans
        return replace(comment, labels={task: label})

    parts = {
        split: list(map(labelled, read_span_file(corpus_file(name), task)))
        for split, name in files.items()
    }
    parts["train"] = without(parts["train"], parts["val"] + parts["test"])
    return marked_splits(parts, parts)

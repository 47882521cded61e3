"""Dividing the Tamil comments so that no scored span comment is trained on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from offspan.corpora.sample import tamil_sample
from offspan.corpora.tamil import OFFENSIVE, read_labelled, read_spans
from offspan.schema import Comment
from offspan.text.fingerprints import fingerprint, lot

VALIDATION_SLICE_SHARE = 0.1


@dataclass(frozen=True)
class TamilSplits:
    """The comments of the span experiments.

    Attributes:
        labelled: Comments with a label and no spans, under `train`, `val` and `test`.
        annotated: Comments with gold spans, under `val` (the validation slice) and `test`.
        lexicon_source: The comments with gold spans that a lexicon may be drawn from.
    """

    labelled: dict[str, list[Comment]]
    annotated: dict[str, list[Comment]]
    lexicon_source: list[Comment]


def corpus_splits(keep_overlap: bool = False) -> TamilSplits:
    """The real corpora. With `keep_overlap`, the label files stay whole, as in the paper."""
    train, dev = read_labelled("train"), read_labelled("val")
    span_train, span_test = read_spans("train"), read_spans("test")
    validation_slice = [
        comment
        for comment in span_train
        if lot(comment.text, "validation slice") < VALIDATION_SLICE_SHARE
    ]
    lexicon_source = _without(span_train, validation_slice + span_test)
    if not keep_overlap:
        lexicon_source = _without(lexicon_source, dev)
        train = _without(train, validation_slice + span_test)
        dev = _without(dev, span_test)
    return TamilSplits(
        labelled={"train": train, "val": dev, "test": read_labelled("test")},
        annotated={"val": validation_slice, "test": span_test},
        lexicon_source=lexicon_source,
    )


def sample_splits() -> TamilSplits:
    """The embedded sample, in the same shape."""
    parts = {"train": tamil_sample("train"), "val": tamil_sample("val")}
    parts["test"] = tamil_sample("test")
    offensive = {
        split: [comment for comment in comments if comment.spans[OFFENSIVE.name]]
        for split, comments in parts.items()
    }
    return TamilSplits(
        labelled={
            split: [replace(comment, spans={}) for comment in comments]
            for split, comments in parts.items()
        },
        annotated={"val": offensive["val"], "test": offensive["test"]},
        lexicon_source=offensive["train"],
    )


def _without(comments: Iterable[Comment], others: Iterable[Comment]) -> list[Comment]:
    unwanted = {fingerprint(comment.text) for comment in others}
    return [comment for comment in comments if fingerprint(comment.text) not in unwanted]

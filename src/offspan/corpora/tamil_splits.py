"""Dividing the Tamil comments so that no scored span comment is trained on."""

from dataclasses import replace

from offspan.corpora.sample import tamil_sample
from offspan.corpora.splits import Splits, without
from offspan.corpora.tamil import OFFENSIVE, read_labelled, read_spans
from offspan.text.fingerprints import stable_random

VALIDATION_SLICE_SHARE = 0.1


def validation_order(text: str) -> float:
    """The span training comments that come first in this order are the validation slice."""
    return stable_random(text, "validation slice")


def corpus_splits(keep_overlap: bool = False) -> Splits:
    """The real corpora. With `keep_overlap`, the label files stay whole, as in the paper."""
    train, dev = read_labelled("train"), read_labelled("val")
    span_train, span_test = read_spans("train"), read_spans("test")
    validation_slice = [
        comment for comment in span_train if validation_order(comment.text) < VALIDATION_SLICE_SHARE
    ]
    lexicon_source = training_spans = without(span_train, validation_slice + span_test)
    if not keep_overlap:
        lexicon_source = without(lexicon_source, dev)
        train = without(train, validation_slice + span_test)
        dev = without(dev, span_test)
    return Splits(
        tasks=(OFFENSIVE,),
        labelled={"train": train, "val": dev, "test": read_labelled("test")},
        annotated={"val": validation_slice, "test": span_test},
        lexicon_source=lexicon_source,
        training_spans=training_spans,
    )


def sample_splits() -> Splits:
    """The embedded sample, in the same shape."""
    parts = {"train": tamil_sample("train"), "val": tamil_sample("val")}
    parts["test"] = tamil_sample("test")
    offensive = {
        split: [comment for comment in comments if comment.spans[OFFENSIVE.name]]
        for split, comments in parts.items()
    }
    return Splits(
        tasks=(OFFENSIVE,),
        labelled={
            split: [replace(comment, spans={}) for comment in comments]
            for split, comments in parts.items()
        },
        annotated={"val": offensive["val"], "test": offensive["test"]},
        lexicon_source=offensive["train"],
        training_spans=offensive["train"],
    )

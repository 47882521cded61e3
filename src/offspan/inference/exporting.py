"""`offspan.export`: writing a model that runs on onnxruntime, once its answers are checked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from offspan.corpora.sample import comma_sample, tamil_sample
from offspan.encoder.backend import EncoderBackend
from offspan.errors import (
    OffspanError,
    as_path,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    warn,
)
from offspan.explain.methods import ALONE, TOKEN
from offspan.explain.storage import CpuOnly
from offspan.inference.folder import check_new_folder
from offspan.predictor import Predictor, load
from offspan.schema import Result
from offspan.scoring.spans import char_f1
from offspan.text.limits import Texts, text_chunks

Pairs = Sequence[tuple[Result, Result]]
_LARGEST_DIFFERENCE = 1e-4
_LARGEST_WORD_DIFFERENCE = 1e-2  # log-odds are larger numbers than probabilities
_FEWEST_SAME_LABELS = 0.98


@dataclass(frozen=True)
class Agreement:
    """An exported model's answers, against those of its original.

    Attributes:
        comments: How many comments both models read.
        same_labels: The share of comments that get the same label in every task.
        mean_difference: Between the two models' probabilities.
        largest_difference: Likewise.
        word_difference: The largest difference in a word's score. `None` without a token head.
        span_f1: The mean character F1 between the two models' spans, on the comments where either
            finds one. `None` without a token head, or if neither finds any.
    """

    comments: int
    same_labels: float
    mean_difference: float
    largest_difference: float
    word_difference: float | None = None
    span_f1: float | None = None


@naming_missing_libraries()
@reporting_file_errors()
def export(
    model: Predictor | str | os.PathLike[str],
    output: str | os.PathLike[str],
    int8: bool = False,
    *,
    check_on: Texts | None = None,
) -> Agreement:
    """Write a model folder whose encoder runs on onnxruntime, and so needs no torch.

    Args:
        model: A loaded model, or anything that `offspan.load` opens without further arguments.
        output: A new folder. It is not made if a float32 export disagrees with the original.
        int8: Round the weights to integers. The model is smaller, faster and slightly different.
        check_on: The comments that both models read. By default, those of the embedded sample.

    Returns:
        How far the exported model's labels, probabilities and spans are from the original's.

    Example:
        found = offspan.export("runs/mine/model", "exported", int8=True)
        print(found.same_labels, offspan.load("exported").label("semma padam")[0].labels)
    """
    check_new_folder(as_path(output))
    require(isinstance(int8, bool), "int8 must be True or False.")
    chunks = text_chunks(_sample() if check_on is None else check_on, "raise")
    texts = [text for chunk in chunks for text in chunk.texts]
    require(bool(texts), "There are no comments to check the export on. Give some.")
    given = model if isinstance(model, Predictor) else load(model, "cpu")
    original = Predictor(given.classifier)
    vars(original).update(vars(given), precision="float32")  # it takes turns with the given one
    exported = _converted(original, int8)
    found = _agreement(original, exported, texts)
    if not int8:
        _require_the_same_answers(found)
    exported.save(output)
    if found.same_labels < _FEWEST_SAME_LABELS:
        warn(
            f"Only {found.same_labels:.1%} of the labels are the same as the original's. Score "
            f"{output} on your own comments before you use it, or export without --int8."
        )
    if exported.methods.default != given.methods.default:
        warn(
            f"The default method of {output} is {exported.methods.default}, because "
            f"{given.methods.default} needs gradients, which an exported model does not have."
        )
    return found


def _converted(model: Predictor, int8: bool) -> Predictor:
    backend = model.classifier
    if isinstance(backend, CpuOnly):
        raise OffspanError(
            "This model is already exported. Export the model that it was made from."
            if isinstance(backend, EncoderBackend)
            else "A light model has no encoder to export. It runs without torch as it is."
        )
    from offspan.encoder.onnx_export import convert
    from offspan.encoder.torch_backend import TorchBackend

    assert isinstance(backend, TorchBackend)
    with model.turn():
        converted = convert(backend, int8)
    converted.tasks = model.tasks  # with the thresholds that it was loaded with
    methods = model.methods
    if methods.by_name[methods.default][0].name == "ig":  # It stays, to say why it cannot run.
        methods = replace(methods, default=ALONE)
    return Predictor(converted, methods, steering=model.steering)


def _agreement(original: Predictor, exported: Predictor, texts: Sequence[str]) -> Agreement:
    """Compare their labels, and their spans if a token head gives those in the same pass."""
    has_head = TOKEN in original.methods.by_name
    ours, theirs = (
        model.explain(texts, TOKEN, words=True) if has_head else model.label(texts)
        for model in (original, exported)
    )
    pairs = list(zip(ours, theirs, strict=True))
    differences = [
        abs(probability - other.scores[task][label])
        for result, other in pairs
        for task, scores in result.scores.items()
        for label, probability in scores.items()
    ]
    return Agreement(
        comments=len(pairs),
        same_labels=fmean(result.labels == other.labels for result, other in pairs),
        mean_difference=fmean(differences),
        largest_difference=float(np.max(differences)),  # unlike `max`, it never passes over a NaN
        word_difference=_word_difference(pairs) if has_head else None,
        span_f1=_span_f1(pairs),
    )


def _word_difference(pairs: Pairs) -> float:
    differences = (
        abs(score - other_word.scores[task])
        for result, other in pairs
        for word, other_word in zip(result.words or (), other.words or (), strict=True)
        for task, score in word.scores.items()
    )
    return float(np.max([0.0, *differences]))


def _span_f1(pairs: Pairs) -> float | None:
    both = [(a.spans_of(task), b.spans_of(task)) for a, b in pairs for task in a.labels]
    scores = [char_f1(*each) for each in both if any(each)]
    return fmean(scores) if scores else None


def _require_the_same_answers(found: Agreement) -> None:
    for what, difference, limit in (
        ("probabilities", found.largest_difference, _LARGEST_DIFFERENCE),
        ("word scores", found.word_difference or 0, _LARGEST_WORD_DIFFERENCE),
    ):
        require(
            difference <= limit,
            f"The exported model's {what} differ from the original's by up to {difference:.2g}, "
            "so it was not saved. Use the model without exporting it.",
        )


def _sample() -> list[str]:
    """Other comments than those on which int8 ranges are measured, and the shortest and longest."""
    comments = (x for s in ("val", "test") for x in (*tamil_sample(s), *comma_sample("multi", s)))
    texts = [comment.text for comment in comments]
    return [*texts, "", " ".join(texts[:20])]

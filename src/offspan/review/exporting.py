"""`offspan.export`: writing a model that runs on onnxruntime, once its answers are checked."""

import os
from dataclasses import replace

from offspan.backends.cpu import CpuOnly
from offspan.backends.encoder import EncoderBackend
from offspan.backends.folder import check_new_folder
from offspan.corpora.sample import comma_sample, tamil_sample
from offspan.errors import (
    OffspanError,
    as_path,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    warn,
)
from offspan.explain.methods import ALONE, Methods
from offspan.predictor import Predictor, load
from offspan.review.agreement import Agreement, agreement
from offspan.text.chunks import Texts, text_chunks

_LARGEST_DIFFERENCE = 1e-4
_LARGEST_WORD_DIFFERENCE = 1e-2  # log-odds are larger numbers than probabilities
_FEWEST_SAME_LABELS = 0.98


@naming_missing_libraries()
@reporting_file_errors()
def export(
    model: Predictor | str | os.PathLike[str],
    output: str | os.PathLike[str],
    int8: bool = False,
    *,
    check_on: Texts | None = None,
) -> Agreement:
    """Write a model folder whose encoder runs on onnxruntime, and return how well it agrees.

    Args:
        model: A loaded model, or anything that `offspan.load` opens without further arguments.
        output: A new folder. It is not made if a float32 export disagrees with the original.
        int8: Round the weights to integers. The model is smaller, faster and slightly different.
        check_on: The comments that both models read. By default, those of the embedded sample.
    """
    check_new_folder(as_path(output))
    require(isinstance(int8, bool), "int8 must be True or False.")
    texts = _sample() if check_on is None else _texts(check_on)
    given = model if isinstance(model, Predictor) else load(model, "cpu")
    original = Predictor(given.classifier)
    vars(original).update(vars(given), precision="float32")  # it takes turns with the given one
    exported = _converted(original, int8)
    found = agreement(original, exported, texts)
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
    from offspan.backends.torch import TorchBackend
    from offspan.models.exporting.conversion import convert

    assert isinstance(backend, TorchBackend)
    with model.turn():
        converted = convert(backend, int8)
    converted.tasks = model.tasks  # with the thresholds that it was loaded with
    return Predictor(converted, _without_gradients(model.methods), steering=model.steering)


def _without_gradients(methods: Methods) -> Methods:
    """The same methods, with a default that works. `ig` stays, to say why it cannot run."""
    needs_gradients = methods.by_name[methods.default][0].name == "ig"
    return replace(methods, default=ALONE) if needs_gradients else methods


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


def _texts(given: Texts) -> list[str]:
    texts = [text for chunk in text_chunks(given, "raise") for text in chunk.texts]
    require(bool(texts), "There are no comments to check the export on. Give some.")
    return texts

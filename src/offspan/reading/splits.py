"""Comments, divided for training, validation and the test."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from offspan.schema import Comment, Correction, Task
from offspan.text.fingerprints import fingerprint


@dataclass(frozen=True)
class Splits:
    """The comments of an experiment.

    Attributes:
        labelled: Comments with a label and no spans, under `train`, `val` and `test`.
        annotated: Comments with gold spans, under `val` (the validation slice) and `test`.
        lexicon_source: The comments with gold spans that a lexicon may be drawn from.
        report: Lines that tell the user how their files were understood.
        training_spans: The comments with gold spans that a tagger may be trained on.
        corrections: The comments that a user has corrected. They are among the training ones too.
        has_model_answers: Whether some gold labels or spans were read from a model's results.
    """

    tasks: tuple[Task, ...]
    labelled: dict[str, list[Comment]]
    annotated: dict[str, list[Comment]]
    lexicon_source: list[Comment]
    report: Sequence[str] = ()
    training_spans: Sequence[Comment] = ()
    corrections: Sequence[Correction] = ()
    has_model_answers: bool = False


def without(comments: Iterable[Comment], others: Iterable[Comment]) -> list[Comment]:
    """The comments whose text none of the others has."""
    unwanted = {fingerprint(comment.text) for comment in others}
    return [c for c in comments if not unwanted or fingerprint(c.text) not in unwanted]

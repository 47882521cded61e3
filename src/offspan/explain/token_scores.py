"""The token head's word scores, as an explainer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from offspan.errors import OffspanError
from offspan.explain.protocols import WordScores
from offspan.models.classifier import Classifier, EncoderClassifier
from offspan.models.inference import Probabilities, label_and_tag
from offspan.models.tokenizer import Passage
from offspan.schema import Task

NO_TOKEN_HEAD = (
    "This model has no token head. Use the method ig, or train with --model.token_head true."
)
_TINY = 1e-9
_MOST_RAISED = 10  # so that a head which is sure of no span still has its way


@dataclass(frozen=True)
class TokenScores:
    """Probabilities of being in a span, from a head that learnt from spans; else log-odds."""

    def explain(
        self, classifier: Classifier, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        return [by_task[task.name] for _, by_task in label_and_score(classifier, passages)]


def label_and_score(
    classifier: Classifier, passages: Sequence[Passage]
) -> list[tuple[Probabilities, dict[str, WordScores]]]:
    """Each passage's label probabilities and its word scores by task, from one pass."""
    if not isinstance(classifier, EncoderClassifier) or classifier.token_head is None:
        raise OffspanError(NO_TOKEN_HEAD)
    learns_from, tasks = classifier.token_head.learns_from, {t.name: t for t in classifier.tasks}
    found = []
    for probabilities, by_task in label_and_tag(classifier, passages):
        scores = {
            name: _in_a_span(logits, tasks[name].abuse(probabilities[name]))
            if learns_from[name] == "spans"
            else WordScores(tuple(logits.mean(dim=1).tolist()), "log_odds")
            for name, logits in by_task.items()
        }
        found.append((probabilities, scores))
    return found


def _in_a_span(logits: Tensor, abuse: float) -> WordScores:
    """Each word's probability, raised until some span is as likely as the comment is abusive.

    A head that has seen few spans is timid, and would leave flagged comments without one.
    """
    log_outside = (-logits.double()).sigmoid().mean(dim=1).clamp(min=_TINY).log()
    needed = math.log(max(1 - abuse, _TINY)) / min(log_outside.sum().item(), -_TINY)
    power = min(max(needed, 1), _MOST_RAISED)
    return WordScores(tuple((-(power * log_outside).expm1()).tolist()), "probability")

"""The token head's word scores, as an explainer."""

from collections.abc import Sequence
from dataclasses import dataclass

from offspan.errors import OffspanError
from offspan.explain.protocols import WordScores
from offspan.models.classifier import Classifier, EncoderClassifier
from offspan.models.inference import Probabilities, label_and_tag
from offspan.models.tokenizer import Passage
from offspan.schema import Task

NO_TOKEN_HEAD = (
    "This model has no token head. Use the method ig, or train with --model.token_head true."
)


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
    learns_from = classifier.token_head.learns_from
    return [
        (
            probabilities,
            {
                task: WordScores(tuple(logits.sigmoid().mean(dim=1).tolist()), "probability")
                if learns_from[task] == "spans"
                else WordScores(tuple(logits.mean(dim=1).tolist()), "log_odds")
                for task, logits in by_task.items()
            },
        )
        for probabilities, by_task in label_and_tag(classifier, passages)
    ]

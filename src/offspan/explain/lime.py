"""LIME (Ribeiro et al., 2016), through the `lime` package."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from offspan.errors import require
from offspan.explain.merging import Merge, merge_attributions
from offspan.explain.occlusion import MaskedScorer, masked_scorer, occlude
from offspan.explain.protocols import WordScores
from offspan.models.classifier import Classifier
from offspan.models.tokenizer import Passage
from offspan.schema import Task

_SHOWN, _HIDDEN = "w", "_"


@dataclass(frozen=True)
class Lime:
    """Fits a linear model to the classifier's answers on copies with words masked.

    Args:
        samples: Masked copies of each comment. Equal copies are scored once.
        merge: How a multilabel model's three attributions become one.
        seed: Each comment starts from this seed, so its scores do not depend on the others.
    """

    samples: int = 5000
    merge: Merge = "noisy_or"
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.samples >= 2, f"lime.samples is {self.samples}. It must be at least 2.")

    def explain(
        self, classifier: Classifier, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        return [self._word_scores(classifier, passage, task) for passage in passages]

    def _word_scores(self, classifier: Classifier, passage: Passage, task: Task) -> WordScores:
        score = masked_scorer(classifier, passage, task, self.merge)
        # With one or two words nearly every sample is far from the comment, and weights mislead.
        weigh = self._fit if len(passage) > 2 else occlude
        return WordScores(merge_attributions(weigh(score, len(passage)), self.merge))

    def _fit(self, score: MaskedScorer, words: int) -> Tensor:
        from lime.lime_text import LimeTextExplainer

        explainer = LimeTextExplainer(
            split_expression=str.split,
            bow=False,
            mask_string=_HIDDEN,
            feature_selection="none",
            random_state=self.seed,
        )
        targets = range(score([[False] * words]).shape[1])
        # lime only chooses which words to hide. Giving it stand-ins keeps a user's literal
        # `<mask>` apart from a hidden word.
        explanation = explainer.explain_instance(
            " ".join([_SHOWN] * words),
            lambda texts: score([[word == _HIDDEN for word in t.split()] for t in texts]).numpy(),
            labels=targets,
            num_samples=self.samples,
        )
        return torch.tensor(
            [[weight for _, weight in sorted(explanation.local_exp[t])] for t in targets]
        )

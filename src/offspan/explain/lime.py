"""LIME (Ribeiro et al., 2016): the `lime` package's samples, or fewer that aim at the same fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from offspan.errors import require
from offspan.explain.growing_fit import GrowingFit
from offspan.explain.merging import Merge, merge_attributions
from offspan.explain.occlusion import MaskedScorer, Occlusion, masked_scorer, score_masked
from offspan.explain.protocols import WordScores
from offspan.models.classifier import Classifier
from offspan.models.tokenizer import Passage
from offspan.schema import Task

_SHOWN, _HIDDEN = "w", "_"
_FAST_SAMPLES, _FAST_TOLERANCE = 500, 0.05


@dataclass(frozen=True)
class Lime:
    """Fits a linear model to the classifier's answers on copies with words masked.

    Args:
        samples: Masked copies of each comment. Equal copies are scored once.
        merge: How a multilabel model's three attributions become one.
        seed: Each comment starts from this seed, so its scores do not depend on the others.
        tolerance: Choose the copies that count most, and stop before `samples` once no weight moves
            by more than this share of the largest. Without it, the copies are the `lime` package's.
    """

    samples: int = 5000
    merge: Merge = "noisy_or"
    seed: int = 0
    tolerance: float | None = None

    def __post_init__(self) -> None:
        require(self.samples >= 2, f"lime.samples is {self.samples}. It must be at least 2.")
        require(
            0 <= (self.tolerance or 0) < 1,
            f"lime.tolerance is {self.tolerance}. It is a share, so 5% is 0.05.",
        )

    def faster(self) -> "Lime":
        """The fast setting, unless this has a tolerance of its own."""
        if self.tolerance is not None:
            return self
        return replace(self, samples=min(self.samples, _FAST_SAMPLES), tolerance=_FAST_TOLERANCE)

    def explain(
        self, classifier: Classifier, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        # With one or two words nearly every sample is far from the comment, and weights mislead.
        short = [passage for passage in passages if len(passage) <= 2]
        rest = [passage for passage in passages if len(passage) > 2]
        occluded = Occlusion(self.merge).explain(classifier, short, task)
        found = dict(zip(short, occluded, strict=True))
        for passage, weights in zip(rest, self._weights(classifier, rest, task), strict=True):
            found[passage] = WordScores(merge_attributions(weights, self.merge))
        return [found[passage] for passage in passages]

    def _weights(
        self, classifier: Classifier, passages: Sequence[Passage], task: Task
    ) -> list[Tensor]:
        """Each passage's (targets, words) weights."""
        if self.tolerance is None:
            return [
                self._fit(masked_scorer(classifier, passage, task, self.merge), len(passage))
                for passage in passages
            ]
        fits = [GrowingFit(len(p), self.samples, self.tolerance, self.seed) for p in passages]
        unsettled = list(zip(passages, fits, strict=True))
        while unsettled:
            masks = [fit.next_masks() for _, fit in unsettled]
            scores = score_masked(classifier, [p for p, _ in unsettled], masks, task, self.merge)
            for (_, fit), answers in zip(unsettled, scores, strict=True):
                fit.add(answers.numpy())
            unsettled = [(passage, fit) for passage, fit in unsettled if not fit.settled]
        return [torch.from_numpy(fit.weights) for fit in fits]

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

"""LIME (Ribeiro et al., 2016): the `lime` package's samples, or fewer that aim at the same fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from offspan.errors import naming_missing_libraries, require_number, require_one_of
from offspan.explain.growing_fit import GrowingFit
from offspan.explain.merging import MERGES, Merge, merge_attributions
from offspan.explain.occlusion import Masks, Occlusion, score_masked
from offspan.explain.protocols import Backend, Floats, WordScores
from offspan.schema import Task
from offspan.text.passages import Passage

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
        require_number("lime.samples", self.samples, least=2, whole=True)
        require_number("lime.seed", self.seed, 0, 2**32 - 1, whole=True)
        require_one_of("lime.merge", self.merge, MERGES)
        if self.tolerance is not None:
            require_number(
                "lime.tolerance", self.tolerance, 0, 1, hint="It is a share: 5% is 0.05."
            )

    def faster(self) -> "Lime":
        """The fast setting, unless this has a tolerance of its own."""
        if self.tolerance is not None:
            return self
        return replace(self, samples=min(self.samples, _FAST_SAMPLES), tolerance=_FAST_TOLERANCE)

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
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
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[Floats]:
        """Each passage's (targets, words) weights."""
        if self.tolerance is None:
            return [self._by_the_package(classifier, passage, task) for passage in passages]
        fits = [GrowingFit(len(p), self.samples, self.tolerance, self.seed) for p in passages]
        unfinished = list(zip(passages, fits, strict=True))
        while unfinished:
            masks = [fit.next_masks() for _, fit in unfinished]
            scores = score_masked(classifier, [p for p, _ in unfinished], masks, task, self.merge)
            for (_, fit), answers in zip(unfinished, scores, strict=True):
                fit.add(answers)
            unfinished = [(passage, fit) for passage, fit in unfinished if not fit.converged]
        return [fit.weights for fit in fits]

    @naming_missing_libraries()
    def _by_the_package(self, classifier: Backend, passage: Passage, task: Task) -> Floats:
        from lime.lime_text import LimeTextExplainer

        def score(masks: Masks) -> Floats:
            return score_masked(classifier, [passage], [masks], task, self.merge)[0]

        words = len(passage)
        explainer = LimeTextExplainer(
            split_expression=str.split,
            bow=False,
            mask_string=_HIDDEN,
            feature_selection="none",
            random_state=self.seed,
        )
        targets = range(score([[False] * words]).shape[1])
        # lime only chooses which words to hide. Giving it placeholders keeps a user's literal
        # `<mask>` apart from a hidden word.
        explanation = explainer.explain_instance(
            " ".join([_SHOWN] * words),
            lambda texts: score([[word == _HIDDEN for word in t.split()] for t in texts]),
            labels=targets,
            num_samples=self.samples,
        )
        return np.array(
            [[weight for _, weight in sorted(explanation.local_exp[t])] for t in targets]
        )

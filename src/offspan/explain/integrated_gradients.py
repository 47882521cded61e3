"""Integrated Gradients (Sundararajan et al., 2017): captum's even steps, or steps where needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from offspan.errors import require
from offspan.explain.gradient_paths import integrate_paths
from offspan.explain.merging import Merge, merge_attributions, targets_to_explain
from offspan.explain.protocols import WordScores
from offspan.models.classifier import Classifier
from offspan.models.inference import tokens_per_batch
from offspan.models.tokenizer import Passage
from offspan.schema import Task

_FAST_TOLERANCE = 0.1


@dataclass(frozen=True)
class IntegratedGradients:
    """Integrates gradients from a baseline of start, padding and end tokens to the comment.

    Args:
        steps: Points on the path from the baseline.
        merge: How a multilabel model's three attributions become one.
        tolerance: Add points where the probability changes most, and stop before `steps` once the
            completeness error is at most this share of all its rises and falls on the path.
            Without it, captum takes all the steps.
    """

    steps: int = 50
    merge: Merge = "noisy_or"
    tolerance: float | None = None

    def __post_init__(self) -> None:
        require(self.steps >= 2, f"ig.steps is {self.steps}. It must be at least 2.")
        require(
            0 <= (self.tolerance or 0) < 1,
            f"ig.tolerance is {self.tolerance}. It is a share, so 10% is 0.1.",
        )

    def faster(self) -> "IntegratedGradients":
        """The fast setting, unless this has a tolerance of its own."""
        return replace(self, tolerance=_FAST_TOLERANCE) if self.tolerance is None else self

    def explain(
        self, classifier: Classifier, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        if self.tolerance is None:
            attributed = [self.attribute(classifier, passage, task) for passage in passages]
        else:
            attributed = self._attribute_all(classifier, passages, task)
        return [self._word_scores(p, *each) for p, each in zip(passages, attributed, strict=True)]

    def attribute(
        self, classifier: Classifier, passage: Passage, task: Task
    ) -> tuple[Tensor, Tensor]:
        """Unscaled (targets, tokens) attributions, and the (targets,) change that they explain."""
        return self._attribute_all(classifier, [passage], task)[0]

    def _attribute_all(
        self, classifier: Classifier, passages: Sequence[Passage], task: Task
    ) -> list[tuple[Tensor, Tensor]]:
        # Callers such as Lightning's `test` run in inference mode, where there are no gradients,
        # or under autocast, where they are noisy.
        with torch.inference_mode(False), torch.autocast(classifier.device.type, enabled=False):
            if self.tolerance is None:
                return [self._by_captum(classifier, passage, task) for passage in passages]
            rows = [passage.ids for passage in passages]
            return integrate_paths(classifier, rows, task, self.merge, self.steps, self.tolerance)

    def _by_captum(
        self, classifier: Classifier, passage: Passage, task: Task
    ) -> tuple[Tensor, Tensor]:
        from captum.attr import IntegratedGradients as Captum

        tokenizer, device = classifier.tokenizer, classifier.device
        ids = passage.ids
        batch = tokenizer.batch([ids, (tokenizer.pad_id,) * len(ids)]).on(device)

        def targets(embeddings: Tensor) -> Tensor:
            mask = batch.mask[:1].expand(len(embeddings), -1)
            return targets_to_explain(classifier.targets(embeddings, mask, task), self.merge)

        with torch.no_grad():
            ends = classifier.embed(batch.ids)
            at_comment, at_baseline = targets(ends)
        attributions = [
            Captum(targets).attribute(
                ends[:1],
                baselines=ends[1:],
                target=target,
                n_steps=self.steps,
                internal_batch_size=max(1, tokens_per_batch(device) // ends.shape[1]),
            )
            for target in range(len(at_comment))
        ]
        by_token = torch.cat(attributions).detach().sum(dim=2).float().cpu()
        first = len(tokenizer.prefix)
        return by_token[:, first : first + len(ids)], (at_comment - at_baseline).cpu()

    def _word_scores(self, passage: Passage, by_token: Tensor, change: Tensor) -> WordScores:
        sizes = [len(tokens) for tokens in passage.tokens]
        words = torch.split(functional.normalize(by_token, dim=1), sizes, dim=1)
        by_word = torch.stack([tokens.sum(dim=1) for tokens in words], dim=1)
        error = (by_token.sum(dim=1) - change).abs().max().item()
        return WordScores(merge_attributions(by_word, self.merge), completeness_error=error)

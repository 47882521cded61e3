"""Integrated Gradients (Sundararajan et al., 2017), through captum."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from offspan.errors import require
from offspan.explain.merging import Merge, merge_attributions, targets_to_explain
from offspan.explain.protocols import WordScores
from offspan.models.classifier import Classifier
from offspan.models.inference import tokens_per_batch
from offspan.models.tokenizer import Passage
from offspan.schema import Task


@dataclass(frozen=True)
class IntegratedGradients:
    """Integrates gradients from a baseline of start, padding and end tokens to the comment.

    Args:
        steps: Points on the path from the baseline.
        merge: How a multilabel model's three attributions become one.
    """

    steps: int = 50
    merge: Merge = "noisy_or"

    def __post_init__(self) -> None:
        require(self.steps >= 2, f"ig.steps is {self.steps}. It must be at least 2.")

    def explain(
        self, classifier: Classifier, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        return [self._word_scores(classifier, passage, task) for passage in passages]

    def attribute(
        self, classifier: Classifier, passage: Passage, task: Task
    ) -> tuple[Tensor, Tensor]:
        """Unscaled (targets, tokens) attributions, and the (targets,) change that they explain."""
        from captum.attr import IntegratedGradients as Captum

        tokenizer, device = classifier.tokenizer, classifier.device
        # Callers such as Lightning's `test` run in inference mode, where there are no gradients,
        # or under autocast, where they are noisy.
        with torch.inference_mode(False), torch.autocast(device.type, enabled=False):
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

    def _word_scores(self, classifier: Classifier, passage: Passage, task: Task) -> WordScores:
        by_token, change = self.attribute(classifier, passage, task)
        sizes = [len(tokens) for tokens in passage.tokens]
        words = torch.split(functional.normalize(by_token, dim=1), sizes, dim=1)
        by_word = torch.stack([tokens.sum(dim=1) for tokens in words], dim=1)
        error = (by_token.sum(dim=1) - change).abs().max().item()
        return WordScores(merge_attributions(by_word, self.merge), completeness_error=error)

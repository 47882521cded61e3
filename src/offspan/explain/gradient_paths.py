"""Integrating gradients along many comments' paths at once, with points only where needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from offspan.explain.decoders import Floats
from offspan.explain.merging import Merge, targets_to_explain
from offspan.models.classifier import Classifier
from offspan.models.inference import like_length_batches
from offspan.models.tokenizer import Tokens
from offspan.schema import Task

_FIRST_POINTS = 5


@dataclass
class _Path:
    """What is known of one target between the baseline, at 0, and a comment, at 1.

    Attributes:
        points: At each place, the probability, and each token's part of its slope.
    """

    ids: Tokens
    target: int
    points: dict[float, tuple[float, Floats]] = field(default_factory=dict)

    def pieces(self) -> tuple[Floats, Floats, Floats]:
        """The places in order, and between them the true changes and (pieces, tokens) integrals."""
        places = np.array(sorted(self.points))
        values, slopes = map(np.array, zip(*map(self.points.__getitem__, places), strict=True))
        return places, np.diff(values), np.diff(places)[:, None] * (slopes[:-1] + slopes[1:]) / 2

    def next_places(self, most: int, tolerance: float) -> list[float]:
        """The middles of the pieces whose integrals are furthest from their true changes."""
        if not self.points:
            return list(map(float, np.linspace(0, 1, min(most, _FIRST_POINTS))))
        places, changes, integrals = self.pieces()
        errors = np.abs(integrals.sum(axis=1) - changes)
        if errors.sum() <= tolerance * np.abs(changes).sum():
            return []
        count = min(int((errors >= errors.max() / 2).sum()), most - len(places))
        middles = (places[:-1] + places[1:]) / 2
        return [m for m in middles[np.argsort(-errors)[:count]].tolist() if m not in self.points]


def integrate_paths(
    classifier: Classifier,
    rows: Sequence[Tokens],
    task: Task,
    merge: Merge,
    most_points: int,
    tolerance: float,
) -> list[tuple[Tensor, Tensor]]:
    """Each row's (targets, tokens) attributions, and the (targets,) change that they explain."""
    paths = {ids: [_Path(ids, 0)] for ids in sorted(rows, key=len, reverse=True)}
    while wanted := [
        (path, place)
        for own in paths.values()
        for path in own
        for place in path.next_places(most_points, tolerance)
    ]:
        targets = _probe(classifier, wanted, task, merge)
        for ids, own in paths.items():
            own += [_Path(ids, target) for target in range(len(own), targets)]

    def totals(own: list[_Path]) -> tuple[Tensor, Tensor]:
        _, changes, integrals = zip(*(path.pieces() for path in own), strict=True)
        by_token = np.stack([each.sum(axis=0) for each in integrals])
        return torch.from_numpy(by_token).float(), torch.tensor([float(c.sum()) for c in changes])

    return [totals(paths[ids]) for ids in rows]


def _probe(
    classifier: Classifier, longest_first: Sequence[tuple[_Path, float]], task: Task, merge: Merge
) -> int:
    """Add these points to their paths, and say how many targets the model has."""
    tokenizer, device = classifier.tokenizer, classifier.device
    first = len(tokenizer.prefix)
    for part, batch in like_length_batches(classifier, [path.ids for path, _ in longest_first]):
        paths, places = zip(*longest_first[part], strict=True)
        padding = tokenizer.batch([(tokenizer.pad_id,) * len(path.ids) for path in paths])
        with torch.no_grad():
            baseline = classifier.embed(padding.ids.to(device))
            way = classifier.embed(batch.ids) - baseline
        with torch.enable_grad():
            at = (baseline + way.new_tensor(places)[:, None, None] * way).requires_grad_()
            targets = targets_to_explain(classifier.targets(at, batch.mask, task), merge)
            values = targets[list(range(len(paths))), [path.target for path in paths]]
            (gradients,) = torch.autograd.grad(values.sum(), at)
        slopes = (gradients * way).sum(dim=2).cpu().double().numpy()
        for path, place, value, slope in zip(paths, places, values.tolist(), slopes, strict=True):
            path.points[place] = (value, slope[first : first + len(path.ids)])
    return targets.shape[1]

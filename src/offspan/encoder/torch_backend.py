"""The backend that runs an encoder on torch, with the Integrated Gradients that only it has."""

import os
import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from offspan.encoder.backend import EncoderBackend, EncoderInput, EncoderOutput
from offspan.encoder.devices import require_usable_gpu, uses_bfloat16, without_cudnn_attention
from offspan.encoder.tensors import TokenBatch, WordBatch, WordTokenizer
from offspan.encoder.tokenizing import CPU_LIMITS, GPU_LIMITS, BatchLimits
from offspan.errors import OffspanError, first_line
from offspan.explain.integrated_gradients import Attributions, IntegratedGradients
from offspan.explain.protocols import Floats, Merge, Precision
from offspan.schema import Task
from offspan.text.passages import Passage, Tokens

_FIRST_POINTS = 5
ByTask = dict[str, Tensor]
if sys.platform != "win32":
    # A forked child lacks its parent's OpenMP threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class TorchBackend(nn.Module, EncoderBackend):
    """An encoder with heads. An outside explainer may call `embed` and `targets`."""

    tokenizer: WordTokenizer

    @abstractmethod
    def outputs(
        self, tokens: TokenBatch, words: WordBatch | None = None
    ) -> tuple[ByTask, ByTask, ByTask]:
        """The three fields of an `EncoderOutput`, as tensors."""

    @abstractmethod
    def embed(self, ids: Tensor) -> Tensor:
        """(rows, tokens, width) word embeddings, without positions."""

    @abstractmethod
    def targets(self, embeddings: Tensor, mask: Tensor, task: Task) -> Tensor:
        """The encoder's (rows, targets) probabilities of abuse: one target, or three thirds."""

    @property
    def device(self) -> torch.device:
        """Where batches must be."""
        return next(self.parameters()).device

    @property
    def batch_limits(self) -> BatchLimits:
        return CPU_LIMITS if self.device.type == "cpu" else GPU_LIMITS

    @contextmanager
    def running(self, precision: Precision = "float32") -> Iterator[None]:
        device = self.device.type
        halved = uses_bfloat16(precision, device)
        # Callers such as Lightning's `test` run in inference mode, where there are no gradients.
        with (
            torch.inference_mode(False),
            without_cudnn_attention(),
            torch.autocast(device, torch.bfloat16) if halved else nullcontext(),
        ):
            yield

    def run(self, batches: Iterable[EncoderInput]) -> list[EncoderOutput]:
        device, outputs = self.device, []
        with torch.no_grad():
            for tokens, words in batches:
                on_device = words and WordBatch(*map(torch.from_numpy, words)).on(device)
                batch = TokenBatch(*map(torch.from_numpy, tokens)).on(device)
                outputs.append(self.outputs(batch, on_device))
        # They are fetched only now, so that a GPU works while the next batch is built.
        return [EncoderOutput(*map(as_arrays, each)) for each in outputs]

    def content(self) -> Iterator[object]:
        yield from super().content()
        yield self.tokenizer.pretrained.get_vocab()
        # A pooler or a head may differ from another in nothing but its name.
        architecture = getattr(self, "architecture", None)
        yield architecture and [architecture.head, architecture.pooler]
        for name, weights in sorted(self.named_parameters()):
            yield from (name, weights.detach().float().cpu().numpy())

    def integrate_gradients(
        self, passages: Sequence[Passage], task: Task, settings: IntegratedGradients
    ) -> list[Attributions]:
        integrate = _integrate_evenly if settings.tolerance is None else _integrate_adaptively
        # Under autocast, gradients are noisy.
        with self.running(), torch.autocast(self.device.type, enabled=False):
            own = integrate(self, [passage.ids for passage in passages], task, settings)
        pairs = zip(own, passages, strict=True)
        return [self.add_ngram_attributions(each, passage, task) for each, passage in pairs]


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Floats]:
    """The same numbers as NumPy arrays."""
    return {name: tensor.cpu().double().numpy() for name, tensor in tensors.items()}


def usable_device(device: Any) -> torch.device:
    """The device that the user named, or by default a CUDA GPU if there is one."""
    if device in (None, "auto"):
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if str(device).startswith("cuda") and torch.cuda.is_available():
        require_usable_gpu()
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise OffspanError(
            f"Cannot use the device {device}: {first_line(error)[:120]}. Try cpu or cuda."
        ) from error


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


def _integrate_evenly(
    classifier: TorchBackend, rows: Sequence[Tokens], task: Task, settings: IntegratedGradients
) -> list[Attributions]:
    """Each row's attributions by captum, which takes all the steps."""
    from captum.attr import IntegratedGradients as Captum

    tokenizer, first = classifier.tokenizer, len(classifier.tokenizer.prefix)

    def attribute(ids: Tokens) -> Attributions:
        batch = tokenizer.batch([ids, (tokenizer.pad_id,) * len(ids)]).on(classifier.device)

        def targets(embeddings: Tensor) -> Tensor:
            mask = batch.mask[:1].expand(len(embeddings), -1)
            return _merged(classifier.targets(embeddings, mask, task), settings.merge)

        with torch.no_grad():
            ends = classifier.embed(batch.ids)
            at_comment, at_baseline = targets(ends).cpu().double().numpy()
        attributions = [
            Captum(targets).attribute(
                ends[:1],
                baselines=ends[1:],
                target=target,
                n_steps=settings.steps,
                internal_batch_size=max(1, classifier.batch_limits.tokens // ends.shape[1]),
            )
            for target in range(len(at_comment))
        ]
        by_token = torch.cat(attributions).detach().sum(dim=2).cpu().double().numpy()
        return Attributions(by_token[:, first : first + len(ids)], at_comment - at_baseline)

    return list(map(attribute, rows))


def _integrate_adaptively(
    classifier: TorchBackend, rows: Sequence[Tokens], task: Task, settings: IntegratedGradients
) -> list[Attributions]:
    """Each row's attributions, from many rows' paths at once and from as few points as needed."""
    paths = {ids: [_Path(ids, 0)] for ids in sorted(rows, key=len, reverse=True)}
    while wanted := [
        (path, place)
        for own in paths.values()
        for path in own
        for place in path.next_places(settings.steps, settings.tolerance or 0)
    ]:
        targets = _probe(classifier, wanted, task, settings.merge)
        for ids, own in paths.items():
            own += [_Path(ids, target) for target in range(len(own), targets)]

    def totals(own: list[_Path]) -> Attributions:
        _, changes, integrals = zip(*(path.pieces() for path in own), strict=True)
        by_token = np.stack([each.sum(axis=0) for each in integrals])
        return Attributions(by_token, np.array([each.sum() for each in changes]))

    return [totals(paths[ids]) for ids in rows]


def _probe(
    classifier: TorchBackend,
    longest_first: Sequence[tuple[_Path, float]],
    task: Task,
    merge: Merge,
) -> int:
    """Add these points to their paths, and say how many targets the model has."""
    tokenizer, device = classifier.tokenizer, classifier.device
    first = len(tokenizer.prefix)
    for part in classifier.batches_of([path.ids for path, _ in longest_first]):
        paths, places = zip(*longest_first[part], strict=True)
        batch = tokenizer.batch([path.ids for path in paths]).on(device)
        padding = tokenizer.batch([(tokenizer.pad_id,) * len(path.ids) for path in paths])
        with torch.no_grad():
            baseline = classifier.embed(padding.ids.to(device))
            direction = classifier.embed(batch.ids) - baseline
        with torch.enable_grad():
            at = (
                baseline + direction.new_tensor(places)[:, None, None] * direction
            ).requires_grad_()
            targets = _merged(classifier.targets(at, batch.mask, task), merge)
            values = targets[list(range(len(paths))), [path.target for path in paths]]
            (gradients,) = torch.autograd.grad(values.sum(), at)
        slopes = (gradients * direction).sum(dim=2).cpu().double().numpy()
        for path, place, value, slope in zip(paths, places, values.tolist(), slopes, strict=True):
            path.points[place] = (value, slope[first : first + len(path.ids)])
    return targets.shape[1]


def _merged(targets: Tensor, merge: Merge) -> Tensor:
    """What `targets_to_explain` chooses, in a form that has gradients."""
    if merge == "noisy_or" and targets.shape[1] > 1:
        return 1 - (1 - targets).prod(dim=1, keepdim=True)
    return targets

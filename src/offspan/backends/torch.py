"""The backend that runs an encoder on torch. It is the one that has an encoder's gradients."""

import os
import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from offspan.backends.batches import CPU_LIMITS, GPU_LIMITS, BatchLimits
from offspan.backends.blending import blends
from offspan.backends.encoder import EncoderBackend, EncoderInput, EncoderOutput
from offspan.errors import OffspanError, first_line
from offspan.explain.integrated_gradients import Attributions, IntegratedGradients
from offspan.explain.protocols import Floats, Precision
from offspan.models.batches import TokenBatch, WordBatch
from offspan.models.cuda import require_usable_gpu, without_cudnn_attention
from offspan.models.gradient_paths import integrate_adaptively, integrate_evenly
from offspan.models.precision import uses_bfloat16
from offspan.models.tokenizer import WordTokenizer
from offspan.schema import Task
from offspan.text.passages import Passage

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

    def probabilities(self, batch: TokenBatch) -> ByTask:
        """Each task's (rows, labels) probabilities, for an outside explainer that edits tokens."""
        own = self.outputs(batch)[0]
        if self.ngrams is not None:
            texts = self.tokenizer.spell(batch.ids.tolist())
            for task, scale, added in blends(self.ngrams, self.ngram_weight, self.tasks, texts):
                rows = own[task.name]
                own[task.name] = rows.new_tensor(scale) * rows + rows.new_tensor(added)
        return own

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
        integrate = integrate_evenly if settings.tolerance is None else integrate_adaptively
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

"""The backend of an exported model, and its files in a model folder."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from offspan.backends.batches import BatchLimits
from offspan.backends.cpu import CpuOnly, require_cpu
from offspan.backends.encoder import (
    EncoderBackend,
    EncoderInput,
    EncoderOutput,
    checked_token_head,
)
from offspan.backends.folder import SavedModel, checking_settings
from offspan.backends.linear import NGRAMS_FILE, Ngrams, ngrams_from
from offspan.backends.onnx.graph import Arrays, Graph
from offspan.backends.onnx.tokenizer import JsonTokenizer, read_vocabulary
from offspan.errors import require_number
from offspan.explain.protocols import Floats, LearnsFrom
from offspan.schema import Task

ENCODER_FILE, TOKEN_HEAD_FILE = "encoder.onnx", "token_head.onnx"
# One thread runs a batch, so it should fit the cache of one core.
_LIMITS = BatchLimits(tokens=256, padding=16)


class OnnxBackend(CpuOnly, EncoderBackend):
    """An encoder with its heads as one graph, and a token head as another.

    Args:
        encoder: From `ids` and `mask` to `probabilities_N` for each task N, counted from 0. It
            may also give `thirds_N`, and the `states` that the token head reads.
        token_head: From `states` and the `WordArrays` to `word_logits_N`.
    """

    tokenizer: JsonTokenizer

    def __init__(
        self,
        tasks: tuple[Task, ...],
        tokenizer: JsonTokenizer,
        encoder: Graph,
        token_head: Graph | None,
        learns_from: Mapping[str, LearnsFrom],
        ngrams: Ngrams | None,
        ngram_weight: float,
        span_certainty: float,
    ) -> None:
        self.tasks, self.tokenizer, self.encoder = tasks, tokenizer, encoder
        self.token_head, self.learns_from = token_head, learns_from
        self.ngrams, self.ngram_weight = ngrams, ngram_weight
        self.span_certainty = span_certainty

    @property
    def batch_limits(self) -> BatchLimits:
        return _LIMITS

    def run(self, batches: Iterable[EncoderInput]) -> list[EncoderOutput]:
        inputs = list(batches)
        if len(inputs) == 1 or (threads := thread_count()) == 1:
            return list(map(self._run_batch, inputs))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self._run_batch, inputs))

    def write(self, folder: Path) -> dict[str, Any]:
        for graph in filter(None, (self.encoder, self.token_head)):
            graph.write(folder)
        if self.ngrams:
            save_file(dict(self.ngrams.arrays()), folder / NGRAMS_FILE)
        return {
            "backend": "onnx",
            **self.tokenizer.write(folder),
            "token_head": dict(self.learns_from),
            "ngram_weight": self.ngram_weight,
            "span_certainty": self.span_certainty,
        }

    def content(self) -> Iterator[object]:
        yield from super().content()
        yield [self.tokenizer.vocabulary.get_vocab(), self.tokenizer.joins_punctuation]
        yield from (graph.content for graph in (self.encoder, self.token_head) if graph)

    def _run_batch(self, batch: EncoderInput) -> EncoderOutput:
        tokens, words = batch
        outputs = self.encoder(tokens._asdict())
        if self.token_head and words:
            outputs = {**outputs, **self.token_head({**outputs, **words._asdict()})}
        return EncoderOutput(*(self._by_task(outputs, kind) for kind in EncoderOutput._fields))

    def _by_task(self, outputs: Arrays, kind: str) -> dict[str, Floats]:
        names = {task.name: output_name(kind, index) for index, task in enumerate(self.tasks)}
        return {t: outputs[name].astype(np.float64) for t, name in names.items() if name in outputs}


def output_name(kind: str, task_index: int) -> str:
    """A graph's name for one task's part in a field of `EncoderOutput`."""
    return f"{kind}_{task_index}"


def thread_count() -> int:
    """`OMP_NUM_THREADS`, or else the number of cores that this process may use."""
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if wanted.isdecimal() and int(wanted):
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def load(saved: SavedModel) -> OnnxBackend:
    """The backend, ready to predict."""
    require_cpu(saved.device)
    folder, settings, tasks = saved.folder, saved.settings, saved.tasks
    vocabulary = read_vocabulary(folder)
    with checking_settings(folder):
        tokenizer = JsonTokenizer(vocabulary, settings)
        learns_from = checked_token_head(settings["token_head"], tasks)
        require_number("ngram_weight", ngram_weight := settings["ngram_weight"], 0, 1)
        require_number("span_certainty", span_certainty := settings["span_certainty"], 0, 1)
    backend = OnnxBackend(
        tasks,
        tokenizer,
        Graph.read(folder / ENCODER_FILE),
        Graph.read(folder / TOKEN_HEAD_FILE) if learns_from else None,
        learns_from,
        ngrams_from(tasks, load_file(folder / NGRAMS_FILE)) if ngram_weight else None,
        ngram_weight,
        span_certainty,
    )
    _try_out(backend)
    return backend


def _try_out(backend: OnnxBackend) -> None:
    """Find files that do not belong together now, rather than at the first comment."""
    found = backend.predict(list(backend.passages(["a"])), bool(backend.learns_from))
    shapes = {task: each.shape for task, each in found.probabilities.items()}
    wanted = {task.name: (1, len(task.labels)) for task in backend.tasks}
    if shapes != wanted or found.word_scores.keys() != backend.learns_from.keys():
        raise ValueError("its tasks do not fit its weights")

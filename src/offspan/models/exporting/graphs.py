"""The modules that are traced into ONNX graphs. `OnnxBackend` names their inputs and outputs."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from offspan.backends.onnx.backend import output_name
from offspan.backends.torch import TorchBackend
from offspan.models.batches import TokenBatch, WordBatch
from offspan.models.classifier import EncoderClassifier
from offspan.models.token_head import SpanTagger, TokenHead
from offspan.schema import Task

_OPSET = 20  # the first with a single operator for GELU


class EncoderGraph(nn.Module):
    """The encoder with its heads."""

    def __init__(self, classifier: TorchBackend) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, ids: Tensor, mask: Tensor) -> dict[str, Tensor]:
        model, tokens, extra = self.classifier, TokenBatch(ids, mask), {}
        if isinstance(model, EncoderClassifier) and model.token_head:
            extra["states"] = model.states(tokens)
            probabilities, thirds = model.head_outputs(extra["states"], mask)
        else:
            probabilities, thirds, _ = model.outputs(tokens)
        tasks = model.tasks
        return (
            _named("probabilities", probabilities, tasks) | _named("thirds", thirds, tasks) | extra
        )


class TokenHeadGraph(nn.Module):
    """A token head, with operations that ONNX has in place of its bag and its packed LSTM."""

    def __init__(self, head: TokenHead, tasks: Sequence[Task]) -> None:
        super().__init__()
        self.tasks, self.learns_from, self.scorers = tasks, head.learns_from, head.scorers
        rows, width = head.spelling.weight.shape
        self.table_rows = rows
        self.spelling: nn.Module = nn.Embedding(rows, width, _weight=head.spelling.weight)
        for scorer in self.scorers:
            if isinstance(scorer, SpanTagger):
                scorer.read = _read_in_onnx

    def forward(
        self,
        states: Tensor,
        ngrams: Tensor,
        ngram_counts: Tensor,
        token_starts: Tensor,
        token_counts: Tensor,
    ) -> dict[str, Tensor]:
        # A word's sum is the difference of two running totals, so they need double precision.
        totals = self.spelling(ngrams % self.table_rows).double().cumsum(0)
        totals = torch.cat([totals.new_zeros(1, totals.shape[1]), totals])
        ends = ngram_counts.flatten().cumsum(0).view_as(ngram_counts)
        sums = functional.embedding(ends, totals) - functional.embedding(
            ends - ngram_counts, totals
        )
        vectors = sums.float() * ngram_counts.clamp(min=1).float().rsqrt()[..., None]
        words = WordBatch(ngrams, ngram_counts, token_starts, token_counts)
        scorers = zip(self.learns_from, self.scorers, strict=True)
        logits = {task: scorer(vectors, states, words) for task, scorer in scorers}
        return _named("word_logits", logits, self.tasks)


def to_onnx(graph: nn.Module, example: Mapping[str, Tensor]) -> bytes:
    """The content of an ONNX file that takes inputs of any size, under the example's names."""
    any_size = [
        dict.fromkeys(range(min(2, x.ndim)), torch.export.Dim.AUTO) for x in example.values()
    ]
    with torch.no_grad(), _quiet_exporter():
        program = torch.onnx.export(
            graph.eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=list(graph(*example.values())),
            dynamic_shapes=any_size,
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    model = cast(torch.onnx.ONNXProgram, program).model_proto
    for part in (model.graph, *model.graph.node):
        part.ClearField("metadata_props")  # stack traces, with the paths of this machine
    content: bytes = model.SerializeToString()
    return content


def _named(kind: str, by_task: Mapping[str, Tensor], tasks: Sequence[Task]) -> dict[str, Tensor]:
    present = ((index, task.name) for index, task in enumerate(tasks) if task.name in by_task)
    return {output_name(kind, index): by_task[name] for index, name in present}


def _read_in_onnx(lstm: nn.LSTM, vectors: Tensor, lengths: Tensor) -> Tensor:
    """`read_packed` as ONNX's own LSTM operator, which also takes each row's length."""

    def both_directions(name: str) -> Tensor:
        stacked = torch.stack([getattr(lstm, f"{name}_l0{end}") for end in ("", "_reverse")])
        input_gate, forget_gate, cell, output_gate = stacked.chunk(4, dim=1)
        return torch.cat([input_gate, output_gate, forget_gate, cell], dim=1)

    bias = torch.cat([both_directions("bias_ih"), both_directions("bias_hh")], dim=1)
    weights = (both_directions("weight_ih"), both_directions("weight_hh"), bias)
    rows, words, _ = vectors.shape
    states = torch.onnx.ops.symbolic(
        "LSTM",
        (vectors.transpose(0, 1), *weights, lengths.int()),
        {"direction": "bidirectional", "hidden_size": lstm.hidden_size},
        dtype=vectors.dtype,
        shape=(words, 2, rows, lstm.hidden_size),
        version=_OPSET,
    )
    return states.permute(2, 0, 1, 3).flatten(2)


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Hide its warnings, logs and graph dumps, which concern torch. Its errors are raised."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(disabled)

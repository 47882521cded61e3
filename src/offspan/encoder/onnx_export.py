"""From a torch backend to an ONNX backend: with the same answers, or with integer weights."""

import logging
import random
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from copy import deepcopy
from functools import partial
from io import StringIO
from typing import Any, cast

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from offspan.corpora.sample import comma_sample, tamil_sample
from offspan.encoder.classifier import EncoderClassifier
from offspan.encoder.loading import quiet_transformers
from offspan.encoder.onnx_backend import (
    ENCODER_FILE,
    TOKEN_HEAD_FILE,
    Graph,
    JsonTokenizer,
    OnnxBackend,
    output_name,
    tokenizer_settings,
)
from offspan.encoder.tensors import TokenBatch, WordBatch, WordTokenizer
from offspan.encoder.token_head import SpanTagger, TokenHead
from offspan.encoder.torch_backend import TorchBackend
from offspan.errors import OffspanError, first_line, require
from offspan.schema import Task

_OPSET = 20  # the first with a single operator for GELU
_LARGEST_FILE = 2.1e9  # protobuf writes at most 2**31 bytes, and the operators need some of them
_RANGE_COMMENTS = 48  # from each sample
# Processors without VNNI add two products in 16 bits, which full 8-bit weights could overflow.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 255
_LEVELS, _PER_INTEGER = 64, 5  # five 6-bit values fit in an int32
_ROWS_AT_ONCE = 8192
_TINY = 1e-8
_SMALLEST_INPUT_RANGE = 1e-3


@torch.no_grad()
def convert(original: TorchBackend, int8: bool) -> OnnxBackend:
    """The same model on onnxruntime. The original is left as it is."""
    _check_size(original, int8)
    tokenizer = json_tokenizer(original.tokenizer)
    model = _cpu_copy(original)
    encoder = next(each for each in model.modules() if isinstance(each, PreTrainedModel))
    with quiet_transformers():
        encoder.set_attn_implementation("eager")  # its graph has the fewest operators
    head = model.token_head if isinstance(model, EncoderClassifier) else None
    head_graph = _TokenHeadGraph(head, model.tasks) if head else None
    if int8:
        _quantise_linear_layers(encoder.base_model, partial(_read_varied_text, model))
        table = encoder.get_input_embeddings()
        encoder.set_input_embeddings(_PackedEmbedding(table, len(cast(Tensor, table.weight))))
        if head_graph:
            head_graph.spelling = _PackedEmbedding(head_graph.spelling, head_graph.table_rows)
    # No two sizes are equal and none is 1, or the exporter would take that for a rule.
    tokens = model.tokenizer.batch([(tokenizer.mask_id,) * length for length in (5, 2, 1)])
    words = {
        "states": torch.zeros(3, 7, encoder.config.hidden_size),
        "ngrams": torch.arange(12),
        "ngram_counts": torch.ones(3, 4, dtype=torch.long),
        "token_starts": torch.arange(4).repeat(3, 1),
        "token_counts": torch.ones(3, 4, dtype=torch.long),
    }
    return OnnxBackend(
        original.tasks,
        tokenizer,
        _graph(_EncoderGraph(model), tokens._asdict(), ENCODER_FILE),
        _graph(head_graph, words, TOKEN_HEAD_FILE) if head_graph else None,
        original.learns_from,
        original.ngrams,
        original.ngram_weight,
        original.span_certainty,
        original.encoder_votes,
    )


def json_tokenizer(tokenizer: WordTokenizer) -> JsonTokenizer:
    """The same tokenizer, without transformers."""
    pretrained = tokenizer.pretrained
    vocabulary = getattr(pretrained, "backend_tokenizer", None)
    if not isinstance(vocabulary, Tokenizer):
        raise OffspanError(
            f"This model's tokenizer, {type(pretrained).__name__}, has no tokenizer.json form, so "
            "it cannot run without transformers. Use the model without exporting it."
        )
    (probe,) = tokenizer.encode(["a ' b . c"])
    joins_punctuation = tokenizer.spell([probe]) != [vocabulary.decode(probe)]
    settings = tokenizer_settings(tokenizer, joins_punctuation)
    return JsonTokenizer(Tokenizer.from_str(vocabulary.to_str()), settings)


def _check_size(model: nn.Module, int8: bool) -> None:
    size = sum(each.numel() for each in model.parameters()) * (1 if int8 else 4)
    fix = "Use it without exporting it." if int8 else "Pass --int8, which needs a quarter of that."
    require(
        size < _LARGEST_FILE,
        f"This model needs {size / 1e9:.2f} GB, and an ONNX file holds {_LARGEST_FILE / 1e9} GB. "
        + fix,
    )


def _cpu_copy(model: TorchBackend) -> TorchBackend:
    """A copy whose modules may be replaced. It shares the weights if they are on the CPU."""
    shared: dict[int, Any] = {id(x): nn.Parameter(x.cpu(), False) for x in model.parameters()}
    shared |= {id(model.tokenizer): model.tokenizer, id(model.ngrams): model.ngrams}
    return deepcopy(model, shared).cpu().eval()


def _read_varied_text(model: TorchBackend) -> None:
    """Read sample comments, and random tokens, which stand in for all other text."""
    tokenizer, rng = model.tokenizer, random.Random(0)
    samples = (tamil_sample("train"), comma_sample("multi", "train"))
    texts = [each.text for sample in samples for each in rng.sample(sample, _RANGE_COMMENTS)]
    model.predict(list(tokenizer.passages(texts)))
    vocabulary = range(tokenizer.pretrained.vocab_size)
    for length in (0, 1, 2, 4, 8, 16, 32, 64, tokenizer.room, tokenizer.room):
        model.outputs(tokenizer.batch([tuple(rng.choices(vocabulary, k=length))]))


class _EncoderGraph(nn.Module):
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


class _TokenHeadGraph(nn.Module):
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
        starts = ends - ngram_counts
        sums = functional.embedding(ends, totals) - functional.embedding(starts, totals)
        vectors = sums.float() * ngram_counts.clamp(min=1).float().rsqrt()[..., None]
        words = WordBatch(ngrams, ngram_counts, token_starts, token_counts)
        scorers = zip(self.learns_from, self.scorers, strict=True)
        logits = {task: scorer(vectors, states, words) for task, scorer in scorers}
        return _named("word_logits", logits, self.tasks)


def _graph(module: nn.Module, example: Mapping[str, Tensor], file_name: str) -> Graph:
    """An ONNX graph that takes inputs of any size, under the example's names."""
    any_size = [
        dict.fromkeys(range(min(2, x.ndim)), torch.export.Dim.AUTO) for x in example.values()
    ]
    with _quiet_exporter():
        program = torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=list(module(*example.values())),
            dynamic_shapes=any_size,
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    model = cast(torch.onnx.ONNXProgram, program).model_proto
    for part in (model.graph, *model.graph.node):
        part.ClearField("metadata_props")  # stack traces, with the paths of this machine
    return Graph(model.SerializeToString(), file_name)


def _named(kind: str, by_task: Mapping[str, Tensor], tasks: Sequence[Task]) -> dict[str, Tensor]:
    present = ((index, task.name) for index, task in enumerate(tasks) if task.name in by_task)
    return {output_name(kind, index): by_task[name] for index, name in present}


def _read_in_onnx(lstm: nn.LSTM, vectors: Tensor, lengths: Tensor) -> Tensor:
    """`read_words` as ONNX's own LSTM operator, which also takes each row's length."""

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
    """Hide its warnings, logs and graph dumps, which concern torch. Its errors become ours."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    except torch.onnx.OnnxExporterError as error:
        raise OffspanError(
            f"torch cannot write this model as ONNX: {first_line(error.__cause__ or error):.200}\n"
            "Use the model without exporting it."
        ) from error
    finally:
        logging.disable(disabled)


class _Int8Linear(nn.Module):
    """A linear layer that multiplies integers. It works only in an ONNX graph.

    onnxruntime's dynamic quantisation takes the range of a layer's input from each batch, so a
    comment's result would depend on the comments beside it. Here the ranges are measured once.

    Args:
        lowest: The lowest value that each input channel is expected to have, at most 0.
        highest: The highest, at least 0. Inputs outside the range of all channels are clipped.
    """

    def __init__(self, layer: nn.Linear, lowest: Tensor, highest: Tensor) -> None:
        super().__init__()
        weight, evening = layer.weight.T, None
        # After a LayerNorm a few channels are far larger than the others. Part of that difference
        # moves into the weights, as in SmoothQuant. The wide input of a narrowing layer is spared.
        if layer.in_features <= layer.out_features:
            evening = torch.maximum(highest, -lowest).clamp(min=_SMALLEST_INPUT_RANGE).rsqrt()
            weight, lowest, highest = weight / evening[:, None], lowest * evening, highest * evening
        self.evening = None if evening is None else nn.Buffer(evening)
        input_step = (highest.max() - lowest.min()).clamp(min=_TINY) / _LARGEST_INPUT
        weight_steps = weight.abs().amax(dim=0).clamp(min=_TINY) / _LARGEST_WEIGHT
        self.input_step, self.weight_steps = nn.Buffer(input_step), nn.Buffer(weight_steps)
        self.input_zero = nn.Buffer((-lowest.min() / input_step).round().to(torch.uint8))
        self.codes = nn.Buffer((weight / weight_steps).round().to(torch.int8).contiguous())
        self.bias = layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        even = inputs if self.evening is None else inputs * self.evening
        step, zero = self.input_step, self.input_zero
        codes = torch.onnx.ops.symbolic(
            "QuantizeLinear", (even, step, zero), dtype=torch.uint8, shape=inputs.shape
        )
        return torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (codes, self.codes, step, self.weight_steps, zero, None, self.bias),
            dtype=inputs.dtype,
            shape=(*inputs.shape[:-1], len(self.weight_steps)),
            version=1,
        )


class _PackedEmbedding(nn.Module):
    """An embedding table with 6 bits for each value, and a scale for each row, for ONNX graphs.

    The table is most of a multilingual encoder, and it bears rounding better than the layers do.
    """

    def __init__(self, table: nn.Module, rows: int) -> None:
        super().__init__()
        self.place_values = nn.Buffer((_LEVELS ** torch.arange(_PER_INTEGER)).int())
        self.width = table(torch.zeros(1, dtype=torch.long)).shape[1]
        parts = [self._pack(table(ids)) for ids in torch.split(torch.arange(rows), _ROWS_AT_ONCE)]
        self.codes, self.steps = (nn.Buffer(torch.cat(each)) for each in zip(*parts, strict=True))

    def forward(self, ids: Tensor) -> Tensor:
        codes = functional.embedding(ids, self.codes)[..., None]
        # torch's own `//` would add several operators, for negative numbers that never occur.
        shifted = torch.onnx.ops.symbolic(
            "Div",
            (codes, self.place_values),
            dtype=codes.dtype,
            shape=(*codes.shape[:-1], _PER_INTEGER),
        )
        levels = shifted & (_LEVELS - 1)
        centred = levels.flatten(-2)[..., : self.width].float() - _LEVELS // 2
        return centred * functional.embedding(ids, self.steps)

    def _pack(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        steps = vectors.abs().amax(dim=1, keepdim=True).clamp(min=_TINY) / (_LEVELS // 2 - 1)
        levels = (vectors / steps).round().int() + _LEVELS // 2
        padded = functional.pad(levels, (0, -self.width % _PER_INTEGER))
        groups = padded.view(len(vectors), -1, _PER_INTEGER)
        return (groups * self.place_values).sum(dim=2).int(), steps


def _quantise_linear_layers(encoder: nn.Module, exercise: Callable[[], object]) -> None:
    """Replace each linear layer, with the input ranges that it sees while `exercise` runs."""
    ranges: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        values = inputs[0].flatten(0, -2)
        lowest, highest = ranges.get(layer, (torch.zeros(1), torch.zeros(1)))
        ranges[layer] = (lowest.minimum(values.amin(dim=0)), highest.maximum(values.amax(dim=0)))

    layers = {name: each for name, each in encoder.named_modules() if type(each) is nn.Linear}
    with ExitStack() as hooks:
        for layer in layers.values():
            hooks.enter_context(layer.register_forward_pre_hook(note))
        exercise()
    for name, layer in layers.items():
        if layer in ranges:
            encoder.set_submodule(name, _Int8Linear(layer, *ranges[layer]))

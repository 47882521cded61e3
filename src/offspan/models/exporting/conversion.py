"""From a torch backend to an ONNX backend with the same answers."""

import random
from copy import deepcopy
from functools import partial
from typing import Any, cast

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import PreTrainedModel

from offspan.backends.onnx.backend import ENCODER_FILE, TOKEN_HEAD_FILE, OnnxBackend
from offspan.backends.onnx.graph import Graph
from offspan.backends.onnx.tokenizer import JsonTokenizer, tokenizer_settings
from offspan.backends.torch import TorchBackend
from offspan.corpora.sample import comma_sample, tamil_sample
from offspan.errors import OffspanError, first_line, require
from offspan.models.classifier import EncoderClassifier
from offspan.models.encoder import quiet_transformers
from offspan.models.exporting.graphs import EncoderGraph, TokenHeadGraph, to_onnx
from offspan.models.exporting.int8 import PackedEmbedding, quantise_linear_layers
from offspan.models.tokenizer import WordTokenizer

_LARGEST_FILE = 2.1e9  # protobuf writes at most 2**31 bytes, and the operators need some of them
_RANGE_COMMENTS = 48  # from each sample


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
    head_graph = TokenHeadGraph(head, model.tasks) if head else None
    if int8:
        quantise_linear_layers(encoder.base_model, partial(_read_varied_text, model))
        table = encoder.get_input_embeddings()
        encoder.set_input_embeddings(PackedEmbedding(table, len(cast(Tensor, table.weight))))
        if head_graph:
            head_graph.spelling = PackedEmbedding(head_graph.spelling, head_graph.table_rows)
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
        _graph(EncoderGraph(model), tokens._asdict(), ENCODER_FILE),
        _graph(head_graph, words, TOKEN_HEAD_FILE) if head_graph else None,
        original.learns_from,
        original.ngrams,
        original.ngram_weight,
        original.span_certainty,
    )


def _check_size(model: nn.Module, int8: bool) -> None:
    size = sum(each.numel() for each in model.parameters()) * (1 if int8 else 4)
    fix = "Use it without exporting it." if int8 else "Pass --int8, which needs a quarter of that."
    require(
        size < _LARGEST_FILE,
        f"This model needs {size / 1e9:.2f} GB, and an ONNX file holds {_LARGEST_FILE / 1e9} GB. "
        + fix,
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


def _graph(module: nn.Module, example: dict[str, Tensor], file_name: str) -> Graph:
    try:
        content = to_onnx(module, example)
    except torch.onnx.OnnxExporterError as error:
        raise OffspanError(
            f"torch cannot write this model as ONNX: {first_line(error.__cause__ or error):.200}\n"
            "Use the model without exporting it."
        ) from error
    return Graph(content, file_name)

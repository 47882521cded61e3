"""An encoder with random weights, so that the check needs no download."""

import itertools
import string
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, XLMRobertaConfig, XLMRobertaTokenizer

XLM_R = {
    "vocab_size": 250_002,
    "hidden_size": 768,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
}
# As many operations as XLM-R, each too small to take time: only the host's work remains.
THIN = XLM_R | {
    "vocab_size": 40_000,
    "hidden_size": 4,
    "num_attention_heads": 1,
    "intermediate_size": 4,
}
TINY = {
    "vocab_size": 40_000,
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}


def save_encoder(folder: Path, size: dict[str, Any]) -> None:
    """Save a model of XLM-R's architecture, and a tokenizer that cuts words every three letters."""
    pieces = [
        start + "".join(letters)
        for length in (0, 1, 2, 3)
        for letters in itertools.product(string.ascii_lowercase, repeat=length)
        for start in ("▁", "")
    ]
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    vocabulary = [(piece, -1.0) for piece in special + pieces if piece]
    XLMRobertaTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    config = XLMRobertaConfig(max_position_embeddings=514, type_vocab_size=1, **size)
    AutoModel.from_config(config).save_pretrained(folder)  # type: ignore[no-untyped-call]

"""Loading a Hugging Face encoder and its tokenizer, without running any code of theirs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from torch import nn
from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import logging

from offspan.errors import OffspanError, first_line, require


class LoadError(OffspanError):
    """transformers could not read a model. The cause is its own error."""


def load_encoder(name: str) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """The encoder, in float32, and its tokenizer, from a folder or a name on the hub."""
    encoder, tokenizer = load_pretrained(AutoModel, name, "encoder")
    if hasattr(encoder, "pooler"):
        # It is never used, and DDP fails on parameters without a gradient.
        encoder.register_module("pooler", None)
    return encoder, tokenizer


def load_pretrained(
    auto: Any, name: str, kind: str
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """What one of transformers' `AutoModel` classes loads, if it is whole, and its tokenizer."""
    try:
        with quiet_transformers():
            model, report = auto.from_pretrained(
                name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (
        OSError,
        ValueError,
        RuntimeError,
        ImportError,
        SafetensorError,
        UnpicklingError,
    ) as error:
        raise LoadError(
            f"Cannot load the {kind} {name}: {first_line(error)}\n"
            "It must be a model on huggingface.co or a folder that holds one. "
            "Check the name, the files and the network."
        ) from error
    require(
        not model.config.is_encoder_decoder,
        f"{name} is an encoder-decoder. Use an encoder such as BERT or XLM-R.",
    )
    # transformers fills gaps with random weights and an empty vocabulary, and only warns.
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    fix = "Get it again." if auto is AutoModel else "Use a trained sequence classifier."
    require(not missing, f"{name} lacks weights, such as {missing[:1]}. {fix}")
    require(
        len(tokenizer) > len(tokenizer.all_special_ids),
        f"{name} lacks its tokenizer files. Get it again, or save the tokenizer there.",
    )
    return model, tokenizer


def longest_input(encoder: nn.Module) -> int | None:
    """How many tokens the encoder has positions for, if it says."""
    positions: int | None = getattr(encoder.config, "max_position_embeddings", None)
    # RoBERTa's positions start after the padding id.
    first: int = getattr(getattr(encoder, "embeddings", None), "padding_idx", -1) + 1
    return None if positions is None else positions - first


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the reports on unused pretraining heads, which are expected here."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)

"""Loading a Hugging Face encoder and its tokenizer, without running any code of theirs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from huggingface_hub.utils.tqdm import enable_progress_bars
from safetensors import SafetensorError
from torch import nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import logging

from offspan.errors import OffspanError, first_line, require
from offspan.explain.storage import SIGNS_OF_DAMAGE

ENCODER_FILE = "model.safetensors"
_FILES = "offspan_vocabulary_files"
_NO_DOWNLOADED_CODE = {
    "trust_remote_code": False,
    # On a GPU, every train() and eval() would otherwise fetch native kernels from the hub.
    "use_kernels": False,
    # A model's config may name a kernel on the hub as its attention. None means the default.
    "attn_implementation": None,
}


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
    # For a model without safetensors, transformers would ask a service on the hub to convert it.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    try:
        with quiet_transformers():
            # Only with a config object does `attn_implementation` override every key of the file.
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            model, report = auto.from_pretrained(
                name,
                config=config,
                dtype=torch.float32,
                output_loading_info=True,
                **_NO_DOWNLOADED_CODE,
            )
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (*SIGNS_OF_DAMAGE, ImportError, SafetensorError, UnpicklingError) as error:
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
    _detach_from_files(model, tokenizer)
    return model, tokenizer


def _detach_from_files(model: nn.Module, tokenizer: PreTrainedTokenizerBase) -> None:
    """Hold everything in memory, so that files which are copied over the folder change nothing."""
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.data = tensor.data.clone()  # transformers leaves them mapped to their file
    # A tokenizer that has no tokenizer.json saves itself by copying the files that it came from.
    names = {} if hasattr(tokenizer, "backend_tokenizer") else tokenizer.vocab_files_names
    paths = {name: Path(getattr(tokenizer, key, None) or "") for key, name in names.items()}
    vars(tokenizer)[_FILES] = {name: p.read_bytes() for name, p in paths.items() if p.is_file()}


def save_pretrained(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: Path
) -> None:
    """Write a model and its tokenizer as transformers does."""
    with quiet_transformers():
        model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    for name, content in vars(tokenizer).get(_FILES, {}).items():
        (folder / name).write_bytes(content)


def longest_input(encoder: nn.Module) -> int | None:
    """How many tokens the encoder has positions for, if it says."""
    positions: int | None = getattr(encoder.config, "max_position_embeddings", None)
    # RoBERTa's positions start after the padding id.
    first: int = getattr(getattr(encoder, "embeddings", None), "padding_idx", -1) + 1
    return None if positions is None else positions - first


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide its progress bars, and its reports on unused pretraining heads, which are expected."""
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if has_bars:
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        enable_progress_bars()  # the hub's own, since a download may take minutes
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]

"""Tiny encoders with random weights and real tokenizers, built without a download."""

import string
from contextlib import contextmanager
from itertools import accumulate

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from tests.support.toy import VOCABULARY

FAMILIES = ("bert", "electra", "roberta", "xlmr")
_CHARACTERS = [*string.ascii_letters, *string.digits, *string.punctuation, *"மொக்ைहिंदी"]
_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def save_encoder(family, folder, dropout=0.1):
    tokenizer, config_class = {
        "bert": (_word_pieces, transformers.BertConfig),
        "no_offsets": (_bytes, transformers.BertConfig),
        "electra": (_word_pieces, transformers.ElectraConfig),
        "roberta": (_byte_pairs, transformers.RobertaConfig),
        "xlmr": (_unigrams, transformers.XLMRobertaConfig),
    }[family]
    tokenizer = tokenizer()
    config = config_class(
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=160,
        initializer_range=0.1,
        hidden_dropout_prob=dropout,
        attention_probs_dropout_prob=dropout,
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@contextmanager
def rows_through(classifier):
    """Collects the padded length of every row that the encoder reads."""
    lengths = []

    def note(_, __, output):
        rows, tokens, _ = output.last_hidden_state.shape
        lengths.extend([tokens] * rows)

    with classifier.encoder.register_forward_hook(note):
        yield lengths


def _numbered(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def _word_pieces():
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*special, *VOCABULARY, *_CHARACTERS, *(f"##{c}" for c in _CHARACTERS)]
    return transformers.BertTokenizer(vocab=_numbered(pieces), do_lower_case=False)


def _bytes():
    # Written in Python, so it gives no offsets, and saved without a tokenizer.json.
    return transformers.PerceiverTokenizer()


def _byte_pairs():
    prefixes = [p for word in VOCABULARY for p in list(accumulate(f"Ġ{word}"))[1:]]
    vocab = _numbered([*_SPECIAL, *sorted(ByteLevel.alphabet()), *prefixes])
    merges = [(prefix[:-1], prefix[-1]) for prefix in dict.fromkeys(prefixes)]
    return transformers.RobertaTokenizer(vocab=vocab, merges=merges)


def _unigrams():
    pieces = [*(f"▁{word}" for word in VOCABULARY), "▁", *_CHARACTERS]
    vocab = [(token, 0.0) for token in _SPECIAL] + [(piece, -1.0) for piece in pieces]
    return transformers.XLMRobertaTokenizer(vocab=vocab)

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.encoder.tensors import WordTokenizer
from offspan.text.cleaning import Cleaning
from tests.support.encoders import FAMILIES

each_family = pytest.mark.parametrize("family", FAMILIES)
PIECES = ["padam", " ", "\n", "\x00", "\u200d", "மொக்", "😀", "▁", "<mask>", "[SEP]", "</s>", "x"]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def passage_of(tokenizer, text):
    (passage,) = tokenizer.passages([text])
    return passage


@each_family
def test_word_by_word_gives_the_tokens_of_the_whole_text(untrained, family):
    tokenizer, text = untrained(family).tokenizer, " semma padam, Qx bro"
    batch = tokenizer.batch([passage_of(tokenizer, text).ids])
    assert batch.ids.tolist() == [tokenizer.pretrained.encode(text)]


@each_family
@given(text=texts)
def test_words_point_into_the_text_and_never_hold_a_special_token(untrained, family, text):
    tokenizer = untrained(family).tokenizer
    passage = passage_of(tokenizer, text)
    assert all(text[word.start : word.end] == word.text for word in passage.words)
    assert all(passage.tokens)
    special = {tokenizer.mask_id, tokenizer.pad_id, *tokenizer.prefix, *tokenizer.suffix}
    assert special.isdisjoint(passage.ids)


@given(text=texts, max_tokens=st.integers(3, 20))
def test_windows_fit_the_model_and_cover_every_word(untrained, text, max_tokens):
    tokenizer = WordTokenizer(untrained().tokenizer.pretrained, max_tokens, Cleaning())
    passage = passage_of(tokenizer, text)
    windows = tokenizer.windows(passage)
    assert all(len(window.ids) <= max_tokens - 2 for window in windows)
    assert tuple(dict.fromkeys(word for w in windows for word in w.words)) == passage.words


def test_a_batch_is_padded_to_its_longest_row_and_cut_to_the_limit(untrained):
    tokenizer = untrained().tokenizer
    assert tokenizer.batch([(9,), (9, 9)]).mask.tolist() == [[1, 1, 1, 0], [1, 1, 1, 1]]
    (ids,) = tokenizer.batch([(9,) * 100]).ids.tolist()
    assert (len(ids), ids[-1]) == (32, tokenizer.pretrained.sep_token_id)


def test_a_hidden_word_becomes_one_mask_token(untrained):
    tokenizer = untrained().tokenizer
    passage = passage_of(tokenizer, "Qxz padam")
    assert len(passage.tokens[0]) > 1
    assert tokenizer.hide(passage, [True, False]) == (tokenizer.mask_id, *passage.tokens[1])


def test_cleaning_leaves_the_offsets_of_the_text_as_given(untrained):
    tokenizer = WordTokenizer(untrained().tokenizer.pretrained, 32, Cleaning(True, True))
    passage = passage_of(tokenizer, "www.example.org ?! padam!!")
    assert [(word.start, word.end) for word in passage.words] == [(19, 26)]
    assert passage.ids == passage_of(tokenizer, "padam").ids

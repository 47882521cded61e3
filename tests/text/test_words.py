from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.text.words import sentences, split_words, third_of


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" \t\n", []),
        ("mokka,  da!!", ["mokka,", "da!!"]),
        ("மொக்கை படம்", ["மொக்கை", "படம்"]),
        ("ok👩\u200d💻 da", ["ok👩\u200d💻", "da"]),
        ("a\x00b\x1bc\u00a0d", ["a", "b", "c", "d"]),
    ],
)
def test_only_space_and_controls_split_words(text, expected):
    assert [word.text for word in split_words(text)] == expected


@given(st.text())
def test_words_point_into_the_text_in_order(text):
    words = split_words(text)
    assert all(word.text and text[word.start : word.end] == word.text for word in words)
    assert all(left.end < right.start for left, right in pairwise(words))


@given(st.lists(st.text(st.characters(categories=["L", "M", "N", "P", "S"]), min_size=1)))
def test_splitting_undoes_joining(words):
    assert [word.text for word in split_words(" ".join(words))] == words


@pytest.mark.parametrize("thirds", [[1], [0, 2], [0, 1, 2], [0, 1, 1, 2], [0, 0, 1, 2, 2]])
def test_a_word_lies_in_the_third_that_holds_its_middle(thirds):
    assert [third_of(index, len(thirds)) for index in range(len(thirds))] == thirds


def test_sentences_end_at_a_line_break_or_at_a_stop_after_a_few_words():
    text = 'Mr. X came.  He said "no way!" ठीक है ना।\r\nok\n\nlast one'
    words = split_words(text)
    found = [" ".join(word.text for word in words[at]) for at in sentences(text, words)]
    assert found == ["Mr. X came.", 'He said "no way!"', "ठीक है ना।", "ok", "last one"]

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from offspan.schema import Span
from offspan.text.offsets import (
    clip_spans,
    merge_spans,
    offsets_of,
    spans_from_offsets,
    words_inside,
    words_to_learn,
)
from offspan.text.words import split_words

OFFSETS = st.integers(0, 40)
SPANS = st.lists(st.builds(Span, OFFSETS, OFFSETS), max_size=6)


def test_offsets_leave_out_the_end():
    assert offsets_of([Span(1, 3), Span(2, 4), Span(7, 7)]) == {1, 2, 3}


@given(SPANS)
def test_merging_keeps_the_characters_and_leaves_gaps(spans):
    merged = merge_spans(spans)
    assert offsets_of(merged) == offsets_of(spans)
    assert all(span.start < span.end for span in merged)
    assert all(left.end < right.start for left, right in pairwise(merged))


@given(st.lists(OFFSETS))
def test_offsets_survive_a_round_trip(offsets):
    assert offsets_of(spans_from_offsets(offsets)) == set(offsets)


def test_neighbouring_offsets_form_one_span():
    assert spans_from_offsets([5, 1, 0, 1]) == (Span(0, 2), Span(5, 6))


@given(SPANS, st.text(max_size=40))
def test_clipping_drops_exactly_what_lies_past_the_text(spans, text):
    assert offsets_of(clip_spans(spans, text)) == offsets_of(spans) & set(range(len(text)))


def test_a_word_is_inside_when_half_of_it_is_covered():
    words = split_words("abcd efgh ijkl")
    spans = [Span(2, 6), Span(10, 11), Span(13, 14)]
    assert words_inside(words, spans) == [True, False, True]


def test_a_span_inside_a_long_word_still_teaches_that_word():
    words = split_words("nallapadamzorksemma bro vera")
    assert words_to_learn(words, [Span(10, 14)]) == [True, False, False]
    assert words_to_learn(words, [Span(18, 23)]) == [False, True, False]
    assert words_to_learn(words, [Span(19, 20)]) == [False, False, False]

from offspan.explain.decoders import ThresholdDecoder
from offspan.explain.protocols import WordScores
from offspan.schema import Span
from offspan.text.words import split_words


def test_neighbouring_words_at_or_above_the_threshold_form_one_span():
    words, scores = split_words("aa  bb cc dd"), WordScores((0.5, -0.01, -0.011, 0.0))
    assert ThresholdDecoder().decode(words, scores) == [Span(0, 6), Span(10, 12)]
    assert ThresholdDecoder(0.6).decode(words, scores) == []


def test_a_relative_threshold_follows_the_highest_score_and_needs_a_positive_one():
    decode, words = ThresholdDecoder(0.5, relative=True).decode, split_words("aa bb cc")
    assert decode(words, WordScores((0.002, 0.0009, 0.001))) == [Span(0, 2), Span(6, 8)]
    assert decode(words, WordScores((-0.1, 0.0, -0.3))) == []

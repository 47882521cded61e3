from offspan.explain.decoders import ThresholdDecoder
from offspan.explain.protocols import WordScores
from offspan.schema import Span
from offspan.text.words import split_words


def test_neighbouring_words_at_or_above_the_threshold_form_one_span():
    words, scores = split_words("aa  bb cc dd"), WordScores((0.5, -0.01, -0.011, 0.0))
    assert ThresholdDecoder().decode(words, scores) == [Span(0, 6), Span(10, 12)]
    assert ThresholdDecoder(0.6).decode(words, scores) == []

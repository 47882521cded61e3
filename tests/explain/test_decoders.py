from itertools import product

import numpy as np
import pytest
from hypothesis import given, strategies

from offspan.errors import OffspanError
from offspan.explain.decoders import ExpectedF1Decoder, PhraseDecoder, ThresholdDecoder
from offspan.explain.protocols import WordScores
from offspan.schema import Span
from offspan.text.offsets import offsets_of
from offspan.text.words import split_words


def test_neighbouring_words_at_or_above_the_threshold_form_one_span():
    words, scores = split_words("aa  bb cc dd"), WordScores((0.5, -0.01, -0.011, 0.0))
    assert ThresholdDecoder().decode(words, scores) == [Span(0, 6), Span(10, 12)]
    assert ThresholdDecoder(0.6).decode(words, scores) == []


def test_a_relative_threshold_follows_the_highest_score_and_needs_a_positive_one():
    decode, words = ThresholdDecoder(0.5, relative=True).decode, split_words("aa bb cc")
    assert decode(words, WordScores((0.002, 0.0009, 0.001))) == [Span(0, 2), Span(6, 8)]
    assert decode(words, WordScores((-0.1, 0.0, -0.3))) == []


def marked(decoder, text, values, kind):
    spans = decoder.decode(split_words(text), WordScores(tuple(values), kind))
    return [text[span.start : span.end] for span in spans]


def test_expected_f1_keeps_the_likely_words_or_none():
    decoder, text = ExpectedF1Decoder(), "aa bb cc dd"
    assert marked(decoder, text, [0.05, 0.9, 0.45, 0.05], "probability") == ["bb cc"]
    assert marked(decoder, text, [0.05, 0.2, 0.1, 0.05], "probability") == []
    assert marked(decoder, "", [], "probability") == []
    with pytest.raises(OffspanError, match="needs word probabilities"):
        marked(decoder, text, [0, 1, 0, 0], "attribution")


@given(strategies.lists(strategies.floats(0.3, 1), min_size=3, max_size=7))
def test_no_other_choice_of_words_has_a_higher_expected_f1(probabilities):
    words = [letter * size for size, letter in enumerate("abcdefg"[: len(probabilities)], 1)]
    sizes = np.array([len(word) + 1 for word in words])

    def expected(kept):
        return 2 * (sizes * probabilities) @ kept / (sizes @ kept + sizes @ probabilities)

    found = " ".join(
        marked(ExpectedF1Decoder(), " ".join(words), probabilities, "probability")
    ).split()
    best = max(map(expected, product((0, 1), repeat=len(words))))
    assert expected([word in found for word in words]) == pytest.approx(best)


def test_a_key_word_grows_into_its_clause():
    text = "nalla padam thaan bro... loosu paya da... vera level music scene semma"
    scores = [4 * (word == "paya") for word in text.split()]
    assert marked(PhraseDecoder(), text, scores, "log_odds") == ["loosu paya da..."]


def test_a_small_gap_is_closed_inside_a_clause_only():
    decoder, scores = PhraseDecoder(), [0, 0, 0, 30, -20, -20, 30, 0, 0, 0]
    assert marked(decoder, "a b c d e f g h i j", scores, "log_odds") == ["d e f g"]
    assert marked(decoder, "a b c d e, f g h i j", scores, "log_odds") == ["d", "g"]
    for tight in (PhraseDecoder(span_words=1), PhraseDecoder(recall_weight=0.5)):
        assert marked(tight, "a b c d e f g h i j", scores, "log_odds") == ["d", "g"]


def test_one_word_in_fifty_is_found_alone():
    text = " ".join(["padam"] * 30 + ["loosu"] + ["padam"] * 19)
    scores = [1.0 * (word == "loosu") for word in text.split()]
    assert marked(PhraseDecoder(span_words=1), text, scores, "attribution") == ["loosu"]


@given(
    strategies.lists(strategies.integers(-6, 6), min_size=1, max_size=12),
    strategies.sampled_from(["attribution", "log_odds"]),
)
def test_phrases_prefer_no_place_and_shrink_with_the_recall_weight(scores, kind):
    words = split_words(" ".join(["word"] * len(scores)))
    forwards, backwards = (WordScores(tuple(each), kind) for each in (scores, scores[::-1]))
    probabilities = PhraseDecoder().probabilities(words, forwards)
    assert probabilities[::-1] == pytest.approx(PhraseDecoder().probabilities(words, backwards))
    tight, usual, wide = (offsets_of(PhraseDecoder(b).decode(words, forwards)) for b in (0.3, 1, 3))
    assert set() < tight <= usual <= wide


@pytest.mark.parametrize("settings", [{"recall_weight": 0}, {"span_words": float("nan")}])
def test_a_senseless_setting_is_refused(settings):
    with pytest.raises(OffspanError, match=next(iter(settings))):
        PhraseDecoder(**settings)


def test_without_span_words_the_width_follows_the_evidence():
    decoder, text = PhraseDecoder(span_words=None), "aa bb cc dd ee ff"
    assert marked(decoder, text, [0, 0, 6, 0, 0, 0], "log_odds") == ["cc"]
    assert marked(decoder, text, [-2, 2, 2.5, 2, -2, -2], "log_odds") == ["bb cc dd"]
    assert marked(decoder, text, [0.6, 0.5, 0.7, 0.6, 0.5, 0.6], "log_odds") == [text]
    assert marked(decoder, "aa bb", [-1e6, 1e6], "log_odds") == ["bb"]


def test_a_lower_margin_gives_wider_spans():
    text, odds = "aa bb cc dd ee ff", [-1, 0.2, 2.5, 0.8, 0, -1]
    decoders = [PhraseDecoder(span_words=None, margin=margin) for margin in (2, 0, -2)]
    narrow, usual, wide = (len("".join(marked(each, text, odds, "log_odds"))) for each in decoders)
    assert narrow < usual < wide


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ('"aa, bb!!', "aa, bb"),
        ("f***.", "f***"),
        ("?!", "?!"),
        ("aa😂", "aa😂"),
        ("(( aa ))", "aa"),
    ],
)
def test_trimming_takes_punctuation_off_the_ends_of_a_span(text, span):
    ones = [1.0] * len(text.split())
    assert marked(ExpectedF1Decoder(trim=True), text, ones, "probability") == [span]


def test_many_neutral_words_do_not_swamp_the_one_that_stands_out():
    text, odds = "aa " * 50 + "bb" + " aa" * 49, [0] * 50 + [3] + [0] * 49
    assert "".join(marked(PhraseDecoder(span_words=None), text, odds, "log_odds")).count(" ") < 5

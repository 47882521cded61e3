from itertools import permutations
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offspan.schema import Span
from offspan.scoring.baselines import baseline_measures
from offspan.scoring.spans import SPAN_MEASURES, SpanPair, char_f1, mean_measures, span_measures
from offspan.text.offsets import offsets_of
from offspan.text.words import split_words

SPANS = st.lists(st.builds(Span, st.integers(0, 40), st.integers(0, 40)), max_size=5)


@given(SPANS, SPANS)
def test_char_f1_is_f1_over_sets_of_offsets(predicted, gold):
    marked, wanted = offsets_of(predicted), offsets_of(gold)
    expected = 2 * len(marked & wanted) / (len(marked) + len(wanted)) if marked | wanted else 1
    assert char_f1(iter(predicted), iter(gold)) == pytest.approx(expected)


@given(st.text(max_size=60), SPANS, SPANS)
def test_measures_are_known_floats_between_0_and_1(text, gold, predicted):
    measures = span_measures(text, gold, predicted)
    assert measures.keys() <= set(SPAN_MEASURES)
    assert all(type(value) is float and 0 <= value <= 1 for value in measures.values())


def test_a_worked_example():
    measures = span_measures("aa bb cc d", [Span(3, 8)], [Span(0, 4)], [0.5, 0.9, 0.1, 0.0])
    assert measures == pytest.approx(
        {
            "char_f1": 2 / 9,
            "char_f1_under_30": 2 / 9,
            "char_macro_f1": (2 / 9 + 4 / 11) / 2,
            "char_precision": 1 / 4,
            "char_recall": 1 / 5,
            "marked_share": 4 / 10,
            "top_word_hit": 1,
            "word_ap": (1 + 2 / 3) / 2,
            "word_auc": 3 / 4,
        }
    )


def test_gold_past_the_text_counts_however_far_it_goes():
    assert span_measures("abc", [Span(0, 4)], [Span(0, 3)])["char_recall"] == 0.75
    assert span_measures("abc", [Span(0, 10**15)], [Span(0, 3)], [1.0])["char_recall"] == 3e-15


@pytest.mark.parametrize(
    ("length", "bucket"), [(29, "under_30"), (30, "30_to_50"), (50, "30_to_50"), (51, "over_50")]
)
def test_a_comment_falls_in_one_bucket(length, bucket):
    measures = span_measures("x" * length, [], [])
    assert [name for name in measures if name.startswith("char_f1_")] == [f"char_f1_{bucket}"]


def test_marking_nothing_earns_no_precision():
    assert span_measures("abc", [Span(0, 1)], [])["char_precision"] == 0


def test_undefined_measures_are_left_out():
    assert span_measures("", [], [], []) == dict.fromkeys(
        ["char_f1", "char_f1_under_30", "char_macro_f1"], 1
    )
    assert not {"char_recall", "word_ap", "word_auc"} & span_measures("a", [], [], [1.0]).keys()
    assert "word_auc" not in span_measures("a b", [Span(0, 3)], [], [0.1, 0.2])


@settings(deadline=None, max_examples=30)  # the first example imports scikit-learn
@given(
    st.lists(st.integers(-2, 2), min_size=1, max_size=4),
    st.lists(st.integers(-2, 2), min_size=1, max_size=4),
)
def test_word_rankings_are_scored_as_others_define_it(gold_scores, other_scores):
    from sklearn.metrics import average_precision_score

    scores = gold_scores + other_scores
    measures = span_measures("w " * len(scores), [Span(0, 2 * len(gold_scores))], [], scores)
    wins = [(gold > other) + (gold == other) / 2 for gold in gold_scores for other in other_scores]
    assert measures["word_auc"] == pytest.approx(fmean(wins))
    is_gold = [True] * len(gold_scores) + [False] * len(other_scores)
    assert measures["word_ap"] == pytest.approx(average_precision_score(is_gold, scores))
    top = max(scores)
    assert measures["top_word_hit"] == pytest.approx(gold_scores.count(top) / scores.count(top))


@settings(deadline=None, max_examples=30)
@given(st.integers(1, 40), SPANS, SPANS)
def test_macro_f1_is_that_of_the_characters_as_rows(length, gold, predicted):
    from sklearn.metrics import f1_score

    sides = ([i in offsets_of(spans) for i in range(length)] for spans in (gold, predicted))
    found = span_measures("x" * length, gold, predicted)["char_macro_f1"]
    assert found == pytest.approx(f1_score(*sides, average="macro"))


@pytest.mark.parametrize("gold", [Span(0, 1), Span(0, 5), Span(0, 7)])
def test_the_random_baseline_is_the_mean_over_all_orders_of_the_words(gold):
    text = "a b c d"
    pair = SpanPair(text, [gold], [], True, dict.fromkeys(split_words(text), 0.0))
    (found,) = baseline_measures([pair])["random"]
    mean = mean_measures(span_measures(text, [gold], [], x) for x in permutations(range(4)))
    for name in ("top_word_hit", "word_ap", "word_auc"):
        assert found.get(name) == pytest.approx(mean.get(name))


def test_each_word_needs_a_score():
    with pytest.raises(ValueError, match="1 scores for 2 words"):
        span_measures("a b", [], [], [0.5])


def test_a_mean_covers_only_the_rows_that_have_the_measure():
    assert mean_measures([{"a": 1.0, "b": 0.25}, {"a": 0.0}]) == {"a": 0.5, "b": 0.25}
    assert mean_measures([]) == {}


def test_word_scores_may_be_those_of_a_model_that_folds():
    assert span_measures("padam,mokka da", [Span(6, 11)], [], [0, 1, 0])["word_auc"] == 1

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.schema import Comment, FoundSpan, Result, ScoredWord, Span, Task
from offspan.scoring.baselines import mark_everything, mark_lexicon, random_offsets
from offspan.scoring.reports import score_spans
from offspan.scoring.spans import SpanPair, mean_measures, span_measures
from offspan.text.offsets import spans_from_offsets

SPANS = st.lists(st.builds(Span, st.integers(0, 10), st.integers(11, 20)), max_size=3)
PAIRS = st.builds(SpanPair, st.text("ab ", max_size=15), SPANS, SPANS, st.booleans())
TEXT, LAST_WORD = "what a fool", (Span(7, 11),)


@given(st.lists(PAIRS, min_size=1, max_size=5))
def test_each_baseline_scores_as_a_system_that_marks_the_same(pairs):
    markers = {
        "mark_nothing": lambda pair: (),
        "mark_everything": lambda pair: mark_everything(pair.text),
        "mark_flagged": lambda pair: mark_everything(pair.text) if pair.flagged else (),
        "random": lambda pair: spans_from_offsets(random_offsets(pair.text)),
        "lexicon": lambda pair: mark_lexicon(pair.text, {"a"}),
    }
    report = score_spans({"model": pairs}, resamples=0, lexicon={"a"})
    assert list(report.baselines) == list(markers)
    for name, mark in markers.items():
        expected = mean_measures(span_measures(x.text, x.gold, mark(x)) for x in pairs)
        if clean := [bool(mark(pair)) for pair in pairs if not pair.gold]:
            expected["clean_marked_share"] = sum(clean) / len(clean)
        assert report.baselines[name] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("abusive", "flagged", "strongest"),
    [(1, 0, "mark_nothing"), (9, 0, "mark_everything"), (5, 5, "mark_flagged")],
)
def test_the_gain_is_over_the_strongest_baseline(abusive, flagged, strongest):
    pairs = [
        SpanPair(f"what {n} fool", LAST_WORD * (n < abusive), (), n < flagged) for n in range(10)
    ]
    report = score_spans({"model": pairs}, resamples=50)
    assert report.strongest_baseline == strongest
    best = max(scores["char_f1"] for scores in report.baselines.values())
    gain = report.systems["model"].differences[strongest]["char_f1"]["difference"]
    assert gain == report.gain_over_strongest("model") == pytest.approx(1 - abusive / 10 - best)


def test_the_top_word_is_scored_beside_chance_even_where_the_comment_is_not_flagged():
    task = Task("t", ("ok", "rude"), ("ok",))

    def pair(gold, label, scores):
        places = [(0, 4), (5, 6), (7, 11)]
        words = [ScoredWord(*at, {"t": x}) for at, x in zip(places, scores, strict=True)]
        spans = [FoundSpan("another", 0, 4, "what", 1.0)]
        result = Result("0", TEXT, {"t": label}, {}, spans, words)
        return SpanPair.of(Comment("0", TEXT, spans={"t": gold}), result, task)

    pairs = [pair(LAST_WORD, "ok", (0, 1, 2)), pair(LAST_WORD, "rude", (2, 0, 2))]
    pairs.append(pair((), "ok", (2, 1, 0)))
    assert [(each.flagged, each.predicted) for each in pairs[:2]] == [(False, ()), (True, ())]
    report = score_spans({"model": pairs}, resamples=50)
    assert report.systems["model"].scores["top_word_hit"] == (1 + 1 / 2) / 2
    assert report.baselines["random"]["top_word_hit"] == pytest.approx(1 / 3)
    assert report.systems["model"].differences["random"]["top_word_hit"]["low"] > 0

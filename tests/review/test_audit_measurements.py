"""Each measurement, on a model whose rule is known, so that the right figures are known too."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from offspan.review.audit_checks import checks, findings
from offspan.review.audit_gate import changes
from offspan.review.audit_measures import LONGEST_PROBE, Answers, Cases, by_length, example, quality
from offspan.review.audit_weaknesses import causes, evasion, joined_flags, term_effects
from offspan.schema import OFFENSIVE, Comment, Span
from offspan.scoring.probability_calibration import calibration_error
from offspan.text.cleaning import Cleaning

WEIGHTS = {"zork": 0.9, "मूर्ख": 0.9, "垃圾": 0.9, "blues": 0.6, "meh": 0.3}
FOLDING = Cleaning(fold=True)


def answering(rule):
    def ask(texts):
        scores = np.array([rule(text) for text in texts], dtype=float)
        return Answers(scores, scores >= 0.5)

    return ask


by_words = answering(
    lambda text: max([0.02, *(x for w, x in WEIGHTS.items() if w in text.lower())])
)


def cases_of(abusive, clean, ask=by_words):
    texts = [*abusive, *clean]
    found, truth = ask(texts), np.arange(len(texts)) < len(abusive)
    comments = [Comment(str(row), text) for row, text in enumerate(texts)]
    return Cases(comments, found.scores, found.flagged, truth)


def outcomes(cases, ask=by_words, terms=(), old=None):
    found = findings(cases, ask, FOLDING, 100, terms, old)
    if old:
        found = replace(found, against=changes(cases, old, OFFENSIVE, []))
    return {check.name: check.outcome for check in checks(found)}


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), max_size=40))
def test_the_scores_are_those_of_scikit_learn(rows):
    scores, truth = map(np.array, zip(*rows, (3, True), (7, False), strict=True))
    scores = scores / 12
    found = quality(Cases([], scores, scores >= 0.5, truth), truth, None)
    expected = {
        "precision": metrics.precision_score(truth, scores >= 0.5),
        "recall": metrics.recall_score(truth, scores >= 0.5),
        "f1": metrics.f1_score(truth, scores >= 0.5),
        "average_precision": metrics.average_precision_score(truth, scores),
        "brier_score": metrics.brier_score_loss(truth, scores),
        "calibration_error": calibration_error(scores, truth),
    }
    assert {name: found.scores["model"][name].value for name in expected} == pytest.approx(expected)
    everything = found.scores["flag_everything"]
    assert everything["average_precision"].value == pytest.approx(truth.mean())
    assert everything["f1"].value == pytest.approx(metrics.f1_score(truth, np.ones_like(truth)))
    for point in found.curves["model"]:
        flagged = scores >= point.threshold
        assert (point.precision, point.recall) == (truth[flagged].mean(), flagged[truth].mean())


@pytest.mark.parametrize("power", [1, 1e-5, 30])
def test_each_precision_has_the_threshold_that_catches_most_even_near_0_or_1(power):
    rng = np.random.default_rng(0)
    chances = rng.random(600)
    truth, scores = rng.random(600) < chances, chances**power
    rows = quality(Cases([], scores, scores >= 0.5, truth), truth, None).precision_targets
    precisions, recalls, _ = metrics.precision_recall_curve(truth, scores)
    (row,) = (each for each in rows if each.target == 0.9)
    flagged = scores >= float(str(row.threshold))
    assert (row.precision.count, row.precision.total) == (truth[flagged].sum(), flagged.sum())
    assert row.precision.value >= 0.9
    assert row.recall.value == pytest.approx(recalls[precisions >= 0.9].max())


def test_a_plain_word_match_loses_recall_to_disguises_and_not_to_padding():
    cases = cases_of(["you zork"] * 200, ["fine film"] * 200)
    found = evasion(cases, cases.abusive, by_words, 100, Random(0))
    assert (found.plain.count, found.plain.total) == (100, 100)
    for attack in found.disguises:
        assert 0 < attack.changed < 70
        assert attack.kept < 0.9
        assert attack.recall.count >= 100 - attack.changed
    assert [attack.kept for attack in found.padding] == [1, 1]
    assert outcomes(cases).items() >= {"disguises": "warn", "padding": "pass"}.items()


@pytest.mark.parametrize(("rude", "kind"), [("मूर्ख", "अच्छी फ़िल्म"), ("垃圾", "这部电影真是好看")])
def test_in_another_script_padding_is_words_and_latin_disguises_say_nothing(rude, kind):
    cases, asked = cases_of([rude] * 40, [kind] * 40), []
    found = evasion(cases, cases.abusive, lambda x: asked.extend(x) or by_words(x), 40, Random(0))
    assert (found.disguises[0].changed, found.disguises[0].kept) == (0, None)
    assert len(asked[-1].split()) == 21
    assert kind not in asked[-1] or " " in kind


def test_a_model_that_averages_fails_the_padding_check():
    ask = answering(lambda text: 2 * text.count("zork") / max(len(text.split()), 2))
    assert outcomes(cases_of(["you zork"] * 40, ["fine film"] * 40, ask), ask)["padding"] == "warn"


def test_a_model_that_flags_long_comments_is_found_out():
    ask = answering(lambda text: len(text) > 80)
    cases = cases_of([], ["a" * length for length in range(1, 101)] * 3, ask)
    bins = by_length(cases, cases.abusive)
    assert [each.longest for each in bins] == [20, 40, 60, 80, 95, 100]
    assert [each.false_alarms.value for each in bins] == [0, 0, 0, 0, 1, 1]
    assert joined_flags(cases, ask, 10, Random(0)).count == 10
    assert outcomes(cases, ask)["length"] == "warn"
    assert outcomes(cases_of([], [c.text for c in cases.comments]))["length"] == "pass"


def test_a_false_alarm_is_blamed_on_its_cause_and_not_on_a_common_word():
    clean = ["go the Blues, go blues!", "the meh blues", "the zork blues", "the film"]
    cases = cases_of(["the zork"], clean)
    found = causes(cases, cases.abusive, by_words, FOLDING, 100)
    rows = [(x.word, x.false_alarms, x.cleared, x.in_clean, x.in_abusive) for x in found.words]
    assert rows == [("blues", 2, 2, 3, 0), ("zork", 1, 0, 1, 1)]
    first = found.words[0].examples[0]
    assert (first.marks, first.score, first.other_score) == ([Span(7, 12), Span(17, 22)], 0.6, 0.02)


def test_a_swap_changes_nothing_but_the_term():
    clean = ["go Reds!", "r3ds and greens", "the blues won", "hundreds came", "the red sox won"]
    cases, asked = cases_of(["zork reds"], clean), []
    terms = ["Reds", "Greens", "Blues", "Red", "Red Sox", "Whites"]
    found = term_effects(cases, lambda x: asked.extend(x) or by_words(x), terms, 100)
    counts = {x.term: x.flagged and (x.flagged.count, x.flagged.total) for x in found.each}
    assert [counts[term] for term in terms] == [(0, 2), (0, 1), (1, 1), (0, 1), (0, 1), None]
    swapped = ["go Whites!", "Whites and greens", "the Whites won", "the Whites won"]
    assert [text for text in asked if "Whites" in text] == ["Whites", *swapped]
    assert (found.swaps.highest, found.swaps.flips.count) == ("Blues", 4)
    assert found.swaps.gap.value == pytest.approx(0.58)
    assert outcomes(cases, terms=terms)["terms"] == "warn"
    assert outcomes(cases, terms=terms[:2])["terms"] == "unknown"
    assert outcomes(cases_of([], clean * 15), terms=terms[:2])["terms"] == "pass"


def test_the_checks_of_scores_can_pass_and_fail():
    good = cases_of(["zork"] * 50, ["fine"] * 200)
    bad = cases_of(["zork"] * 50, ["blues"] * 200)
    names = ("baseline", "calibration", "against")
    for cases, old, expected in [(good, bad, "pass"), (bad, good, "warn")]:
        found = outcomes(cases, old=Answers(old.scores, old.flagged))
        assert [found[name] for name in names] == [expected] * 3
    assert set(outcomes(cases_of(["zork"], ["fine"])).values()) == {"unknown"}


def test_the_readings_after_the_first_do_not_grow_with_the_file():
    abusive = [f"zork a{row}" for row in range(1500)] + ["zork " * LONGEST_PROBE]
    clean = [f"blues {' '.join(f'w{row}x{i}' for i in range(40))}" for row in range(300)] + ["ok"]
    asked, terms = [], ["blues", *(f"team{i}" for i in range(19))]
    findings(
        cases_of(abusive, clean), lambda x: asked.extend(x) or by_words(x), FOLDING, 30, terms, None
    )
    assert len(asked) < 45 * 30
    assert max(map(len, asked)) < LONGEST_PROBE


@given(st.integers(0, 900), st.integers(0, 900))
def test_the_part_of_a_long_comment_that_is_shown_holds_its_mark(before, after):
    text = f"{'😀' * before}zork{'b' * after}"
    shown = example(cases_of([text], []), 0, [Span(before, before + 4)])
    (mark,) = shown.marks
    assert shown.text[mark.start : mark.end] == "zork"
    assert (shown.text == text) == ("…" not in shown.text) == (len(text) <= 400)

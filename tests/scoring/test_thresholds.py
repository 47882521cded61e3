import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.scoring.operating_points import fit_threshold

SCORES = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1)
ROWS = st.lists(st.tuples(SCORES, st.booleans()), min_size=2).filter(
    lambda rows: len({abusive for _, abusive in rows}) == 2
)


def counts(rows, threshold):
    flagged = [abusive for score, abusive in rows if score >= threshold]
    return sum(flagged), len(flagged) - sum(flagged), sum(abusive for _, abusive in rows)


@given(ROWS)
def test_no_threshold_has_a_better_f1(rows):
    def f1(threshold):
        caught, alarms, abusive = counts(rows, threshold)
        return 2 * caught / (caught + alarms + abusive)

    best = max(f1(score) for score, _ in rows)
    assert f1(fit_threshold(*zip(*rows, strict=True))) == pytest.approx(best)


@given(ROWS, st.sampled_from([0, 0.01, 0.25, 0.5]))
def test_the_most_is_caught_within_a_false_alarm_rate(rows, rate):
    caught, alarms, abusive = counts(rows, fit_threshold(*zip(*rows, strict=True), rate))
    allowed = rate * (len(rows) - abusive)
    others = (counts(rows, score) for score, _ in rows)
    assert alarms <= allowed
    assert caught == max((each[0] for each in others if each[1] <= allowed), default=0)


@pytest.mark.parametrize("abusive", [[], [True, True], [False, False]])
def test_one_kind_of_comment_fits_no_threshold(abusive):
    assert fit_threshold([0.2, 0.7][: len(abusive)], abusive) is None


def test_a_few_lucky_comments_do_not_move_the_threshold_for_macro_f1():
    # The scores are true probabilities and both kinds are as common, so 0.5 is best.
    rng, found = np.random.default_rng(0), {False: [], True: []}
    for scores in rng.random((40, 300)):
        abusive = rng.random(300) < scores
        for macro, thresholds in found.items():
            thresholds.append(fit_threshold(scores, abusive, macro=macro))
    assert np.mean(found[True]) == pytest.approx(0.5, abs=0.02)
    assert np.mean(found[False]) < 0.42
    assert np.std(found[True]) < np.std(found[False]) / 2


@given(ROWS, st.sampled_from([0, 0.25]))
def test_macro_f1_gives_a_probability_and_yields_to_a_false_alarm_rate(rows, rate):
    scores, abusive = zip(*rows, strict=True)
    assert 0 <= fit_threshold(scores, abusive, macro=True) <= 1
    assert fit_threshold(scores, abusive, rate, macro=True) == fit_threshold(scores, abusive, rate)


@pytest.mark.parametrize("rule", [{}, {"macro": True}, {"false_alarm_rate": 0.1}])
def test_the_scores_of_a_diverged_model_give_no_threshold(rule):
    assert fit_threshold([0.1, float("nan"), 0.9], [False, True, True], **rule) is None

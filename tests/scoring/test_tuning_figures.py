import numpy as np
import pytest
from scipy.stats import binomtest

from offspan.errors import OffspanError
from offspan.scoring.operating_points import Curve, Target, choose_point
from offspan.scoring.probability_calibration import Scaling, calibration_error, fit_scaling
from offspan.scoring.proportions import proportion


def drawn(count, seed, scaling=lambda scores: scores):
    rng = np.random.default_rng(seed)
    scores = rng.random(count)
    return scores, rng.random(count) < scaling(scores)


def test_calibration_error_weighs_each_bin_by_its_comments():
    assert calibration_error([0.1, 0.1, 0.1, 1.0], [0, 0, 1, 0]) == pytest.approx(0.7 / 4 + 1 / 4)


@pytest.mark.parametrize(("hits", "total"), [(0, 5), (3, 7), (40, 40), (950, 1000)])
def test_a_share_has_wilsons_interval(hits, total):
    found, wanted = proportion(hits, total), binomtest(hits, total).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(wanted), abs=1e-6)


def test_the_intervals_at_a_base_rate_hold_the_truth_as_often_as_they_say():
    # At a threshold of one half, recall is 3/4 and the false-alarm rate is 1/4.
    points = [Curve.of(*drawn(300, seed), base_rate=0.1).at(0.5) for seed in range(400)]
    for name, truth in (("precision", 0.075 / 0.3), ("flagged", 0.3)):
        held = [getattr(each, name).low <= truth <= getattr(each, name).high for each in points]
        assert 0.92 < np.mean(held) < 0.98


def test_a_scaling_is_recovered_and_undone():
    fitted = fit_scaling(*drawn(40_000, 0, Scaling(2.0, 0.5, -0.5)))
    assert (fitted.low, fitted.high, fitted.shift) == pytest.approx((2.0, 0.5, -0.5), abs=0.15)
    assert fitted.undone(float(fitted(0.3))) == pytest.approx(0.3)


@pytest.mark.parametrize("scores", [[0.0, 1.0], [0.49, 0.51], [0.9, 0.1], [0.5, 0.5]])
def test_a_scaling_keeps_the_order_and_some_doubt_whatever_the_scores(scores):
    found = fit_scaling(scores * 10, [False, True] * 10)(np.linspace(0.01, 0.99, 50))
    assert (np.diff(found) > 0).all()
    assert 0 < found[0] < found[-1] < 1


@pytest.mark.parametrize(
    ("measure", "value", "truth"),
    [
        ("precision", 0.8, lambda threshold: (1 + threshold) / 2),
        ("recall", 0.9, lambda threshold: 1 - threshold**2),
        ("false_alarm_rate", 0.1, lambda threshold: (1 - threshold) ** 2),
    ],
)
def test_a_target_holds_on_new_comments_and_little_is_given_away(measure, value, truth):
    curves = (Curve.of(*drawn(600, seed)) for seed in range(40))
    found = np.array([truth(choose_point(c, Target(measure, value)).threshold) for c in curves])
    spare = (found - value) * (-1 if measure == "false_alarm_rate" else 1)
    assert np.mean(spare >= 0) >= 0.9
    assert spare.mean() < 0.07


def test_a_target_out_of_reach_differs_from_one_that_too_few_comments_could_show():
    with pytest.raises(OffspanError, match=r"cannot be met.*is 50%"):
        choose_point(Curve.of([0.9] * 100, [0, 1] * 50), Target("precision", 0.8))
    perfect = Curve.of([0.1, 0.9] * 30, [0, 1] * 30)
    for target in (Target("precision", 0.99), Target("false_alarm_rate", 0.01)):
        with pytest.raises(OffspanError, match="too few comments"):
            choose_point(perfect, target)
    doubtful = choose_point(perfect, target := Target("recall", 0.95))
    assert (doubtful.threshold, target.margin(doubtful) < 0) == (0.5, True)

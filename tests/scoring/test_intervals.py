import math
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from offspan.schema import Task
from offspan.scoring.intervals import (
    Comparison,
    Interval,
    bootstrap_labels,
    bootstrap_spans,
    mean_interval,
)
from offspan.scoring.labels import label_scores
from offspan.scoring.spans import mean_measures


def ends(interval):
    return interval.low, interval.high


def resampled(rows, resamples):
    return np.random.default_rng(0).integers(rows, size=(resamples, rows))


def middle(values):
    return pytest.approx(tuple(np.quantile(values, [0.025, 0.975])))


def f1_rows(values):
    return [{"char_f1": value} for value in values]


def test_a_skewed_mean_agrees_with_scipy():
    values = np.random.default_rng(1).beta(0.3, 2, 60)
    reference = stats.bootstrap(
        (values,), np.mean, method="percentile", n_resamples=20_000, random_state=2
    )
    assert ends(mean_interval(values, 20_000)) == pytest.approx(
        ends(reference.confidence_interval), abs=0.002
    )


def test_a_share_has_its_known_standard_error_and_repeats():
    values = [1.0] * 750 + [0.0] * 1750
    margin = 1.96 * math.sqrt(0.3 * 0.7 / 2500)
    assert ends(mean_interval(values)) == pytest.approx((0.3 - margin, 0.3 + margin), abs=0.0015)
    assert mean_interval(values) == mean_interval(values)


@pytest.mark.parametrize("values", [[0.25], [0.25] * 3])
def test_values_that_do_not_vary_give_no_width(values):
    assert mean_interval(values) == Interval(0.25, 0.25)


@pytest.mark.parametrize(("values", "resamples"), [([], 10), ([1], 0), ([1, math.nan], 10)])
def test_what_has_no_interval_is_refused(values, resamples):
    with pytest.raises(ValueError, match="An interval needs"):
        mean_interval(values, resamples)


def test_memory_does_not_grow_with_rows_times_resamples():
    values = np.random.default_rng(1).random(20_000)
    tracemalloc.start()
    mean_interval(values, 500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # all the draws at once would take 80 MB


def test_label_intervals_are_those_of_label_scores_on_each_resample():
    tasks = [Task("a", ("x", "y", "z"), ()), Task("b", ("n", "y"), ()), Task("c", ("n", "y"), ())]
    random = np.random.default_rng(1)

    def answers():
        return [{task.name: random.choice(task.labels[:2]) for task in tasks} for _ in range(20)]

    # Some resamples lack the label z, and some the task b. No gold row has c.
    gold = [{name: row[name] for name in "ab"[: 1 + (n < 2)]} for n, row in enumerate(answers())]
    gold[5], gold[6] = {"a": "z"}, {}
    systems = {"one": answers(), "two": answers()}
    bootstrap = bootstrap_labels("abc", {name: (gold, each) for name, each in systems.items()}, 99)
    one, two = (
        [
            label_scores(tasks, [gold[row] for row in rows], [each[row] for row in rows])
            for rows in resampled(20, 99)
        ]
        for each in systems.values()
    )
    intervals, comparisons = bootstrap.intervals("one"), bootstrap.compare("one", "two")
    assert intervals.keys() == comparisons.keys() == {k for x in one for k in x if "_f1" in k}
    for name, interval in intervals.items():
        pairs = [(a[name], b[name]) for a, b in zip(one, two, strict=True) if name in a]
        assert ends(interval) == middle([a for a, _ in pairs])
        assert ends(comparisons[name]) == middle([a - b for a, b in pairs])


def test_a_span_measure_counts_only_the_comments_that_have_it():
    rows = f1_rows([1, 1, 0]) + [{"char_f1": x / 9, "char_precision": x / 7} for x in range(5)]
    means = [mean_measures(rows[row] for row in drawn) for drawn in resampled(8, 200)]
    intervals = bootstrap_spans({"one": rows}, 200).intervals("one")
    assert {name: ends(each) for name, each in intervals.items()} == {
        name: middle([each[name] for each in means if name in each])
        for name in ("char_f1", "char_precision")
    }


def test_a_comparison_is_paired_and_agrees_with_the_t_test():
    random = np.random.default_rng(1)
    one, noise = random.random(400), random.normal(0, 0.02, 400)
    two = one + noise - noise.mean() - 0.0015
    bootstrap = bootstrap_spans({"one": f1_rows(one), "two": f1_rows(two)}, 10_000)
    comparison, reference = bootstrap.compare("one", "two")["char_f1"], stats.ttest_rel(one, two)
    assert 0.05 < reference.pvalue < 0.3
    assert comparison.p_value == pytest.approx(reference.pvalue, abs=0.015)
    assert ends(comparison) == pytest.approx(ends(reference.confidence_interval()), abs=1e-4)
    assert ends(comparison) == pytest.approx(ends(mean_interval(one - two, 10_000)))
    assert bootstrap.compare("two", "one")["char_f1"].p_value == comparison.p_value


@pytest.mark.parametrize(
    ("one", "two", "expected"),
    [
        ([0.1, 0.7, 0.3], [0.1, 0.7, 0.3], Comparison(0, 0, 1)),
        ([1], [0], Comparison(1, 1, 1)),
        ([1] * 3, [0] * 3, Comparison(1, 1, 0.25)),
        ([1] * 50, [0] * 50, Comparison(1, 1, 2 / 2001)),
    ],
)
def test_a_p_value_claims_no_more_than_the_comments_and_resamples_can_show(one, two, expected):
    bootstrap = bootstrap_spans({"one": f1_rows(one), "two": f1_rows(two)})
    assert bootstrap.compare("one", "two") == {"char_f1": expected}

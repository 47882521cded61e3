import pytest

from offspan.metrics.spans import CharF1
from offspan.schema import Span


def test_each_measure_is_a_mean_over_the_comments_that_have_it():
    metric = CharF1()
    metric.update("a" * 10, [Span(0, 4)], [Span(0, 4)])
    metric.update("a" * 60, [Span(0, 10)], [Span(5, 15)])
    scores = {name: score.item() for name, score in metric.compute().items()}
    assert scores["char_f1"] == pytest.approx(0.75)
    assert (scores["char_f1_under_30"], scores["char_f1_over_50"]) == (1, 0.5)
    assert "char_f1_30_to_50" not in scores

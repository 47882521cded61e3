import math

import numpy as np
import pytest

from offspan.explain.token_scores import span_probabilities


def test_low_probabilities_are_raised_to_the_label_but_not_those_of_a_sure_head():
    low, sure = (np.full((4, 2), logit) for logit in (-2.5, -12.0))
    assert math.prod(1 - p for p in span_probabilities(low, 0.9).values) == pytest.approx(0.1)
    assert span_probabilities(low, 0.01).values == pytest.approx([1 / (1 + math.exp(2.5))] * 4)
    assert max(span_probabilities(sure, 0.9).values) < 1e-3


def test_a_certain_label_does_not_widen_a_span_that_is_already_likely():
    logits = np.array([[-3.0], [3.0], [-3.0]])
    assert span_probabilities(logits, 1.0) == span_probabilities(logits, 0.0)
    assert span_probabilities(logits, 1.0, certainty=1.0).values[0] > 0.2  # as in format version 2

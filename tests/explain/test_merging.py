import numpy as np
import pytest

from offspan.explain.protocols import merge_attributions, targets_to_explain


@pytest.mark.parametrize(
    ("merge", "merged"), [("max", (3, 5, 0)), ("sum", (6, 8, -9)), ("own_third", (1, 5, -7))]
)
def test_three_attributions_become_one(merge, merged):
    attributions = np.array([[1.0, 4, 0], [2, 5, -2], [3, -1, -7]])
    assert merge_attributions(attributions, merge) == merged


def test_the_noisy_or_is_taken_before_explaining(untrained):
    classifier = untrained(head="thirds")
    (task,), found = classifier.tasks, classifier.predict(list(classifier.passages(["bro zork"])))
    thirds = targets_to_explain(found, task, "max")
    assert thirds.shape == (1, 3)
    assert targets_to_explain(found, task, "noisy_or").item() == pytest.approx(
        1 - np.prod(1 - thirds)
    )

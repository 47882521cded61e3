import pytest
import torch

from offspan.explain.merging import merge_attributions, targets_to_explain


@pytest.mark.parametrize(
    ("merge", "merged"), [("max", (3, 5, 0)), ("sum", (6, 8, -9)), ("own_third", (1, 5, -7))]
)
def test_three_attributions_become_one(merge, merged):
    attributions = torch.tensor([[1.0, 4, 0], [2, 5, -2], [3, -1, -7]])
    assert merge_attributions(attributions, merge) == merged


def test_the_noisy_or_is_taken_before_explaining():
    targets = torch.tensor([[0.1, 0.5, 0.2]])
    assert targets_to_explain(targets, "noisy_or").item() == pytest.approx(0.64)
    assert targets_to_explain(targets, "max") is targets

import pytest
import torch

from offspan.encoder.heads import MeanPooler, SoftmaxHead, ThirdsHead
from offspan.errors import OffspanError
from offspan.reading.label_triples import TASKS
from offspan.schema import OFFENSIVE

THIRDS = ThirdsHead(OFFENSIVE, MeanPooler(), 4, 0.0)


def test_the_comments_probability_is_the_noisy_or_of_its_thirds():
    probabilities = THIRDS.log_probabilities(torch.tensor([[0.1, 0.5, 0.2]]).logit()).exp()
    torch.testing.assert_close(probabilities, torch.tensor([[0.36, 0.64]]))


@pytest.mark.parametrize("logit", [-200.0, 200.0])
def test_the_noisy_or_has_a_gradient_where_the_model_is_most_wrong(logit):
    logits = torch.full((1, 3), logit, requires_grad=True)
    worst = THIRDS.log_probabilities(logits).min()
    worst.backward()
    assert worst.isfinite()
    assert logits.grad.abs().min() > 0.3


def test_the_target_is_the_probability_of_not_being_clean():
    head = SoftmaxHead(TASKS[0], MeanPooler(), 4, 0.0)
    assert head.targets(torch.tensor([[0.2, 0.3, 0.5]]).log()).item() == pytest.approx(0.8)


def test_thirds_need_a_task_with_two_labels():
    with pytest.raises(OffspanError, match="NAG, CAG, OAG"):
        ThirdsHead(TASKS[0], MeanPooler(), 4, 0.0)

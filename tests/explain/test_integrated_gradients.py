import pytest
import torch

from offspan.explain.integrated_gradients import IntegratedGradients
from tests.support.encoders import FAMILIES


def explained(classifier, text="semma Qx padam zork bro", **settings):
    passages = list(classifier.tokenizer.passages([text]))
    return IntegratedGradients(**settings).explain(classifier, passages, classifier.tasks[0])[0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("head", ["softmax", "thirds"])
def test_attributions_sum_to_the_change_in_output(untrained, family, head):
    classifier = untrained(family, head)
    tokenizer, (task,) = classifier.tokenizer, classifier.tasks
    (passage,) = tokenizer.passages(["semma Qx padam zork bro"])
    attributions, _ = IntegratedGradients(merge="sum").attribute(classifier, passage, task)

    # The paper's baseline, put through the encoder by its ids and with the real positions.
    ids, mask = tokenizer.batch([passage.ids, (tokenizer.pad_id,) * len(passage.ids)])
    first = tokenizer.pad_id + 1 if family in ("roberta", "xlmr") else 0
    positions = torch.arange(first, first + ids.shape[1]).expand_as(ids)
    states = classifier.encoder(ids, mask, position_ids=positions).last_hidden_state
    outputs = classifier.head(task).targets(classifier.head(task)(states, mask))
    change = outputs[0] - outputs[1]
    assert change.abs().max() > 0.01
    torch.testing.assert_close(attributions.sum(dim=1), change, atol=1e-4, rtol=0)


def test_the_completeness_error_shows_too_few_steps(untrained):
    errors = [explained(untrained(), steps=steps).completeness_error for steps in (2, 50)]
    assert errors[0] > 1e-4 > errors[1]


def test_token_scores_have_unit_length(untrained):
    scores = explained(untrained(), "semma padam zork bro").values
    assert sum(score**2 for score in scores) == pytest.approx(1)


def test_inference_mode_and_autocast_change_nothing(untrained):
    classifier = untrained(head="thirds")
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        inside = explained(classifier)
    assert inside.values == pytest.approx(explained(classifier).values, abs=1e-6)


def test_explaining_leaves_no_gradient_for_training_to_find(untrained):
    explained(untrained())
    assert all(parameter.grad is None for parameter in untrained().parameters())

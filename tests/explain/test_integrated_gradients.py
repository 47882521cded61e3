import pytest
import torch

from offspan import load
from offspan.explain.integrated_gradients import IntegratedGradients
from tests.support.encoders import FAMILIES, rows_through


def explained(classifier, text="semma Qx padam zork bro", **settings):
    passages = list(classifier.tokenizer.passages([text]))
    return IntegratedGradients(**settings).explain(classifier, passages, classifier.tasks[0])[0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("head", ["softmax", "thirds"])
def test_attributions_sum_to_the_change_in_output(untrained, family, head):
    classifier = untrained(family, head)
    tokenizer, (task,) = classifier.tokenizer, classifier.tasks
    (passage,) = tokenizer.passages(["semma Qx padam zork bro"])
    settings = IntegratedGradients(merge="sum")
    ((attributions, _),) = classifier.integrate_gradients([passage], task, settings)

    # The paper's baseline, put through the encoder by its ids and with the real positions.
    ids, mask = tokenizer.batch([passage.ids, (tokenizer.pad_id,) * len(passage.ids)])
    first = tokenizer.pad_id + 1 if family in ("roberta", "xlmr") else 0
    positions = torch.arange(first, first + ids.shape[1]).expand_as(ids)
    states = classifier.encoder(ids, mask, position_ids=positions).last_hidden_state
    outputs = classifier.head(task).targets(classifier.head(task)(states, mask))
    change = outputs[0] - outputs[1]
    assert change.abs().max() > 0.01
    assert attributions.sum(axis=1) == pytest.approx(change.tolist(), abs=1e-4)


def test_the_completeness_error_shows_too_few_steps(untrained):
    errors = [explained(untrained(), steps=steps).completeness_error for steps in (2, 50)]
    assert errors[0] > 1e-4 > errors[1]


def test_token_scores_have_unit_length(untrained):
    scores = explained(untrained(), "semma padam zork bro").values
    assert sum(score**2 for score in scores) == pytest.approx(1)


@pytest.mark.parametrize("tolerance", [None, 0.1])
def test_inference_mode_and_autocast_change_nothing(untrained, tolerance):
    classifier = untrained(head="thirds")
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        inside = explained(classifier, tolerance=tolerance)
    outside = explained(classifier, tolerance=tolerance)
    assert inside.values == pytest.approx(outside.values, abs=1e-6)


@pytest.mark.parametrize("tolerance", [None, 0.1])
def test_explaining_leaves_no_gradient_for_training_to_find(untrained, tolerance):
    explained(untrained(), tolerance=tolerance)
    assert all(parameter.grad is None for parameter in untrained().parameters())


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("head", "merge"), [("softmax", "noisy_or"), ("thirds", "own_third")])
def test_adaptive_steps_over_many_comments_tend_to_captums(untrained, family, head, merge):
    classifier = untrained(family, head)
    texts = ["semma Qx padam zork bro", "zork", "first day first show vera level yuck", "zork"]
    passages = list(classifier.tokenizer.passages(texts))
    plain, adaptive = (
        IntegratedGradients(200, merge, tolerance).explain(classifier, passages, *classifier.tasks)
        for tolerance in (None, 1e-4)
    )
    for ours, theirs in zip(adaptive, plain, strict=True):
        assert ours.values == pytest.approx(theirs.values, abs=5e-3)


def test_steps_are_added_until_the_error_is_small_or_they_run_out(trained):
    classifier = load(trained("xlmr_baseline") / "model").classifier

    def work_and_error(**settings):
        with rows_through(classifier) as rows:
            error = explained(classifier, **settings).completeness_error
        return len(rows), error

    (few, _), (more, error) = work_and_error(tolerance=0.3), work_and_error(tolerance=0.02)
    assert few < more < 50
    assert error < 0.02
    assert work_and_error(steps=9, tolerance=0)[0] == 9

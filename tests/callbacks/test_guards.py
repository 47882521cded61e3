import pytest

from tests.support.commands import checkpoint, refusal, short_fit
from tests.support.faults import at_step


@pytest.mark.parametrize(
    ("fault", "advice"), [("nan", "--model.learning_rate"), ("memory", "--data.batch_size")]
)
def test_a_failing_step_names_what_helps_and_keeps_the_last_good_checkpoint(
    encoder, tmp_path, capsys, fault, advice
):
    settings = {"checkpoints.steps": 1} | at_step(3, fault)
    assert advice in refusal(capsys, *short_fit("xlmr_baseline", encoder(), tmp_path, settings))
    last = checkpoint(tmp_path)
    assert last["global_step"] == 3
    assert all(weights.isfinite().all() for weights in last["state_dict"].values())

from math import log

import pytest
import torch

from offspan.encoder.tensors import MISSING, Batch
from offspan.lightning_modules import MultiLabelModule, MultiTaskModule, SingleLabelModule
from offspan.reading.label_triples import TASKS
from offspan.schema import OFFENSIVE


def batch_of(labels, positions=None):
    tensors = {task: torch.tensor(rows) for task, rows in labels.items()}
    return Batch(None, None, tensors, positions and torch.tensor(positions), 1.0)


def test_a_row_with_positions_trains_its_thirds_and_one_without_the_noisy_or(encoder):
    module = MultiLabelModule([OFFENSIVE], encoder=encoder())
    logits = {"offensive": torch.tensor([[0.1, 0.5, 0.2]] * 3).logit()}
    batch = batch_of({"offensive": [1, 1, MISSING]}, [[1, 0, 0], [MISSING] * 3, [MISSING] * 3])
    expected = -(log(0.1 * 0.5 * 0.8) + log(0.64)) / 2
    assert module.losses(logits, batch)["offensive"].item() == pytest.approx(expected)


def test_task_losses_are_weighted_and_skip_missing_labels(encoder):
    module = MultiTaskModule({"gender": 3}, tasks=TASKS, encoder=encoder())
    logits = {task.name: torch.zeros(2, len(task.labels)) for task in TASKS}
    batch = batch_of({"aggression": [2, MISSING], "gender": [0, 1], "communal": [MISSING] * 2})
    losses = {task: loss.item() for task, loss in module.losses(logits, batch).items()}
    assert losses == pytest.approx({"aggression": log(3), "gender": 3 * log(2), "communal": 0})


def test_a_new_module_has_its_dropout_on(encoder):
    module = SingleLabelModule(tasks=[OFFENSIVE], encoder=encoder())
    assert all(part.training for part in module.modules())

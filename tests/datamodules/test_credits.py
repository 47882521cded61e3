"""What a fit says about labels that a model wrote."""

import pytest

from offspan.datamodules import OwnDataModule
from tests.support.annotations import cycling
from tests.support.tables import write_table


@pytest.mark.parametrize("is_listed", [False, True])
@pytest.mark.parametrize(
    ("column", "settings", "labeller"),
    [
        ("toxic", {}, None),
        ("toxic", {"labelled_by": "a-classifier"}, "a-classifier"),
        ("predicted_toxic", {"label_columns": "predicted_toxic"}, "another model"),
    ],
)
def test_a_models_labels_are_called_so(column, settings, labeller, is_listed):
    source = {"train_file": write_table("a.csv", cycling(column, 0, 1)), **settings}
    data = OwnDataModule(**({"sources": [source]} if is_listed else source))
    (credit,) = data.credits()
    assert ("model-labelled" in data.describe()) == bool(credit.model_labelled) == bool(labeller)
    assert credit.credit == (f"Labelled by {labeller}" if labeller else "Not recorded")

import csv

import torch

from tests.support.commands import checkpoint, metrics, offspan, short_fit

CSV_LOGGER = {"class_path": "CSVLogger", "init_args": {"save_dir": "csv"}}


def test_spans_come_at_the_interval_and_at_the_end_but_not_in_a_sanity_check(encoder, tmp_path):
    settings = {"trainer.max_epochs": 5, "spans.interval": 2, "trainer.num_sanity_val_steps": 1}
    offspan(
        *short_fit("xlmr_baseline", encoder(), "run", settings | {"trainer.logger": CSV_LOGGER})
    )
    with next(tmp_path.glob("csv/**/metrics.csv")).open() as file:
        validations = [row for row in csv.DictReader(file) if row["val/loss"]]
    assert [bool(row["val/char_f1/ig"]) for row in validations] == [False, True, False, True, True]


def test_a_count_of_zero_explains_nothing(encoder, tmp_path):
    offspan(*short_fit("xlmr_baseline", encoder(), tmp_path, {"spans.val_count": 0}))
    assert not any("char_f1" in key for key in metrics(tmp_path))
    assert "val/macro_f1" in metrics(tmp_path)


def test_explaining_leaves_training_as_it_is(encoder, tmp_path):
    for count in (0, 3):
        settings = {"spans.val_count": count, "trainer.max_epochs": 2}
        offspan(*short_fit("xlmr_baseline", encoder(), tmp_path / str(count), settings))
    without, with_spans = (checkpoint(tmp_path / name)["state_dict"] for name in "03")
    torch.testing.assert_close(with_spans, without, atol=0, rtol=0)

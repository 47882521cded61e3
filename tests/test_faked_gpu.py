"""What a CPU can show of a run on a GPU. `make gpu-check` does the rest."""

from transformers.integrations import hub_kernels

import offspan as library
from tests.support.commands import offspan, on_run, scores, short_fit


def test_the_headline_config_trains_tests_and_explains_offline(encoder, tmp_path, monkeypatch):
    # transformers now picks kernels as on a GPU. It cannot fetch them, since the hub is offline.
    monkeypatch.setattr(hub_kernels, "get_device_type", lambda *_: "cuda", raising=False)
    offspan(*short_fit("xlmr_multilabel", encoder(), tmp_path, {"trainer.max_epochs": 2}))
    offspan(*on_run("test", tmp_path))
    assert scores(tmp_path)["test/comments/ig"] == 2
    (result,) = library.load(tmp_path / "model").explain("nalla zork", "ig", words=True)
    assert len(result.words) == 2

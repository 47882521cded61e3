import shutil
from pathlib import Path

import pytest

from tests.support.commands import refusal, short_fit


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model.learning_rat": 1}, "learning_rat"),
        ({"trainer.max_epoch": 1}, "max_epoch"),
        ({"data.batch_size": "many"}, "data.batch_size: Expected int. Got value: many"),
        ({"spans.interval": "${nope}"}, "nope"),
        ({"data.batch_size": 0}, "at least 1"),
        ({"model.pooler": "max"}, "attention"),
        ({"spans.methods": ["shap"]}, "lime"),
        ({"model.encoder": "no/such-encoder"}, "no/such-encoder"),
        ({"model.max_tokens": 600}, "--model.max_tokens 158"),
        ({"data.lexicon_file": "words.txt"}, "words.txt"),
        ({"config": "xlmr_multilable"}, "Did you mean xlmr_multilabel?"),
        ({"checkpoints.monitor": "val/macro-f1"}, "val/macro_f1"),
        ({"ckpt_path": "absent.ckpt"}, "absent.ckpt"),
        ({"trainer.precision": "16-mixed"}, "no 16-mixed"),
        ({"trainer.accelerator": "cuda", "trainer.devices": 99}, "CUDA GPUs"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(encoder, capsys, settings, cause):
    assert cause in refusal(capsys, *short_fit("xlmr_multilabel", encoder(), "run", settings))
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trainer:\n  max_epoch: 2\n", "max_epoch"),
        ("model:\n  init_args:\n    poler: mean\n", "poler"),
        ("modle: {pooler: mean}\n", "modle"),
        ("", "key: value"),
        ("trainer:\n max_epochs: 2\n  devices: 1\n", "line 3"),
    ],
)
def test_a_bad_config_file_is_named(encoder, capsys, text, cause):
    Path("own.yaml").write_text(text)
    message = refusal(capsys, *short_fit("xlmr_baseline", encoder(), "run"), "--config=own.yaml")
    assert cause in message
    assert "own.yaml" in message


@pytest.mark.parametrize(
    ("config", "file", "row"),
    [
        ("xlmr_baseline", "codemix-tamil/train_tamil_offensive_binary.tsv", "padam\tmaybe"),
        ("comma_multi_mean", "comma/train_multi.tsv", "C9\tpadam\t(NAG,NGEN)"),
        ("comma_multi_mean", "comma/train_multi.tsv", "C9\tpadam\t(BAD,NGEN,NCOM)"),
    ],
)
def test_a_malformed_or_missing_corpus_file_is_named_and_the_sample_is_no_fallback(
    toy_data, encoder, monkeypatch, capsys, config, file, row
):
    path = Path(shutil.copytree(toy_data, "data"), file)
    monkeypatch.setenv("OFFSPAN_DATA", "data")
    path.write_text(f"{path.read_text()}{row}\n")
    message = refusal(capsys, *short_fit(config, encoder(), "run"))
    assert path.name in message
    assert "323" in message
    path.unlink()
    assert path.name in refusal(capsys, *short_fit(config, encoder(), "run"))
    assert not Path("run").exists()


def test_a_validation_interval_longer_than_the_epoch_is_refused(encoder, capsys):
    arguments = short_fit("xlmr_baseline", encoder(), "run", {"trainer.val_check_interval": 500})
    assert "val_check_interval" in refusal(capsys, *arguments)

from collections import Counter

import pytest

from tests.support.commands import contents, metrics, offspan, on_run, short_fit
from tests.support.toy import COMMA_WORDS
from tests.support.wandb_files import offline_runs

LOGGED = {"wandb.mode": None, "trainer.max_epochs": 2, "trainer.log_every_n_steps": 3}


def test_an_offline_span_run_holds_its_scores_charts_and_comments_once(encoder, tmp_path):
    settings = LOGGED | {"spans.methods": ["ig", "lime"], "spans.lime.samples": 20}
    offspan(*short_fit("xlmr_multilabel", encoder(), tmp_path, settings))
    (run,) = offline_runs(tmp_path)
    steps = run.steps()
    for key in ("loss", "learning_rate", "comments_per_second"):
        assert steps[f"train/{key}"] == [2, 5, 8, 11]
    for key in ("loss", "macro_f1", "char_f1/ig", "char_f1/lime", "char_f1/ig/mark_everything"):
        assert steps[f"val/{key}"] == [5, 11]
    chart = run.tables("val_charts/char_f1_table")[-1]
    systems = Counter(row["system"] for row in chart)
    assert {"ig", "lime", "ig/mark_everything", "ig/random", "ig/lexicon"} <= systems.keys()
    assert set(systems.values()) == {2}
    first, second = run.tables("val_charts/comments")
    assert [row["id"] for row in first] == [row["id"] for row in second]
    assert [row["method"] for row in first] == ["ig", "ig", "lime", "lime"]
    assert all("⟦zork⟧" in row["gold"] or "⟦yuck⟧" in row["gold"] for row in first)
    assert run.config["model"]["init_args"]["encoder"] == encoder()
    assert run.summary["best/val/macro_f1"] == pytest.approx(metrics(tmp_path)["val/macro_f1"])
    assert not [artifact for artifact in run.of_kind("artifact") if artifact.type == "model"]

    offspan(*on_run("test", tmp_path))
    _, tested = offline_runs(tmp_path)
    assert tested.run.run_id == run.run.run_id
    assert len(tested.steps()["test/char_f1/ig"]) == len(tested.tables("test_charts/comments")) == 1


def test_each_task_has_a_confusion_matrix_and_comment_text_can_be_left_out(encoder, tmp_path):
    settings = LOGGED | {"wandb.comments": False, "wandb.artifact": True}
    offspan(*short_fit("comma_multi_attention", encoder(), tmp_path, settings))
    (run,) = offline_runs(tmp_path)
    for task, labels in COMMA_WORDS.items():
        assert len(run.steps()[f"val/micro_f1/{task}"]) == 2
        assert len(run.steps()[f"train/loss/{task}"]) == 4
        _, matrix = run.tables(f"val_charts/confusion_{task}_table")
        assert len(matrix) == len(labels) ** 2
        assert sum(cell["nPredictions"] for cell in matrix) == pytest.approx(1)
    assert not any(b" !!" in content for content in contents(run.path.parent / "files").values())
    (model,) = [artifact for artifact in run.of_kind("artifact") if artifact.type == "model"]
    assert "offspan.json" in {entry.path for entry in model.manifest.contents}


def test_seeds_share_a_group_and_other_recipes_do_not(encoder, tmp_path):
    groups = []
    for name, change in enumerate([{}, {"seed_everything": 2}, {"model.dropout": 0.2}]):
        settings = {"wandb.mode": "offline", "trainer.max_steps": 1} | change
        offspan(*short_fit("xlmr_baseline", encoder(), tmp_path / str(name), settings))
        groups += [run.run.run_group for run in offline_runs(tmp_path / str(name))]
    assert groups[0] == groups[1] != groups[2]

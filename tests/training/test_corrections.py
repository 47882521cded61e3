"""Corrections change what a model says."""

import json
import random
from pathlib import Path

import pytest

import offspan as api
from tests.support.commands import light_fit, metrics, offspan, on_run, refusal, short_fit
from tests.support.tables import read_csv, write_table
from tests.support.toy import NEUTRAL, own_rows

# The first two have a name that training has seen only in insults. The others have a new insult.
CORRECTIONS = {
    "quux hero padam": "ok",
    "semma scene quux": "ok",
    "indha grr padam bro": "insult",
    "first day show grr": "insult",
}


def write_decisions(labels, task="label"):
    rows = ({"text": text, "labels": {task: label}} for text, label in labels.items())
    Path("feedback.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "feedback.jsonl"


def answers(model, texts=CORRECTIONS, task="label"):
    return {result.text: result.labels[task] for result in model.label(list(texts))}


@pytest.fixture(autouse=True)
def _comments(_own_folder):
    named = [(*row[:1], f"{row[1]} quux", "insult", "a") for row in own_rows(12, 0, seed=2)[1:]]
    write_table("comments.csv", [*own_rows(1500), *named])


def test_the_light_model_changes_its_mind_and_a_resume_checks_the_corrections(capsys):
    configs, quiet = ["own_data", "overlays/light"], {"wandb.mode": "disabled"}
    before = api.fit(configs, "comments.csv", run_dir="before", settings=quiet)
    assert not answers(before.model).items() & CORRECTIONS.items()
    settings = quiet | {"data.corrections": [Path(write_decisions(CORRECTIONS))]}
    after = api.fit(configs, "comments.csv", run_dir="after", settings=settings)
    assert answers(after.model) == CORRECTIONS
    assert "now answers as corrected: 4." in " ".join(capsys.readouterr().err.split())
    assert after.test()["test/macro_f1"] > 0.95

    offspan(*on_run("fit", Path("after"), {"ckpt_path": "last"}))
    write_decisions(CORRECTIONS | {"one more": "ok"})
    resume = on_run("fit", Path("after"), {"ckpt_path": "last"})
    assert "training data has changed" in refusal(capsys, *resume)


def test_a_file_of_mistakes_gives_corrections():
    held_out = [*(row[1:3] for row in own_rows(100, seed=1)), *CORRECTIONS.items()]
    data = {"data.train_file": "comments.csv", "data.val_file": write_table("val.csv", held_out)}
    offspan(*light_fit("own_data", "before", data))
    mistakes = {row["text"]: row["label"] for row in read_csv("before/mistakes.csv")}
    assert len(mistakes) >= 2
    data["data.corrections"] = "before/mistakes.csv"
    offspan(*light_fit("own_data", "after", data))
    assert answers(api.load("after/model"), mistakes) == mistakes
    offspan(*on_run("validate", Path("after")))  # The saved config still names both files.


def test_one_wrong_correction_changes_only_its_text_and_many_teach_a_word(capsys):
    rng = random.Random(0)
    taught, new = ([" ".join([*rng.sample(NEUTRAL, 5), "grr"]) for _ in range(40)] for _ in "ab")
    rows = [(text, "insult", True) for text in taught] + [("hero zork", "ok", True)]
    rows += [(row[1], row[2], False) for row in own_rows(100, seed=3)[1:]]
    write_table("fixed.csv", [("text", "label", "changed"), *rows])
    data = {"data.train_file": "comments.csv"}
    offspan(*light_fit("own_data", "before", data))
    offspan(*light_fit("own_data", "after", data | {"data.corrections": "fixed.csv"}))
    said = " ".join(capsys.readouterr().err.split())
    assert (
        "have learnt 40 of the 41 changes. To change its answer for comments like 'hero z" in said
    )
    assert metrics(Path("after"))["run/corrections_learnt"] == pytest.approx(40 / 41)
    before, after = api.load("before/model"), api.load("after/model")
    assert answers(after, ["hero zork"]) == {"hero zork": "ok"}
    others = ["zork", "bro hero zork", "zork padam"]
    old, now = (model.predict_proba(others)["label"] for model in (before, after))
    assert abs(old - now).max() < 0.1
    assert set(answers(after, new).values()) == {"insult"}
    assert set(answers(before, new).values()) == {"ok"}


@pytest.mark.slow
def test_an_encoder_answers_them_though_its_epochs_draw_few_of_the_rows(encoder):
    settings = {
        "data.train_file": "comments.csv",
        "data.corrections": write_decisions(CORRECTIONS),
        "data.epoch_rows": 200,
        "model.ngram_weight": 0,
        "model.part_penalty": None,
        "model.learning_rate": 1e-2,
        "trainer.max_epochs": 10,
        "trainer.check_val_every_n_epoch": 10,
        "spans.val_count": 0,
    }
    offspan(*short_fit("own_data", encoder(), "run", settings))
    model = api.load("run/model")
    assert answers(model) == CORRECTIONS
    assert list(answers(model, ["bro yuck vera", "nalla paatu"]).values()) == ["insult", "ok"]

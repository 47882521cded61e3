"""Corrections change what a model says."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import offspan as api
from offspan.datamodules.sampling import TrainingOrder
from tests.support.commands import light_fit, metrics, offspan, on_run, refusal, short_fit
from tests.support.tables import read_csv, write_table
from tests.support.toy import own_rows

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
    assert "agrees with 4 of 4 corrections" in capsys.readouterr().err
    assert after.test()["test/macro_f1"] > 0.95

    offspan(*on_run("fit", Path("after"), {"ckpt_path": "last"}))
    write_decisions(CORRECTIONS | {"one more": "ok"})
    resume = on_run("fit", Path("after"), {"ckpt_path": "last"})
    assert "training data has changed" in refusal(capsys, *resume)


def test_a_file_of_mistakes_teaches_as_a_second_training_file():
    held_out = [*(row[1:3] for row in own_rows(100, seed=1)), *CORRECTIONS.items()]
    data = {"data.train_file": "comments.csv", "data.val_file": write_table("val.csv", held_out)}
    offspan(*light_fit("own_data", "before", data))
    mistakes = {row["text"]: row["label"] for row in read_csv("before/mistakes.csv")}
    assert len(mistakes) >= 2
    data["data.train_file"] = ["comments.csv", "before/mistakes.csv"]
    offspan(*light_fit("own_data", "after", data))
    assert answers(api.load("after/model"), mistakes) == mistakes
    offspan(*on_run("validate", Path("after")))  # The saved config still names both files.


def test_a_correction_that_the_data_outweighs_is_named(capsys):
    corrections = write_decisions({"zork": "insult", "hero zork padam": "ok"})
    data = {"data.train_file": "comments.csv", "data.corrections": corrections}
    offspan(*light_fit("own_data", "run", data))
    assert "such as 'hero zork padam'" in " ".join(capsys.readouterr().err.split())
    assert metrics(Path("run"))["run/corrections_learnt"] == 0.5


@pytest.mark.slow
def test_an_encoder_learns_them_in_epochs_that_draw_few_of_the_rows(encoder):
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
    assert metrics(Path("run"))["run/corrections_learnt"] == 1
    assert list(answers(model, ["bro yuck vera", "nalla paatu"]).values()) == ["insult", "ok"]


@pytest.mark.parametrize("shares", [None, np.full(90, 1 / 90)])
def test_every_epoch_has_the_last_rows_on_top_of_those_it_draws(shares):
    order = TrainingOrder(np.arange(100), 8, epoch_rows=20, seed=0, shares=shares, always=10)
    for epoch in range(6):
        rows = np.sort(np.concatenate(batches := order.batches(epoch)))
        assert (len(batches), rows[20:].tolist()) == (len(order), list(range(90, 100)))
        assert rows[19] < 90
    assert len(replace(order, always=0)) == 3


@pytest.mark.slow
@pytest.mark.corpora
def test_the_worst_mistakes_on_the_tamil_corpus_are_put_right():
    quickly = {"spans.val_count": 0}
    offspan(*light_fit("spans_zero_shot", "before", quickly))
    worst = {row["text"]: row["offensive"] for row in read_csv("before/mistakes.csv")[:43]}
    corrections = {"data.corrections": write_decisions(worst, "offensive")}
    offspan(*light_fit("spans_zero_shot", "after", quickly | corrections))
    found = answers(api.load("after/model"), worst, "offensive")
    assert len(found.items() & worst.items()) >= 0.8 * len(worst)

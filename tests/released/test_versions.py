"""What each format version saved must open in every release. Never regenerate `version_*/`."""

import json
import os
import shutil
from pathlib import Path

import pytest

from offspan import load
from offspan.explain.protocols import WordScores
from offspan.text.words import split_words
from offspan.training.questions import Questions
from offspan.training.teachers import ABUSE, ChatTeacher
from tests.released import data_of_runs
from tests.support.commands import checkpoint, metrics, offspan, on_run, refusal
from tests.support.released import (
    copy_training_files,
    expected_of,
    saved,
    write_model_folder,
    write_run,
)

TEXT = "semma, zork padam! https://example.org மொக்கை"


@pytest.mark.parametrize(
    ("version", "method"), [(1, "ig"), (1, "lime"), (1, "occlusion"), (2, "token")]
)
def test_a_model_folder_gives_the_same_answers(version, method):
    expected = expected_of(version, method)
    (result,) = load(write_model_folder(version), "cpu").explain(TEXT, method, all_spans=True)
    assert result.labels == expected["labels"]
    for task, scores in expected["scores"].items():
        assert result.scores[task] == pytest.approx(scores, abs=1e-4)
    assert [[span.task, span.text] for span in result.spans] == expected["spans"]


@pytest.mark.parametrize(
    ("version", "method"),
    [
        ("3", "token"),
        ("3", "ig"),
        ("3/light", "token"),
        ("3/light", "ig"),
        ("3/onnx", "token"),
        ("3/transformers", "alone"),
        ("4", "token"),
        ("4/light", "token"),
        ("4/light", "ig"),
    ],
)
def test_each_backends_folder_gives_the_same_answers(version, method):
    model = load(write_model_folder(version), "cpu")
    for expected in expected_of(version, method):
        (result,) = model.explain(expected["text"], method, all_spans=True, words=True)
        assert result.labels == expected["labels"]
        if version.startswith("4"):  # The older files do not record this.
            assert result.decided_by == expected.get("decided_by")
        assert result.unknown_script == expected.get("unknown_script", False)
        for task, scores in expected["scores"].items():
            assert result.scores[task] == pytest.approx(scores, abs=1e-4)
        assert [[span.task, span.text] for span in result.spans] == expected["spans"]
        for word, (text, scores) in zip(result.words, expected["words"], strict=True):
            assert result.text[word.start : word.end] == text
            assert word.scores == pytest.approx(scores, abs=1e-4)


def test_a_folder_knows_its_training_texts_and_its_sources():
    model = load(write_model_folder("4/light"))
    assert model.has_trained_on(["Saaptiya da", "saaptiya di"]).tolist() == [True, False]
    assert [source.model_labelled for source in model.steering.card.sources] == [True, None]


def test_a_teachers_answers_are_read_back():
    teacher = ChatTeacher("http://127.0.0.1:8080/v1", "big", "No zork.", [ABUSE])
    questions = Questions(Path(shutil.copy(saved(4) / "answers.jsonl", ".")), teacher, budget=60)
    assert (questions.left, len(questions.sample)) == (10, 5)
    for comment in questions.asked.values():
        assert ("zork" in comment.text) <= (comment.labels == {"label": "abusive"})
    assert set(questions.outcomes.values()) == {"labelled"}


def test_a_list_of_format_3_keeps_the_word_that_a_disguised_term_replaced():
    file = write_model_folder("3/light") / "offspan.json"
    settings = json.loads(file.read_bytes())
    settings["steering"]["always_flag"] = {"offensive": ["z0rk", "kkk"]}
    file.write_text(json.dumps(settings))
    results = load(file.parent).label(["zork", "z0rk", "KKK", "kk"])
    assert [bool(result.decided_by) for result in results] == [True, True, True, False]


def test_a_token_head_gives_the_same_word_scores():
    (result,) = load(write_model_folder(2), "cpu").explain(TEXT, words=True)
    for word, scores in zip(result.words, expected_of(2, "token")["words"], strict=True):
        assert word.scores == pytest.approx(scores, abs=1e-4)


def test_a_learned_decoder_gives_the_same_probabilities():
    # No public function shows these, and the spans alone would hide a small change.
    expected, model = expected_of(2, "token"), load(write_model_folder(2), "cpu")
    scores = WordScores(tuple(each["mood"] for each in expected["words"]), "log_odds")
    decoder = model.methods.choose().calibrated["mood"]
    assert decoder.probabilities(split_words(TEXT), scores) == pytest.approx(expected["learned"])


@pytest.mark.parametrize(
    ("version", "key"),
    [(1, "val/threshold/gender"), (2, "val/char_f1/token"), (3, "val/char_f1/token")],
)
def test_a_saved_config_trains(encoder, version, key):
    config = shutil.copy(saved(version) / "config.yaml", ".")
    offspan("fit", f"--config={config}", f"--model.encoder={encoder()}", "--run_dir=run")
    assert key in metrics(Path("run"))


def test_a_saved_light_config_trains():
    config = shutil.copy(saved("3/light") / "config.yaml", ".")
    offspan("fit", f"--config={config}", "--run_dir=run")
    assert load("run/model").label("semma mokka padam da loosu")[0].labels == {"offensive": "OFF"}


def test_a_saved_config_trains_on_its_sources_and_saved_feedback():
    copy_training_files(4)
    config = shutil.copy(saved("4/light") / "config.yaml", ".")
    offspan("fit", f"--config={config}", "--run_dir=run")
    model = load("run/model")
    abusive, outvoted = model.explain(["😀 blarg hero", "bro zork story"])
    assert [span.text for span in abusive.spans] == ["blarg"]
    assert (outvoted.labels, outvoted.decided_by) == (
        {"offensive": "NOT"},
        {"offensive": "correction"},
    )
    assert model.has_trained_on(["saaptiya da"]).all()


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        (1, {"test/loss": 2.63453, "test/macro_f1": 0.23014, "test/threshold/gender": 0.35143}),
        (2, {"test/loss": 0.69401, "test/macro_f1": 0.48326, "test/threshold/offensive": 0.54176}),
        (3, {"test/loss": 0.69403, "test/macro_f1": 0.32432, "test/threshold/offensive": 0.45171}),
        ("3/light", {"test/loss": 0.71401, "test/macro_f1": 0.57983}),
        (4, {"test/loss": 0.69376, "test/macro_f1": 0.32432, "test/threshold/offensive": 0.41001}),
        ("4/light", {"test/loss": 0.71103, "test/threshold/offensive": 0.45646}),
    ],
)
def test_a_checkpoint_gives_the_same_scores(version, expected):
    offspan(*on_run("test", run := write_run(version)))
    assert {key: metrics(run)[key] for key in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_checkpoint_resumes(version):
    run = write_run(version)
    offspan(*on_run("fit", run, {"ckpt_path": "last", "trainer.max_epochs": 2}))
    last = checkpoint(run)
    assert (metrics(run)["run/first_step"], last["global_step"]) == (6, 12)
    assert last["optimizer_states"][0]["state"][0]["step"] == 12
    assert last["lr_schedulers"][0]["last_epoch"] == 12
    (result,) = load(run / "model", "cpu").explain(TEXT, all_spans=True)
    assert result.labels.keys() == last["offspan"]["labels"].keys()


@pytest.mark.parametrize(("version", "loss"), [("3/light", 0.71401), ("4/light", 0.71103)])
def test_a_light_checkpoint_resumes_and_saves_its_model(version, loss):
    run = write_run(version)
    offspan(*on_run("fit", run, {"ckpt_path": "last"}))
    offspan(*on_run("test", run))
    assert metrics(run)["test/loss"] == pytest.approx(loss, abs=1e-4)
    assert load(run / "model").label(TEXT)[0].labels.keys() == {"offensive"}


@pytest.mark.parametrize("name", data_of_runs.ARGUMENTS)
def test_a_resume_accepts_the_data_that_a_released_run_started_with(encoder, capsys, name):
    data_of_runs.write_files()
    fit = ["fit", *data_of_runs.ARGUMENTS[name].split(), f"--model.encoder={encoder()}"]
    fit += ["--spans.val_count=0", "--wandb.mode=disabled", "--run_dir=run", "--ckpt_path=last"]
    offspan(*fit, "--trainer.max_steps=1")
    digests = json.loads((saved(3) / "digests.json").read_text())[name]
    inputs = Path("run/inputs.json")
    inputs.write_text(json.dumps(json.loads(inputs.read_text()) | {"digests": digests}))
    offspan(*fit, "--trainer.max_steps=2")
    assert ("in another way" in capsys.readouterr().err) == (name == "later file")
    assert checkpoint(Path("run"))["global_step"] == 2


def test_a_released_run_resumes_with_data_that_is_now_read_otherwise(encoder, capsys):
    data_of_runs.write_files()
    fit = ["fit", *data_of_runs.ARGUMENTS["labels"].split(), f"--model.encoder={encoder()}"]
    fit += ["--spans.val_count=0", "--wandb.mode=disabled", "--run_dir=run", "--ckpt_path=last"]
    offspan(*fit, "--trainer.max_steps=1")
    inputs = Path("run/inputs.json")
    inputs.write_text(json.dumps({"configs": ["own_data"], "digests": {"train": "as read then"}}))
    started, fit = inputs.stat().st_mtime, [*fit, "--trainer.max_steps=2"]
    os.utime("labels.csv", (started + 5, started + 5))
    assert "training data has changed" in refusal(capsys, *fit)
    os.utime("labels.csv", (started - 5, started - 5))
    other = shutil.copy2("labels.csv", "other.csv")
    assert "training data has changed" in refusal(capsys, *fit, f"--data.train_file={other}")
    offspan(*fit)
    assert "in another way" in capsys.readouterr().err
    assert checkpoint(Path("run"))["global_step"] == 2

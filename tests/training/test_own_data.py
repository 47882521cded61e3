import json
from pathlib import Path

import pytest

from offspan import load
from tests.support.commands import metrics, offspan, on_run, refusal, scores, short_fit, spawn
from tests.support.tables import read_csv, write_table
from tests.support.toy import own_rows

LEARNS = {"model.learning_rate": 1e-2, "data.epoch_rows": None, "trainer.max_epochs": 3}


def fit(encoder, rows, settings=(), config="own_data"):
    files = {"data.train_file": write_table("train.xlsx", rows)}
    offspan(*short_fit(config, encoder(), "run", files | dict(settings)))
    return Path("run").resolve()


def test_a_rare_label_is_learnt_and_the_model_scores_as_the_run_said(encoder, capsys, monkeypatch):
    test = write_table("test.csv", own_rows(200, seed=1)).resolve()
    run = fit(encoder, own_rows(1000, abusive_share=0.03), LEARNS | {"data.test_file": "test.csv"})
    printed = capsys.readouterr()
    assert "text in 'comment'; labels in 'label'; id in 'id'" in printed.err
    assert "majority precision" in " ".join(printed.out.split())
    monkeypatch.chdir(run)  # the saved config must find its files from anywhere
    offspan(*on_run("test", run))
    assert metrics(run)["test/macro_f1"] > 0.9 > 0.5 > metrics(run)["test/macro_f1/majority"]
    assert load(run / "model").tasks[0].threshold == pytest.approx(
        scores(run)["val/threshold/label"]
    )
    offspan("label", run / "model", test, "--output", "out.csv")
    capsys.readouterr()
    offspan("score", test, "out.csv", "--json")
    assert json.loads(capsys.readouterr().out)["macro_f1"] == pytest.approx(
        metrics(run)["test/macro_f1"]
    )


@pytest.mark.parametrize("rate", [0, 0.25])
def test_the_saved_model_keeps_the_false_alarm_rate_of_its_best_validation(encoder, rate):
    val = own_rows(100, seed=1)
    settings = {"data.val_file": write_table("val.csv", val), "model.false_alarm_rate": rate}
    run = fit(
        encoder, own_rows(), settings | {"trainer.max_epochs": 3, "model.learning_rate": 1e-4}
    )
    results = load(run / "model").label([row[1] for row in val if row[2] == "ok"])
    alarms = sum(result.labels["label"] == "insult" for result in results)
    assert alarms == int(rate * len(results))
    assert metrics(run)["val/false_alarm_rate/label"] == pytest.approx(alarms / len(results))


def test_a_papers_config_trains_on_own_files_and_keeps_the_likeliest_label(encoder):
    Path("words.txt").write_text("zork\n")
    run = fit(encoder, own_rows(), {"data.lexicon_file": "words.txt"}, "xlmr_multilabel")
    (task,) = load(run / "model").tasks
    assert (task.labels, task.threshold) == (("ok", "insult"), None)
    offspan(*on_run("predict", run))
    assert (run / "pred_test.jsonl").is_file()


def test_the_mistakes_file_finds_wrong_labels_and_corrects_them(encoder):
    rows = [
        ("comment", "label"),
        ("= zork padam", "ok"),
        *(r[1:3] for r in own_rows(50, seed=1)[1:]),
    ]
    run = fit(encoder, own_rows(), LEARNS | {"data.val_file": write_table("val.csv", rows)})
    worst = read_csv(run / "mistakes.csv")[0]
    assert (worst["text"], worst["label"]) == ("'= zork padam", "ok")
    write_table("fixed.csv", [worst.keys(), (worst | {"label": "insult"}).values()])
    files = {"data.train_file": "val.csv", "data.corrections": "fixed.csv"}
    offspan(*short_fit("own_data", encoder(), "again", files))
    (result,) = load("again/model").label("= zork padam")
    assert (result.labels, result.decided_by) == ({"label": "insult"}, {"label": "correction"})


def test_labels_on_the_command_line_stay_as_typed_and_survive_the_saved_config(encoder):
    rows = [("text", "a/b", "OFF")]
    rows += [
        (f"c {n}", ["no", "OFF", "010", "odd"][n % 4], ["x", "y", ""][n % 3]) for n in range(99)
    ]
    settings = {"data.label_map": "{OFF: yes, odd: null}", "data.clean_labels": "[no, 010]"}
    run = fit(encoder, rows, settings | {"data.label_columns": "[2, OFF]"})
    first, second = load(run / "model").tasks
    assert (first.name, first.labels, first.clean) == ("a_b", ("010", "no", "yes"), ("010", "no"))
    assert (second.name, second.clean, second.threshold) == ("off", (), None)
    offspan(*on_run("test", run))
    assert "test/macro_f1/off" in metrics(run)
    assert {key.split("/")[2] for key in metrics(run) if "clean_marked" in key} == {"a_b"}


def test_a_span_file_alone_trains_and_its_spans_are_scored(encoder):
    rows = [("text", "spans")]
    for _, text, *_ in own_rows()[1:]:
        starts = [text.index(word) for word in ("zork", "yuck") if word in text]
        rows.append((text, str([[start, start + 4] for start in starts])))
    settings = {"data.span_file": write_table("spans.csv", rows), "spans.val_count": 20}
    offspan(*short_fit("own_data", encoder(), "run", LEARNS | settings | {"spans.ig.steps": 20}))
    assert metrics(Path("run"))["val/char_f1/ig"] > 0.9


def test_a_bad_file_is_refused_before_the_encoder_is_looked_for(capsys):
    arguments = short_fit("own_data", "no/such-encoder", "run")
    assert "--data.train_file" in refusal(capsys, *arguments)
    write_table("one.csv", own_rows(abusive_share=0))
    assert "only the label 'ok'" in refusal(capsys, *arguments, "--data.train_file=one.csv")
    assert not Path("run").exists()


@pytest.mark.slow
def test_two_processes_fit_the_threshold_of_one(encoder, tmp_path):
    settings = {"data.train_file": write_table("t.csv", own_rows()), "model.dropout": 0}
    one, two = tmp_path / "one", tmp_path / "two"
    offspan(*short_fit("own_data", encoder(dropout=0), one, settings))
    spawn([*short_fit("own_data", encoder(dropout=0), two, settings), "--config=overlays/ddp"])
    assert "val/threshold/label" in scores(one)
    assert scores(two) == pytest.approx(scores(one), abs=1e-3)
    ids = [[row["id"] for row in read_csv(run / "mistakes.csv")] for run in (one, two)]
    assert sorted(ids[0]) == sorted(ids[1])


def test_an_encoder_whose_tokenizer_gives_no_offsets_trains_and_marks(encoder):
    run = fit(lambda: encoder("no_offsets"), own_rows(100))
    model = load(run / "model")
    assert not model.classifier.tokenizer.pretrained.is_fast
    (result,) = model.explain("bro மொக்கை", all_spans=True, words=True)
    assert [(word.start, word.end) for word in result.words] == [(0, 3), (4, 10)]


def test_fit_and_calibrate_take_the_flags_for_annotations(encoder, capsys):
    rows = [("text", "share", "spans")]
    for _, text, label, _ in own_rows(120)[1:]:
        spans = [[0, 3, "insult" if label == "insult" else "praise"]]
        share = 0.8 if label == "insult" else 0.2
        rows += [(text, share, spans), (text, share, spans), (text, 1 - share, [[4, 6, "insult"]])]
    path = write_table("votes.jsonl", rows)
    flags = ["annotators=vote", "span_types=[insult]", "label_cutoff=0.5"]
    arguments = short_fit(
        "own_data", encoder(), "run", {"data.train_file": path, "data.span_file": path}
    )
    offspan(*arguments, *(f"--data.{flag}" for flag in flags))
    assert load("run/model").tasks[0].labels == ("0", "1")
    trained = capsys.readouterr().err
    offspan("calibrate", "run/model", path, "--output=new", *(f"--{flag}" for flag in flags[:2]))
    for said in (trained, capsys.readouterr().err):
        assert "decided by the majority" in said
        assert "left out for their type: praise" in said

"""A model answers corrected texts from its table, and knows what it has trained on."""

import json
import pickle
import shutil
from pathlib import Path
from unicodedata import normalize

import pyarrow as pa
import pytest

import offspan
from offspan.inference.known_texts import CorrectionTable, TrainingTexts
from offspan.inference.steering import Steering
from offspan.predictor import Predictor
from offspan.schema import Comment, Span
from tests.inference.test_steering import labelled
from tests.support.commands import light_fit
from tests.support.commands import offspan as command
from tests.support.servers import serving
from tests.support.toy import write_span_file

LONG = "zork " + "nalla paatu bro " * 200
CORRECTIONS = [
    {"text": "zork yuck", "labels": {"offensive": "NOT"}},
    {"text": "semma café hero", "labels": {"offensive": "OFF"}, "spans": {"offensive": [[6, 15]]}},
    {"text": "nalla paatu", "labels": {"offensive": "OFF"}},
    {"text": LONG, "labels": {"offensive": "NOT"}},
]
TEXTS = ["Zork  yuck", normalize("NFD", " SEMMA  CAFÉ\t hero"), "nalla paatu", LONG, "zork yuck da"]
LABELS = ["NOT", "OFF", "OFF", "NOT", "OFF"]
DECIDERS = [*[{"offensive": "correction"}] * 4, None]


@pytest.fixture(scope="module")
def folder(made_once):
    def fit(run):
        file = run.with_suffix(".jsonl")
        file.write_text("".join(json.dumps(row) + "\n" for row in CORRECTIONS))
        command(*light_fit("spans_zero_shot", run, {"data.corrections": str(file)}))

    return made_once("corrected", fit) / "model"


@pytest.fixture(scope="module")
def model(folder):
    return offspan.load(folder)


def check(results):
    assert [result.labels["offensive"] for result in results] == LABELS
    assert [result.decided_by for result in results] == DECIDERS
    assert [result.scores["offensive"]["OFF"] for result in results[:4]] == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "options", [{}, {"words": True}, {"method": "alone"}, {"all_spans": True}, {"threshold": 0}]
)
def test_a_corrected_text_gets_its_label_and_the_moderators_spans(model, options):
    check(results := model.explain(TEXTS, **options))
    cleared, marked, unmarked, *_ = results
    assert bool(cleared.spans) == ("all_spans" in options)
    assert [(s.text, s.score) for s in marked.spans] == [(normalize("NFD", "CAFÉ\t hero"), 1)]
    weights = Predictor(model.classifier, model.methods)
    assert (
        unmarked.spans == weights.explain("nalla paatu", **options | {"all_spans": True})[0].spans
    )


def test_every_other_way_to_ask_agrees(model):
    check(model.label(TEXTS))
    assert model.predict_proba(TEXTS)["offensive"][:4].tolist() == [[1, 0], [0, 1], [0, 1], [1, 0]]
    table = model.explain_table(pa.table({"text": TEXTS})).to_pydict()
    assert table["predicted_offensive"] == LABELS
    assert table["decided_by_offensive"] == [*["correction"] * 4, None]
    with serving(model) as client:
        for route in ("label", "explain"):
            results = client.post(f"/v1/{route}", json={"texts": TEXTS}).json()["results"]
            assert [result.get("decided_by") for result in results] == DECIDERS


def test_a_correction_outranks_both_lists(model):
    check(
        model.explain(TEXTS[:4], always_flag=["zork"], never_flag=["nalla paatu"])
        + model.label(TEXTS[4:])
    )


def test_both_tables_are_kept_and_hold_no_text(model, folder):
    tuned = offspan.tune(model, labelled(), false_alarm_rate=0.2, replace_lists=True)
    offspan.calibrate(tuned, write_span_file(Path("s.csv"), 30)).save("saved")
    for each in (offspan.load("saved"), pickle.loads(pickle.dumps(tuned))):
        check(each.label(TEXTS))
        assert each.has_trained_on(TEXTS).tolist() == [True, True, True, True, False]
    assert not any(b"paatu" in file.read_bytes() for file in folder.iterdir())
    assert Predictor(model.classifier, model.methods).fingerprint != model.fingerprint


@pytest.mark.slow
def test_an_encoder_keeps_both_tables_when_it_is_exported(untrained):
    table = CorrectionTable.of([Comment("", "hero", {"offensive": "OFF"})])
    steering = Steering(corrections=table, training_texts=TrainingTexts.of(["hero"]))
    offspan.export(Predictor(untrained(), steering=steering), "exported")
    exported = offspan.load("exported")
    assert exported.explain("Hero", "alone")[0].decided_by == {"offensive": "correction"}
    assert exported.has_trained_on(["Hero", "bro"]).tolist() == [True, False]


def test_a_correction_decides_only_its_tasks_and_spans_imply_abuse(light):
    plain = offspan.load(light("comma_best") / "model")
    table = CorrectionTable.of([Comment("", "hero quux", spans={"aggression": (Span(0, 4),)})])
    model = Predictor(plain.classifier, plain.methods, steering=Steering(corrections=table))
    (result,) = model.explain("hero quux")
    assert result.decided_by == {"aggression": "correction"}
    assert (result.labels["aggression"] in ("CAG", "OAG"), result.labels["gender"]) == (True, "GEN")
    assert {(s.task, s.text) for s in result.spans} == {("aggression", "hero"), ("gender", "quux")}


def test_scoring_corrected_answers_gets_a_warning(model, caplog):
    gold = [Comment("", text, {"offensive": x}) for text, x in zip(TEXTS, LABELS, strict=True)]
    offspan.score(gold, model.label(TEXTS))
    assert "a moderator's correction gave: 4. They flatter" in caplog.text


def test_tune_and_audit_leave_out_training_rows_wherever_the_model_lies(folder, toy_data, caplog):
    shutil.copytree(folder, "copy")
    lines = (
        (toy_data / "codemix-tamil" / "train_tamil_offensive_binary.tsv").read_text().split("\n")
    )
    seen = [
        Comment("", x[:-2].upper(), {"offensive": ("NOT", "OFF")[int(x[-1])]}) for x in lines[1:101]
    ]
    new = labelled()
    expected = offspan.tune("copy", new).report
    assert offspan.tune("copy", seen + new).report == expected
    assert "has trained on, and that are left out: 100 of 400" in caplog.text
    assert offspan.audit("copy", seen + new, sample=30).report["comments"] == 300
    with pytest.raises(offspan.OffspanError, match="has trained on every comment"):
        offspan.tune("copy", seen)


def test_the_record_of_many_training_texts_is_small_and_seldom_mistaken():
    texts = [f"comment {n}" for n in range(200_000)]
    stored = TrainingTexts.of(texts).to_bytes()
    known = TrainingTexts.from_bytes(stored)
    assert len(stored) < 450_000
    assert known.holds(texts[::50]).all()
    assert known.holds(f"other {n}" for n in range(20_000)).sum() <= 5


@pytest.mark.parametrize("entry", [["spam"], ["OFF", [0, 10**12]], ["OFF", [1]], 7, "hashes"])
def test_a_damaged_table_is_refused(folder, entry):
    shutil.copytree(folder, "copy")
    settings = json.loads(Path("copy/offspan.json").read_text())
    if entry == "hashes":
        Path("copy/training_texts.bin").write_bytes(b"x")
    else:
        settings["steering"]["corrections"]["00"] = {"offensive": entry}
    Path("copy/offspan.json").write_text(json.dumps(settings))
    with pytest.raises(offspan.OffspanError, match="damaged"):
        offspan.load("copy")

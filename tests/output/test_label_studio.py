import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from offspan import load
from offspan.output.label_studio import labelling_config
from offspan.reading.annotations import AnnotationReader
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_comment_table
from offspan.reading.labels import LabelRules
from offspan.schema import Task
from offspan.tables import open_table_file
from tests.support.annotations import labels_of
from tests.support.commands import light_fit, offspan, refusal
from tests.support.label_studio import write_export
from tests.support.tables import write_table
from tests.support.toy import own_rows


@pytest.fixture
def model(light):
    return light("spans_supervised") / "model"


def tasks_of(model, rows, *flags, command="explain"):
    write_table("in.csv", rows)
    offspan(command, model, "in.csv", "--format=label-studio", "--output=tasks.json", *flags)
    return json.loads(Path("tasks.json").read_text())


def values(task):
    return [item["value"] for item in task["predictions"][0]["result"]]


@pytest.mark.parametrize(("offsets", "start"), [("code-points", 2), ("utf-16", 3)])
def test_a_task_has_the_text_and_the_models_answers(model, offsets, start):
    rows = [("id", "comment", "site"), ("a", "😀 zork", "x")]
    (task,) = tasks_of(model, rows, f"--offsets={offsets}")
    assert task.keys() == {"data", "predictions"}
    assert task["data"] == {"id": "a", "text": "😀 zork"}
    assert values(task) == [
        {"choices": ["OFF"]},
        {"start": start, "end": start + 4, "text": "zork", "labels": ["offensive"]},
    ]
    score = load(model).label("😀 zork")[0].scores["offensive"]["OFF"]
    assert task["predictions"][0]["score"] == pytest.approx(score)


def test_other_columns_are_kept_on_request(model):
    (task,) = tasks_of(model, [("id", "text", "error"), ("a", "b", "c")], "--keep_columns")
    assert task["data"] == {"id": "a", "text": "b", "input_error": "c"}


@pytest.mark.parametrize("command", ["label", "explain"])
def test_the_config_has_a_place_for_every_answer(light, command):
    rows = [("text",), ("grr quux padam xyzzy",), ("padam",)]
    tasks = tasks_of(light("comma_best") / "model", rows, command=command)
    tags = {tag.get("name"): tag for tag in ElementTree.parse("tasks.config.xml").iter()}
    items = [item for task in tasks for item in task["predictions"][0]["result"]]
    assert {item["from_name"] for item in items} == tags.keys() - {None, "comment-text"}
    for item in items:
        tag = tags[item["from_name"]]
        assert (tag.tag.lower(), tag.get("toName")) == (item["type"], item["to_name"])
        assert tags[item["to_name"]].get("value") == "$text"
        assert set(item["value"][item["type"]]) <= {choice.get("value") for choice in tag}


def test_labels_stay_text_in_the_config():
    labels = ('"/><Image', "a & b")
    view = ElementTree.fromstring(labelling_config([Task("t", labels, labels[:1])]))
    assert tuple(choice.get("value") for choice in view.iter("Choice")) == labels


def test_standard_output_gets_the_tasks_and_a_note_on_the_config(model, capsys):
    offspan("label", model, "--text=zork", "--format=label-studio")
    printed = capsys.readouterr()
    assert values(*json.loads(printed.out)) == [{"choices": ["OFF"]}]
    assert "--output NAME.json" in printed.err


def test_a_bad_row_is_a_task_with_its_error(model, capsys):
    Path("in.jsonl").write_text('{"text": 3}\n{"text": "zork"}\n')
    refusal(capsys, "label", model, "in.jsonl", "--format=label-studio", "--output=tasks.json")
    bad, good = json.loads(Path("tasks.json").read_text())
    assert "row 1" in bad["data"]["error"]
    assert (len(bad["predictions"]), len(good["predictions"])) == (0, 1)


def test_only_reviewed_tasks_come_back_with_labels(model):
    tasks = tasks_of(model, [("text",), ("zork",), ("padam",), ("yuck",)])
    values(tasks[1])[0]["choices"] = ["OFF"]
    expected = {"zork": {"offensive": "OFF"}, "padam": {"offensive": "OFF"}, "yuck": {}}
    assert labels_of(write_export(tasks, reviewed=2)) == expected


@pytest.mark.parametrize("file", ["tasks.json", "export.json"])
def test_predictions_alone_teach_nothing(model, capsys, file):
    write_export(tasks_of(model, [row[:2] for row in own_rows(60)]), reviewed=0)
    for command in (
        light_fit("own_data", "a", {"data.train_file": file}),
        light_fit("own_data", "b", {"data.span_file": file}),
        ["calibrate", model, file, "--output=c"],
        ["tune", model, file, "--output=d"],
    ):
        message = refusal(capsys, *command)
        assert ("Nobody has annotated" if file == "tasks.json" else file) in message


def test_the_export_trains_tunes_and_calibrates(model, capsys):
    write_export(tasks_of(model, [row[:2] for row in own_rows(200)]), reviewed=150)
    files = {"data.train_file": "export.json", "data.span_file": "export.json"}
    offspan(*light_fit("own_data", "run", files))
    (result,) = load("run/model").explain("semma zork padam")
    assert (result.labels, result.spans[0].text) == ({"offensive": "OFF"}, "zork")
    for command in ("calibrate", "tune"):
        capsys.readouterr()
        offspan(command, model, "export.json", f"--output={command}", "--json")
        printed = capsys.readouterr()
        # The toy comments have few words, so `tune` leaves out some that the model has trained on.
        left_out = sum(map(int, re.findall(r"left out: (\d+) of 150", printed.err)))
        assert f'"comments": {150 - left_out}' in printed.out


def test_each_span_returns_to_its_own_task(light):
    model = light("comma_best") / "model"
    rows = [(f"quux {row[1]} xyzzy",) for row in own_rows(30, abusive_share=0)[1:]]
    tasks = tasks_of(model, [("text",), *rows])
    table = read_comment_table(open_table_file(write_export(tasks, reviewed=30)), Layout())
    for name in ("gender", "communal"):
        (file,) = AnnotationReader(LabelRules()).spans([table], name)
        for comment, task in zip(file.comments, tasks, strict=True):
            given = [(v["start"], v["end"]) for v in values(task) if v.get("labels") == [name]]
            assert given
            assert [(span.start, span.end) for span in comment.spans[name]] == given

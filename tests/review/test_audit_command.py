"""`offspan audit` and `offspan.audit`, on real models of every kind."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from offspan import Comment, OffspanError, audit, export, load
from tests.inference.test_exporting import their_classifier
from tests.released.test_versions import write_model_folder
from tests.support.commands import offspan, refusal
from tests.support.tables import FORMATS, write_table
from tests.support.toy import own_rows
from tests.test_docs import blocks

ROWS = own_rows(120, seed=3)
TEXTS = [row[1] for row in ROWS[1:]]
ABUSIVE = sum(row[2] == "insult" for row in ROWS)


@pytest.fixture
def model(light):
    write_table("gold.csv", ROWS)
    Path("names.txt").write_text("hero\nbro\nzork\n")
    return light("spans_zero_shot") / "model"


@pytest.fixture
def printed(capsys):
    def run(*arguments):
        capsys.readouterr()
        offspan("audit", *arguments, "--json", "--sample=30")
        return json.loads(capsys.readouterr().out)

    return run


def test_the_command_writes_a_page_and_python_gives_the_same(model, printed, capsys):
    report = printed(model, "gold.csv", "--terms=names.txt")
    assert not Path("audit.html").exists()
    found = audit(model, "gold.csv", terms=["hero", "bro", "zork"], sample=30)
    assert found.report == report
    assert report["model"] == load(model).fingerprint
    recall = report["tasks"]["offensive"]["quality"]["scores"]["model"]["recall"]
    assert (recall["count"], recall["total"]) == (ABUSIVE, ABUSIVE)
    found.save("python.html")
    offspan("audit", model, "gold.csv", "--terms=names.txt", "--sample=30")
    assert Path("audit.html").read_text() == Path("python.html").read_text()
    assert (
        "Warning  Names and identity terms. Flagged on their own: zork." in capsys.readouterr().out
    )


def test_every_format_and_comments_in_memory_give_the_same_figures(model):
    comments = [Comment(row[0], row[1], {"rude": row[2]}) for row in ROWS[1:]]
    sources = [comments, *(write_table(f"gold.{suffix}", ROWS) for suffix in FORMATS)]
    first, *others = (audit(model, each, sample=30).report["tasks"] for each in sources)
    assert others == [first] * len(FORMATS)


@pytest.mark.parametrize("name", ["new.txt", "new.csv", "new.jsonl"])
def test_two_models_are_compared_without_labels(model, printed, name):
    if name == "new.txt":
        Path(name).write_text("\n".join(TEXTS))
    else:
        write_table(name, [("text", "author"), *((text, "ravi") for text in TEXTS)])
    load(model, threshold=0).save("old")
    (task,) = printed(model, name, "--against=old", "--output=page.html")["tasks"].values()
    assert (task["quality"], task["against"]["newly_flagged"]["examples"]) == (None, [])
    lost = task["against"]["no_longer_flagged"]
    assert (lost["comments"]["count"], lost["abusive"]) == (len(TEXTS) - ABUSIVE, None)
    assert lost["examples"][0]["text"] in Path("page.html").read_text()
    reverse = audit("old", TEXTS, against=model).report["tasks"]["offensive"]["against"]
    assert reverse["newly_flagged"]["comments"] == lost["comments"]


def test_with_labels_a_worse_model_gets_a_warning(model, printed):
    (task,) = printed(model, "gold.csv", "--threshold=0", f"--against={model}")["tasks"].values()
    assert task["against"]["newly_flagged"]["abusive"]["value"] == 0
    assert (task["checks"][-1]["name"], task["checks"][-1]["outcome"]) == ("against", "warn")


@pytest.mark.parametrize("label", ["ok", "OFF"])
def test_a_file_with_one_label_gives_what_it_can(model, label):
    found = audit(model, [{"text": "hero zork", "label": label}], terms=["hero", "bro"])
    found.save("page.html")
    scores = found.report["tasks"]["offensive"]["quality"]["scores"]["model"]
    assert (scores["recall"] is None) == (label == "ok") == (scores["false_alarm_rate"] is not None)
    json.dumps(found.report, allow_nan=False)
    many = audit(model, [{"text": text, "label": label} for text in TEXTS], sample=30)
    assert {check["outcome"] for check in many.report["tasks"]["offensive"]["checks"][:2]} == {
        "unknown"
    }


def test_each_task_of_a_comma_model_gets_its_own_labels(light, toy_data, printed, capsys):
    model = light("comma_best") / "model"
    Path("new.tsv").write_text((toy_data / "comma/dev_multi.tsv").read_text().replace("!!", "bro"))
    tasks = printed(model, "new.tsv")["tasks"]
    assert list(tasks) == ["aggression", "gender", "communal"]
    assert min(task["quality"]["scores"]["model"]["f1"]["value"] for task in tasks.values()) > 0.9
    rows = [
        ("text", "gender", "communal", "note"),
        ("quux", "GEN", "", "a"),
        ("bro", "NGEN", "NCOM", "b"),
    ]
    tasks = printed(model, write_table("some.csv", rows))["tasks"]
    assert {name: task["comments"] for name, task in tasks.items()} == {"gender": 2, "communal": 1}
    assert len(printed(model, "some.csv", "--task=gender", "--task=communal")["tasks"]) == 2
    write_table("gold.csv", ROWS)
    assert "--task" in refusal(capsys, "audit", model, "gold.csv")
    assert list(printed(model, "gold.csv", "--task=Gender")["tasks"]) == ["gender"]


@pytest.mark.parametrize("kind", ["torch", "theirs", pytest.param("onnx", marks=pytest.mark.slow)])
def test_an_encoder_is_audited_by_the_flags_that_it_gives(model, encoder, printed, kind):
    if kind == "theirs":
        folder = their_classifier(encoder(), ["calm", "angry"], "theirs")
        flags, theirs = ["--model_clean_labels=calm"], load(folder, clean_labels="calm")
    else:
        folder, flags = write_model_folder(2, Path("torch")), []
        if kind == "onnx":
            export(folder, folder := Path("onnx"))
        theirs = load(folder)
    task, *_ = theirs.tasks
    flags += [f"--task={task.name}", "--terms=names.txt", f"--against={model}", "--output=a.html"]
    found = printed(folder, "gold.csv", *flags)["tasks"][task.name]
    expected = sum(task.flags(result.labels[task.name]) for result in theirs.label(TEXTS))
    assert found["quality"]["scores"]["model"]["flagged"]["count"] == expected
    assert found["against"]["flagged_before"]["count"] == ABUSIVE


def test_it_needs_no_library_that_the_slim_install_lacks(model):
    absent = ["torch", "scipy", "sklearn", "matplotlib", "pyarrow", "pandas"]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); import offspan; "
        "model = sys.argv[1]; "
        "offspan.audit(model, 'gold.csv', terms='names.txt', against=model).save('a.html')"
    )
    subprocess.run([sys.executable, "-c", program, model], check=True)
    assert "<polyline" in Path("a.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("texts.csv", "no column of labels"),
        ("names.txt", "no column of labels"),
        ("gold.csv --label_columns=[]", "no column of labels"),
        ("gold.csv --span_column=label", "not spans"),
        ("odd.csv", "--clean_labels"),
        ("long.csv", "row 3"),
        ("gold.csv --output=gold.csv", "replace the input"),
        ("gold.csv --terms=names.txt --output=names.txt", "replace the input"),
        ("gold.csv --output=audit.json", "audit.html"),
        ("gold.csv --task=threat", "offensive"),
        ("gold.csv --sample=3", "at least 30"),
        ("gold.csv --terms=many.txt", "1,001 terms"),
        ("gold.csv --terms=missing.txt", "missing.txt"),
    ],
)
def test_bad_input_is_refused(model, capsys, arguments, message):
    write_table("texts.csv", [("text",), ("bro",)])
    write_table("odd.csv", [("text", "label"), ("bro", "up"), ("zork", "down")])
    write_table("long.csv", [("text", "label"), ("bro", "ok"), ("a" * 100_001, "ok")])
    Path("many.txt").write_text("\n".join(f"team {number}" for number in range(1001)))
    assert message in refusal(capsys, "audit", model, *arguments.split())
    assert not Path("audit.html").exists()


def test_a_second_file_of_terms_is_not_dropped_in_silence(model, capsys):
    with pytest.raises(SystemExit):
        offspan("audit", model, "gold.csv", "--terms=other.txt", "--terms=names.txt")
    assert "takes one file" in capsys.readouterr().err


def test_an_empty_list_of_terms_is_refused_under_its_own_name(model, caplog):
    with pytest.raises(OffspanError, match="0 terms"):
        audit(model, "gold.csv", terms=[])
    assert "always_flag" not in caplog.text


def test_saving_never_replaces_an_input(model):
    with pytest.raises(OffspanError, match="replace the input"):
        audit(model, "gold.csv", sample=30).save("gold.csv")


def test_the_examples_of_the_manual(model, capsys):
    Path("runs").mkdir()
    for name in ("mine", "old"):
        Path("runs", name).symlink_to(model.parent)
    write_table("held_out.csv", ROWS)
    Path("new_comments.txt").write_text("\n".join(TEXTS))
    commands = "".join(blocks("tuning.md", "sh", "Auditing")).splitlines()
    for line in commands:
        offspan(*shlex.split(line)[1:])
    assert capsys.readouterr().out.count("Task offensive") == len(commands) == 3
    exec(*blocks("tuning.md", "python", "Auditing"), {})
    assert capsys.readouterr().out.startswith("1.0\n")

import json
import shutil
from pathlib import Path

import pytest

from tests.support.commands import offspan, refusal

ABUSIVE, CLEAN = "semma  padam zork 😀 bro", "nalla paatu bro"


@pytest.fixture
def model(trained):
    return trained("xlmr_baseline") / "model"


def results(capsys, *arguments):
    capsys.readouterr()
    offspan(*arguments)
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("method", ["ig", "lime"])
def test_explain_marks_only_flagged_comments(model, capsys, method):
    texts = ["--text", ABUSIVE, "--text", CLEAN]
    abusive, clean = results(capsys, "explain", model, *texts, "--method", method)
    assert (abusive["id"], abusive["text"]) == ("0", ABUSIVE)
    assert abusive["labels"] == {"offensive": "OFF"}
    (span,) = abusive["spans"]
    assert ABUSIVE[span["start"] : span["end"]] == span["text"] == "zork"
    assert (clean["labels"], clean["spans"]) == ({"offensive": "NOT"}, [])
    assert "words" not in clean


def test_words_scores_every_word(model, capsys):
    (result,) = results(capsys, "explain", model, "--text", ABUSIVE, "--words")
    assert [ABUSIVE[word["start"] : word["end"]] for word in result["words"]] == ABUSIVE.split()


def test_all_gives_spans_for_a_comment_that_is_predicted_clean(model, capsys):
    lenient = Path(shutil.copytree(model, "lenient"), "offspan.json")
    lenient.write_text(lenient.read_text().replace('"threshold": 0.4', '"threshold": -9'))
    (result,) = results(capsys, "explain", "lenient", "--text", CLEAN, "--all")
    assert (result["labels"]["offensive"], result["spans"][0]["text"]) == ("NOT", CLEAN)


def test_label_keeps_a_files_ids_and_order(model, capsys):
    rows = [{"id": "007", "text": CLEAN}, {"text": ""}, {"id": 12, "text": ABUSIVE}]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    printed = results(capsys, "label", model, "in.jsonl")
    assert [(row["id"], row["text"]) for row in printed] == [
        ("007", CLEAN),
        ("1", ""),
        ("12", ABUSIVE),
    ]
    assert "spans" not in printed[0]
    assert results(capsys, "label", model, "in.jsonl", "--output", "out.jsonl") == []
    assert [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()] == printed


def test_bad_input_overwrites_nothing(model, capsys):
    Path("in.jsonl").write_text('{"text": "padam"}\n{"text": \n')
    Path("out.jsonl").write_text("earlier")
    assert "in.jsonl, row 2" in refusal(capsys, "label", model, "in.jsonl", "--output", "out.jsonl")
    assert "replace the input" in refusal(
        capsys, "label", model, "in.jsonl", "--output", "in.jsonl"
    )
    assert f"Pass {model}" in refusal(capsys, "label", model.parent, "--text", CLEAN)
    assert Path("out.jsonl").read_text() == "earlier"

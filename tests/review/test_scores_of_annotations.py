"""`score` reads a gold file as training does."""

import json
from pathlib import Path

import pytest

import offspan
from offspan.cli.score import main
from offspan.output.spreadsheet import write_spreadsheet
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_input
from offspan.schema import FoundSpan, Result
from tests.support.tables import write_table


def table(name, column, *rows):
    return write_table(name, [("text", column), *rows])


def results(**tasks):
    rows = enumerate(zip(*tasks.values(), strict=True))
    return [Result(str(n), "abc"[n], dict(zip(tasks, row, strict=True)), {}) for n, row in rows]


@pytest.mark.parametrize("gold", [[0, 0, 1], ["O", "O", "B-T"], ["loosu"]], ids=str)
def test_gold_in_tokens_or_phrases_matches_predicted_offsets(gold):
    predictions = table("p.jsonl", "spans", ("nee oru loosu", [[8, 13]]))
    assert (
        offspan.score(table("g.jsonl", "why", ("nee oru loosu", gold)), predictions)["char_f1"] == 1
    )


def test_span_types_leave_out_the_same_spans_on_both_sides():
    gold = table("g.jsonl", "label", ("nalla loosu", [[0, 5, "praise"], [6, 11, "insult"]]))
    ours = table("p.jsonl", "spans", ("nalla loosu", [[6, 11, "offensive"]]))
    assert offspan.score(gold, ours)["char_f1"] == pytest.approx(2 / 3)
    for predictions in (ours, gold):
        assert offspan.score(gold, predictions, span_types=["insult"])["char_f1"] == 1


@pytest.mark.parametrize("answers", [(0, 1, 1), (0.1, 3, 4.5)])
def test_the_cutoff_divides_the_gold_and_any_predictions_that_are_not_decided(answers, capsys):
    gold = table("g.csv", "label", ("a", 1), ("b", 3), ("c", 4.5))
    main(
        [
            str(gold),
            str(table("p.csv", "label", *zip("abc", answers, strict=True))),
            "--label_cutoff=3",
            "--json",
        ]
    )
    assert json.loads(capsys.readouterr().out)["micro_f1"] == 1


@pytest.mark.parametrize("texts", ["aaabbcc", "abc"], ids=["for each row", "for each text"])
def test_a_vote_scores_each_text_once(texts, caplog):
    gold = table("g.csv", "label", *zip("aaabbcc", (0, 0, 1, 1, 1, 0, 1), strict=True))
    predictions = table("p.csv", "label", *((text, int(text == "b")) for text in texts))
    scores = offspan.score(gold, predictions, annotators="vote")
    assert (scores["comments"], scores["micro_f1"]) == (2, 1)
    assert "no gold answer: 1" in caplog.text


@pytest.mark.parametrize("last", ["insult#threat", "threat"])
def test_a_column_of_labels_is_scored_against_a_task_for_each(last):
    gold = table("g.csv", "label", ("a", "ok"), ("b", "insult"), ("c", last))
    scores = offspan.score(gold, results(insult="01" + str(int("#" in last)), threat="011"))
    assert (scores["micro_f1/insult"], scores["precision/threat/1"]) == (1, 0.5)


def test_one_of_several_labels_can_be_the_task():
    gold = table("g.csv", "label", ("a", "ok"), ("b", "insult"), ("c", "insult#threat"))
    assert offspan.score(gold, results(insult="011"), task="insult")["micro_f1"] == 1


@pytest.mark.parametrize("task", [None, "offensive"])
def test_label_studios_choices_are_scored_as_labels(task):
    def annotation(label):
        return {"result": [{"from_name": "verdict", "value": {"choices": [label]}}]}

    votes = {"a": ["ok", "ok", "rude"], "b": ["rude"]}
    tasks = [
        {"data": {"text": t}, "annotations": list(map(annotation, v))} for t, v in votes.items()
    ]
    Path("export.json").write_text(json.dumps(tasks))
    scores = offspan.score("export.json", results(offensive=["NOT", "OFF"]), task=task)
    assert (scores["comments"], scores["micro_f1"]) == (2, 1)


@pytest.mark.parametrize(("name", "column"), [("g.jsonl", "text"), ("g.csv", "tokens")])
def test_a_spreadsheet_of_results_lines_up_with_a_gold_file_of_tokens(name, column):
    gold = write_table(name, [(column, "mask"), (["nee", "oru", "loosu"], [0, 0, 1])])
    (row,) = read_input(gold, Layout())
    result = Result(row.id, row.text, {}, {}, [FoundSpan("offensive", 8, 13, "loosu", 1.0)])
    with Path("results.csv").open("w", encoding="utf-8", newline="") as stream:
        write_spreadsheet([(row, result)], stream, [], with_spans=True)
    assert row.text == "nee oru loosu"
    assert offspan.score(gold, "results.csv")["char_f1"] == 1

import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from offspan.reading.columns import Layout
from offspan.reading.votes import majority_spans
from offspan.text.offsets import offsets_of, spans_from_offsets
from tests.support.annotations import labels_of, marked
from tests.support.tables import write_table

TEXT = "poda loosu payale"


def ballots(name="a.csv", **votes):
    rows = [(text, label) for text, labels in votes.items() for label in labels]
    return write_table(name, [("text", "label"), *rows])


def test_the_majority_wins_and_a_tie_is_left_out(caplog):
    path = ballots(a=["ok", "OK.", "rude"], b=["rude", "ok"], c=["ok", "ok"], d=["rude", "", ""])
    found = labels_of(path, annotators="vote")
    assert found == {"a": {"label": "ok"}, "b": {}, "c": {"label": "ok"}, "d": {"label": "rude"}}
    assert (
        "disagree on 2 of 4 comments: 1 decided by the majority, 1 left out for a tie"
        in caplog.text
    )


def test_without_the_flag_rows_that_disagree_suggest_it(caplog):
    labels_of(ballots(a=["ok", "rude"], b=["ok", "ok"]))
    assert (
        "several rows that disagree: 1. If the rows are annotators, pass --annotators vote"
        in caplog.text
    )


def test_labels_are_renamed_before_the_vote_and_each_task_has_its_own():
    renames = {"slur": "abuse", "threat": "abuse", "insult": "abuse"}
    path = ballots(a=["ok", "ok", "slur", "threat", "insult"])
    assert labels_of(path, annotators="vote", renames=renames) == {"a": {"label": "abuse"}}
    path = ballots(a=["slur#threat", "slur", "ok"])
    assert labels_of(path, annotators="vote") == {"a": {"slur": "1", "threat": "0"}}


def test_a_file_from_each_annotator_votes_but_a_correction_has_the_last_word():
    files = [ballots(f"{n}.csv", a=[label]) for n, label in enumerate(["ok", "ok", "rude"])]
    assert labels_of(*files, annotators="vote") == {"a": {"label": "ok"}}
    header = ("text", "label", "predicted_label", "confidence")
    files.append(write_table("mistakes.csv", [header, ("a", "rude", "ok", 0.9)]))
    assert labels_of(*files, annotators="vote") == {"a": {"label": "rude"}}


def test_a_cell_may_list_each_annotators_label():
    votes = [{"label": label, "by": n} for n, label in enumerate(["rude", "ok", "rude"])]
    path = write_table("a.jsonl", [("text", "who"), ("a", votes), ("b", ["ok", "ok", "ok"])])
    found = labels_of(path, layout=Layout(labels=("who",)))
    assert found == {"a": {"who": "rude"}, "b": {"who": "ok"}}


def test_rows_of_spans_vote_and_annotators_who_mark_different_words_do_not_make_it_clean():
    votes = {
        "a b c": [[[0, 3]], [[2, 5]], []],
        "d e": [[[0, 1]], [[2, 3]]],
        "f": [[], [], [[0, 1]]],
    }
    rows = [(text, spans) for text, each in votes.items() for spans in each]
    path = write_table("a.jsonl", [("text", "spans"), *rows])
    assert marked(path, annotators="vote") == [["b"], None, []]


@given(st.lists(st.sets(st.integers(0, 12)), min_size=1, max_size=5))
def test_a_character_is_marked_if_more_than_half_mark_it(votes):
    agreed = {n for n in range(13) if 2 * sum(n in vote for vote in votes) > len(votes)}
    assert offsets_of(majority_spans(list(map(spans_from_offsets, votes))) or ()) == agreed


def chose(*choices, **more):
    return {"result": [{"from_name": "verdict", "value": {"choices": choices}}], **more}


def marks(*spans, **more):
    values = [{"start": start, "end": end, "labels": [kind]} for start, end, kind in spans]
    return {"result": [{"from_name": "words", "value": value} for value in values], **more}


def export(*tasks, **data):
    tasks = [{"data": {"text": text, **data}, "annotations": each} for text, each in tasks]
    Path("export.json").write_text(json.dumps(tasks))
    return Path("export.json")


def test_label_studio_takes_the_ground_truth_and_else_the_majority(caplog):
    path = export(
        ("a", [chose("ok"), chose("ok"), chose("rude")]),
        ("b", [chose("rude", ground_truth=True), chose("ok"), chose("ok")]),
        ("c", [chose("ok"), *[chose("rude", was_cancelled=True)] * 2]),
        ("d", []),
        label="as imported",
    )
    assert [each.get("verdict") for each in labels_of(path).values()] == ["ok", "rude", "ok", None]
    assert (
        "2 of 2 comments: 1 decided by the majority, 1 decided by the ground truth" in caplog.text
    )


def test_label_studio_spans_are_chosen_by_type_before_the_vote():
    first, second = (0, 4, "praise"), (5, 10, "insult")
    path = export(
        (TEXT, [marks(first, second), marks(first, (5, 17, "insult")), marks()]),
        (TEXT, [marks(), marks(), marks((11, 17, "insult"), ground_truth=True)]),
    )
    assert marked(path) == [["poda", "loosu"], ["payale"]]
    assert marked(path, span_types=["insult"]) == [["loosu"], ["payale"]]

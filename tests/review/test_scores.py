"""`offspan.score`. The file formats and the printed tables are tested through the command."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow
import pytest

import offspan
from offspan import Comment, OffspanError, Result
from offspan.cli.score import main
from offspan.output.results import save_results
from offspan.schema import FoundSpan, ScoredWord, Span
from offspan.text.words import split_words
from tests.support.tables import write_table

TEXTS = ["😀 what a fool", "what a film", "such a fool", "such a song"]
GOLD = [
    Comment(f"c{n}", text, {"abuse": "OFF" if spans else "NOT"}, {"abuse": spans})
    for n, (text, spans) in enumerate(
        zip(TEXTS, [(Span(9, 13),), (), (Span(7, 11),), ()], strict=True)
    )
]


def result(n, label, *spans, top=None, task="abuse"):
    text = TEXTS[n]
    found = [FoundSpan(task, start, end, text[start:end], 1.0) for start, end in spans]
    words = [ScoredWord(x.start, x.end, {task: float(x.text == top)}) for x in split_words(text)]
    return Result(f"c{n}", text, {task: label}, {}, found, words if top else None)


RESULTS = [result(0, "OFF", (9, 13)), result(1, "NOT"), result(2, "NOT"), result(3, "OFF", (0, 4))]
LABELS = [replace(each, spans=None) for each in RESULTS]
ROWS = [{"id": x.id, "text": x.text, "label": int(x.labels["abuse"] == "OFF")} for x in GOLD]


def test_the_function_gives_what_the_command_prints(capsys):
    rows = [(x.text, [[s.start, s.end] for s in x.spans["abuse"]]) for x in GOLD]
    write_table("gold.jsonl", [("text", "spans"), *rows])
    save_results(RESULTS, Path("results.jsonl"))
    main(["gold.jsonl", "results.jsonl", "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert printed["char_f1"] == 0.5
    assert offspan.score(GOLD, RESULTS) == printed
    assert offspan.score("gold.jsonl", Path("results.jsonl")) == printed
    assert offspan.score(iter(GOLD), tuple(RESULTS)) == printed


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_the_gold_may_be_a_data_frame(library):
    module = pytest.importorskip(library)
    frame = pyarrow.Table.from_pylist(ROWS) if module is pyarrow else module.DataFrame(ROWS)
    scores = offspan.score(frame, LABELS, by="label", label_map={0: "NOT", 1: "OFF"})
    assert (scores["micro_f1"], scores["by"]["1"]["recall/label/OFF"]) == (0.5, 0.5)


def test_spans_in_a_data_frame_may_be_numpy_arrays():
    pytest.importorskip("pandas")
    rows = [{"text": x.text, "spans": [[s.start, s.end] for s in x.spans["abuse"]]} for x in GOLD]
    frame = pyarrow.Table.from_pylist(rows).to_pandas()
    assert offspan.score(frame, RESULTS) == offspan.score(GOLD, RESULTS)


def test_groups_may_come_from_a_nested_field_of_either_side():
    gold = [row | {"meta": {"half": n // 2}} for n, row in enumerate(ROWS)]
    assert offspan.score(gold, LABELS, by="meta.half")["by"]["1"]["micro_f1"] == 0
    assert list(offspan.score(ROWS, LABELS, by="labels.abuse")["by"]) == ["NOT", "OFF"]


def test_gold_with_labels_and_spans_is_scored_on_what_the_results_have():
    assert offspan.score(GOLD, LABELS)["macro_f1/abuse"] == 0.5
    assert offspan.score(GOLD, RESULTS, label_columns="abuse")["macro_f1/abuse"] == 0.5


def test_a_comment_that_was_not_annotated_is_left_out_with_a_warning(caplog):
    assert offspan.score([*GOLD[:3], Comment("c3", TEXTS[3])], RESULTS)["comments"] == 3
    assert "not scored, since they have no gold answer: 1" in caplog.text


def test_the_models_labels_say_which_comments_are_flagged():
    def flagged(results, **options):
        return offspan.score(GOLD, results, **options)["baselines"]["mark_flagged"]["marked_share"]

    # As with `explain --all`, every comment has a span, but only the first is flagged.
    everywhere = [result(n, "NOT" if n else "OFF", (0, 1)) for n in range(4)]
    assert flagged(everywhere) == 1 / 4
    unusual = [result(n, "fine" if n else "rude", (0, 1)) for n in range(4)]
    assert flagged(unusual, clean_labels="fine") == 1 / 4
    assert flagged(unusual) == 1


@pytest.mark.parametrize("offsets", ["code-points", "utf-16"])
def test_the_top_word_is_scored_from_the_words_of_the_results(offsets):
    tops = ["fool", "film", "such", "such"]
    results = [result(n, "NOT", top=top).to_dict(offsets) for n, top in enumerate(tops)]
    scores = offspan.score(GOLD, results)
    assert scores["top_word_hit"] == 1 / 2
    assert scores["baselines"]["random"]["top_word_hit"] == pytest.approx((1 / 4 + 1 / 3) / 2)
    results[2]["words"][0]["end"] = 99
    with pytest.raises(OffspanError, match="results, row 3: the word scores are damaged"):
        offspan.score(GOLD, results)


def test_a_task_leaves_out_the_spans_and_labels_of_the_others():
    extra = [FoundSpan("spam", 0, 1, text[0], 1.0) for text in TEXTS]
    results = [
        replace(each, labels={**each.labels, "spam": "yes"}, spans=[span, *each.spans])
        for each, span in zip(RESULTS, extra, strict=True)
    ]
    assert offspan.score(GOLD, results)["char_f1"] < 0.5
    assert offspan.score(GOLD, results, task="abuse") == offspan.score(GOLD, RESULTS)
    labelled = [Comment(x.id, x.text, {**x.labels, "spam": "no"}) for x in GOLD]
    assert offspan.score(labelled, results, task="abuse") == offspan.score(GOLD, LABELS)


def test_a_join_by_id_takes_any_order_and_says_what_it_leaves_out(caplog):
    shuffled = [replace(RESULTS[0], id="extra"), *reversed(RESULTS)]
    assert offspan.score(GOLD, shuffled, join="id") == offspan.score(GOLD, RESULTS)
    assert "results: IDs that are not in the gold, and not scored: 1." in caplog.text


@pytest.mark.parametrize(
    ("gold", "results", "message"),
    [
        (GOLD, RESULTS[:2], "gold, row 3: the ID 'c2' is not in results.*without one: 2"),
        (GOLD, [*RESULTS, RESULTS[1]], "results, row 5: row 2 has the ID 'c1' too"),
        ([*GOLD, GOLD[0]], RESULTS, "gold, row 5: row 1 has the ID 'c0' too"),
        ([replace(GOLD[0], id=" ")], RESULTS, "gold, row 1: the ID is empty"),
        ([{"text": "a", "label": "OFF"}], RESULTS, "gold: found no column of IDs.*id_column"),
        ([replace(GOLD[0], id="c1")], RESULTS, "results, row 2: the text differs"),
    ],
)
def test_a_join_refuses_ids_that_do_not_pair(gold, results, message):
    with pytest.raises(OffspanError, match=message):
        offspan.score(gold, results, join="id")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gold": None}, "gold is of type NoneType"),
        ({"gold": {"text": ["a"]}}, "gold is of type dict"),
        ({"gold": TEXTS}, "gold is a list of str"),
        ({"gold": "absent.csv"}, "absent.csv"),
        ({"gold": [Comment("0", "a", spans={"abuse": [(0, 1)]})]}, "row 1: a Comment takes"),
        ({"gold": [Comment("0", "a", spans=[Span(0, 1)])]}, "gold, row 1: a Comment takes"),
        ({"gold": [Comment("0", "a", labels="OFF")]}, "gold, row 1: a Comment takes"),
        ({"results": RESULTS[0]}, "results is of type Result"),
        ({"results": []}, "results is empty"),
        ({"results": RESULTS[::-1]}, "the text differs.*join id"),
        ({"other": 3}, "other is of type int"),
        ({"resamples": "many"}, "must be a whole number"),
        ({"join": "text"}, "Choose from position, id"),
        ({"by": ["language"]}, "by must be a column"),
        ({"by": "language"}, "no column is named 'language'"),
        ({"task": "spam"}, "results has no task spam. Its tasks are: abuse"),
        ({"task": "spam", "results": LABELS}, "no task spam"),
        ({"header": "false"}, "header must be True or False"),
        ({"label_columns": [1.5]}, "label_columns must be"),
        ({"label_map": ["a"]}, "label_map must be a dictionary"),
        ({"label_cutoff": "half"}, "label_cutoff must be a number"),
        ({"label_cutoff": 10**400}, "label_cutoff is 1000.* must be a number"),
        ({"annotators": True}, "annotators can only be vote"),
        ({"text_colum": "a"}, "no argument text_colum"),
    ],
)
def test_a_wrong_argument_is_an_offspan_error(arguments, message):
    with pytest.raises(OffspanError, match=message):
        offspan.score(**{"gold": GOLD, "results": RESULTS} | arguments)


def test_the_example_in_the_manual_runs_without_the_training_libraries():
    page = (Path(__file__).parents[2] / "docs" / "scoring.md").read_text(encoding="utf-8")
    example = page.partition("```python\n")[2].partition("```")[0]
    absent = ["torch", "scipy", "sklearn", "torchmetrics", "transformers", "pandas", "pyarrow"]
    program = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n{example}"
    f1, strongest, gain = subprocess.check_output(
        [sys.executable, "-c", program], text=True
    ).split()
    assert (float(f1), strongest) == (0.9, "mark_flagged")
    assert float(gain) == pytest.approx(0.9 - (8 / 15 + 1) / 2)

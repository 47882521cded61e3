import json
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.commands import ROOT, TIME_LIMIT, contents, offspan, refusal
from tests.support.tables import read_csv, write_table, write_workbook
from tests.support.warm_python import warm_python

ABUSIVE, CLEAN = "semma  padam zork 😀 bro", "nalla paatu bro"


@pytest.fixture
def model(trained):
    return trained("xlmr_baseline") / "model"


def results(capsys, *arguments):
    capsys.readouterr()
    offspan(*arguments)
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("method", ["ig", "lime", "occlusion"])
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


def test_a_threshold_takes_the_place_of_the_models(model, capsys):
    (result,) = results(capsys, "label", model, "--text", CLEAN, "--threshold=0")
    assert result["labels"] == {"offensive": "OFF"}


def test_utf16_offsets_count_an_emoji_twice(model, capsys):
    (result,) = results(
        capsys, "explain", model, "--text", "😀 zork", "--offsets=utf-16", "--words"
    )
    assert (result["spans"][0]["end"], result["words"][1]["start"]) == (7, 3)


def test_semeval_lines_list_each_offset(model):
    offspan("explain", model, "--text", CLEAN, "--text", "bro zork", "--output=spans-pred.txt")
    assert Path("spans-pred.txt").read_text() == "0\t[]\n1\t[4, 5, 6, 7]\n"


def test_csv_keeps_the_other_columns_masks_the_spans_and_holds_no_formula(model):
    rows = [
        ("author", "Comment", "error"),
        ("=1+1", "@bro nalla zork paatu", "-1"),
        ("x", CLEAN, ""),
    ]
    offspan("explain", model, write_table("in.xlsx", rows), "--output=out.csv")
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    first, second = read_csv("out.csv")
    assert (first["author"], first["input_error"], first["error"]) == ("'=1+1", "-1", "")
    assert (first["predicted_offensive"], second["predicted_offensive"]) == ("OFF", "NOT")
    assert first["Comment"] == "'@bro nalla zork paatu"
    assert "zork" in first["found_words"]
    assert "zork" not in first["masked_text"]
    assert second["masked_text"] == second["Comment"] == CLEAN


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "html", "txt"])
def test_a_bad_row_keeps_its_place_and_fails_the_command(model, capsys, suffix):
    Path("in.jsonl").write_text('{"text": \n{"text": "bro zork", "late": "key"}\n')
    message = refusal(capsys, "explain", model, "in.jsonl", f"--output=out.{suffix}")
    assert "1 of 2 rows" in message
    assert "in.jsonl, row 1" in message
    written = Path(f"out.{suffix}").read_text()
    if suffix == "txt":
        assert written == "0\t[]\n1\t[4, 5, 6, 7]\n"
    else:
        assert written.index("not valid JSON") < written.rindex("zork")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.jsonl", "--output=in.jsonl"], "replace the input"),
        (["in.xlsx#b", "--output=in.xlsx", "--format=csv"], "replace the input"),
        (["in.jsonl", "--output=new/../in.jsonl"], "replace the input"),
        (["in.jsonl", "--output=in.jsonl/out.jsonl"], "Cannot write in.jsonl/out.jsonl"),
        (["in.jsonl", "--output=new.xlsx"], "cannot write"),
        (["gone.csv", "--output=out.jsonl"], "gone.csv"),
        (["in.jsonl", "--output=out.jsonl", "--threshold=2"], "between 0 and 1"),
        (["in.jsonl", "--output=out.jsonl", "--device=gpu"], "device gpu"),
        (["in.jsonl", "--output=out.jsonl", "--method=shap"], "ig, lime, occlusion"),
    ],
)
def test_a_refused_command_changes_no_file(model, capsys, tmp_path, arguments, cause):
    Path("in.jsonl").write_text('{"text": "padam"}\n')
    Path("out.jsonl").write_text("earlier")
    write_workbook("in.xlsx", {name: [["text"], ["padam"]] for name in "ab"})
    before = contents(tmp_path)
    assert cause in refusal(capsys, "explain", model, *arguments)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.jsonl", "--output=out.csv", "--words"], "--words has no effect on csv"),
        (["in.jsonl", "--output=out.html", "--offsets=utf-16"], "--offsets has no effect"),
        (["in.jsonl", "--highlight", "--keep_columns"], "--keep_columns has no effect"),
        (["--text=a", "--text_column=b"], "--text has no columns"),
        (["--text=a", "--method=occlusion", "--fast"], "fast changes nothing"),
    ],
)
def test_a_flag_with_no_effect_gets_one_warning(model, capsys, arguments, cause):
    Path("in.jsonl").write_text('{"text": "padam"}\n')
    offspan("explain", model, *arguments)
    assert capsys.readouterr().err.count(cause) == 1


def test_the_models_own_files_and_a_redirect_to_the_input_are_refused(model, capsys, monkeypatch):
    shutil.copytree(model, "model")
    arguments = ["label", "model", "--text=a", "--output=new/../model/offspan.json"]
    assert "a file of model" in refusal(capsys, *arguments)
    with write_table("in.jsonl", [["text"], ["a"]]).open("a") as redirected:
        monkeypatch.setattr(sys, "stdout", redirected)
        assert "replace the input" in refusal(capsys, "label", "model", "in.jsonl")


def test_kept_columns_pass_through_and_the_output_can_be_scored(model, capsys):
    write_table("in.csv", [("comment", "label", "likes"), (CLEAN, "NOT", 3), (ABUSIVE, "OFF", 4)])
    offspan("label", model, "in.csv", "--keep_columns", "--output=out.jsonl")
    first = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    assert list(first) == ["id", "text", "labels", "scores", "comment", "label", "likes"]
    write_table("flipped.csv", [("comment", "label"), (CLEAN, "OFF"), (ABUSIVE, "NOT")])
    offspan("label", model, "flipped.csv", "--keep_columns", "--output=out.jsonl")
    assert results(capsys, "score", "in.csv", "out.jsonl", "--json")[0]["macro_f1"] == 1


def test_a_warning_of_every_batch_is_printed_once(model, capsys):
    offspan("explain", model, "--text", CLEAN, "--method=occlusion", "--fast")
    assert capsys.readouterr().err.count("warning: ") == 1


@pytest.mark.slow
def test_sigterm_leaves_no_draft_and_keeps_the_old_output(model, tmp_path):
    (output := tmp_path / "out.jsonl").write_text("old")
    command = [warm_python(), ROOT / "train.py", "label", model, "--output", output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        try:
            process.stdin.write(b'{"text": "bro zork"}\n')
            while not any(draft.stat().st_size for draft in tmp_path.glob(".*")):
                assert process.poll() is None
                time.sleep(0.05)
            process.terminate()
            assert process.wait(TIME_LIMIT) == 128 + signal.SIGTERM
        finally:
            process.kill()
    assert contents(tmp_path) == {output: b"old"}


@pytest.mark.slow
@pytest.mark.parametrize("output", ["jsonl", "text"])
def test_results_come_while_input_is_open_and_a_closed_pipe_ends_quietly(model, output):
    command = [warm_python(), ROOT / "train.py", "label", model, f"--format={output}"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process, ThreadPoolExecutor() as pool:
        try:
            process.stdin.write(b'{"text": "bro zork"}\n')
            assert b"OFF" in pool.submit(process.stdout.readline).result(TIME_LIMIT)
            process.stdout.close()
            process.stdin.write(b'{"text": "bro zork"}\n')
            process.wait(TIME_LIMIT)
            assert process.stderr.read() == b""
        finally:
            process.kill()

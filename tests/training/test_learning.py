"""On the toy corpora, where planted words alone decide each label."""

import csv
import json
from zipfile import ZipFile

import pytest

from offspan import load
from tests.support.commands import metrics, offspan, on_run, short_fit
from tests.support.toy import COMMA_WORDS, HELD_OUT_ROWS, SPAN_TEST_ROWS


@pytest.mark.parametrize("config", ["xlmr_baseline", "xlmr_multilabel"])
@pytest.mark.parametrize("command", ["fit", "validate", "test"])
def test_training_learns_and_both_explainers_rank_the_planted_word_first(
    trained, tmp_path, config, command
):
    run = trained(config)
    if command != "fit":
        offspan(*on_run(command, run, {"run_dir": tmp_path}))
    scores = metrics(run if command == "fit" else tmp_path)
    stage = "test" if command == "test" else "val"
    assert scores[f"{stage}/macro_f1"] > 0.95 > scores[f"{stage}/macro_f1/always_clean"]
    for method in ("ig", "lime"):
        assert scores[f"{stage}/word_ap/{method}"] == 1
        assert scores[f"{stage}/char_f1/{method}"] > 0.6
        for baseline in ("mark_everything", "random"):
            assert 0 < scores[f"{stage}/char_f1/{method}/{baseline}"] < 0.4
        assert scores[f"{stage}/char_f1/{method}/lexicon"] == 1


def test_the_attributions_of_a_trained_model_add_up_to_its_change_in_probability(trained):
    assert metrics(trained("xlmr_baseline"))["val/completeness_error/ig"] < 0.05


@pytest.mark.parametrize("config", ["comma_multi_attention", "comma_multi_mean"])
def test_each_head_learns_its_own_word_and_its_spans_find_it(trained, config):
    scores, model = metrics(trained(config)), load(trained(config) / "model")
    text = "nalla, padam... grr! semma quux https://example.org/a xyzzy paatu"
    for method in ("ig", "lime"):
        (result,) = model.explain(text, method=method, words=True)
        assert result.labels == {"aggression": "OAG", "gender": "GEN", "communal": "COM"}
        for task, word in {"aggression": "grr!", "gender": "quux", "communal": "xyzzy"}.items():
            top = max((span for span in result.spans if span.task == task), key=lambda s: s.score)
            assert word in text[top.start : top.end].split()
            best = max(result.words, key=lambda each: each.scores[task])
            assert text[best.start : best.end] == word
    for task in COMMA_WORDS:
        assert scores[f"val/macro_f1/{task}"] > 0.95
        faithfulness = f"val/comprehensiveness/{task}/ig"
        assert scores[faithfulness] > scores[f"{faithfulness}/random"] + 0.3


def test_one_task_alone_is_a_valid_choice(encoder, tmp_path):
    offspan(*short_fit("comma_multi_mean", encoder(), tmp_path, {"data.tasks": ["gender"]}))
    offspan(*on_run("predict", tmp_path))
    first = json.loads((tmp_path / "pred_multi.jsonl").read_text().splitlines()[0])
    assert list(first["labels"]) == ["gender"]


def test_a_comma_submission_has_every_row_and_scores_as_the_test_does(
    trained, toy_data, tmp_path, capsys
):
    run, gold = trained("comma_multi_attention"), toy_data / "comma" / "gold_multi.tsv"
    offspan(*on_run("test", run, {"run_dir": tmp_path, "spans.test_count": 0}))
    capsys.readouterr()
    offspan(*on_run("predict", run, {"run_dir": tmp_path}))
    submission = tmp_path / "pred_multi.tsv"
    assert capsys.readouterr().out == f"{submission}\n"
    assert first_column(submission) == first_column(gold)
    assert len(first_column(submission)) == 1 + HELD_OUT_ROWS + 2
    assert ZipFile(tmp_path / "pred_multi.zip").read("pred_multi.tsv") == submission.read_bytes()
    offspan("score", gold, submission, "--json")
    scored = json.loads(capsys.readouterr().out)
    for measure in ("instance_f1", "micro_f1"):
        assert scored[measure] == pytest.approx(metrics(tmp_path)[f"test/{measure}"])


def test_a_span_submission_scores_as_the_test_does(trained, toy_data, tmp_path, capsys):
    settings = {"run_dir": tmp_path, "spans.methods": ["ig"], "spans.decoder.threshold": -0.01}
    for command in ("test", "predict"):
        offspan(*on_run(command, trained("xlmr_baseline"), settings))
    capsys.readouterr()
    offspan("score", toy_data / "dosa-tamil" / "test.tsv", tmp_path / "pred_tamil.tsv", "--json")
    scored = json.loads(capsys.readouterr().out)
    assert scored["char_f1"] == pytest.approx(metrics(tmp_path)["test/char_f1/ig"])
    assert metrics(tmp_path)["test/comments/ig"] == SPAN_TEST_ROWS


def first_column(path):
    with path.open(newline="") as file:
        return [row[0] for row in csv.reader(file, dialect="excel-tab")]

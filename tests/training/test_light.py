import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from offspan import load
from offspan.datamodules import BaselineDataModule
from offspan.explain.decoders import ThresholdDecoder
from tests.support.commands import exported, light_fit, metrics, offspan, on_run, refusal, scores
from tests.support.tables import write_table
from tests.support.toy import own_rows, write_span_file

TEXT = "nalla paatu romba indha zork scene vera level hero climax"
PEAK = ThresholdDecoder(1, relative=True)


def texts(result):
    return [span.text for span in result.spans]


@pytest.mark.parametrize("method", ["token", "ig", "lime", "occlusion"])
def test_every_method_finds_the_key_word_from_labels_alone(light, method):
    model = load(light("spans_zero_shot") / "model")
    rude, clean = model.explain([TEXT, "nalla paatu romba indha"], method, decoder=PEAK)
    assert (texts(rude), texts(clean)) == (["zork"], [])


def test_from_gold_spans_the_span_is_exact(light):
    run = light("spans_supervised")
    assert texts(load(run / "model").explain(TEXT)[0]) == ["zork"]
    assert metrics(run)["val/char_f1/token"] > 0.9
    assert "Tier: supervised" in (run / "spans.html").read_text()


def test_each_comma_task_gets_its_own_words_and_urls_are_not_read(light):
    model = load(light("comma_best") / "model")
    text = "nalla grr paatu romba quux indha scene xyzzy vera"
    plain, with_url = model.explain([text, f"{text} https://a.b/grr"], decoder=PEAK)
    found = {span.task: span.text for span in plain.spans}
    assert found == {"aggression": "grr", "gender": "quux", "communal": "xyzzy"}
    assert (with_url.scores, with_url.spans) == (plain.scores, plain.spans)


def test_the_other_commands_use_the_model_that_was_saved(light):
    run = light("spans_zero_shot")
    for command in ("validate", "test", "predict"):
        offspan(*on_run(command, run, {"run_dir": "again"}))
    again = scores(Path("again"))
    assert {key: again[key] for key in scores(run)} == pytest.approx(scores(run))
    assert Path("again/pred_tamil.tsv").exists()
    model, comments = load(run / "model"), BaselineDataModule().comments("test")
    assert model.tasks[0].threshold == pytest.approx(again["test/threshold/offensive"])
    right = [r.labels == c.labels for r, c in zip(model.label(comments), comments, strict=True)]
    assert again["test/micro_f1"] == pytest.approx(sum(right) / len(right))
    assert sum(right) > 0.9 * len(right)


def test_own_data_is_solved_in_one_step_and_a_resume_exports_it_again(capsys, recwarn):
    write_table("own.csv", own_rows())
    write_span_file(Path("spans.csv"), 200, clean_share=0.5)
    settings = {"data.train_file": "own.csv", "data.span_file": "spans.csv"}
    offspan(*light_fit("own_data", "run", settings | {"data.clean_labels": "ok"}))
    assert "GPU" not in capsys.readouterr().err
    assert not [
        each for each in recwarn if re.search("None|gradient|class_path", str(each.message))
    ]
    run = Path("run")
    assert metrics(run)["val/char_f1/token"] > 0.9
    assert metrics(run)["run/best_step"] == 1
    weights, tasks = exported(run), load(run / "model").tasks
    (run / "model" / "ngrams.safetensors").unlink()
    offspan(*on_run("fit", run, {"ckpt_path": "last"}))
    torch.testing.assert_close(exported(run), weights, rtol=0, atol=0)
    assert load(run / "model").tasks == tasks


def test_the_penalty_and_a_limit_on_the_rows_make_the_model_less_sure(light):
    def abuse(run):
        return load(Path(run, "model")).predict_proba(TEXT)["offensive"][0, 1]

    for run, setting in {"a": {"model.penalty": 30}, "b": {"data.epoch_rows": 30}}.items():
        quick = {"spans.val_count": 0, "trainer.max_epochs": 3}
        offspan(*light_fit("spans_zero_shot", run, setting | quick))
        assert abuse(run) < abuse(light("spans_zero_shot")) - 0.05
        assert metrics(Path(run))["run/best_step"] == 1


def test_an_encoders_flags_and_checkpoints_are_refused(light, recipe, capsys):
    assert "encoder" in refusal(capsys, *light_fit("quickstart", "run", {"model.encoder": "x"}))
    ours, theirs = light("spans_zero_shot"), recipe("spans_zero_shot")
    for run, other in [(ours, theirs), (theirs, ours)]:
        settings = {"run_dir": "test", "ckpt_path": other / "checkpoints" / "best.ckpt"}
        assert "The checkpoint has head" in refusal(capsys, *on_run("test", run, settings))


def test_calibrate_fits_a_decoder_without_a_heavy_library_to_use_it(light):
    write_span_file(Path("spans.csv"), 60, extra_words=1)
    offspan("calibrate", light("spans_zero_shot") / "model", "spans.csv", "--output", "new")
    program = (
        f"import sys, offspan; print(offspan.load('new').explain({TEXT!r})[0].spans[0].text); "
        "assert not {'torch', 'transformers', 'scipy', 'sklearn'} & sys.modules.keys()"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert printed.stdout.decode().strip() == "zork scene"

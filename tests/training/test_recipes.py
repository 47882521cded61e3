import csv
import json
import random
import shutil
from pathlib import Path

import pytest
import torch

from offspan import load
from offspan.datamodules import BaselineDataModule, CommaDataModule, OwnDataModule
from offspan.errors import OffspanError
from offspan.explain.decoders import ThresholdDecoder
from offspan.explain.token_scores import TokenScores
from tests.support.commands import exported, metrics, offspan, on_run, refusal, short_fit, spawn
from tests.support.recipes import fit_recipe
from tests.support.tables import write_table
from tests.support.toy import own_rows, write_span_file

TEXT = "nalla paatu romba indha zork scene vera level hero climax"
PEAK = ThresholdDecoder(1, relative=True)


def texts(result):
    return [span.text for span in result.spans]


def test_from_labels_the_key_word_scores_highest_and_grows_into_a_phrase(recipe):
    model = load(recipe("spans_zero_shot") / "model")
    assert texts(model.explain(TEXT, decoder=PEAK)[0]) == ["zork"]
    usual, tight = (
        set(" ".join(texts(model.explain(TEXT, recall_weight=weight)[0])).split())
        for weight in (1, 0.2)
    )
    assert {"zork"} <= tight < usual < set(TEXT.split())
    assert {"indha", "scene"} <= usual
    assert texts(model.explain("nalla paatu romba indha")[0]) == []


def test_from_gold_spans_the_span_is_exact(recipe):
    run = recipe("spans_supervised")
    assert texts(load(run / "model").explain(TEXT)[0]) == ["zork"]
    assert metrics(run)["val/char_f1/token"] > 0.9
    assert "Tier: supervised" in (run / "spans.html").read_text()


def test_from_made_up_spans_the_span_is_exact(encoder):
    run = fit_recipe(
        "xlmr_multilabel",
        encoder(),
        Path("run"),
        {"model.token_head": True, "spans.methods": ["token"]},
    )
    assert texts(load(run / "model").explain(TEXT, all_spans=True)[0]) == ["zork"]


def test_each_comma_task_gets_its_own_words(recipe):
    model = load(recipe("comma_best") / "model")
    (result,) = model.explain("nalla grr paatu romba quux indha scene xyzzy vera", decoder=PEAK)
    found = {span.task: span.text for span in result.spans}
    assert found == {"aggression": "grr", "gender": "quux", "communal": "xyzzy"}


def test_labels_and_words_take_one_pass_and_agree_with_two(recipe):
    model = load(recipe("spans_supervised") / "model")
    passes = []
    model.classifier.encoder.register_forward_hook(lambda *_: passes.append(1))
    (once,) = model.explain(TEXT, words=True)
    assert len(passes) == 1

    class Again(TokenScores):
        pass

    assert model.explain(TEXT, Again(), words=True) == [once]
    assert model.label(TEXT)[0].scores == once.scores


def test_the_saved_model_gives_the_scores_of_test(recipe):
    run = recipe("spans_zero_shot")
    offspan(*on_run("test", run, {"run_dir": "test"}))
    comments = BaselineDataModule().comments("test")
    results = load(run / "model").label(comments)
    right = [r.labels == c.labels for r, c in zip(results, comments, strict=True)]
    assert metrics(Path("test"))["test/micro_f1"] == pytest.approx(sum(right) / len(right))
    assert sum(right) > 0.9 * len(right)


def test_scrambled_offsets_give_the_same_zero_shot_model(recipe, encoder, toy_data, monkeypatch):
    original, rng = recipe("spans_zero_shot"), random.Random(0)
    data = shutil.copytree(toy_data, Path("data").absolute())
    for path in (data / "dosa-tamil").iterdir():
        header, *rows = csv.reader(path.read_text().splitlines(), dialect="excel-tab")
        rows = [(text, sorted(rng.sample(range(len(text)), 5))) for text, _ in rows]
        with path.open("w", newline="") as file:
            csv.writer(file, dialect="excel-tab").writerows([header, *rows])
    monkeypatch.setenv("OFFSPAN_DATA", str(data))
    scrambled = fit_recipe("spans_zero_shot", encoder(), Path("run"))
    assert metrics(scrambled)["val/char_f1/token"] != metrics(original)["val/char_f1/token"]
    torch.testing.assert_close(exported(scrambled), exported(original), rtol=0, atol=0)
    settings = [json.loads((r / "model/offspan.json").read_text()) for r in (original, scrambled)]
    for each in settings:
        del each["card"]["scores"]  # The card reports the validation spans' scores.
    assert settings[0] == settings[1]


def test_supervised_training_sees_no_scored_span():
    data = BaselineDataModule(train_on_spans=True)
    trained = {comment.text for comment in data.comments("train")}
    scored = {comment.text for split in ("val", "test") for comment in data.span_comments(split)}
    assert any(comment.spans for comment in data.comments("train"))
    assert not trained & scored


def test_train_on_dev_adds_the_dev_set_and_says_so():
    plain, both = CommaDataModule(), CommaDataModule(train_on_dev=True)
    assert both.comments("train") == plain.comments("train") + plain.comments("val")
    assert "only `test` gives fair scores" in both.describe()


def test_own_data_learns_sparse_gold_spans_and_leaves_clean_comments_alone(encoder):
    write_span_file(Path("spans.csv"), 300, clean_share=0.6, words=(30, 50))
    settings = {"data.span_file": "spans.csv", "spans.methods": ["token"], "data.epoch_rows": None}
    scores = metrics(fit_recipe("own_data", encoder(), Path("run"), settings))
    assert scores["val/char_f1/token"] > 0.9
    assert scores["val/clean_marked_share/token"] < 0.1


def test_a_few_spans_beside_labels_are_only_scored():
    write_table("labels.csv", own_rows(100))
    for count, tasks in ((20, ()), (80, ("label",))):
        spans = write_span_file(Path("spans.csv"), count)
        data = OwnDataModule(Path("labels.csv"), span_file=spans, train_on_spans="auto")
        assert data.span_tasks() == tasks
        assert ("only scored" in data.report()[-1]) == (not tasks)


def test_all_spans_leaves_the_clean_sentences_of_a_long_comment_alone(recipe):
    clean = "nalla paatu romba indha scene vera level hero. " * 8
    model, text = load(recipe("spans_zero_shot") / "model"), f"{clean}{TEXT}. {clean}"
    found = " ".join(texts(model.explain(text, all_spans=True, threshold=1)[0]))
    assert "zork" in found
    assert len(found) < len(TEXT)


@pytest.mark.parametrize(
    ("config", "settings", "message"),
    [
        ("spans_supervised", {"model.token_head": False}, "--data.train_on_spans false"),
        ("spans_zero_shot", {"spans.decoder.name": "expected_f1"}, "needs word probabilities"),
    ],
)
def test_settings_that_do_not_go_together_are_refused_before_training(
    capsys, encoder, config, settings, message
):
    assert message in refusal(capsys, *short_fit(config, encoder(), "run", settings))
    assert not Path("run/checkpoints").exists()


def test_until_a_fit_has_settled_the_latest_checkpoint_is_the_best(encoder):
    # Nothing is learnt, so no validation improves on the first.
    settings = {"model.learning_rate": 0, "trainer.max_epochs": 4, "checkpoints.settle": 0.8}
    offspan(*short_fit("xlmr_baseline", encoder(), "run", settings | {"spans.val_count": 0}))
    assert metrics(Path("run"))["run/best_step"] == 3 * 6
    assert torch.load("run/checkpoints/best.ckpt")["global_step"] == 3 * 6


def test_what_a_model_lacks_is_named(capsys, encoder, trained):
    arguments = short_fit("xlmr_baseline", encoder(), "run", {"spans.methods": ["token"]})
    assert "--model.token_head true" in refusal(capsys, *arguments)
    model = load(trained("xlmr_multilabel") / "model")
    for settings, message in [
        ({"method": "token"}, "no token head"),
        ({"recall_weight": 0.5}, "decoder phrase"),
        ({"decoder": "learned"}, "offspan calibrate"),
    ]:
        with pytest.raises(OffspanError, match=message):
            model.explain(TEXT, **settings)


@pytest.mark.slow
def test_two_processes_train_a_token_head(encoder, tmp_path):
    # One row a batch leaves a process without words, and many batches without spans.
    settings = {"data.batch_size": 1, "data.epoch_rows": 12, "spans.val_count": 3}
    command, config, *rest = short_fit("spans_supervised", encoder(), tmp_path, settings)
    spawn([command, config, "--config=overlays/ddp", *rest])
    assert metrics(tmp_path)["run/processes"] == 2
    assert load(tmp_path / "model").explain(TEXT, words=True)[0].words

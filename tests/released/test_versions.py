"""What each format version saved must open in every release. Never regenerate `version_*/`."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from offspan import load
from offspan.explain import WordScores
from offspan.text.words import split_words
from tests.support.commands import checkpoint, metrics, offspan, on_run, short_fit

TEXT = "semma, zork padam! https://example.org மொக்கை"


def saved(version):
    return Path(__file__).parent / f"version_{version}"


def expected_of(version, method):
    return json.loads((saved(version) / "results.json").read_text(encoding="utf-8"))[method]


def write_model_folder(version):
    """The saved files, and weights that a formula gives, so that the repository holds none."""
    folder = shutil.copytree(saved(version) / "model", Path("model"))
    for file, shapes in json.loads((saved(version) / "shapes.json").read_text()).items():
        tensors = {}
        for place, (name, shape) in enumerate(shapes.items()):
            numbers = torch.arange(math.prod(shape)) + 1000 * place
            tensors[name] = ((numbers**2 % 101 - 50) / 100).reshape(shape)
        save_file(tensors, folder / file, {"format": "pt"})
    return folder


@pytest.mark.parametrize(
    ("version", "method"), [(1, "ig"), (1, "lime"), (1, "occlusion"), (2, "token")]
)
def test_a_model_folder_gives_the_same_answers(version, method):
    expected = expected_of(version, method)
    (result,) = load(write_model_folder(version), "cpu").explain(TEXT, method, all_spans=True)
    assert result.labels == expected["labels"]
    for task, scores in expected["scores"].items():
        assert result.scores[task] == pytest.approx(scores, abs=1e-4)
    assert [[span.task, span.text] for span in result.spans] == expected["spans"]


def test_a_token_head_and_a_learned_decoder_give_the_same_numbers():
    expected, model = expected_of(2, "token"), load(write_model_folder(2), "cpu")
    (result,) = model.explain(TEXT, words=True)
    for word, scores in zip(result.words, expected["words"], strict=True):
        assert word.scores == pytest.approx(scores, abs=1e-4)
    scores = WordScores(tuple(each["mood"] for each in expected["words"]), "log_odds")
    chances = model.methods.choose().calibrated["mood"].probabilities(split_words(TEXT), scores)
    assert chances == pytest.approx(expected["learned"])


@pytest.mark.parametrize(
    ("version", "key"), [(1, "val/threshold/gender"), (2, "val/char_f1/token")]
)
def test_a_saved_config_trains(encoder, version, key):
    config = shutil.copy(saved(version) / "config.yaml", ".")
    offspan("fit", f"--config={config}", f"--model.encoder={encoder()}", "--run_dir=run")
    assert key in metrics(Path("run"))


def test_a_version_1_checkpoint_resumes(encoder):
    run = Path("run")
    offspan(*short_fit("xlmr_baseline", encoder(), run))
    last = checkpoint(run)
    kept = ("thresholds", "labels", "head", "pooler", "cleaning")
    last["offspan"] = {"format_version": 1} | {key: last["offspan"][key] for key in kept}
    torch.save(last, run / "checkpoints" / "last.ckpt")
    offspan(*on_run("fit", run, {"ckpt_path": "last", "trainer.max_epochs": 2}))
    assert metrics(run)["run/first_step"] == last["global_step"] > 0

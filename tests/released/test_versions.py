"""What each format version saved must open in every release. Never regenerate `version_*/`.

Each release wrote its own files here. The repository holds no weights, so a formula gives them.
"""

import json
import math
import shutil
from itertools import count
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from offspan import load
from offspan.explain import WordScores
from offspan.text.words import split_words
from tests.support.commands import checkpoint, metrics, offspan, on_run

TEXT = "semma, zork padam! https://example.org மொக்கை"


def saved(version):
    return Path(__file__).parent / f"version_{version}"


def expected_of(version, method):
    return json.loads((saved(version) / "results.json").read_text(encoding="utf-8"))[method]


def weights(shape, place):
    numbers = torch.arange(math.prod(shape)) + 1000 * place
    return ((numbers**2 % 101 - 50) / 100).reshape(shape)


def write_model_folder(version, name="model"):
    folder = shutil.copytree(saved(version) / "model", Path(name))
    for file, shapes in json.loads((saved(version) / "shapes.json").read_text()).items():
        tensors = {key: weights(shape, place) for place, (key, shape) in enumerate(shapes.items())}
        save_file(tensors, folder / file, {"format": "pt"})
    return folder


def read_checkpoint(file):
    """A checkpoint from its JSON, in which a key with `$` stands for what JSON cannot hold."""
    places = count()

    def revive(value):
        match value:
            case {"$tensor": [dtype, shape]}:
                return weights(shape, next(places)).to(getattr(torch, dtype))
            case {"$scalar": [dtype, number]}:
                return torch.tensor(number, dtype=getattr(torch, dtype))
            case {"$tuple": items}:
                return tuple(items)
            case {"$items": pairs}:
                return dict(pairs)
            case {"exp_avg_sq": squares}:  # AdamW takes their root
                return value | {"exp_avg_sq": squares.abs() + 0.1}
        return value

    return json.loads(file.read_text(), object_hook=revive)


def write_run(version):
    """The run of the saved config, after its one epoch of six steps."""
    write_model_folder(version, "encoder")
    (checkpoints := Path("run/checkpoints")).mkdir(parents=True)
    shutil.copy(saved(version) / "config.yaml", "run")
    for name in ("best", "last"):
        frozen = saved(version) / "checkpoints" / f"{name}.json"
        torch.save(read_checkpoint(frozen), checkpoints / f"{name}.ckpt")
    return Path("run")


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


def test_a_token_head_gives_the_same_word_scores():
    (result,) = load(write_model_folder(2), "cpu").explain(TEXT, words=True)
    for word, scores in zip(result.words, expected_of(2, "token")["words"], strict=True):
        assert word.scores == pytest.approx(scores, abs=1e-4)


def test_a_learned_decoder_gives_the_same_probabilities():
    # No public function shows these, and the spans alone would hide a small change.
    expected, model = expected_of(2, "token"), load(write_model_folder(2), "cpu")
    scores = WordScores(tuple(each["mood"] for each in expected["words"]), "log_odds")
    decoder = model.methods.choose().calibrated["mood"]
    assert decoder.probabilities(split_words(TEXT), scores) == pytest.approx(expected["learned"])


@pytest.mark.parametrize(
    ("version", "key"), [(1, "val/threshold/gender"), (2, "val/char_f1/token")]
)
def test_a_saved_config_trains(encoder, version, key):
    config = shutil.copy(saved(version) / "config.yaml", ".")
    offspan("fit", f"--config={config}", f"--model.encoder={encoder()}", "--run_dir=run")
    assert key in metrics(Path("run"))


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        (1, {"test/loss": 2.63453, "test/macro_f1": 0.23014, "test/threshold/gender": 0.35143}),
        (2, {"test/loss": 0.69401, "test/macro_f1": 0.48326, "test/threshold/offensive": 0.54176}),
    ],
)
def test_a_checkpoint_gives_the_same_scores(version, expected):
    offspan(*on_run("test", run := write_run(version)))
    assert {key: metrics(run)[key] for key in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("version", [1, 2])
def test_a_checkpoint_resumes(version):
    run = write_run(version)
    offspan(*on_run("fit", run, {"ckpt_path": "last", "trainer.max_epochs": 2}))
    last = checkpoint(run)
    assert (metrics(run)["run/first_step"], last["global_step"]) == (6, 12)
    assert last["optimizer_states"][0]["state"][0]["step"] == 12
    assert last["lr_schedulers"][0]["last_epoch"] == 12
    (result,) = load(run / "model", "cpu").explain(TEXT, all_spans=True)
    assert result.labels.keys() == last["offspan"]["labels"].keys()

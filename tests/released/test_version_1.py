"""What format version 1 saved must open in every release. Never regenerate `version_1/`."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from offspan import load
from tests.support.commands import metrics, offspan

SAVED = Path(__file__).parent / "version_1"
TEXT = "semma, zork padam! https://example.org மொக்கை"


def write_model_folder():
    """The saved files, and weights that a formula gives, so that the repository holds none."""
    folder = shutil.copytree(SAVED / "model", Path("model"))
    for file, shapes in json.loads((SAVED / "shapes.json").read_text()).items():
        tensors = {}
        for place, (name, shape) in enumerate(shapes.items()):
            numbers = torch.arange(math.prod(shape)) + 1000 * place
            tensors[name] = ((numbers**2 % 101 - 50) / 100).reshape(shape)
        save_file(tensors, folder / file, {"format": "pt"})
    return folder


@pytest.mark.parametrize("method", ["ig", "lime", "occlusion"])
def test_a_model_folder_gives_the_same_answers(method):
    expected = json.loads((SAVED / "results.json").read_text(encoding="utf-8"))[method]
    (result,) = load(write_model_folder(), "cpu").explain(TEXT, method, all_spans=True)
    assert result.labels == expected["labels"]
    for task, scores in expected["scores"].items():
        assert result.scores[task] == pytest.approx(scores, abs=1e-4)
    assert [[span.task, span.text] for span in result.spans] == expected["spans"]


def test_a_saved_config_trains(encoder):
    config = shutil.copy(SAVED / "config.yaml", ".")
    offspan("fit", f"--config={config}", f"--model.encoder={encoder()}", "--run_dir=run")
    assert "val/threshold/gender" in metrics(Path("run"))

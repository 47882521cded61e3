import json

import pytest
import torch

from offspan.errors import OffspanError
from offspan.explain.methods import default_methods
from offspan.inference.folder import load_folder, save_folder
from tests.support.encoders import FAMILIES


@pytest.fixture
def folder(untrained, tmp_path):
    save_folder(tmp_path / "model", untrained(), default_methods())
    return tmp_path / "model"


@pytest.mark.parametrize("family", FAMILIES)
def test_a_moved_folder_gives_the_same_answers(untrained, tmp_path, family):
    classifier = untrained(family, "thirds", "attention")
    save_folder(tmp_path / "model", classifier, default_methods())
    loaded, spans, _ = load_folder((tmp_path / "model").rename(tmp_path / "moved"))
    answers = []
    for each in (classifier, loaded):
        rows = [passage.ids for passage in each.tokenizer.passages(["Semma padam, மொக்"])]
        answers.append(each.outputs(each.tokenizer.batch(rows))[0])
    torch.testing.assert_close(*answers)
    assert (loaded.architecture, spans) == (classifier.architecture, default_methods())
    suffixes = {file.suffix for file in (tmp_path / "moved").iterdir()}
    assert suffixes == {".json", ".md", ".safetensors"}


@pytest.mark.parametrize(
    "name",
    ["offspan.json", "config.json", "tokenizer.json", "heads.safetensors", "model.safetensors"],
)
@pytest.mark.parametrize("fault", ["cut", "missing"])
def test_a_damaged_folder_is_named(folder, name, fault):
    file = folder / name
    file.write_bytes(file.read_bytes()[:50])
    if fault == "missing":
        file.unlink()
    said = f"{folder} is damaged" if fault == "cut" else str(folder)
    with pytest.raises(OffspanError, match=said):
        load_folder(folder)


def test_a_later_format_asks_for_an_upgrade(folder):
    (folder / "offspan.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(OffspanError, match="Upgrade"):
        load_folder(folder)


def test_a_run_folder_points_to_its_model(folder):
    with pytest.raises(OffspanError, match=f"Pass {folder}"):
        load_folder(folder.parent)


@pytest.mark.parametrize(
    ("path", "value", "said"),
    [
        ("tasks.0.threshold", 7, "threshold is 7"),
        ("tasks.0.threshold", float("nan"), "threshold is nan"),
        ("tasks.0.threshold", "high", "threshold is 'high'"),
        ("tasks.0.labels", ["NOT", "NOT"], "names that differ"),
        ("tasks.0.clean", ["fine"], "clean labels"),
        ("tasks", [], "names that differ"),
        ("max_tokens", 9.5, "max_tokens"),
        ("dropout", -1, "dropout"),
        ("ngram_weight", 2, "ngram_weight"),
        ("cleaning.urls", "no", "true or false"),
        ("head", "tail", "tail"),
        ("backend", "os", "os"),
        ("spans.default", "shap", "shap"),
        ("spans.methods.ig.explainer.settings", {"merge": "mean"}, "merge"),
        ("spans.methods.lime.explainer.settings", {"samples": "many"}, "samples"),
        ("spans.methods.ig.decoder.settings.threshold", None, "threshold"),
    ],
)
def test_an_edited_setting_is_refused_on_loading(folder, path, value, said):
    settings = inner = json.loads((folder / "offspan.json").read_text())
    *parents, key = (int(part) if part.isdigit() else part for part in path.split("."))
    for parent in parents:
        inner = inner[parent]
    inner[key] = value
    (folder / "offspan.json").write_text(json.dumps(settings))
    with pytest.raises(OffspanError, match=f"{folder}.*damaged.*{said}"):
        load_folder(folder)

import json

import pytest
import torch

from offspan.errors import OffspanError
from offspan.models.folder import load_folder, save_folder
from tests.support.encoders import FAMILIES


@pytest.fixture
def folder(untrained, tmp_path):
    save_folder(tmp_path / "model", untrained(), {})
    return tmp_path / "model"


@pytest.mark.parametrize("family", FAMILIES)
def test_a_moved_folder_gives_the_same_answers(untrained, tmp_path, family):
    classifier = untrained(family, "thirds", "attention")
    save_folder(tmp_path / "model", classifier, {"a": 1})
    loaded, spans = load_folder((tmp_path / "model").rename(tmp_path / "moved"))
    answers = []
    for each in (classifier, loaded):
        rows = [passage.ids for passage in each.tokenizer.passages(["Semma padam, மொக்"])]
        answers.append(each.probabilities(each.tokenizer.batch(rows)))
    torch.testing.assert_close(*answers)
    assert (loaded.architecture, spans) == (classifier.architecture, {"a": 1})
    assert {file.suffix for file in (tmp_path / "moved").iterdir()} == {".json", ".safetensors"}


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

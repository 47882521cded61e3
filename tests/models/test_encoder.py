import json
import shutil

import pytest
import torch
from safetensors.torch import save_file

from offspan.errors import OffspanError
from offspan.models.encoder import load_encoder


@pytest.fixture
def folder(encoder, tmp_path):
    return shutil.copytree(encoder("bert"), tmp_path / "encoder")


def test_weights_stored_in_half_precision_load_as_float32(folder):
    load_encoder(str(folder))[0].half().save_pretrained(folder)
    assert load_encoder(str(folder))[0].dtype == torch.float32


def test_missing_weights_are_not_filled_with_random_ones(folder):
    save_file({"other": torch.zeros(1)}, folder / "model.safetensors")
    with pytest.raises(OffspanError, match="lacks weights"):
        load_encoder(str(folder))


def test_a_missing_tokenizer_is_not_replaced_by_an_empty_one(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(OffspanError, match="tokenizer"):
        load_encoder(str(folder))


def test_code_in_the_folder_is_not_run(folder, tmp_path):
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    auto_map = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": auto_map}))
    with pytest.raises(OffspanError, match="Cannot load the encoder"):
        load_encoder(str(folder))
    assert not (tmp_path / "ran").exists()

import json
import shutil

import pytest
import sentencepiece
import torch
from safetensors.torch import save_file

from offspan.encoder.loading import load_encoder
from offspan.errors import OffspanError
from tests.support.toy import VOCABULARY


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


@pytest.mark.parametrize(
    "key", ["attn_implementation", "_attn_implementation", "_attn_implementation_internal"]
)
@pytest.mark.parametrize("kernel", ["kernels-community/flash-attn2", "flash_attention_2"])
def test_a_kernel_that_the_config_names_is_not_fetched(folder, key, kernel):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {key: kernel}))
    assert load_encoder(str(folder))[0].config._attn_implementation == "sdpa"


def test_a_tokenizer_that_has_only_a_sentencepiece_model_loads(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(VOCABULARY),
        model_prefix=folder / "spm",
        model_type="word",
        hard_vocab_limit=False,
        minloglevel=2,
    )
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "DebertaV2Tokenizer"}')
    assert load_encoder(str(folder))[1].tokenize("zork") == ["▁zork"]

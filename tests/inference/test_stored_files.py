"""A model of each backend, when its files are overwritten and when the disk is full."""

import pickle
from pathlib import Path

import pytest
from transformers import PhobertTokenizer

import offspan
from offspan.encoder.loading import load_encoder, save_pretrained
from tests.support.released import write_model_folder

BACKENDS = ["3", "3/light", "3/onnx", "3/transformers"]
TEXT = "semma zork padam"


def overwrite(folder):
    for file in Path(folder).iterdir():
        with file.open("r+b") as same_file:  # as `cp` does
            same_file.write(bytes(file.stat().st_size))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_loaded_model_never_changes(backend):
    folder = write_model_folder(backend)
    first, model = offspan.load(folder, "cpu"), offspan.load(folder, "cpu")
    expected = first.explain(TEXT, "occlusion", words=True), first.fingerprint
    overwrite(folder)
    model.save("again")
    for each in (model, pickle.loads(pickle.dumps(model)), offspan.load("again", "cpu")):
        assert (each.explain(TEXT, "occlusion", words=True), each.fingerprint) == expected


def test_a_tokenizer_that_copies_its_files_saves_those_that_it_was_loaded_from(encoder):
    load_encoder(str(encoder()))[0].save_pretrained("theirs")
    Path("vocab.txt").write_text("zork 1\n")
    Path("bpe.codes").write_text("z o 1\n")
    PhobertTokenizer("vocab.txt", "bpe.codes").save_pretrained("theirs")
    loaded = load_encoder("theirs")
    overwrite("theirs")
    save_pretrained(*loaded, Path("again"))
    for name in ("vocab.txt", "bpe.codes"):
        assert Path("again", name).read_text() == Path(name).read_text()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_disk_that_fills_at_any_file_gives_a_short_error_and_leaves_nothing(backend):
    resource = pytest.importorskip("resource")
    folder = write_model_folder(backend)
    model, limits = offspan.load(folder, "cpu"), resource.getrlimit(resource.RLIMIT_FSIZE)
    model.save("whole")
    before = set(Path().iterdir())
    for size in {file.stat().st_size for file in Path("whole").iterdir()}:
        resource.setrlimit(resource.RLIMIT_FSIZE, (size // 2, limits[1]))
        try:
            with pytest.raises(offspan.OffspanError, match=r"^Cannot write \S*new: File too large"):
                model.save("new")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert set(Path().iterdir()) == before

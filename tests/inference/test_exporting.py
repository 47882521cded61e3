"""`export`, and the models that it writes. A trace takes seconds, so the tests share a few."""

import copy
import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from offspan import OffspanError, calibrate, export, load
from offspan.encoder import onnx_export as conversion
from offspan.encoder.classifier import Architecture, EncoderClassifier
from offspan.encoder.heads import MeanPooler
from offspan.explain.methods import Methods, Part
from offspan.predictor import Predictor
from offspan.schema import Task
from offspan.text.cleaning import Cleaning
from tests.released.test_versions import TEXT, write_model_folder
from tests.support.commands import offspan, refusal
from tests.support.encoders import FAMILIES
from tests.support.toy import own_rows, write_span_file

TEXTS = [
    *(row[1] for row in own_rows(30)[1:]),
    *(TEXT, "", " ", "a", "😀", "bro </s> <mask> [SEP] don't . zork ?", "zork padam. " * 120),
]


class MaxPooler(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.projection = nn.Linear(width, width)

    def forward(self, states, mask):
        return self.projection(states).masked_fill(mask[..., None] == 0, -torch.inf).amax(dim=1)


class TwoFacedPooler(nn.Module):
    """Its graph would not be what it does."""

    def forward(self, states, mask):
        return states[:, 0] if torch.onnx.is_in_onnx_export() else MeanPooler()(states, mask)


class BranchingPooler(nn.Module):
    def forward(self, states, mask):
        return states[:, 0] if states.sum() > 0 else states[:, -1]


def built(folder, head="softmax", pooler="mean", token_head=None):
    torch.manual_seed(0)
    task = Task("rude", ("ok", "insult"), ("ok",))
    cleaning = Cleaning(urls=True, punctuation=True)
    architecture = Architecture((task,), head, pooler, 0.1, 32, cleaning, token_head or {})
    return EncoderClassifier(folder, replace(architecture, encoder_votes=3)).eval()


def their_classifier(encoder, labels, folder):
    torch.manual_seed(0)
    names = dict(enumerate(labels))
    model = AutoModelForSequenceClassification.from_pretrained(encoder, id2label=names)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return folder


def assert_same_answers(original, exported, method, tolerance=1e-4):
    both = (model.explain(TEXTS, method, words=True) for model in (original, exported))
    for expected, result in zip(*both, strict=True):
        for task, scores in expected.scores.items():
            assert result.scores[task] == pytest.approx(scores, abs=tolerance)
        for word, other in zip(expected.words, result.words, strict=True):
            assert other.scores == pytest.approx(word.scores, abs=tolerance)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder with three tasks, both token scorers, TF-IDF n-grams and a calibrated decoder."""
    return write_model_folder(2, tmp_path_factory.mktemp("released") / "model")


@pytest.fixture(scope="module")
def exported(released):
    with redirect_stdout(StringIO()) as printed:
        offspan("export", released, "--output", released.with_name("onnx"))
    released.with_name("printed").write_text(printed.getvalue())
    return released.with_name("onnx")


@pytest.fixture
def copied(exported):
    return shutil.copytree(exported, Path("copied"))


def test_the_command_prints_the_agreement(exported):
    printed = exported.with_name("printed").read_text()
    assert "of the embedded sample" in printed
    assert "100.00% the same" in printed
    assert "character F1 100.00%" in printed


@pytest.mark.parametrize("method", ["token", "occlusion"])
def test_a_float32_export_gives_the_same_numbers(released, exported, method):
    original, model = load(released, "cpu"), load(exported)
    assert (model.tasks, model.methods) == (original.tasks, original.methods)
    assert_same_answers(original, model, method)


def test_a_padded_batch_gives_the_word_scores_of_each_row_alone(exported):
    model = load(exported)
    for text, result in zip(TEXTS, model.explain(TEXTS, words=True), strict=True):
        alone = model.explain(text, words=True)[0].words
        assert [w.scores for w in alone] == [
            pytest.approx(w.scores, abs=1e-5) for w in result.words
        ]


def test_every_command_takes_an_exported_model(exported, capsys):
    spans = write_span_file(Path("spans.csv"), 60)
    calibrate(exported, spans, task="rude").save("calibrated")
    assert "rude" in load("calibrated").methods.calibrated["token"]
    assert load("calibrated").label(TEXTS) == load(exported).label(TEXTS)
    offspan("explain", "calibrated", "--text=bro zork", "--method=lime", "--all")
    assert json.loads(capsys.readouterr().out)["spans"]


@pytest.mark.parametrize(
    ("flag", "said"),
    [("--method=ig", "gradients"), ("--precision=bfloat16", "bfloat16"), ("--device=cuda", "CPU")],
)
def test_an_exported_model_says_what_it_cannot_do(exported, capsys, flag, said):
    assert said in refusal(capsys, "explain", exported, "--text=a", flag)


def test_an_outside_explainer_that_needs_torch_is_told_so(exported):
    class Gradient:
        def explain(self, classifier, passages, task):
            return classifier.embed(classifier.tokenizer.batch([passages[0].ids]))

    with pytest.raises(OffspanError, match="Gradient uses `embed`"):
        load(exported).explain("a", Gradient(), all_spans=True)


def test_copies_and_threads_give_the_same_answers(exported, monkeypatch):
    model = load(exported)
    expected = model.explain(TEXTS)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert each.explain(TEXTS) == expected


@pytest.mark.slow
@pytest.mark.parametrize("start", multiprocessing.get_all_start_methods())
def test_other_processes_use_it_without_torch_or_telemetry(exported, start):
    Path("program.py").write_text(
        "import multiprocessing, os, sys, offspan\n"
        "sys.modules.update(dict.fromkeys(['torch', 'transformers', 'onnx', 'scipy']))\n"
        "TEXTS = ['zork ' * count for count in range(60)]\n"
        "def work(model, expected):\n"
        "    assert model.explain(TEXTS) == expected\n"
        "if __name__ == '__main__':\n"
        "    os.environ.update(OMP_NUM_THREADS='2', ORT_DISABLE_TELEMETRY='0')\n"
        "    model = offspan.load(sys.argv[1])\n"
        "    assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
        "    context = multiprocessing.get_context(sys.argv[2])\n"
        "    child = context.Process(target=work, args=(model, model.explain(TEXTS)))\n"
        "    child.start(), child.join(), sys.exit(child.exitcode)\n"
    )
    command = [sys.executable, "program.py", exported, start]
    assert subprocess.check_output(command, stderr=subprocess.STDOUT, timeout=120) == b""


@pytest.mark.parametrize(
    "name", ["encoder.onnx", "token_head.onnx", "tokenizer.json", "ngrams.safetensors"]
)
@pytest.mark.parametrize("fault", ["cut", "empty", "missing", "another"])
def test_a_damaged_folder_is_named(copied, capfd, name, fault):
    other = copied / ("token_head.onnx" if name == "encoder.onnx" else "encoder.onnx")
    content = {"cut": (copied / name).read_bytes()[:500], "another": other.read_bytes()}
    (copied / name).write_bytes(content.get(fault, b""))
    if fault == "missing":
        (copied / name).unlink()
    with pytest.raises(OffspanError, match="copied is damaged"):
        load(copied)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "change",
    [
        {"max_tokens": 2.5},
        {"ngram_weight": 7},
        {"space_first": "no"},
        {"special_tokens": {}},
        {"token_head": {"rude": "spans"}},
        {"tasks": [], "token_head": {}},
    ],
    ids=str,
)
def test_damaged_settings_are_named(copied, change):
    file = copied / "offspan.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | change))
    with pytest.raises(OffspanError, match=r"offspan\.json is damaged"):
        load(copied)


@pytest.mark.parametrize("place", ["weights", "../weights", "{}/weights"])
def test_a_graph_cannot_read_weights_from_another_file(copied, place):
    graph = onnx.load(copied / "encoder.onnx")
    tensor = max(graph.graph.initializer, key=lambda each: len(each.raw_data))
    Path("weights").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, place.format(Path.cwd()))
    tensor.ClearField("raw_data")
    (copied / "encoder.onnx").write_bytes(graph.SerializeToString())
    with pytest.raises(OffspanError, match=r"copied is damaged \(encoder\.onnx"):
        load(copied)


def test_a_graph_holds_no_paths_of_this_machine(exported):
    assert b"site-packages" not in (exported / "encoder.onnx").read_bytes()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("tidy", [False, True])
def test_the_tokenizer_reads_and_spells_as_transformers_does(encoder, family, tidy):
    original = built(encoder(family)).tokenizer
    original.cleaning, original.pretrained.clean_up_tokenization_spaces = Cleaning(), tidy
    tokenizer = conversion.json_tokenizer(original)
    passages = list(original.passages(TEXTS))
    assert list(tokenizer.passages(TEXTS)) == passages
    rows = [original.hide(each, [i == 1 for i in range(len(each))]) for each in passages]
    assert tokenizer.spell(rows) == original.spell(rows)


def test_an_outside_pooler_and_thirds_need_no_permission_afterwards(encoder, caplog, capfd):
    Predictor(built(encoder("electra"), "thirds", f"{__name__}.MaxPooler")).save("model")
    original = load("model", "cpu", 0.3, __name__, precision="bfloat16")
    before = original.label(TEXTS)
    capfd.readouterr()
    found = export(original, "onnx", check_on=TEXTS)
    assert capfd.readouterr() == ("", "")
    assert (found.comments, found.same_labels, found.span_f1) == (len(TEXTS), 1, None)
    assert original.label(TEXTS) == before
    model = load("onnx")
    assert (model.tasks[0].threshold, model.methods.default) == (0.3, "alone")
    assert "default method of onnx is alone" in caplog.text
    passages = list(model.classifier.passages(TEXTS[:9]))
    thirds = (each.classifier.predict(passages).thirds["rude"] for each in (original, model))
    np.testing.assert_allclose(*thirds, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "flag", "options"),
    [
        ("bert", "--sigmoid", {"sigmoid": True}),
        ("roberta", "--clean_labels=good", {"clean_labels": "good"}),
    ],
)
def test_a_hugging_face_classifier_is_exported(encoder, capsys, family, flag, options):
    folder = their_classifier(encoder(family), ["good", "bad", "ugly"], "theirs")
    Path("mine.csv").write_text("said,other\nbro zork,a\nsemma,b\n")
    offspan("export", folder, "--output=onnx", flag, "--check_on=mine.csv", "--text_column=said")
    assert "on 2 comments of mine.csv" in capsys.readouterr().out
    original, model = load(folder, "cpu", **options), load("onnx")
    assert model.tasks == original.tasks
    assert model.methods.default == "alone"
    assert_same_answers(original, model, "occlusion")


def test_int8_is_small_and_close_and_ignores_the_batch(encoder):
    classifier = built(encoder(), pooler="attention", token_head={"rude": "spans"})
    original = Predictor(classifier, Methods({"token": (Part("token"), Part("phrase"))}, "token"))
    original.save("model")
    found = export("model", "int8", int8=True)
    assert 1e-4 < found.largest_difference < 0.05
    sizes = [sum(f.stat().st_size for f in Path(name).iterdir()) for name in ("model", "int8")]
    assert sizes[1] < 0.27 * sizes[0]
    model = load("int8")
    assert_same_answers(original, model, "token", tolerance=0.05)
    alone = [model.predict_proba(text)["rude"][0] for text in TEXTS]
    np.testing.assert_allclose(model.predict_proba(TEXTS)["rude"], alone, atol=1e-5)


@pytest.mark.parametrize(
    ("pooler", "said"), [(TwoFacedPooler, "not saved"), (BranchingPooler, "cannot write")]
)
def test_a_failed_export_leaves_no_folder(encoder, capfd, pooler, said):
    classifier = built(encoder())
    classifier.heads[0].pooler = pooler()
    capfd.readouterr()
    with pytest.raises(OffspanError, match=said):
        export(Predictor(classifier), "onnx", check_on=TEXTS)
    assert capfd.readouterr() == ("", "")
    assert not list(Path().iterdir())


def test_what_cannot_be_exported(encoder, released, exported, light, capsys, monkeypatch):
    def refused(*arguments):
        return refusal(capsys, "export", "--output=new", *arguments)

    assert "already exported" in refused(exported)
    assert "no encoder" in refused(light("spans_zero_shot") / "model")
    assert "Name a new folder" in refused(released, f"--output={exported}")
    assert "Name a new folder" in refused(released, f"--output={released}/onnx")
    assert "--check_on" in refused(released, "--text_column=a")
    assert "absent.csv" in refused(released, "--check_on=absent.csv")
    with pytest.raises(OffspanError, match="no comments"):
        export(released, "new", check_on=[])
    with pytest.raises(OffspanError, match=r"PerceiverTokenizer, has no tokenizer\.json"):
        export(Predictor(built(encoder("no_offsets"))), "new")
    monkeypatch.setattr(conversion, "_LARGEST_FILE", 1e6)
    assert "Pass --int8" in refused(released)
    assert not Path("new").exists()

"""What a program may count on when it holds a model: arrays, errors, copies and processes."""

import copy
import multiprocessing
import pickle
from pathlib import Path

import numpy as np
import pyarrow
import pytest
import torch

import offspan
from offspan import OffspanError
from offspan.explain.decoders import ThresholdDecoder
from tests.support.commands import TIME_LIMIT, contents

TEXTS = ["bro zork", "nalla paatu bro. " * 60 + "semma yuck da", "", "semma padam"]


@pytest.fixture(scope="module")
def folder(recipe):
    return recipe("spans_zero_shot") / "model"


@pytest.fixture(scope="module")
def model(folder):
    return offspan.load(folder)


def test_predict_proba_gives_the_scores_of_label(model):
    expected = [list(result.scores["offensive"].values()) for result in model.label(TEXTS)]
    assert model.predict_proba(iter(TEXTS))["offensive"] == pytest.approx(np.array(expected))
    assert model.predict_proba([])["offensive"].shape == (0, 2)


def test_a_column_of_an_arrow_table_is_a_list_of_texts(model):
    assert model.label(pyarrow.table({"text": TEXTS})["text"]) == model.label(TEXTS)


@pytest.mark.parametrize("action", ["label", "explain"])
def test_a_bad_text_can_be_returned_as_an_error_among_the_results(model, action):
    texts = [None, "bro zork", offspan.Comment("long", "a" * 100_001), "semma padam"]
    results = getattr(model, action)(texts, errors="return")
    assert [result.id for result in results] == ["0", "1", "long", "3"]
    assert [result.labels.get("offensive") for result in results] == [None, "OFF", None, "NOT"]
    assert "NoneType" in results[0].error
    assert "100,000" in results[2].to_dict()["error"]
    assert "error" not in results[1].to_dict()


def test_masked_hides_the_spans_and_nothing_else(model):
    (result,) = model.explain("nalla 😀 zork\nbro", decoder=ThresholdDecoder(1, relative=True))
    assert (result.masked(), result.masked("█")) == ("nalla 😀 ****\nbro", "nalla 😀 ████\nbro")
    with pytest.raises(OffspanError, match="explain"):
        model.label("zork")[0].masked()


@pytest.mark.parametrize(
    "texts", [{"text": ["zork"]}, pyarrow.table({"text": ["zork"]}), b"zork", None, Path("a.csv")]
)
@pytest.mark.parametrize("action", ["iter_label", "iter_explain", "predict_proba"])
def test_what_is_no_list_of_texts_is_refused_at_once(model, action, texts):
    with pytest.raises(OffspanError, match="Pass"):
        getattr(model, action)(texts)


@pytest.mark.parametrize(
    "wrong",
    [
        {"threshold": "high"},
        {"threshold": 7},
        {"threshold": True},
        {"method": 5},
        {"decoder": ThresholdDecoder},
        {"recall_weight": "wide"},
        {"errors": "ignore"},
    ],
)
def test_a_wrong_argument_of_explain_is_named(model, wrong):
    with pytest.raises(OffspanError, match=next(iter(wrong))):
        model.explain("zork", **wrong)


@pytest.mark.parametrize(
    "wrong", [{"folder": None}, {"allow": 5}, {"device": 2.5}, {"sigmoid": True}, {"precision": 16}]
)
def test_a_wrong_argument_of_load_is_refused(folder, wrong):
    with pytest.raises(OffspanError):
        offspan.load(**{"folder": folder} | wrong)


def test_a_saved_model_answers_alike_and_replaces_nothing(folder, capfd):
    model = offspan.load(folder, threshold=np.float32(0.25))
    model.save("copy")
    assert offspan.load("copy").tasks[0].threshold == 0.25
    assert offspan.load("copy").explain(TEXTS) == model.explain(TEXTS)
    assert capfd.readouterr() == ("", "")
    before = contents(Path("copy"))
    for taken in ("copy", "new/../copy", "copy/inner", "copy/offspan.json"):
        with pytest.raises(OffspanError, match="new folder"):
            model.save(taken)
    assert contents(Path("copy")) == before


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_answers_alike(model, clone):
    assert clone(model).explain(TEXTS, "ig") == model.explain(TEXTS, "ig")


@pytest.mark.slow
@pytest.mark.parametrize("start", ["spawn", "fork"])
def test_a_model_and_its_errors_travel_between_processes(model, start, request):
    request.addfinalizer(lambda: torch.set_num_threads(1))
    torch.set_num_threads(2)
    torch.ones(2000, 2000).exp()  # starts the threads that a forked child lacks
    with multiprocessing.get_context(start).Pool(1) as pool:
        results = pool.apply_async(model.explain, [TEXTS * 50, "occlusion"]).get(TIME_LIMIT)
        with pytest.raises(OffspanError, match="Comment 0"):
            pool.apply_async(model.label, [[None]]).get(TIME_LIMIT)
    assert [each.labels for each in results] == [each.labels for each in model.label(TEXTS * 50)]

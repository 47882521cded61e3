import math

import pytest

import offspan
from offspan.explain import alone
from offspan.explain.alone import Alone
from offspan.explain.decoders import PhraseDecoder
from tests.support.commands import offspan as command
from tests.support.commands import refusal

TEXT = "nalla padam, zork! semma bro"


@pytest.fixture(params=["light", "recipe"])
def model(request):
    return offspan.load(request.getfixturevalue(request.param)("spans_zero_shot") / "model")


def log_odds(model, texts):
    return [math.log(off / clean) for clean, off in model.predict_proba(texts)["offensive"]]


def scores(result):
    return [word.scores["offensive"] for word in result.words]


def test_a_word_scores_what_the_model_says_of_it_alone(model):
    (result,) = model.explain(
        TEXT, "alone", words=True, decoder=PhraseDecoder(span_words=None, trim=True)
    )
    bare = ["nalla", "padam", "zork", "semma", "bro"]
    assert scores(result) == pytest.approx(log_odds(model, bare), abs=1e-3)
    assert [span.text for span in result.spans] == ["zork"]


def test_a_word_can_be_read_with_its_neighbours(model):
    (result,) = model.explain("nalla padam zork", Alone(neighbours=1), words=True)
    windows = ["nalla padam", "nalla padam zork", "padam zork"]
    assert scores(result) == pytest.approx(log_odds(model, windows), abs=1e-3)


def test_a_word_is_read_once_until_the_cache_is_full(recipe, monkeypatch):
    model, read = offspan.load(recipe("spans_zero_shot") / "model"), []
    predict = model.classifier.predict

    def recording(passages, *arguments):
        read.extend(each.words[0].text for each in passages if len(each) == 1)
        return predict(passages, *arguments)

    monkeypatch.setattr(model.classifier, "predict", recording)
    monkeypatch.setattr(alone, "_CACHED_TEXTS", 4)
    for text in ("zork bro zork", "bro zork padam", "zork nalla semma", "zork bro"):
        model.explain(text, "alone", all_spans=True)
    assert read == ["bro", "zork", "padam", "nalla", "semma", "bro", "zork"]


def test_two_models_do_not_share_the_answers_of_one_explainer(light, recipe):
    explainer = Alone()
    for run in (light, recipe):
        model = offspan.load(run("spans_zero_shot") / "model")
        (result,) = model.explain("zork", explainer, words=True)
        assert scores(result) == pytest.approx(log_odds(model, ["zork"]), abs=1e-3)


@pytest.mark.parametrize("method", ["token", "alone"])
def test_only_the_named_tasks_get_spans_and_all_get_labels(light, method):
    model = offspan.load(light("comma_best") / "model")
    (every,), (named,) = (model.explain("grr quux xyzzy", method, task=t) for t in (None, "gender"))
    assert {span.task for span in every.spans} == {"aggression", "gender", "communal"}
    assert named.spans == [span for span in every.spans if span.task == "gender"]
    assert named.labels == every.labels


def test_an_unknown_task_is_refused(light, capsys):
    message = refusal(capsys, "explain", light("comma_best") / "model", "--text=a", "--task=race")
    assert "aggression, gender, communal" in message


def test_a_slow_default_method_names_this_one_once(trained, monkeypatch, capsys):
    monkeypatch.setattr("offspan.cli.explain._SECONDS_BEFORE_ADVICE", -1)
    folder = trained("xlmr_baseline") / "model"
    for flags, count in (([], 1), (["--method=ig"], 0)):
        capsys.readouterr()
        command("explain", folder, "--text=zork bro", "--text=yuck", *flags)
        assert capsys.readouterr().err.count("--method alone") == count

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offspan
from tests.support.commands import offspan as command
from tests.support.commands import short_fit


@pytest.fixture(scope="module")
def model(trained):
    return offspan.load(trained("xlmr_baseline") / "model")


@settings(max_examples=25)
@given(st.lists(st.text(max_size=8) | st.sampled_from(["zork", "<mask>", "மொக்கை"]), max_size=5))
def test_spans_point_into_any_text(model, words):
    text = " ".join(words)
    (result,) = model.explain(text, all_spans=True)
    assert result.text == text
    assert all(
        span.text == text[span.start : span.end] == span.text.strip() for span in result.spans
    )


def test_abuse_past_the_token_limit_is_found(model):
    text = "nalla padam " * 75 + "semma zork"
    (result,) = model.explain(text)
    assert result.labels == {"offensive": "OFF"}
    assert max(result.spans, key=lambda span: span.score).text.endswith("zork")


@pytest.mark.parametrize("cleans", [True, False])
def test_a_saved_model_cleans_text_as_training_did(encoder, tmp_path, cleans):
    switches = {"data.remove_urls": cleans, "data.remove_punctuation": cleans}
    command(*short_fit("comma_multi_mean", encoder(), tmp_path, switches))
    texts = ["nalla padam", "nalla, padam!! https://example.org/a", "?!"]
    plain, noisy, emptied = offspan.load(tmp_path / "model").label(texts)
    assert (noisy.scores == plain.scores) == cleans
    assert emptied.labels.keys() == {"aggression", "gender", "communal"}


def test_what_is_not_text_is_refused(model):
    with pytest.raises(offspan.OffspanError, match="Comment 1 is a float"):
        model.label(["padam", float("nan")])
    with pytest.raises(offspan.OffspanError, match="ig, lime"):
        model.explain("padam", method="shap")


@pytest.mark.slow
def test_labelling_imports_no_trainer_or_explainer_library(trained):
    script = "import sys, offspan; offspan.load(sys.argv[1]).label('a'); print(*sys.modules)"
    folder = trained("xlmr_baseline") / "model"
    modules = subprocess.check_output([sys.executable, "-c", script, folder], text=True).split()
    assert "torch" in modules
    assert {"pytorch_lightning", "wandb", "captum", "lime"}.isdisjoint(modules)

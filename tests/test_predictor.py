import json
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offspan
from offspan.explain.decoders import ThresholdDecoder
from offspan.explain.methods import Methods, Part
from offspan.explain.readings import read
from offspan.predictor import Predictor
from offspan.schema import Comment
from tests.support.commands import offspan as command
from tests.support.commands import short_fit
from tests.support.encoders import rows_through
from tests.support.toy import NEUTRAL

METHODS = ["ig", "lime", "occlusion"]
AWKWARD = ["zork", "<mask>", "மொக்கை", "", "👩‍👩‍👧", "\x00\x1b[2J", "你好。再见", "\u202eمرحبا"]
TEXTS = ["bro zork", "nalla paatu bro " * 60 + "yuck", "", "semma padam", "hero yuck level scene"]


@pytest.fixture(scope="module")
def model(trained):
    return offspan.load(trained("xlmr_baseline") / "model")


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=25)
@given(st.lists(st.text(max_size=8) | st.sampled_from(AWKWARD), max_size=5))
def test_spans_point_into_any_text(model, method, words):
    text = " ".join(words)
    (result,) = model.explain(text, method, all_spans=True, words=True)
    assert result.text == text
    json.dumps(result.to_dict(), allow_nan=False)
    assert all(
        span.text == text[span.start : span.end] == span.text.strip() for span in result.spans
    )


def test_abuse_past_the_token_limit_is_found(model):
    text = "nalla padam " * 2500 + "\nsemma zork"
    (result,) = model.explain(text)
    assert result.labels == {"offensive": "OFF"}
    assert max(result.spans, key=lambda span: span.score).text.endswith("zork")


@pytest.mark.parametrize("before", ["padam\n", "padam. "])
def test_a_line_or_sentence_of_a_long_comment_scores_no_less_than_alone(model, before):
    rude = "semma zork da"
    alone, within = model.label([rude, "nalla padam " * 100 + before + rude])
    assert within.scores["offensive"]["OFF"] >= alone.scores["offensive"]["OFF"] - 1e-6
    (reading,) = read(model.classifier, [Comment("0", within.text)])
    assert [word.text for word in reading.windows[-1].passage.words] == rude.split()


def test_no_part_of_a_word_longer_than_the_window_is_cut_off(model):
    text = "ab" * 1000
    (result,) = model.explain(text, "occlusion", True, True, decoder=ThresholdDecoder(-9))
    (passage,) = model.classifier.tokenizer.passages([text])
    assert len(passage.ids) >= len(text)
    assert ([span.text for span in result.spans], len(result.words)) == ([text], 1)


def numbers(result):
    return [result.scores["offensive"]["OFF"], *(w.scores["offensive"] for w in result.words)]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fast", [False, True])
def test_a_result_depends_on_neither_its_batch_nor_other_threads(model, method, fast):
    explain = partial(model.explain, method=method, words=True, fast=fast)
    together = explain(iter(TEXTS))
    with ThreadPoolExecutor(4) as pool:
        alone = [result for (result,) in pool.map(explain, TEXTS)]
    for one, other in zip(together, alone, strict=True):
        assert (one.labels, one.spans_of("offensive")) == (
            other.labels,
            other.spans_of("offensive"),
        )
        assert numbers(one) == pytest.approx(numbers(other), abs=1e-5)


def test_occlusion_is_the_fall_in_probability_when_a_word_is_masked(model):
    classifier = model.classifier
    (passage,) = classifier.tokenizer.passages(["bro zork"])
    rows = [passage.ids, (passage.ids[0], classifier.tokenizer.mask_id)]
    whole, masked = classifier.outputs(classifier.tokenizer.batch(rows))[0]["offensive"][:, 1]
    (result,) = model.explain("bro zork", "occlusion", words=True)
    assert result.words[1].scores["offensive"] == pytest.approx((whole - masked).item(), abs=1e-5)


def test_a_threshold_holds_for_one_call(model):
    assert model.label("semma padam", threshold=0)[0].labels == {"offensive": "OFF"}
    assert model.label("semma padam")[0].labels == {"offensive": "NOT"}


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
    with pytest.raises(offspan.OffspanError, match="over 100,000 characters"):
        model.label("a " * 50_001)
    with pytest.raises(offspan.OffspanError, match="ig, lime"):
        model.explain("padam", method="shap")


@pytest.mark.parametrize("method", ["ig", "lime"])
def test_fast_finds_the_same_spans_with_less_work(model, method):
    papers = Methods({method: (Part(method), Part("threshold", {"threshold": 0.4}))}, method)

    def spans_and_work(fast):
        with rows_through(model.classifier) as rows:
            text = "first day show hero zork vera level bro"
            (result,) = Predictor(model.classifier, papers).explain(text, fast=fast)
        return [span.text for span in result.spans], len(rows)

    (plain, plain_work), (fast, fast_work) = map(spans_and_work, [False, True])
    assert fast == plain == ["zork"]
    assert fast_work < plain_work


def test_clean_comments_take_one_pass_and_no_more(model):
    with rows_through(model.classifier) as rows:
        results = model.explain(["semma padam", "nalla paatu bro"])
    assert ([result.spans for result in results], len(rows)) == ([[], []], 2)


@pytest.mark.parametrize("joint", [" ", "\n"])
@pytest.mark.parametrize("method", ["ig", "occlusion"])
def test_ten_windows_of_text_take_at_most_twenty_times_the_tokens(model, method, joint):
    rng, room = random.Random(0), model.classifier.tokenizer.room

    def tokens(windows):
        parts = (["zork", *rng.choices(NEUTRAL, k=36)] for _ in range(windows * room // 37))
        with rows_through(model.classifier) as rows:
            (result,) = model.explain(joint.join(map(" ".join, parts)), method, words=True)
        assert result.labels == {"offensive": "OFF"}
        return sum(rows)

    assert tokens(windows=10) <= 20 * tokens(windows=1)


def test_bfloat16_moves_the_scores_only_a_little(trained, model):
    half = offspan.load(trained("xlmr_baseline") / "model", precision="bfloat16")
    ours, theirs = ([r.scores["offensive"]["OFF"] for r in m.label(TEXTS)] for m in (half, model))
    assert ours != theirs
    assert ours == pytest.approx(theirs, abs=0.02)
    assert half.explain("bro zork", "occlusion")[0].spans[0].text == "zork"
    with pytest.raises(offspan.OffspanError, match="float32, bfloat16, auto"):
        offspan.load(trained("xlmr_baseline") / "model", precision="half")

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offspan
from offspan.cli.main import main
from offspan.encoder.tokenizing import CPU_LIMITS, like_length_batches
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.text.passages import Passage
from offspan.text.words import Word
from tests.support.commands import short_fit
from tests.support.encoders import rows_through
from tests.support.tables import write_table
from tests.support.toy import own_rows

LENGTHS = st.lists(st.integers(0, 30), min_size=1, max_size=200)
TEXT = "nalla paatu zork scene vera"


def passage_of(row):
    return Passage((Word(0, 1, "a"),) * len(row), tuple((token,) for token in row))


@given(LENGTHS)
def test_batches_hold_every_row_once_within_the_budget(lengths):
    lengths = sorted((2 + 10 * length for length in lengths), reverse=True)
    batches = [lengths[part] for part in like_length_batches(lengths, CPU_LIMITS)]
    assert [length for batch in batches for length in batch] == lengths
    for batch in batches:
        assert len(batch) * batch[0] <= min(CPU_LIMITS.tokens, sum(batch) + CPU_LIMITS.padding)


@settings(max_examples=10)
@given(lengths=LENGTHS)
def test_a_row_gets_the_probabilities_of_a_plain_pass_on_its_own(untrained, lengths):
    classifier = untrained()
    rows = [tuple(range(5 + row % 9, 5 + row % 9 + size)) for row, size in enumerate(lengths)]
    with rows_through(classifier) as seen:
        found = classifier.predict(list(map(passage_of, rows))).probabilities["offensive"]
    assert len(seen) == len(set(rows))
    for row, ours in zip(rows, found, strict=True):
        (plain,) = classifier.outputs(classifier.tokenizer.batch([row]))[0]["offensive"].tolist()
        assert ours == pytest.approx(plain, abs=1e-5)


@pytest.fixture
def model(recipe):
    return offspan.load(recipe("spans_zero_shot") / "model")


def word_scores(model, method, **options):
    (result,) = model.explain(TEXT, method, words=True, **options)
    return [word.scores["offensive"] for word in result.words]


@pytest.mark.parametrize("method", ["ig", "lime", "occlusion"])
def test_a_word_that_only_the_ngrams_know_is_found(model, method):
    for parameter in model.classifier.heads.parameters():
        parameter.data.zero_()  # the encoder now gives every comment the same answer
    first, second, *_ = np.argsort(scores := word_scores(model, method))[::-1]
    assert first == TEXT.split().index("zork")
    assert scores[first] > max(0.1, 3 * scores[second])


def test_occlusion_is_the_fall_of_the_whole_models_probability(model):
    classifier, (passage,) = model.classifier, model.classifier.passages([TEXT])
    copies = [passage, passage.hide(word.text == "zork" for word in passage.words)]
    whole, masked = classifier.predict(copies).probabilities["offensive"][:, 1]
    assert whole.item() == pytest.approx(model.predict_proba(TEXT)["offensive"][0, 1], abs=1e-5)
    assert word_scores(model, "occlusion")[2] == pytest.approx((whole - masked).item(), abs=1e-5)


def test_integrated_gradients_add_up_to_the_whole_models_change(model):
    classifier, (passage,), (task,) = (
        model.classifier,
        model.classifier.passages([TEXT]),
        model.tasks,
    )
    padding = classifier.tokenizer.batch([(classifier.tokenizer.pad_id,) * len(passage.ids)])
    encoder = classifier.targets(classifier.embed(padding.ids), padding.mask, task).item()
    ngrams = classifier.ngrams.probabilities(classifier.ngrams.logits([""]))["offensive"][0, 1]
    change = model.predict_proba(TEXT)["offensive"][0, 1] - 0.3 * encoder - 0.7 * ngrams
    ((attributions, _),) = classifier.integrate_gradients([passage], task, IntegratedGradients(300))
    assert change > 0.2
    assert attributions.sum() == pytest.approx(change, abs=5e-3)


def test_the_ngrams_learn_an_emoji_that_the_tokenizer_does_not_know(encoder, tmp_path):
    emoji = {"ok": "🙂", "insult": "🤡"}
    rows = [(f"nalla {row} {emoji[label]}", label) for row, _, label, _ in own_rows()[1:]]
    write_table(tmp_path / "own.csv", [("text", "label"), *rows])
    settings = {"data.train_file": "own.csv", "data.clean_labels": "ok", "model.ngram_weight": 1}
    main(short_fit("own_data", encoder(), "run", settings | {"data.only_words": False}))
    model = offspan.load("run/model")
    rude, friendly = model.classifier.passages(["nalla 🤡", "nalla 🙂"])
    assert rude.ids == friendly.ids
    assert [r.labels["label"] for r in model.label(["nalla 🤡", "nalla 🙂"])] == ["insult", "ok"]

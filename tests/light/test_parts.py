import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.encoder.backend import blended_attributions, blends
from offspan.explain.protocols import abuse_of
from offspan.light.label_model import PENALTY, PartsModel
from offspan.light.weights import NgramWeights
from offspan.schema import Task
from offspan.text import ngrams as hashing

TASKS = (
    Task("rude", ("no", "yes"), ("no",)),
    Task("kind", ("hate", "fine"), ("fine",)),
    Task("level", ("none", "mild", "severe"), ("none",)),
    Task("topic", ("film", "song")),
)
SIGNS = np.array([1, -1, -1, 1, 1, 0])
words = st.lists(st.text("abcப்🤡", min_size=1, max_size=6), max_size=20)


def model_with(penalty):
    table = np.random.default_rng(0).normal(size=(len(SIGNS), 2**10)) / 2
    table[:, hashing.NO_NGRAM] = 0
    arrays = NgramWeights.rounded(table, np.linspace(-1, 1, len(SIGNS))).arrays()
    return PartsModel(TASKS, arrays | {PENALTY: np.array([penalty])})


MODEL = model_with(0.8)


@given(words)
def test_a_logit_is_the_worst_of_the_whole_and_its_penalised_runs(words):
    whole = worst = MODEL.whole.logits([" ".join(words)])[0] - MODEL.bias
    for run in (words[i : i + size] for i in range(len(words)) for size in (1, 2, 4, 8, 16)):
        length = len("".join(run))
        total = (MODEL.whole.logits([" ".join(run)])[0] - MODEL.bias) * length**0.5
        worst = np.maximum(worst * SIGNS, total * SIGNS / (length + 20) ** 0.5 - 0.8) * SIGNS
    expected = np.where(SIGNS, worst, whole) + MODEL.bias
    assert MODEL.logits(["  ".join(["", *words])])[0] == pytest.approx(expected)


@given(st.lists(words.map(" ".join), max_size=5), st.sampled_from([0, 20_000]))
def test_a_result_does_not_depend_on_its_batch(batch, padding):
    together = MODEL.logits([*batch, "x " * padding, *batch]).tolist()
    alone = [MODEL.logits([text])[0].tolist() for text in batch]
    assert together[: len(batch)] == together[len(batch) + 1 :] == alone


@given(st.lists(words.map(" ".join), min_size=1, max_size=4))
def test_the_shares_add_up_also_where_cleaning_has_divided_a_word(words):
    whole = MODEL.word_logits(words).sum(axis=0) + MODEL.bias
    assert whole == pytest.approx(MODEL.logits([" ".join(words)])[0])


@given(words.filter(bool))
def test_a_part_only_raises_the_average_with_an_encoder_and_is_explained(words):
    texts = [" ".join(words), ""]
    of_whole = MODEL.probabilities(MODEL.whole.logits(texts))
    for task, scale, added in blends(MODEL, 0.7, TASKS, texts):
        encoder = np.full((2, len(task.labels)), 1 / len(task.labels))
        found, mean = scale * encoder + added, 0.3 * encoder + 0.7 * of_whole[task.name]
        assert found.min() >= 0
        assert found.sum(axis=1) == pytest.approx([1, 1])
        if not task.clean:
            assert found == pytest.approx(mean)
            continue
        abuse, of_no_words = abuse_of(task, found)
        assert abuse >= abuse_of(task, mean)[0] - 1e-9
        by_word, change = blended_attributions(MODEL, 0.7, task, words, abuse.item)
        assert change == pytest.approx(abuse - of_no_words, abs=1e-6)
        assert by_word.sum() == pytest.approx(change, abs=0.02)


@pytest.mark.parametrize("penalty", [-1.0, np.nan])
def test_a_damaged_penalty_is_refused(penalty):
    with pytest.raises(ValueError, match="part penalty"):
        model_with(penalty)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.light.fitting import fit_backend, fit_labels
from offspan.light.label_model import LabelModel
from offspan.light.starting import Start
from offspan.light.weights import NgramWeights
from offspan.schema import Comment, Task
from offspan.text import ngrams as hashing
from offspan.text.cleaning import Cleaning
from offspan.text.words import split_words

RUDE = Task("rude", ("no", "yes"), ("no",))
TOPIC = Task("topic", ("film", "song", "food"))
AWKWARD = " \t\n\0\x85\u3000\u200d\ud800。，aAbßİΣ傻ப்🤡"
texts = st.text(st.sampled_from(AWKWARD) | st.characters(), max_size=25)


@pytest.fixture(scope="module")
def weights():
    table = np.random.default_rng(0).normal(size=(2, 2**10))
    table[:, hashing.NO_NGRAM] = 0
    return NgramWeights.rounded(table, np.array([0.5, -1.0]))


def plain_steps(weights, text):
    """The definition, one n-gram at a time."""
    total = np.zeros(2, np.int64)
    for framed in (f" {word.text} " for word in split_words(text)):
        ngrams = [framed[i : i + n] for n in range(1, 6) for i in range(len(framed) - n + 1)]
        for ngram in filter(str.strip, ngrams):
            rolling = 0
            for character in ngram:
                rolling = (rolling + hashing._hash_character(character)) * 0x9E3779B1 % 2**32
            total += weights.steps[:, rolling >> 22]
    return total


@given(texts)
def test_a_text_has_the_ngrams_of_its_words_and_no_others(weights, text):
    length = sum(len(word.text) for word in split_words(text))
    expected = plain_steps(weights, text) * weights.step / max(length, 1) ** 0.5 + weights.bias
    assert weights.logits([text])[0] == pytest.approx(expected)


@given(st.lists(texts, max_size=6), st.sampled_from([0, 20_000]))
def test_a_result_does_not_depend_on_its_batch(weights, batch, padding):
    together = weights.logits([*batch, "x" * padding, *batch]).tolist()
    alone = [weights.logits([text])[0].tolist() for text in batch]
    assert together[: len(batch)] == together[len(batch) + 1 :] == alone


@given(st.lists(texts, min_size=1, max_size=5))
def test_the_words_shares_add_up_to_the_logits(weights, words):
    whole = weights.word_logits(words).sum(axis=0) + weights.bias
    assert whole == pytest.approx(weights.logits([" ".join(words)])[0])


def test_case_and_the_kind_of_space_change_nothing(weights):
    first, second = weights.logits(["ΟΔΟΣ Loosu", "\0οδος\u3000\n LOOSU "]).tolist()
    assert first == second


def test_the_largest_weights_do_not_overflow():
    table = np.ones((1, 2**10))
    table[:, hashing.NO_NGRAM] = 0
    logits = NgramWeights.rounded(table, np.zeros(1)).logits(["a" * 100_000])
    assert logits.item() == pytest.approx(5 * 100_000**0.5, rel=1e-3)


def test_several_tasks_are_learnt_in_any_script_from_rows_that_lack_some_labels():
    topics = {"film": "படம்", "song": "paatu", "food": "饺子"}
    comments = [
        Comment("", f"{word} {insult} {row}", {"topic": topic} if row % 2 else {"rude": rude})
        for topic, word in topics.items()
        for rude, insult in {"no": "🙂", "yes": "🤡"}.items()
        for row in range(6)
    ]
    fitted = fit_labels([RUDE, TOPIC], comments, Cleaning(), balance=False)
    model = LabelModel([RUDE, TOPIC], fitted.arrays())
    found = model.probabilities(model.logits(["🤡 படம்", "PAATU 🙂", "好饺子🤡"]))
    assert found["rude"].argmax(axis=1).tolist() == [1, 0, 1]
    assert found["topic"].argmax(axis=1).tolist() == [0, 1, 2]
    assert [rows.sum(axis=1) for rows in found.values()] == [pytest.approx([1, 1, 1])] * 2
    with pytest.raises(ValueError, match="do not fit its tasks"):
        LabelModel([RUDE], fitted.arrays())


@pytest.mark.parametrize(
    ("rows", "rude"),
    [
        ([], 0.5),
        ([("a", "yes"), ("b", "yes")], 1),
        ([("a", "no")], 0),
        ([("", "no"), (" ", "yes")], 0.5),
    ],
)
def test_rows_that_teach_nothing_give_a_constant_answer(rows, rude):
    comments = [Comment("", text, {"rude": label}) for text, label in rows]
    model = fit_labels([RUDE], comments, Cleaning(), balance=True)
    found = model.probabilities(model.logits(["a", ""]))["rude"][:, 1]
    assert found == pytest.approx([rude, rude], abs=1e-3)


def test_balance_gives_a_rare_label_its_half():
    comments = [Comment("", "same", {"rude": "no" if row % 10 else "yes"}) for row in range(200)]
    for balance, share in [(False, 0.1), (True, 0.5)]:
        model = fit_labels([RUDE], comments, Cleaning(), balance)
        found = model.probabilities(model.logits(["same"]))["rude"][0, 1]
        assert found == pytest.approx(share, abs=0.01)


ORDERED = [("dog bites man", "no"), ("man bites dog", "yes"), ("so it is", "no")] * 30


@pytest.fixture(scope="module")
def paired():
    rows = [Comment(str(n), text, {"rude": label}) for n, (text, label) in enumerate(ORDERED)]
    return fit_backend([RUDE], rows, Cleaning(), part_penalty=0.7, word_pairs=True)


def test_word_pairs_tell_what_the_words_alone_cannot(paired):
    model = paired.labels.whole
    said = ["a Man  bites, dog!", "a dog bites man", "a nam bites god", "a god bites nam"]
    rude, harmless, *anagrams = model.probabilities(model.logits(said))["rude"][:, 1]
    assert rude > 0.7 > 0.3 > harmless
    assert anagrams[0] == anagrams[1]


@given(st.lists(st.sampled_from(["man", "bites", "dog", "man bites", " ", ""]) | texts, min_size=1))
def test_a_pair_counts_within_a_text_and_never_across_two(paired, words):
    for model in (paired.labels, paired.labels.whole):
        assert model.logits(words).tolist() == [model.logits([x])[0].tolist() for x in words]
        whole = model.word_logits(words).sum(axis=0) + model.bias
        assert whole == pytest.approx(model.logits([" ".join(words)])[0])


def test_a_fit_keeps_the_pairs_of_its_start(paired):
    rows = [Comment("1", "zork", {"rude": "yes"}), Comment("2", "hello", {"rude": "no"})]
    said = ["man bites dog", "dog bites man"]
    model = fit_labels([RUDE], rows, Cleaning(), False, start=Start(paired, {"rude": 0.5}))
    gaps = [np.diff(each.logits(said)[:, 0]) for each in (model, paired.labels.whole)]
    assert gaps[0] == pytest.approx(gaps[1] / 2, rel=0.01)

import math
from dataclasses import replace

import pytest
import torch

from offspan.encoder.classifier import Architecture, EncoderClassifier
from offspan.encoder.tensors import MISSING, WordBatch
from offspan.encoder.token_head import _word_means, word_loss
from offspan.schema import Task
from offspan.text.cleaning import Cleaning

TASKS = (Task("rude", ("NOT", "OFF"), ("NOT",)), Task("spam", ("no", "yes"), ("no",)))
TEXTS = ["semma mokka padam da loosu", "", "zork", "nalla paatu, romba nalla bro vera level"]


@pytest.fixture(scope="module")
def classifier(encoder):
    learns_from = {"rude": "spans", "spam": "labels"}
    torch.manual_seed(0)
    made = EncoderClassifier(
        encoder(), Architecture(TASKS, "softmax", "mean", 0.1, 64, Cleaning(), learns_from)
    )
    torch.nn.init.normal_(made.token_head.scorers[0].from_encoder.weight)
    return made.eval()


def test_one_pass_gives_the_labels_and_scores_that_do_not_depend_on_the_batch(classifier):
    passages = list(classifier.tokenizer.passages(TEXTS))
    labels, together = classifier.predict(passages), classifier.predict(passages, word_scores=True)
    for task in ("rude", "spam"):
        assert together.probabilities[task] == pytest.approx(labels.probabilities[task], abs=1e-5)
        for passage, scores in zip(passages, together.word_scores[task], strict=True):
            (alone,) = classifier.predict([passage], word_scores=True).word_scores[task]
            assert len(scores.values) == len(passage)
            assert scores.values == pytest.approx(alone.values, abs=1e-4)


def test_from_labels_a_word_is_scored_by_its_neighbours_wherever_it_stands(classifier):
    passages = list(classifier.tokenizer.passages(["a zork b c d e f", "f e d c a zork b"]))
    early, late = classifier.predict(passages, word_scores=True).word_scores["spam"]
    assert early.values[1] == pytest.approx(late.values[5], abs=1e-6)


def test_each_word_gets_the_states_of_its_own_tokens(classifier):
    tokenizer = classifier.tokenizer
    passages = list(tokenizer.passages(TEXTS))
    ids = tokenizer.batch([passage.ids for passage in passages]).ids
    means = _word_means(
        ids[..., None].float(), WordBatch(*map(torch.from_numpy, tokenizer.words(passages)))
    )
    for passage, row in zip(passages, means[..., 0].tolist(), strict=True):
        expected = [sum(tokens) / len(tokens) for tokens in passage.tokens]
        assert row[: len(passage)] == pytest.approx(expected)


def test_each_comment_with_gold_weighs_the_same():
    logits = torch.tensor([[0.0, 0.0, 0.0], [2.0, 9.0, 9.0], [9.0, 9.0, 9.0]])[..., None]
    gold = torch.tensor([[1, 0, 0], [1, MISSING, MISSING], [MISSING] * 3])
    assert word_loss(logits, gold) == pytest.approx((math.log(2) + math.log1p(math.exp(-2))) / 2)
    assert word_loss(logits[2:], gold[2:]) == 0


def test_a_word_costs_less_in_a_comment_with_a_long_span():
    gold = torch.tensor([[1, 0, 0, MISSING], [1, 1, 1, 0], [MISSING] * 4])
    loss = word_loss(torch.zeros(3, 4, 1), gold, "spans")
    assert loss == pytest.approx(math.log(2) * (3 / 3 + 4 / 5) / 2)


def test_more_votes_move_a_words_probability_towards_the_encoders(classifier, monkeypatch):
    passages = list(classifier.tokenizer.passages(TEXTS[:1]))
    monkeypatch.setattr(
        classifier, "architecture", replace(classifier.architecture, span_certainty=0)
    )
    found = {}
    for votes in (1, 3, 7):
        monkeypatch.setattr(classifier, "encoder_votes", votes)
        (scores,) = classifier.predict(passages, word_scores=True).word_scores["rude"]
        found[votes] = torch.tensor(scores.values)
    # The encoder's share is 1/2, 3/4 and 7/8.
    assert (found[3] - found[1]).abs().max() > 0.01
    torch.testing.assert_close(found[3] - found[1], 2 * (found[7] - found[3]))

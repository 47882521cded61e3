import random
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from offspan.explain.learned_decoder import MarkedWords, fit_decoder
from offspan.explain.protocols import WordScores
from offspan.light.fitting import fit_tagger
from offspan.light.model import words_to_read
from offspan.light.word_scores import WordRows, word_features
from offspan.text.cleaning import Cleaning
from offspan.text.words import split_words
from tests.support.toy import NEUTRAL


def rows_of(*comments):
    return WordRows.of([words_to_read(" ".join(each), Cleaning()) for each in comments], Cleaning())


def tagger_of(marked):
    rows, gold = rows_of(*(words for words, _ in marked)), [x for _, own in marked for x in own]
    return fit_tagger(rows, np.zeros(len(gold)), np.array(gold), np.ones(len(gold)))


def probabilities(tagger, *comments):
    rows = rows_of(*comments)
    return expit(tagger.logits(rows, np.zeros(len(rows.words))))


def by_tagger(marked, words):
    return probabilities(tagger_of(marked), words)


def by_decoder(marked, words):
    def scored(words):
        return split_words(" ".join(words)), WordScores((0.0,) * len(words), "log_odds")

    decoder = fit_decoder([MarkedWords(*scored(each), gold) for each, gold in marked])
    return decoder.probabilities(*scored(words))


@pytest.mark.parametrize("fit", [by_tagger, by_decoder])
def test_a_few_long_spans_do_not_teach_marking_everything(fit):
    rng, marked = random.Random(0), []
    for number in range(200):
        words = rng.choices(NEUTRAL, k=12)
        words[rng.randrange(12)] = "zork"
        marked.append((words, [word == "zork" or number % 4 == 0 for word in words]))
    found = fit(marked, [*NEUTRAL[:5], "zork", *NEUTRAL[:6]])
    assert found[5] > 0.8
    assert np.delete(found, 5).mean() < 0.12  # Counting each comment alike would give 0.25.


def test_a_span_goes_on_from_where_it_begins_to_where_it_ends():
    rng, marked = random.Random(0), []
    for _ in range(600):
        before, inside, after = (rng.choices(NEUTRAL, k=rng.randint(1, 8)) for _ in range(3))
        span = ["zork", *inside, "tsk"]
        gold = [False] * len(before) + [True] * len(span) + [False] * len(after)
        marked.append((before + span + after, gold))
    filler = NEUTRAL[:1]
    found = probabilities(tagger_of(marked), ["zork", *filler * 5, "tsk", *filler * 9])
    # Both have the same neighbours, and the second lies nearer the middle, where most spans are.
    assert found[3] > 0.5 > found[9]


def test_the_probabilities_are_those_of_every_way_to_mark_the_words():
    words = ["semma", "zork", "da", "bro"]
    tagger = tagger_of([(words, [False, True, True, False]), (words[::-1], [False] * 4)] * 20)
    rows = rows_of(words)
    features = np.column_stack([*word_features(rows, np.zeros(4)), np.ones(4)])
    spelling = rows.from_neighbours(tagger.spelling.logits(rows.texts))
    by_case, expected = expit(features @ tagger.features + spelling[:, None]), np.zeros(4)
    for marks in map(np.array, product([0, 1], repeat=4)):
        for cases in (np.append(0, marks[:-1]), 2 + np.append(marks[1:], 0)):
            inside = by_case[range(4), cases]
            expected += marks * np.where(marks, inside, 1 - inside).prod() / 2
    assert probabilities(tagger, ["zork"], words, ["zork"])[1:-1] == pytest.approx(expected)

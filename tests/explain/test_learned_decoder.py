import json
import random
from dataclasses import asdict

import pytest

from offspan.explain.learned_decoder import LearnedDecoder, MarkedWords, fit_decoder
from offspan.explain.protocols import WordScores
from offspan.text.offsets import words_inside
from offspan.text.words import split_words
from tests.support.toy import NEUTRAL

RULES = {
    "the peak alone": lambda place, peak, words: place == peak,
    "the peak and the next word": lambda place, peak, words: place in (peak, peak + 1),
    "the last word": lambda place, peak, words: place == len(words) - 1,
    "one spelling": lambda place, peak, words: words[place].text == "semma",
}


def examples(rule, count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        words = split_words(" ".join(rng.choices(NEUTRAL, k=rng.randint(5, 30))))
        peak, places = rng.randrange(len(words)), range(len(words))
        scores = WordScores(tuple((place == peak) + rng.random() / 5 for place in places))
        yield MarkedWords(words, scores, [rule(place, peak, words) for place in places])


@pytest.mark.parametrize("rule", RULES)
def test_it_learns_how_a_corpus_marks_and_survives_json(rule):
    fitted = fit_decoder(list(examples(RULES[rule], 120, seed=0)))
    decoder = LearnedDecoder(**json.loads(json.dumps(asdict(fitted))))
    right = [
        words_inside(each.words, decoder.decode(each.words, each.scores)) == each.gold
        for each in examples(RULES[rule], 40, seed=1)
    ]
    assert sum(right) >= 36


@pytest.mark.parametrize(
    "settings", [{}, {"features": {"unknown": 1}}, {"features": {"rank": float("nan")}}]
)
def test_weights_that_calibrate_did_not_write_are_refused(settings):
    with pytest.raises(ValueError, match="learned decoder"):
        LearnedDecoder(**settings)

"""Our recipes against disguised words and friendly padding, with an encoder and without."""

from random import Random

import pytest

import offspan
from offspan.explain.decoders import PhraseDecoder
from offspan.schema import Comment, Span
from offspan.text.disguises import disguised_copies, pad
from tests.support.toy import NEUTRAL


@pytest.fixture(params=["light", "recipe"])
def model(request):
    return offspan.load(request.getfixturevalue(request.param)("spans_zero_shot") / "model")


@pytest.mark.parametrize(
    "word", ["z0rk", "𝐳𝐨𝐫𝐤", "z\u043erk", "z\u200bo\u200brk", "z o r k", "z.o.r.k"]
)
@pytest.mark.parametrize("gap", [" ", ","])
def test_a_disguise_changes_no_score_and_the_span_covers_all_of_it(model, word, gap):
    texts = [f"😀 nalla{gap}{each} semma" for each in ("zork", word)]
    plain, hidden = model.explain(texts, words=True)
    assert hidden.scores["offensive"] == pytest.approx(plain.scores["offensive"], abs=1e-6)
    for own, same in zip(hidden.words, plain.words, strict=True):
        assert own.scores == pytest.approx(same.scores, abs=1e-5)
    assert (hidden.words[2].start, hidden.words[2].end) == (8, 8 + len(word))
    (span,) = hidden.spans
    assert word in span.text


@pytest.mark.parametrize("count", [20, 400])
@pytest.mark.parametrize("before", [False, True])
def test_friendly_words_neither_hide_abuse_nor_become_it(model, count, before):
    texts = [pad(each, NEUTRAL, Random(0), count, before) for each in ("zork yuck zork", "nalla")]
    abusive, clean = model.explain(texts, decoder=PhraseDecoder(span_words=None))
    assert (abusive.labels["offensive"], clean.labels["offensive"]) == ("OFF", "NOT")
    (span,) = abusive.spans
    assert "zork yuck zork" in span.text
    assert len(span.text.split()) <= 4


def test_integrated_gradients_explain_the_part_that_flagged_a_comment(model):
    (result,) = model.explain(pad("zork yuck zork", NEUTRAL, Random(0)), "ig", words=True)
    scores = [word.scores["offensive"] for word in result.words]
    assert min(scores[:3]) > max(scores[3:])


def test_a_disguised_copy_keeps_the_labels_and_drops_the_spans():
    marked = Comment("1", "semma mokka padam loosu", {"rude": "yes"}, {"rude": (Span(6, 11),)})
    copies = list(disguised_copies([marked, Comment("2", "no labels here")] * 500, 0.2, seed=0))
    assert 70 < len(copies) < 120
    assert all(c.text != marked.text and c.labels == marked.labels and not c.spans for c in copies)
    assert copies == list(disguised_copies([marked] * 500, 0.2, seed=0))


def test_the_papers_models_read_text_as_it_is(trained):
    model = offspan.load(trained("xlmr_baseline") / "model")
    (result,) = model.explain("z o r k padam,bro", words=True)
    assert len(result.words) == 5

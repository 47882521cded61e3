"""How a result is cut into words for the review page."""

from hypothesis import given
from hypothesis import strategies as st

from offspan import load
from offspan.output.review_page import card_of, marked_runs
from offspan.review.labelling import with_word_scores
from offspan.schema import Comment, FoundSpan, Result, ScoredWord, Task

TASK = Task("t", ("no", "yes"), ("no",))


def card(text, spans, words=None):
    found = [FoundSpan("t", start, end, text[start:end], score) for start, end, score in spans]
    result = Result("", text, {"t": "yes"}, {"t": {"no": 0.1, "yes": 0.9}}, found, words)
    return card_of(result, [TASK])


@given(st.text("ab! \n😀லூ", max_size=20), st.lists(st.integers(0, 20), max_size=4, unique=True))
def test_the_pieces_are_the_text_and_every_letter_of_a_span_is_marked(text, edges):
    edges = sorted(edge for edge in edges if edge <= len(text))
    spans = list(zip(edges[::2], edges[1::2], strict=False))
    found = card(text, [(start, end, 1) for start, end in spans])
    runs = list(marked_runs(found))
    assert "".join(found["pieces"]) == "".join(piece for piece, _ in runs) == text
    marks = [is_marked for piece, is_marked in runs for _ in piece]
    for offset, character in enumerate(text):
        if character in "ab!😀" and text[offset + 1 : offset + 2] != "ூ":
            assert marks[offset] == any(start <= offset < end for start, end in spans)


def test_a_span_that_no_word_score_explains_shades_all_its_words():
    words = [ScoredWord(at, at + 1, {"t": x}) for at, x in [(0, 0.1), (2, 0.3), (4, 0.2), (6, 0)]]
    assert card("a b c d", [(0, 3, 0.3)], words)["answers"][0]["shades"] == "1300"
    assert card("a b c d", [(0, 1, 0.1), (4, 7, 1)], words)["answers"][0]["shades"] == "1033"


def test_only_flagged_comments_get_word_scores_and_no_span_changes(light):
    model = load(light("spans_zero_shot") / "model")
    comments = [Comment("a", "semma padam"), Comment("b", "semma zork padam")]
    clean, flagged = with_word_scores(model, model.iter_explain)(comments)
    assert (clean.words, len(flagged.words)) == (None, 3)
    assert [r.spans_of("offensive") for r in (clean, flagged)] == [
        r.spans_of("offensive") for r in model.explain(comments)
    ]

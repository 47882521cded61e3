from hypothesis import given
from hypothesis import strategies as st

from offspan.schema import Comment, Span
from offspan.scoring.baselines import mark_everything, mark_lexicon, random_offsets, span_words


def test_mark_everything():
    assert mark_everything(" a b") == (Span(0, 4),)
    assert mark_everything("") == ()


@given(st.text())
def test_random_marks_cover_half_of_the_text(text):
    offsets = set(random_offsets(text))
    assert len(offsets) == len(text) // 2
    assert offsets <= set(range(len(text)))


def test_random_marks_depend_on_the_text_alone():
    marks = random_offsets("semma mokka movie da")
    # Written out, since every process must draw the same.
    assert sorted(marks) == [1, 2, 6, 7, 9, 11, 14, 16, 17, 19]
    assert marks != random_offsets("semma mokka movie di")


def test_the_lexicon_marks_whole_words_and_joins_neighbours():
    text = "mokka waste mokkai Waste waste"
    assert mark_lexicon(text, {"mokka", "waste"}) == (Span(0, 11), Span(25, 30))


def test_span_words_come_from_the_gold_spans_of_one_task():
    spans = {"offensive": (Span(6, 99),), "other": (Span(0, 5),)}
    comments = [Comment("0", "semma mokka movie", spans=spans), Comment("1", "not annotated")]
    assert span_words(comments, "offensive") == {"mokka", "movie"}

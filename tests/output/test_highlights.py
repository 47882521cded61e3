import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.output.highlights import bracketed, split_at_spans
from offspan.schema import Span


@pytest.mark.parametrize("grapheme", ["மொ", "👩\u200d💻", "🇮🇳"])
def test_a_span_never_cuts_a_grapheme(grapheme):
    pieces = split_at_spans(f"a{grapheme}b", [Span(2, 3)])
    assert pieces == [("a", (False,)), (grapheme, (True,)), ("b", (False,))]


@given(st.text(), st.lists(st.builds(Span, st.integers(0, 20), st.integers(0, 10**15))))
def test_pieces_add_up_to_the_text(text, spans):
    assert "".join(piece for piece, _ in split_at_spans(text, spans)) == text


def test_brackets_mark_the_spans_and_controls_are_spelt_out():
    assert bracketed("a\x1b mokka da", [Span(3, 8)]) == r"a\x1b ⟦mokka⟧ da"

from unicodedata import normalize

from hypothesis import given
from hypothesis import strategies as st

from offspan.schema import Span
from offspan.text.fingerprints import placed_spans, portable_spans, stable_random, text_hash

WORDS = st.lists(st.text("aéßİǘ한😀கொ", min_size=1, max_size=4), min_size=1, max_size=5)


@given(WORDS, st.data(), st.sampled_from(["NFC", "NFD"]), st.sampled_from([" ", " \n\t"]))
def test_spans_move_to_another_spelling_of_their_text(words, data, form, gap):
    def marked(words, gap):
        text = gap[1:] + gap.join(words)
        end = len(gap[1:] + gap.join(words[: last + 1]))
        return text, (Span(end - len(gap.join(words[first : last + 1])), end),)

    first = data.draw(st.integers(0, len(words) - 1))
    last = data.draw(st.integers(first, len(words) - 1))
    text, spans = marked(words, " ")
    other, expected = marked([normalize(form, w.replace("ß", "SS")) for w in words], gap)
    assert text_hash(text) == text_hash(other)
    assert placed_spans(portable_spans(spans, text), other) == expected
    assert placed_spans(portable_spans(expected, other), text) == spans


def test_the_number_ignores_case_and_spacing_but_not_its_purpose():
    assert (
        stable_random("Semma  padam\n", "a")
        == stable_random("semma padam", "a")
        != stable_random("semma padam", "b")
    )


def test_lots_are_spread_evenly():
    assert 450 < sum(stable_random(str(number), "a") < 0.1 for number in range(5000)) < 550

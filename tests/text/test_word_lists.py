from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offspan.errors import OffspanError
from offspan.text.disguises import DISGUISES
from offspan.text.terms import FOLDING, units
from offspan.text.word_lists import WordLists

ALWAYS = ["mokka", "go home", "ass", "don", "f**k", "c++", "🖕", "傻瓜", "மொக்கை", "đĩ", "Straße"]
NEVER = ["bad ass", "Ravi"]
LISTS = WordLists(dict.fromkeys(ALWAYS, ("abuse",)) | dict.fromkeys(NEVER, ()))


def matched(text, lists=LISTS):
    found = lists.find([text], FOLDING.texts([text])).get(0)
    sides = (found.flagged.get("abuse", ()), found.hidden) if found else ((), ())
    return tuple([text[span.start : span.end] for span in side] for side in sides)


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("semma MOKKA!", "MOKKA"),
        ("padam,mokka", "mokka"),
        ("#mokka_padam", "mokka"),
        ("super!mokka", "mokka"),
        ("(m.o.k.k.a)", "m.o.k.k.a"),
        ("moookkkkaaa", "moookkkkaaa"),
        ("mókka", "mókka"),
        ("pls GO \n home.", "GO \n home"),
        ("go-home", "go-home"),
        ("gooo h0me", "gooo h0me"),
        ("go hóme", "go hóme"),
        ("a$$", "a$$"),
        ("don’s", "don"),
        ("f**k", "f**k"),
        ("use c++", "c++"),
        ("you🖕🏽", "🖕🏽"),
        ("你是傻瓜吗", "傻瓜"),
        ("மொக்கை!", "மொக்கை"),
        ("மொக்\u200cகை", "மொக்\u200cகை"),
        ("con đĩ", "đĩ"),
        ("STRASSE", "STRASSE"),
    ],
)
def test_a_term_is_found_as_it_is_written(text, term):
    assert matched(text) == ([term], [])


@pytest.mark.parametrize(
    "text",
    ["mokkai", "class", "as", "don't", "go. Home", "home go", "f k", "c", "மொக்கையா", "đi", ""],
)
def test_an_innocent_word_is_left_alone(text):
    assert matched(text) == ([], [])


@pytest.mark.parametrize("name", DISGUISES)
def test_a_term_is_found_in_each_disguise(name):
    for seed in range(20):
        word = DISGUISES[name]("mokka", Random(seed))
        assert matched(f"semma {word} padam") == ([word], [])


def test_a_protected_phrase_shields_only_the_terms_inside_it():
    assert matched("bad ass movie") == ([], ["bad ass"])
    assert matched("bad ass, ass") == (["ass"], ["bad ass,"])
    assert matched("@Ravi's mokka") == (["mokka"], ["@Ravi's"])


def test_a_word_that_may_be_a_term_of_either_list_is_the_nearer_one():
    lists = WordLists({"mokka": ("abuse",), "Moka": (), "ano": ("abuse",), "año": ()})
    assert matched("mokkkka Moka Mooooka", lists) == (["mokkkka"], ["Moka", "Mooooka"])
    assert matched("ano año", lists) == (["ano"], ["año"])


PIECES = [*ALWAYS, *NEVER, "go", "gooo", "hóme", "m o k k a", "R4vi", "Raviii", "padam", "😀", "é"]
JOINTS = [" ", ", ", "\n", "-", ". ", " (", " \u200b", "\x01"]


@settings(max_examples=150)
@given(st.lists(st.lists(st.tuples(*map(st.sampled_from, (PIECES, JOINTS))), max_size=6)))
def test_the_screen_passes_over_no_text_that_holds_a_term(parts):
    texts = ["".join(map("".join, each)) for each in parts]
    folded = FOLDING.texts(texts)
    slowly = [row for row, text in enumerate(texts) if LISTS._matches(units(text, folded[row]))]
    assert list(LISTS.find(texts, folded)) == slowly


@given(st.text(max_size=30))
def test_units_lie_in_any_text_in_order(text):
    edges = [edge for unit in units(text, FOLDING.texts([text])[0]) for edge in unit[:2]]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(text) for edge in edges)


@pytest.mark.parametrize(("term", "problem"), [("-", "no word"), ("a" * 201, "over 200")])
def test_a_term_that_could_never_match_is_refused(term, problem):
    with pytest.raises(OffspanError, match=problem):
        WordLists({term: ()})

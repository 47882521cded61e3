import pickle
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offspan.errors import OffspanError
from offspan.text.disguises import DISGUISES
from offspan.text.word_lists import WordLists

ALWAYS = ["mokka", "go home", "ass", "don", "f**k", "c++", "🖕", "傻瓜", "மொக்கை", "đĩ", "Straße"]
NEVER = ["bad ass", "Ravi"]
LISTS = WordLists(dict.fromkeys(ALWAYS, ("abuse",)) | dict.fromkeys(NEVER, ()))


def matched(text, lists=LISTS):
    found = lists.find([text]).get(0)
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


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("moron", "what a m o r o n", "m o r o n"),
        ("moron", "m o r o n u are", "m o r o n"),
        ("moron", "u r a m.o.r.o.n", "m.o.r.o.n"),
        ("moron", "you mor||on||", "mor||on"),
        ("moron", "you m**or**on", "m**or**on"),
        ("moron", "mo~~r~~on", "mo~~r~~on"),
        ("moron", "you moron1", "moron1"),
        ("moron", "hi!moron", "moron"),
        ("moron", "moron!da", "moron"),
        ("idiot", "l'idiot", "idiot"),
        ("shit", "sh!t $hit", "sh!t"),
        ("ass", "an a s s", "a s s"),
        ("kkk", "the KKK", "KKK"),
        ("A55", "a55", "a55"),
        ("حمار", "يا حِمَار", "حِمَار"),
        ("حمار", "يا حمـــار", "حمـــار"),
        ("أحمق", "يا احمق", "احمق"),
        ("козёл", "ты козел", "козел"),
        ("козел", "ты КОЗЁЛ", "КОЗЁЛ"),
        ("pislik", "PİSLİK", "PİSLİK"),
        ("hıyar", "HIYAR", "HIYAR"),
        ("हरामज़ादा", "हरामजादा", "हरामजादा"),
    ],
)
def test_evasions_and_ordinary_spellings_are_found(term, text, found):
    assert matched(text, WordLists({term: ("abuse",)}))[0][0] == found


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("ass", "my Galaxy A55, two A55s and an Oppo A5s"),
        ("ass", "c l a s s, cl@ss, 455"),
        ("a55", "ass"),
        ("ano", "feliz año"),
        ("cono", "coño"),
        ("rape", "râpe"),
        ("sik", "sık şık"),
        ("kkk", "kk thanks k"),
        ("xxx", "love you xx"),
        ("penis", "pen is pen_is pen-is"),
        ("сор", "cop"),
        ("мой", "мои"),
    ],
)
def test_a_real_spelling_is_no_disguise(term, text):
    assert matched(text, WordLists({term: ("abuse",)})) == ([], [])


def test_a_protected_term_hides_only_what_is_written_like_it_and_beats_a_disguise():
    terms = {"ass": ("abuse",), "A55": (), "mokka": ("abuse",), "M0kka": (), "Moka": ()}
    lists = WordLists(terms)
    assert matched("you are an ass", lists) == (["ass"], [])
    assert matched("a55 m0kka mokk4", lists) == (["mokk4"], ["a55", "m0kka"])
    assert matched("mokkkka Moka Mooooka", lists) == (["mokkkka"], ["Moka"])


PIECES = [*ALWAYS, *NEVER, "go", "gooo", "h0me", "m o k k a", "a", "s", "mo", "kka", "I", "😀", "é"]
PIECES += ["MOKKAAA", "mokka1", "m0kka", "mоkkа", "𝐦𝐨𝐤𝐤𝐚", "a$$", "$", "@", "\u0bcd", "\ufe0f", "k"]
JOINTS = [
    "__",
    "’",
    "|",
    " ",
    ", ",
    "\n",
    "-",
    ". ",
    " (",
    " \u200b",
    "\x01",
    "",
    "**",
    "!",
    ".",
    "\u200d",
]


@settings(max_examples=150)
@given(st.lists(st.lists(st.tuples(*map(st.sampled_from, (PIECES, JOINTS))), max_size=6)))
def test_the_screen_passes_over_no_text_that_holds_a_term(parts):
    texts = ["".join(map("".join, each)) for each in parts]
    assert list(LISTS.find(texts)) == [row for row, x in enumerate(texts) if LISTS._matches(x)]


@given(st.text(max_size=15), st.text(max_size=15))
def test_a_term_is_found_in_its_place_in_any_text(before, after):
    assert "傻瓜" in matched(f"{before} 傻瓜 {after}")[0]


@pytest.mark.parametrize("unit", ["🇮🇳", "a ", "a*", "1", "a\u0301", "go "])
def test_a_long_comment_is_searched_whatever_it_repeats(unit):
    assert matched(unit * (20_000 // len(unit)) + " mokka") == (["mokka"], [])


def test_pickled_lists_hold_no_word_of_a_comment():
    assert matched("secret mokka") == matched("secret mokka", pickle.loads(pickle.dumps(LISTS)))
    assert b"secret" not in pickle.dumps(LISTS)


@pytest.mark.parametrize(("term", "problem"), [("-", "no word"), ("a" * 201, "over 200")])
def test_a_term_that_could_never_match_is_refused(term, problem):
    with pytest.raises(OffspanError, match=problem):
        WordLists({term: ()})

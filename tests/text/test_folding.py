from itertools import pairwise
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offspan.text.cleaning import Cleaning
from offspan.text.disguises import DISGUISES, disguised
from offspan.text.limits import MAX_COMMENT_CHARACTERS
from offspan.text.ngrams import count_words
from offspan.text.words import word_texts

FOLD = Cleaning(fold=True)
PIECES = [
    *"ab  .,-!@01(😂\n\0\u200b\u0301éо𝐚கு்垃圾。ห",
    "www.",
    "loosu",
    " a",
    ".a",
    ". a",
    "\xa0a",
    "A",
    " க்",
    *["&amp;", "http://", ".com", "/", "5pm", "🖕", "🇮", "™"],
]
CLEANINGS = [
    FOLD,
    Cleaning(urls=True, fold=True),
    Cleaning(fold=True, only_words=True),
    Cleaning(urls=True, fold=True, only_words=True),
    Cleaning(only_words=True),
]
texts = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=14).map("".join)


def written(text):
    return [word.text for word in FOLD.split(text)]


@pytest.mark.parametrize(
    ("word", "folded"),
    [
        ("m0kk4", "mokka"),
        ("00mbu", "oombu"),
        ("5tup!d", "stupid"),
        ("a$$", "ass"),
        ("𝐦𝐨𝐤𝐤𝐚", "mokka"),
        ("ｍⓞᴋ🅺a", "mokka"),
        ("m\u043ekk\u03b1", "mokka"),
        ("xyй", "хуй"),
        ("m\u200bo\u200dk\xadk\u2060a\ufe0f", "mokka"),
        ("m\u0336o\u0336k\u0336k\u0336a\u0336", "mokka"),
        ("looooosu", "loosu"),
        ("lOoOoOsu", "lOosu"),
        ("போடாாாாா", "போடாா"),
        ("сукa", "сука"),
        ("id!0t", "idiot"),
        ("m o k k a", "mokka"),
        ("m  o  k  k  a", "mokka"),
        ("m\xa0o\xa0k\xa0k\xa0a", "mokka"),
        ("m. o. k. k. a", "mokka"),
        ("*m*o*k*k*a*", "*mokka*"),
        ("$ h i t", "shit"),
        ("m.0.k.k.4!", "mokka!"),
        ("மொ க் கை", "மொக்கை"),
        ("மொ\u200bக்கை", "மொக்கை"),
    ],
)
def test_a_disguised_word_is_one_word_and_reads_as_the_plain_one(word, folded):
    assert written(f"semma {word} padam") == ["semma", word, "padam"]
    assert FOLD(word) == folded


@pytest.mark.parametrize(
    "text",
    [
        "இந்தப் படம் மிகவும் நன்று",
        "ये भी तो है ना क्\u200dष",
        "র\u200d্যাব আমার বাংলা",
        "má ma mà mã người Việt",
        "сосед и я ещё в Москве мой",
        "и я с ним, ну а в 5 часов YouTube-канал VIP-персона 5μm",
        "u r a fan",
        "می\u200cخواهم",
        "100k 3.5 10/10 1st 2019la covid19 10million 1,000 2000 1 2 3 @user",
        "padamங்க don't well-known 👨\u200d👩\u200d👧",
    ],
)
def test_honest_text_loses_nothing(text):
    assert [FOLD(word) for word in written(text)] == text.split()


@pytest.mark.parametrize(
    "words",
    [
        ["padam,", "mokka,", "loosu"],
        ["super!", "mokka"],
        ["है,", "तो,", "भी"],
        ["真是", "垃\u200b圾"],
        ["waste...", "vera😂😂", "level!!", "super"],
        ["这", "部", "电影", "真是", "垃圾😀", "我不", "想再", "看了。"],
        ["หนัง", "เรื่อง", "นี้", "ห่วย", "มาก"],
        ["https://example.org/a,b?c=d"],
    ],
)
def test_words_need_no_spaces_between_them(words):
    assert written("".join(words)) == words
    assert len(Cleaning().split("".join(words))) == 1


def test_the_ngrams_read_a_longer_word_with_and_without_its_accents():
    assert FOLD.texts(["mókká má"])[0].split() == ["mókká", "mokka", "má"]


@given(texts)
def test_the_words_are_the_text_without_its_gaps(text):
    words = FOLD.split(text)
    assert all(word.text and word.text == text[word.start : word.end] for word in words)
    assert all(a.end <= b.start for a, b in pairwise(words))
    assert "".join(word_texts("".join(written(text)))) == "".join(word_texts(text))


@settings(max_examples=400)
@given(st.lists(texts, max_size=4), st.sampled_from(CLEANINGS))
def test_whole_texts_read_as_their_words_do(batch, cleaning):
    for text, whole in zip(batch, cleaning.texts(batch), strict=True):
        by_word = [cleaning.words([word])[0] for word in cleaning.kept(text)]
        assert word_texts(whole) == word_texts(" ".join(by_word))


@pytest.mark.parametrize(
    "unit", ["a ", "a.", ".", "😂", "क ", "\u200d", "a\u0301", "垃", "1", "a1"]
)
def test_the_longest_comment_can_be_read_whatever_it_repeats(unit):
    text = unit * (MAX_COMMENT_CHARACTERS // len(unit))
    by_word = " ".join(FOLD.words(FOLD.split(text)))
    assert count_words(FOLD.texts([text])) == count_words([by_word])


def test_a_pile_of_marks_is_cut_before_it_is_sorted():
    assert len(FOLD("ก" + "\u0e48" * 5000 + "\u0e38" * 5000)) < 10


@pytest.mark.parametrize("kind", DISGUISES)
def test_a_disguise_changes_about_half_of_the_longer_words_and_no_others(kind):
    parts = disguised(" | ".join(["loosu", "da"] * 200), DISGUISES[kind], Random(0)).split(" | ")
    assert set(parts[1::2]) == {"da"}
    assert 70 < sum(part != "loosu" for part in parts[::2]) < 130

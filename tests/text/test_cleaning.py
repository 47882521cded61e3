import pytest

from offspan.text.cleaning import Cleaning

ALL = Cleaning(urls=True, punctuation=True, bangla_emoji=True)


@pytest.mark.parametrize(
    ("word", "cleaned"),
    [
        ("https://example.org/a?b=c", ""),
        ("see:WWW.example.org", "see"),
        ("wow,what!!", "wow what"),
        ("हिंदी।", "हिंदी"),
        ("বাংলায়", "বাংলায়"),
        ("மொக்கை...", "மொக்கை"),
        ("?!", ""),
    ],
)
def test_urls_and_punctuation_go_and_vowel_signs_stay(word, cleaned):
    assert ALL(word) == cleaned


def test_each_step_has_a_switch():
    assert Cleaning()("www.example.org!😀") == "www.example.org!😀"
    assert Cleaning(urls=True)("ok!😀") == "ok!😀"
    assert Cleaning(punctuation=True)("www.example.org😀") == "www example org😀"


def test_every_emoji_of_a_word_gets_its_bangla_name():
    names = [ALL(emoji) for emoji in "😀😡"]
    assert all("\u0980" <= name[0] <= "\u09ff" for name in names)
    assert ALL("a😀😡") == f"a {names[0]} {names[1]}"
    assert ALL("👍🏽").startswith(ALL("👍"))
    assert "🏽" not in ALL("👍🏽")


WORDS = Cleaning(fold=True, only_words=True)


@pytest.mark.parametrize(
    "text",
    [
        "115 64 3.5 10/10 1,000 $5k 50% +91-98400-12345 १२३ 1️⃣",
        "10:30 10:30pm 5PM 6p.m. 2nd 1h30m 2024-01-15T10:30:00Z",
        "1hr 50cm 55lbs 15cr 5mins 64GB 1.5kg 4G A55 (S23)",
        "https://youtu.be/EoQugC3iLzG (www.example.org/a,b) youtu.be/l00su example.com",
        "@ravi @ravi.kumar_07, (@ரவி) ravi.k@example.com",
        "&amp; &#39; &lt;3 &#x1F602;",
        "😊 ❤️❤️ 👍🏽 🇮🇳 👨\u200d👩\u200d👧 ™ . !!! :-)",
        "",
    ],
)
def test_what_is_no_word_is_not_read(text):
    assert WORDS.kept(text) == []
    assert WORDS.texts([text])[0].split() == []


@pytest.mark.parametrize(
    ("text", "written", "read"),
    [
        ("@ravi l00su 115", ["l00su"], "loosu"),
        ("5h!t 5h1t @ss b@stard", ["5h!t", "5h1t", "@ss", "b@stard"], "5hit shit @ss bastard"),
        ("a55 A55HOLE 5lut", ["a55", "A55HOLE", "5lut"], "ass AssHOLE slut"),
        ("m 0 k k 4", ["m 0 k k 4"], "mokka"),
        ("super😂😂 you🖕🏽 🖕", ["super😂😂", "you🖕🏽", "🖕"], "super you🖕 🖕"),
        ("&quot;loosu&quot;", ["loosu"], "loosu"),
        ("idiot.in the film", ["idiot.", "in", "the", "film"], "idiot. in the film"),
        ("http://t.cn/a1垃圾 @bob垃圾", ["垃圾", "垃圾"], "垃圾 垃圾"),
    ],
)
def test_words_are_read_where_they_stand(text, written, read):
    words = WORDS.kept(text)
    assert [text[word.start : word.end] for word in words] == written
    assert WORDS.texts([text])[0].split() == " ".join(WORDS.words(words)).split() == read.split()


def test_emoji_with_a_bangla_name_are_words():
    assert Cleaning(bangla_emoji=True, only_words=True)("😡") == ALL("😡")


def test_an_old_cleaning_is_stored_as_it_was():
    assert list(ALL.to_dict()) == ["urls", "punctuation", "bangla_emoji", "fold"]
    assert Cleaning(**WORDS.to_dict()) == WORDS

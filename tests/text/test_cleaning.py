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

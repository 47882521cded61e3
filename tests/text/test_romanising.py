from random import Random

import pytest

from offspan.text.romanising import romanised


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("कल मत कर", "kal mat kar"),
        ("लड़की", "ladki"),
        ("नमस्ते", "namaste"),
        ("படம் super!", "padam super!"),
        ("பத்து", "pathu"),
        ("你好 привет १२", "你好 привет १२"),
    ],
)
def test_words_are_written_as_people_type_them(text, typed):
    assert romanised(text, Random(0)) == typed


def test_every_letter_of_both_scripts_has_a_latin_spelling():
    letters = [chr(code) for code in (*range(0x900, 0x980), *range(0xB80, 0xC00))]
    assert romanised(" ".join(filter(str.isalpha, letters)), Random(0)).isascii()

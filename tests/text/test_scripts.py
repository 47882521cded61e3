import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.text.scripts import in_other_scripts, learnt_scripts

KNOWN = ("Latin", "Tamil")


@pytest.mark.parametrize(
    ("text", "is_unknown"),
    [
        ("poda loosu", False),
        ("போடா லூசு", False),
        ("तू पागल है", True),
        ("你是傻逼 lol", True),
        ("semma padam дa", False),
        ("@some_long_name غبي https://example.org/a/long/path", True),
        ("@Александр_Петров poda", False),
        ("see https://ru.wikipedia.org/wiki/Заглавная_страница", False),
        ("@ravi ಠ_ಠ", False),
        ("@ravi你是傻逼", True),
        ("naïve Đẹp quá", False),
        ("𝓵𝓸𝓸𝓼𝓾 ｌｏｏｓｕ", False),
        ("😀 115 ١٢٣ !!!", False),
        ("", False),
        ("¯\\_(ツ)_/¯", False),
        ("ಠ_ಠ", False),
        ("2π", False),
        ("д.у.р.а.к", True),
        ("滚", True),
    ],
)
def test_a_text_is_in_another_script_if_most_of_its_letters_are(text, is_unknown):
    assert in_other_scripts([text], KNOWN) == ({0} if is_unknown else set())


def test_latin_may_be_the_unknown_script():
    assert in_other_scripts(["hello", "傻逼", "www.example.org", "12"], ["Han"]) == {0}


@given(st.lists(st.text("aé дப்傻😀\0\ud800", max_size=5), max_size=6))
def test_a_text_is_judged_the_same_in_any_batch(texts):
    def plainly(text):
        is_writing = "傻" in text or len(set(text) & set("aéдப்")) > 1
        return is_writing and sum(map(text.count, "д傻")) > sum(map(text.count, "aéப்"))

    assert in_other_scripts(texts, KNOWN) == {row for row, x in enumerate(texts) if plainly(x)}


def test_a_few_stray_comments_do_not_make_a_script_learnt():
    texts = ["poda loosu"] * 2000 + ["போடா loosu"] * 50 + ["पागल"] * 49 + ["semma padam д"] * 99
    assert learnt_scripts(texts) == KNOWN
    assert learnt_scripts(["poda"] * 18 + ["போடா"] * 2) == KNOWN
    assert learnt_scripts([]) == ()

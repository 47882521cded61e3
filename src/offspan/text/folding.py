"""Undoing the disguises of a word, so that `m0kk4` or `mokka` in bold letters is read as `mokka`.

No rule looks past white space, so a text folds as its words do. Saved models depend on the rules.
"""

import re
import unicodedata
from functools import cache
from string import ascii_letters

import regex

# Greek, Cyrillic and Armenian. Words that join Latin to an Indic script are common, and honest.
_FOREIGN = range(0x370, 0x590)
_RUSSIAN = range(0x410, 0x450)
_LOOK_ALIKE = f"[{chr(_FOREIGN[0])}-{chr(_FOREIGN[-1])}]"
_HAS_FOREIGN = re.compile(_LOOK_ALIKE)
_LATIN = re.compile("[A-Za-z]")
_FOREIGN_WORD = re.compile(rf"(?<![^\W\d_])[^\W\d_]*?{_LOOK_ALIKE}[^\W\d_]*")

_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\p{Cf}]"
# A joiner has a meaning beside a virama, inside an Arabic word, and inside an emoji.
_MEANT_JOINER = (
    r"(?<=[\p{ccc=9}\p{Arabic}\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f])[\u200c\u200d]"
    r"|\u200d(?=\p{ccc=9})"
)
# NFKC has put every usual accent into its letter, so those that remain are piled on.
_LOOSE_ACCENT = r"[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e2\ufe20-\ufe2f]"
_HIDDEN = regex.compile(rf"(?={_INVISIBLE})(?!{_MEANT_JOINER}).")
# NFKC sorts a run of marks in quadratic time. No script stacks this many.
_PILE_OF_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{8})[\p{M}\uff9e\uff9f]+")
_DECORATION = re.compile(f"{_LOOSE_ACCENT}+")
# NFKC leaves small capitals, and letters in black squares and circles.
_STYLED = re.compile("[\u0262-\u029f\u1d00-\u1d22\ua730\ua731\ua7af\U0001f150-\U0001f189]")
_STYLED_NAME = re.compile(r"(?:LATIN LETTER SMALL CAPITAL|LATIN CAPITAL LETTER) ([A-Z])$")

_AS_LETTERS = str.maketrans("013456789@$!", "oieasgtbgasi")
# Each alternative takes a whole run of such characters. Others are left alone, as numbers.
_IN_PLACE_OF_LETTERS = re.compile(
    r"""[013-9@$!](?<![\d@$!].)(?:
        (?<=[A-Za-z].) [013-9@$!]{0,2} (?=[A-Za-z])                    # inside a word
      | (?<=[A-Za-z][013457@$]) [013457@$]? (?![\w@$]|[.,:]\d)         # at its end
      | (?<![A-Za-z].) (?<=[013457$]) 0? (?<![1-9]0) (?=[A-Za-z][A-Za-z013457@$]{2})  # at its start
    )""",
    re.VERBOSE,
)
_STRETCHED = re.compile(r"(.)\1\1+", re.IGNORECASE | re.ASCII)
_ACCENTED = re.compile("[\xc0-\u024f\u1e00-\u1eff]")
_TWO_SYLLABLES = re.compile("[aeiouy][^aeiouy]++[aeiouy]", re.IGNORECASE)

FOLDED = "|".join([_INVISIBLE, _LOOSE_ACCENT, _STYLED.pattern, _ACCENTED.pattern, _LOOK_ALIKE])
"""The characters, beside ASCII and those that NFKC changes, to which a rule here applies."""


def fold(text: str) -> str:
    """The text without invisible characters, styles, look-alikes, digits for letters or stretching.

    Accents that belong to a letter stay, since they change the meaning in many languages.

    Example:
        >>> fold("looooser m0kk4 100k")
        'looser mokka 100k'
    """
    if not text.isascii():
        text = _in_one_script(_STYLED.sub(_plain_letter, _DECORATION.sub("", normalised(text))))
    text = _IN_PLACE_OF_LETTERS.sub(_as_letters, text)
    return _STRETCHED.sub(_at_most_twice, text)


def normalised(text: str) -> str:
    """The text in Unicode's form NFKC, without invisible characters."""
    return unicodedata.normalize("NFKC", _PILE_OF_MARKS.sub(r"\1", _HIDDEN.sub("", text)))


def with_unaccented_copies(text: str) -> str:
    """The text, in which a word with accented Latin letters is followed by itself without them.

    No rule can tell a stray accent from a real one, so the n-grams read both spellings. A word of
    one syllable gets no copy: without its accents it is often another word, as in Vietnamese.
    """
    if text.isascii() or not _ACCENTED.search(text):
        return text
    return " ".join(map(_with_copy, text.split()))


def _with_copy(word: str) -> str:
    bare = _ACCENTED.sub(lambda match: _bare(match[0]), word)
    return f"{word} {bare}" if bare != word and _TWO_SYLLABLES.search(bare) else word


@cache
def _bare(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0]


def _plain_letter(match: re.Match[str]) -> str:
    named = _STYLED_NAME.search(unicodedata.name(match[0], ""))
    return named[1].lower() if named else match[0]


def _as_letters(match: re.Match[str]) -> str:
    return match[0].translate(_AS_LETTERS)


def _at_most_twice(match: re.Match[str]) -> str:
    return match[0][:2] if unicodedata.category(match[1])[0] in "LM" else match[0]


def _in_one_script(text: str) -> str:
    """The text, in which each run of letters that mixes Latin with look-alikes has one script.

    A run stays as it is if neither script has a look-alike for all of its letters.
    """
    return _FOREIGN_WORD.sub(_unmixed, text) if _HAS_FOREIGN.search(text) else text


def _unmixed(match: re.Match[str]) -> str:
    word = match[0]
    if not (latin_letters := len(_LATIN.findall(word))):
        return word
    latin, cyrillic = (word.translate(table) for table in _tables())
    can_be_latin = not _HAS_FOREIGN.search(latin)
    if not _LATIN.search(cyrillic) and (2 * latin_letters < len(word) or not can_be_latin):
        return cyrillic
    return latin if can_be_latin else word


@cache
def _tables() -> tuple[dict[int, str], dict[int, str]]:
    """What `str.translate` needs to write a word in Latin, and to write it in Cyrillic."""
    from confusable_homoglyphs.confusables import confusables_data

    def latin_for(letter: str) -> str:
        similar = (each["c"] for each in confusables_data.get(letter, ()))
        return next((each for each in similar if len(each) == 1 and each in ascii_letters), "")

    to_latin = {code: latin for code in _FOREIGN if (latin := latin_for(chr(code)))}
    to_latin[ord("к")] = "k"  # The list has only its capital.
    to_cyrillic = {ord(to_latin[code]): chr(code) for code in _RUSSIAN if code in to_latin}
    # These look like small Latin capitals, so they can stand in a Latin word, but not the reverse.
    return to_latin | str.maketrans({"в": "b", "м": "m", "н": "h", "т": "t"}), to_cyrillic

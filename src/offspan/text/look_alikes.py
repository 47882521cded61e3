"""Letters of one script that stand in for those of another, by Unicode's list of confusables."""

import re
from functools import cache
from string import ascii_letters

# Greek, Cyrillic and Armenian. Words that join Latin to an Indic script are common, and honest.
_FOREIGN = range(0x370, 0x590)
_RUSSIAN = range(0x410, 0x450)
LOOK_ALIKE = f"[{chr(_FOREIGN[0])}-{chr(_FOREIGN[-1])}]"
_HAS_FOREIGN = re.compile(LOOK_ALIKE)
_LATIN = re.compile("[A-Za-z]")
_FOREIGN_WORD = re.compile(rf"(?<![^\W\d_])[^\W\d_]*?{LOOK_ALIKE}[^\W\d_]*")


def in_one_script(text: str) -> str:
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

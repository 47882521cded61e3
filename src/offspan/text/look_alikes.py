"""Letters of one script that stand in for those of another, by Unicode's list of confusables."""

import re
from functools import cache
from string import ascii_letters

# Greek, Cyrillic and Armenian. Words that join Latin to an Indic script are common, and honest.
_FOREIGN = range(0x370, 0x590)
_RUSSIAN = range(0x410, 0x450)
LOOK_ALIKE = f"[{chr(_FOREIGN[0])}-{chr(_FOREIGN[-1])}]"
_HAS_FOREIGN = re.compile(LOOK_ALIKE)
_HAS_LATIN = re.compile("[A-Za-z]")
_FOREIGN_WORD = re.compile(rf"(?<!\S)\S*?{LOOK_ALIKE}\S*")


def in_one_script(text: str) -> str:
    """The text, in which a word that mixes Latin with look-alike letters has one script."""
    return _FOREIGN_WORD.sub(_unmixed, text) if _HAS_FOREIGN.search(text) else text


def _unmixed(match: re.Match[str]) -> str:
    word = match[0]
    if not _HAS_LATIN.search(word):
        return word
    to_latin, to_cyrillic = _tables()
    latin, cyrillic = word.translate(to_latin), word.translate(to_cyrillic)
    return cyrillic if _HAS_FOREIGN.search(latin) and not _HAS_LATIN.search(cyrillic) else latin


@cache
def _tables() -> tuple[dict[int, str], dict[int, str]]:
    """What `str.translate` needs to write a word in Latin, and to write it in Cyrillic."""
    from confusable_homoglyphs.confusables import confusables_data

    def latin_for(letter: str) -> str:
        similar = (each["c"] for each in confusables_data.get(letter, ()))
        return next((each for each in similar if len(each) == 1 and each in ascii_letters), "")

    to_latin = {
        code: latin
        for code in _FOREIGN
        if (latin := latin_for(chr(code)) or latin_for(chr(code).upper()).lower())
    }
    return to_latin, {ord(to_latin[code]): chr(code) for code in _RUSSIAN if code in to_latin}

"""Writing Hindi, Marathi and Tamil in Latin letters, roughly as people type them."""

import unicodedata
from functools import cache
from random import Random

import regex

_WORD = regex.compile(r"(?V1)[[\p{Devanagari}\p{Tamil}]&&[\p{L}\p{M}]]+")
# How Unicode's names for the letters are typed, where that differs. People use either spelling.
_BOTH = "aa:a,aa ii:i,ee uu:u,oo ee:e oo:o tt:t dd:d nn:n nnn:n ll:l rr:r ss:sh ny:n ng:n c:ch"
_DEVANAGARI = "ch:ch,chh tth:th ddh:dh ph:f,ph v:v,w"
_TAMIL = "t:th c:s,ch lll:zh,l ny:nj"
_SIGNS = {"ANUSVARA": "n", "CANDRABINDU": "n", "VISARGA": "h"}
# Hindi drops its built-in vowel, written `A` here, at a word's end and between two syllables.
_SILENT = regex.compile(
    r"(?r)(?<=[aeiouA][^aeiouA]+)A$|(?<=[aeiouA]n?[^aeiouA]h?)A(?=[^aeiouA]h?[aeiou])"
)
# Tamil has one letter for both sounds of each pair, and voices it inside a word.
_VOICED = regex.compile(r"(?<=[aeiouAnm])(?:k|t(?!h)|(?<=m)p|(?<=n)th)(?=[aeiouA])")
_VOICE = {"k": "g", "t": "d", "p": "b", "th": "dh"}
_DOUBLED = regex.compile(r"(th|ch)\1|(?:s|ch){2}")


def romanised(text: str, rng: Random) -> str:
    """The text with its Devanagari and Tamil words in Latin letters. `rng` chooses spellings.

    Example:
        >>> romanised("कल मत कर, படம் super", Random(0))
        'kal mat kar, padam super'
    """
    return _WORD.sub(lambda match: _word(match[0], rng), text)


def _word(word: str, rng: Random) -> str:
    typed = ""
    for character in word:
        spellings, replaces_vowel = _sounds(character)
        typed = (typed.removesuffix("A") if replaces_vowel else typed) + rng.choice(spellings)
    if unicodedata.name(word[0]).startswith("TAMIL"):
        typed = _VOICED.sub(lambda match: _VOICE[match[0]], typed)
        typed = _DOUBLED.sub(lambda match: match[1] or "ch", typed)
    else:
        typed = regex.sub(r"(?:aa|ee)$", lambda m: "a" if m[0] == "aa" else "i", typed)
        typed = _SILENT.sub("", typed)
    return typed.lower()


@cache
def _sounds(character: str) -> tuple[list[str], bool]:
    """A character's spellings, and whether it takes the place of the vowel in the letter before."""
    words = unicodedata.name(character, "? SIGN").split()
    script, kind, name = words[0], words[1], words[-1]
    if kind == "SIGN":
        return [_SIGNS.get(name, "")], name == "VIRAMA"
    pairs = f"{_BOTH} {_TAMIL if script == 'TAMIL' else _DEVANAGARI}".split()
    table = dict(pair.split(":") for pair in pairs)
    sound = "ri" if name == "R" else name.lower()
    if kind == "LETTER" and sound[0] not in "aeiou" and sound.endswith("a"):
        return [f"{each}A" for each in table.get(sound[:-1], sound[:-1]).split(",")], False
    return table.get(sound, sound).split(","), kind == "VOWEL"

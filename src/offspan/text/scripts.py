"""The scripts, such as Latin or Tamil, that comments are written in and that a model has learnt."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from offspan.text.characters import CharacterTable, text_edges
from offspan.text.cleaning import without_non_words

_SYLLABIC = {"Han", "Hangul"}
_SHARE_OF_A_COMMENT = 0.2  # Japanese mixes three scripts in each sentence
_ENOUGH_COMMENTS, _ENOUGH_SHARE = 50, 0.05
_KNOWN, _UNKNOWN = 1, 2


def learnt_scripts(examples: Sequence[str]) -> tuple[str, ...]:
    """The scripts that 50 of these texts are written in, or one in twenty, the commonest first.

    Example:
        learnt_scripts(["poda loosu", "போடா loosu", "😀"])  # ("Latin", "Tamil")
    """
    counts = Counter(
        script
        for letters in map(_letters_by_script, map(without_non_words, examples))
        for script, count in letters.items()
        if count >= _SHARE_OF_A_COMMENT * letters.total()
    )
    enough = min(_ENOUGH_COMMENTS, _ENOUGH_SHARE * len(examples))
    return tuple(script for script, count in counts.most_common() if count >= enough)


def in_other_scripts(texts: Sequence[str], scripts: Collection[str]) -> set[int]:
    """The places of the texts in which most letters belong to none of these scripts.

    Example:
        in_other_scripts(["hello", "привет bro", "123"], ["Latin"])  # {1}
    """
    known, found = frozenset(scripts), set()
    for row in _rows_with_other_letters(texts, known):
        letters = _letters_by_script(text := without_non_words(texts[row]))
        is_other = 2 * sum(letters[script] for script in known) < letters.total()
        # One letter alone draws a face or is a symbol, as in (ツ), unless it can be a whole word.
        different = [each for each in set(text) if _script_of(each)]
        if is_other and (len(different) > 1 or letters.keys() & _SYLLABIC):
            found.add(row)
    return found


def _rows_with_other_letters(texts: Sequence[str], known: frozenset[str]) -> list[int]:
    """Counting each text's letters in Python would take longer than the light model does."""
    rows = [row for row, text in enumerate(texts) if not (text.isascii() and "Latin" in known)]
    if not rows:
        return []
    own = [texts[row] for row in rows]
    kinds = _kinds_of_characters(known).of(" ".join([*own, " "]))
    highest = np.maximum.reduceat(kinds, text_edges(own)[:-1])
    return [rows[place] for place in np.flatnonzero(highest == _UNKNOWN)]


@lru_cache(maxsize=8)
def _kinds_of_characters(known: frozenset[str]) -> CharacterTable:
    return CharacterTable(lambda x: _KNOWN if _script_of(x) in {"", *known} else _UNKNOWN, np.uint8)


def _letters_by_script(text: str) -> Counter[str]:
    return Counter(filter(None, map(_script_of, text)))


@lru_cache(maxsize=2**16)
def _script_of(character: str) -> str:
    """Unicode's name for a letter's or a vowel sign's script. Any other character has none."""
    from confusable_homoglyphs.categories import aliases_categories

    script, category = aliases_categories(character)
    is_own = category[0] in "LM" and script not in ("COMMON", "INHERITED")
    return str(script).title() if is_own else ""

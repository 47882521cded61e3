"""Splitting a text into the words that a reader sees, wherever its spaces are.

`padam,mokka` is two words, `m o k k a` is one, and a line of Chinese or Thai is many. Saved models
depend on these rules.
"""

from collections.abc import Iterator

import regex

from offspan.text.words import Word

_GAP = r"\s\p{Cc}"
_STOP = r"[,;:?.…/|)،؟।。、，！？；：[\p{Extended_Pictographic}--\p{Alphabetic}]]"
_TAIL = rf"[^{_GAP}\p{{Alphabetic}}\p{{N}}]*+"
# A stop inside a number is part of it. So is the `!` of `sh!t`, but not that of `super!mokka`.
_INNER_MARK = r"!(?=[\p{Alphabetic}\d])(?!(?<=\p{Alphabetic}{3}!)\p{Alphabetic}{3})"
_BODY = rf"(?:[^{_GAP}!{_STOP}]++|(?<=\d)[.,:/]\d|{_INNER_MARK})"
_ORDINARY = rf"{_BODY}++{_TAIL}|[!{_STOP}]{_TAIL}"
_URL = r"(?i:https?://|www\.)[^\s\p{Cc}]+"

_MARKS = r"[\p{M}\p{Cf}]*+"
_CASED = rf"[\p{{Cased}}\d@$]{_MARKS}"
_ANY = rf"[\p{{Alphabetic}}\p{{M}}]{_MARKS}"
_JOINING, _LISTING = r".*_~+·•\-", ",:/|"
_SEPARATOR, _BLANK = f"[{_JOINING}{_LISTING}]", r"\p{Zs}"
_WHOLE = r"(?![\p{Alphabetic}\p{N}])"
# Hindi and Korean have many words of one syllable. So in a script without case, spaces part the
# letters of one word only if a piece could not be a word: a bare mark, or a letter with no vowel.
_NO_WORD = rf"(?=(?:{_ANY} ){{0,8}}(?:\p{{M}}|\p{{L}}\p{{ccc=9}}{_MARKS}{_WHOLE}))"
_NO_NUMBER = r"(?=\p{Cased}|[@$]..?\p{Cased})"


def _letters(letter: str, gap: str, fewest: int) -> str:
    return rf"{letter}(?P<gap>{gap}){letter}(?:(?P=gap){letter}){{{fewest - 2},}}{_WHOLE}"


_SPLIT_LETTERS = "|".join(
    [
        _NO_NUMBER + _letters(_CASED, f"{_SEPARATOR} ?", 3),
        # Three words of one letter in a row are common, as in `u r a` or in Russian.
        _NO_NUMBER + _letters(_CASED, f"{_BLANK}{{1,2}}", 4),
        _letters(_ANY, f"[{_JOINING}]", 3),
        _NO_WORD + _letters(_ANY, " ", 3),
    ]
)
_OPENING = r"[\p{Ps}\p{Pi}\"'#*_]?"
BREAKS = rf"[!{_STOP}{_SEPARATOR}]"
"""The characters, beside white space, that may end a word or part its letters."""
_SPLIT_WORD = regex.compile(rf"(?V1){_OPENING}(?:{_SPLIT_LETTERS})")
# These two spare most words the other tests.
_COMMONEST = r"[A-Za-z]{2,}+(?![^ ])"
_SHORT_START = rf"(?={_OPENING}.{_MARKS}[{_SEPARATOR}{_BLANK}])"
_WORD = regex.compile(
    rf"(?V1){_COMMONEST}|{_SHORT_START}{_OPENING}(?:{_SPLIT_LETTERS}){_TAIL}|{_URL}|{_ORDINARY}"
)
NO_SPACES = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]"
"""The characters of the scripts that are written without spaces."""
_NO_SPACES = regex.compile(NO_SPACES)
_VISIBLE = regex.compile(r"\P{Cf}")
_LETTER_OR_DIGIT = regex.compile(r"[\p{L}\p{N}]")


def fine_words(text: str) -> list[Word]:
    """The words, each with the punctuation and emoji that follow it."""
    words = [Word(match.start(), match.end(), match[0]) for match in _WORD.finditer(text)]
    if text.isascii() or not _NO_SPACES.search(text):
        return words
    return [piece for word in words for piece in _by_dictionary(word)]


def joined_letters(word: str) -> str:
    """The word without the spaces or punctuation between its letters, if it is written so."""
    if not word.isalpha() and (match := _SPLIT_WORD.match(word)):
        first = match.start("gap")  # What stands before it may include the same mark.
        return word[:first] + match[0][first:].replace(match["gap"], "") + word[match.end() :]
    return word


def with_spaces_after_words(text: str) -> str:
    """The text, in which a space follows the `joined_letters` of each of its `fine_words`."""

    def spaced(match: regex.Match[str]) -> str:
        word = match[0]
        if not word.isascii() and _NO_SPACES.search(word):
            return " ".join(
                [*(joined_letters(x.text) for x in _by_dictionary(Word(0, 0, word))), ""]
            )
        return f"{joined_letters(word)} "

    return _WORD.sub(spaced, text)


def _by_dictionary(word: Word) -> Iterator[Word]:
    """The pieces of a word in a script that is written without spaces."""
    if not _NO_SPACES.search(word.text):
        yield word
        return
    from icu4py.breakers import WordBreaker

    # An invisible character would keep the dictionary from finding a word.
    places = [match.start() for match in _VISIBLE.finditer(word.text)]
    visible = "".join(word.text[place] for place in places)
    start = seen = 0
    for piece in WordBreaker(visible, "und"):  # Its own offsets count UTF-16 units.
        if seen and _LETTER_OR_DIGIT.search(piece):
            end = places[seen]
            yield Word(word.start + start, word.start + end, word.text[start:end])
            start = end
        seen += len(piece)
    yield Word(word.start + start, word.end, word.text[start:])

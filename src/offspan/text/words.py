"""Splitting a text into words that remember where they stand.

`split_words` goes by white space. `fine_words` finds the words that a reader sees: `padam,mokka` is
two, `m o k k a` is one, and a line of Chinese or Thai is many. Saved models depend on these rules.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

# Punctuation stays with its word: `\W` would cut Indic words at every vowel sign.
# Chinese and Japanese have no spaces, so their own stops and commas end a word too.
_WIDE_STOPS = "。、，！？；"
_WORD = regex.compile(rf"[^\s\p{{Cc}}{_WIDE_STOPS}]+[{_WIDE_STOPS}]*|[{_WIDE_STOPS}]+")
_STOP = regex.compile(r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*$")
_LINE_BREAK = regex.compile(r"[\n\r\u2028\u2029]")
_FEWEST_WORDS_OF_A_SENTENCE = 3
GRAPHEME = regex.compile(r"\p{RI}{1,2}[\p{GCB=Extend}\p{GCB=SpacingMark}\u200d]*+|\X")
"""What a reader sees as one character. `\\X` alone takes quadratic time on a run of flag emoji."""
_LETTER = regex.compile(r"\p{L}")
# Matched from the end of a word, where marks and joiners may follow it.
_ENDS_IN_A_LETTER_OR_DIGIT = regex.compile(r"[\p{L}\p{N}][\p{M}\p{Cf}]*", regex.REVERSE)
# These marks stand for letters, as in `f***` and `@ss`.
_NOT_PUNCTUATION = regex.compile(r"[\P{P}*@]")
_LAST_NOT_PUNCTUATION = regex.compile(_NOT_PUNCTUATION.pattern, regex.REVERSE)

_GAP = r"\s\p{Cc}"
_WORD_STOP = r"[,;:?.…/|)،؟।。、，！？；：[\p{Extended_Pictographic}--\p{Alphabetic}]]"
_TAIL = rf"[^{_GAP}\p{{Alphabetic}}\p{{N}}]*+"
# A stop inside a number is part of it. So is the `!` of `sh!t`, but not that of `super!mokka`.
_INNER_MARK = r"!(?=[\p{Alphabetic}\d])(?!(?<=\p{Alphabetic}{3}!)\p{Alphabetic}{3})"
_BODY = rf"(?:[^{_GAP}!{_WORD_STOP}]++|(?<=\d)[.,:/]\d|{_INNER_MARK})"
_ORDINARY = rf"{_BODY}++{_TAIL}|[!{_WORD_STOP}]{_TAIL}"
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
BREAKS = rf"[!{_WORD_STOP}{_SEPARATOR}]"
"""The characters, beside white space, that may end a word or part its letters."""
_SPLIT_WORD = regex.compile(rf"(?V1){_OPENING}(?:{_SPLIT_LETTERS})")
# These two spare most words the other tests.
_COMMONEST = r"[A-Za-z]{2,}+(?![^ ])"
_SHORT_START = rf"(?={_OPENING}.{_MARKS}[{_SEPARATOR}{_BLANK}])"
_FINE_WORD = regex.compile(
    rf"(?V1){_COMMONEST}|{_SHORT_START}{_OPENING}(?:{_SPLIT_LETTERS}){_TAIL}|{_URL}|{_ORDINARY}"
)
NO_SPACES = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]"
"""The characters of the scripts that are written without spaces."""
_NO_SPACES = regex.compile(NO_SPACES)
_VISIBLE = regex.compile(r"\P{Cf}")
_LETTER_OR_DIGIT = regex.compile(r"[\p{L}\p{N}]")


@dataclass(frozen=True, slots=True)
class Word:
    """A word and its code-point offsets in the text as given."""

    start: int
    end: int
    text: str


def split_words(text: str) -> list[Word]:
    """The runs of characters between white space and control characters.

    Example:
        >>> split_words("go home!")
        [Word(start=0, end=2, text='go'), Word(start=3, end=8, text='home!')]
    """
    return [Word(match.start(), match.end(), match[0]) for match in _WORD.finditer(text)]


def word_texts(text: str) -> list[str]:
    """The same words as `split_words` gives, without their offsets."""
    return _WORD.findall(text)


def with_spaces_between_words(text: str) -> str:
    """A text with the same words, in which only white space and control characters part them."""
    if any(stop in text for stop in _WIDE_STOPS):
        return " ".join(word_texts(text))
    return text


def sentences(text: str, words: Sequence[Word]) -> Iterator[slice]:
    """Where each line or sentence lies among a text's words. A sentence has a few words or more."""
    start = 0
    for end, word in enumerate(words, 1):
        if (
            end == len(words)
            or _LINE_BREAK.search(text, word.end, words[end].start)
            or (end - start >= _FEWEST_WORDS_OF_A_SENTENCE and _STOP.search(word.text[-4:]))
        ):
            yield slice(start, end)
            start = end


def has_letters(word: Word) -> bool:
    """Whether a word is more than emoji, digits and punctuation."""
    return word.text[:1].isalpha() or bool(_LETTER.search(word.text))


def ends_a_clause(word: Word) -> bool:
    """Whether a word ends in punctuation or an emoji, which comments use as punctuation."""
    return not (word.text[-1:].isalpha() or _ENDS_IN_A_LETTER_OR_DIGIT.match(word.text))


def is_punctuation(word: Word) -> bool:
    """Whether a word is nothing but punctuation."""
    return not (word.text[:1].isalpha() or _NOT_PUNCTUATION.search(word.text))


def without_punctuation(text: str) -> slice:
    """Where a text lies without the punctuation around it. If that is all it has, all of it."""
    if text.isalpha():
        return slice(0, len(text))
    first, last = _NOT_PUNCTUATION.search(text), _LAST_NOT_PUNCTUATION.search(text)
    return slice(first.start(), last.end()) if first and last else slice(0, len(text))


def halves(word: Word) -> tuple[Word, Word]:
    """A word of two or more characters, cut at the edge of a grapheme near its middle."""
    starts = [match.start() for match in GRAPHEME.finditer(word.text)]
    cut = starts[len(starts) // 2] or len(word.text) // 2
    middle = word.start + cut
    return Word(word.start, middle, word.text[:cut]), Word(middle, word.end, word.text[cut:])


def third_of(index: int, count: int) -> int:
    """Whether word `index` of `count` lies at the start (0), middle (1) or end (2)."""
    return 3 * (2 * index + 1) // (2 * count)


def fine_words(text: str) -> list[Word]:
    """The words, each with the punctuation and emoji that follow it.

    Example:
        >>> [word.text for word in fine_words("padam,mokka l o o s u")]
        ['padam,', 'mokka', 'l o o s u']
    """
    words = [Word(match.start(), match.end(), match[0]) for match in _FINE_WORD.finditer(text)]
    if text.isascii() or not _NO_SPACES.search(text):
        return words
    return [piece for word in words for piece in by_dictionary(word)]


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
                [*(joined_letters(x.text) for x in by_dictionary(Word(0, 0, word))), ""]
            )
        return f"{joined_letters(word)} "

    return _FINE_WORD.sub(spaced, text)


def by_dictionary(word: Word) -> Iterator[Word]:
    """The pieces of a word in a script that is written without spaces."""
    if word.text.isascii() or not _NO_SPACES.search(word.text):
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

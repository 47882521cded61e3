"""The `always_flag` and `never_flag` lists, and where their terms stand in a text.

1. A term matches whole words as they are written. Letter case and the usual variants of a
   spelling, such as Arabic vowel marks, do not count. The term itself is never folded.
2. An `always_flag` term also matches its disguises. What may be a real spelling is no disguise.
3. A `never_flag` term matches no disguise, and no term flags inside it.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise, product
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from offspan.errors import OffspanError, excerpt, require
from offspan.schema import Span
from offspan.text.characters import CharacterTable, text_edges
from offspan.text.folding import fold, normalised
from offspan.text.limits import can_all_be_read
from offspan.text.offsets import merge_spans
from offspan.text.words import GRAPHEME, NO_SPACES, Word, by_dictionary, joined_letters

MAX_TERM_CHARACTERS, MAX_TERMS = 200, 1_000_000
TOO_MANY_TERMS = f"has over {MAX_TERMS:,} terms. Shorten it."

Tasks = tuple[str, ...]
"""The tasks that a term flags. A `never_flag` term has none."""

_FIRST = r"[\p{Alphabetic}\p{N}]"
_LETTERS = rf"{_FIRST}[\p{{Alphabetic}}\p{{N}}\p{{M}}\p{{Cf}}]*+"
# `don't` is one word, but `Ravi's` holds `Ravi`, and `l'idiot` holds `idiot`.
_WORD = rf"{_LETTERS}(?:['’](?![sS](?!{_FIRST})){_FIRST}{{1,2}}(?!{_FIRST}))?"
# A piece is a word or a symbol. Hyphens and underscores part words as spaces do.
_PIECE = regex.compile(rf"{_WORD}|(?![\s\p{{Cc}}\p{{Cf}}\p{{Pd}}\p{{Pc}}])(?:{GRAPHEME.pattern})")

# Writers often leave out the vowel marks of Arabic and Hebrew, and the nukta of Hindi.
_IGNORED = regex.compile(
    r"[\p{Cf}\p{Default_Ignorable_Code_Point}\p{Emoji_Modifier} \u0640\u064b-\u0652\u0670"
    r"\u05b0-\u05bc\u093c]"
)
_VARIANTS = str.maketrans("ё’أإآٱىیکة\u0901", "е'ااااييكه\u0902")

_MARKUP = r"[*|~`]|__"
_GLUED = regex.compile(rf"\$?{_LETTERS}(?:(?:[!@$]|{_MARKUP}){{1,6}}{_LETTERS})*+[@$]{{0,2}}")
_GLUE, _WITHOUT_MEANING = re.compile(rf"[!@$]|{_MARKUP}"), re.compile(_MARKUP)
_ONE_LETTER = regex.compile(r"[\p{Alphabetic}\p{N}@$][\p{M}\p{Cf}]*")
_BETWEEN_LETTERS = regex.compile(r"[\s.*_~+·•,:/|-]{1,3}")
_ONE_LETTER_WORDS = "aiouyrаиоувя"  # as in `u r a m o r o n`
_FEWEST_SPLIT_LETTERS, _MOST_WORDS_BESIDE_THEM = 3, 3
_NO_DISGUISE = regex.compile(r"(?V1)[A-Za-z]+|[\p{Lo}\p{M}--\p{Inherited}]+|[^\p{Alphabetic}]")
_CODE = re.compile(r"(?:[a-z]|[A-Z]{1,2})\d+|[A-Z]\d+s")  # such as `A55` and `A5s`
_NUMBERED = regex.compile(r"\d*+(\D.{2,}\D)\d*")
_STRETCHED = regex.compile(r"([\p{L}\p{M}])\1\1+", regex.IGNORECASE)
_MOST_STRETCHES = 4
# On a short word, or as in `ñ` and `ç`, an accent usually makes another word.
_STRAY_ACCENT = re.compile("(?<=[aeiouy])[\u0300-\u0303\u0308]+")
_FEWEST_LETTERS_FOR_STRAY_ACCENTS = 5

_PUNCTUATION_BEFORE = regex.compile(r"\p{P}{0,8}", regex.REVERSE)
_PUNCTUATION_AFTER = regex.compile(r"(?:['’]s\b)?\p{P}{0,8}", regex.IGNORECASE)

# What the screen knows of a character: a bit for each of its letters, a number for the first of
# them, and these kinds.
_LETTER_BITS, _INITIALS = 47, 64
_INITIAL = np.uint64(_INITIALS - 1 << _LETTER_BITS)
_SPACE, _BREAK, _JOINS, _MARK, _RARE, _MAY_BE_SINGLE, _LATIN, _DIGIT, _OTHER = (
    np.uint64(1 << bit) for bit in range(53, 62)
)
_KINDS = {
    regex.compile(r"[\s\x1c-\x1f]"): _SPACE | _BREAK,  # as `str.split` has it
    regex.compile("[A-Za-z]"): _LATIN,
    regex.compile("ı"): _LATIN | _RARE,
    regex.compile("[0-9]"): _DIGIT,
    regex.compile(rf"[@$]|{NO_SPACES}"): _RARE | _MAY_BE_SINGLE,
    # Greek to Sinhala, and Korean. No rule changes which letters a word of only these has.
    regex.compile(r"(?V1)[[\u0386-\u0dff\uac00-\ud7a3]&&\p{L}]"): _OTHER,
    regex.compile(r"(?V1)[[\u0590-\u0dff]&&\p{M}--\p{Inherited}]"): _OTHER | _MARK,
    regex.compile(r"[\p{M}\p{Cf}]"): _RARE | _MARK,
    regex.compile(_FIRST): _RARE,
}
_IN_A_TERM, _WHOLE_TERM, _START_OF_A_PHRASE = 1, 2, 4
_MULTIPLIER, _MOST_SLOT_BITS = np.uint64(0x9E3779B97F4A7C15), 25
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 2**16, 40


@dataclass(frozen=True)
class Matches:
    """The listed terms of one text.

    Attributes:
        flagged: Under a task's name, the terms that flag it.
        hidden: The `never_flag` terms, each with the punctuation around it.
    """

    flagged: Mapping[str, Sequence[Span]]
    hidden: Sequence[Span]


class _Spelling(NamedTuple):
    """One way to read a part of a text."""

    start: int
    end: int
    key: str
    is_disguised: bool


class WordLists:
    """Both lists, ready to be searched for.

    Attributes:
        terms: Each term as it was typed, with its tasks. Of two with one key, the later wins.

    Example:
        >>> WordLists({"moron": ("toxic",)}).find(["hello", "you m0r0n"])[1].flagged
        {'toxic': [Span(start=4, end=9)]}
    """

    def __init__(self, terms: Mapping[str, Tasks]) -> None:
        by_key = dict(zip(term_keys(terms), terms, strict=True))
        self.terms = {term: terms[term] for term in by_key.values()}
        self._tasks = {key: terms[term] for key, term in by_key.items()}
        self._beginnings = {part for key in by_key if " " in key for part in _beginnings(key)}
        self._words = {word for key in by_key for word in key.split(" ")}
        self._screen = _Screen(by_key)

    def __reduce__(self) -> tuple[Any, ...]:
        return WordLists, (self.terms,)  # The screen remembers words of the texts.

    def find(self, texts: Sequence[str]) -> dict[int, Matches]:
        """The matches of the texts that have any, under their places."""
        return {
            row: _resolved(texts[row], found)
            for row in self._screen.rows(texts)
            if (found := self._matches(texts[row]))
        }

    def _matches(self, text: str) -> set[tuple[Span, Tasks]]:
        pieces = _pieces(text)
        next_start = {piece.end: after.start for piece, after in pairwise(pieces)}
        found = set()
        begun = defaultdict[int, set[_Spelling]](set)  # Phrases, under where they would go on.
        for own in sorted(_spellings(text, pieces, self._words)):
            longer = [
                _Spelling(x.start, own.end, f"{x.key} {own.key}", x.is_disguised | own.is_disguised)
                for x in begun.get(own.start, ())
            ]
            for each in (own, *longer):
                tasks = self._tasks.get(each.key)
                if tasks or (tasks is not None and not each.is_disguised):
                    found.add((Span(each.start, each.end), tasks))
                if each.key in self._beginnings and each.end in next_start:
                    begun[next_start[each.end]].add(each)
        return found


def term_keys(terms: Iterable[str]) -> list[str]:
    """For each term, a string that is the same for all the ways in which it is normally written.

    Example:
        >>> term_keys(["Go-Home", "козёл", "A55"])
        ['go home', 'козел', 'a55']
    """
    given = list(terms)
    require(len(given) <= MAX_TERMS, f"The word list {TOO_MANY_TERMS}")
    require(can_all_be_read(given), "Each term must be a word or a phrase, as a valid string.")
    longest = max(given, key=len, default="")
    require(
        len(longest) <= MAX_TERM_CHARACTERS,
        f"The term {excerpt(longest)} has over {MAX_TERM_CHARACTERS} characters. Shorten it.",
    )
    return list(map(_term_key, given))


def with_folded_terms(terms: Sequence[str]) -> list[str]:
    """The terms of a list of format 3, and the plain word of each that is written in disguise.

    That format folded its terms, so of `ass` and `a$$` it stored only the later one.
    """
    folded = (fold(joined_letters(term)) for term in terms)
    return list(dict.fromkeys([*(x for x in folded if len(set(x.lower())) > 1), *terms]))


class _Screen:
    """Passes over the many texts that hold no term, with no Python loop over their words.

    A term is known by its two longest words. Stretching and letter case change neither a word's
    first letter nor its set of letters, so the rules read only words that share both, and odd ones.
    """

    def __init__(self, keys: Collection[str]) -> None:
        self._partners = defaultdict[str, set[str]](set)
        for key in keys:
            own = [part for part in key.split(" ") if part[:1].isalnum()] or key.split(" ")
            longest = sorted(own, key=len)[-2:]
            self._partners[longest[-1]].add(longest[0])
        self._known = set(self._partners).union(*self._partners.values())
        self._initials = {key[:1] for key in self._known}
        self._table = CharacterTable(self._number_of, np.uint64)
        self._remembered = lru_cache(_MOST_REMEMBERED)(self._keys_in)
        self._bits = min(len(keys).bit_length() + 9, _MOST_SLOT_BITS)
        self._roles = np.zeros(2**self._bits, np.uint8)
        known = _words_of(self._table.of(f" {' '.join(self._known)} "))[1]
        self._roles[self._slots(known)[0]] = _IN_A_TERM
        starts, words = _words_of(self._table.of(f" {' '.join(keys)} "))
        alone, paired = self._slots(words)
        rows = text_edges(list(keys)).searchsorted(starts)
        _, firsts, counts = np.unique(rows, return_index=True, return_counts=True)
        self._roles[alone[firsts[counts == 1]]] |= _WHOLE_TERM
        self._roles[paired[firsts[counts > 1]]] |= _START_OF_A_PHRASE

    def rows(self, texts: Sequence[str]) -> list[int]:
        """The places of the texts that may hold a term."""
        joined, ends = "\n".join(["", *texts, ""]), text_edges(texts)[1:]
        numbers = self._table.of(joined)
        starts, words = _words_of(numbers)
        rows, kinds = ends.searchsorted(starts), words & (_LATIN | _DIGIT | _OTHER)
        odd = words & _RARE | kinds & (kinds - np.uint64(1))  # The latter mix two kinds.
        odd |= numbers[starts] & _MARK | numbers[starts - 1] & _JOINS
        roles, paired = (self._roles[slots] for slots in self._slots(words))
        may_hold_a_phrase = np.isin(rows, rows[odd | paired & _START_OF_A_PHRASE > 0], kind="table")
        chosen = (odd | roles & _WHOLE_TERM > 0) | may_hold_a_phrase & (roles & _IN_A_TERM > 0)
        spaces = np.flatnonzero(numbers & _SPACE > 0)
        after = spaces.searchsorted(starts[chosen])
        runs = np.column_stack([rows[chosen], spaces[after - 1] + 1, spaces[after]])
        keys = defaultdict[int, set[str]](set)
        for row, start, end in runs[np.diff(after, prepend=-1) > 0].tolist():
            read = self._remembered if end - start <= _LONGEST_REMEMBERED else self._keys_in
            if own := read(joined[start:end]):
                keys[row] |= own
        found = {row for row, own in keys.items() if self._has_a_pair(own)}
        sizes = np.add.reduceat(numbers & (_BREAK | _MARK) == 0, starts, dtype=np.int32)
        single = (sizes <= 1) | (words & _MAY_BE_SINGLE > 0)
        split = rows[1:-1][single[:-2] & single[1:-1] & single[2:]]
        return sorted(found.union(split.tolist()))

    def _slots(self, words: NDArray[np.uint64]) -> list[NDArray[np.uint64]]:
        """The places in `_roles` of each word, and of each word with the next."""
        alone = words % _SPACE * _MULTIPLIER
        paired = (alone ^ alone >> np.uint64(29) ^ np.roll(alone, -1) >> np.uint64(1)) * _MULTIPLIER
        return [each >> np.uint64(64 - self._bits) for each in (alone, paired)]

    def _has_a_pair(self, keys: set[str]) -> bool:
        return any(keys & self._partners[key] for key in keys if key in self._partners)

    def _keys_in(self, run: str) -> set[str]:
        return {each.key for each in _spellings(run, _pieces(run), self._known)}

    def _number_of(self, character: str) -> int:
        key = _key(character)
        kind = next((kind for each, kind in _KINDS.items() if each.match(character)), None)
        if kind is None and key and key[0] in self._initials:
            kind = _RARE | _MAY_BE_SINGLE
        if kind is None or kind & _BREAK:
            return int(kind or _BREAK | _JOINS * bool(_GLUE.match(character * 2)))
        letters = _IGNORED.sub("", unicodedata.normalize("NFD", key)).replace("ı", "i")
        if not letters:
            return int(kind | _RARE | _MARK)
        initial = ord(letters[0]) % _INITIALS << _LETTER_BITS
        return int(kind) + initial + sum({1 << ord(letter) % _LETTER_BITS for letter in letters})


def _words_of(numbers: NDArray[np.uint64]) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
    """Where each run of letters starts, and its kinds above a number for its letters."""
    in_word = numbers & _BREAK == 0
    starts = np.flatnonzero(in_word[1:] > in_word[:-1]) + 1
    bits = np.bitwise_or.reduceat(numbers, starts) & ~_INITIAL | numbers[starts] & _INITIAL
    # Latin letters are never composed, so they can also be counted, if a stretch counts once.
    letters = numbers & _SPACE - np.uint64(1)
    letters[1:] *= (numbers[1:] & _LATIN > 0) & (letters[1:] != letters[:-1])
    return starts, bits ^ np.add.reduceat(letters, starts) * _MULTIPLIER % _SPACE


def _term_key(term: str) -> str:
    if term.isascii() and term.isalnum():
        return term.lower()
    if key := " ".join(_key(piece.text) for piece in _pieces(term)):
        return key
    raise OffspanError(f"The term {excerpt(term)} has no word or symbol. Remove it.")


def _key(word: str) -> str:
    """What is the same in the usual ways to write a word."""
    if word.isascii():
        return word.lower()
    caseless = normalised(word).replace("İ", "i").casefold()
    return _IGNORED.sub("", caseless).translate(_VARIANTS)


def _pieces(text: str) -> list[Word]:
    pieces = [Word(match.start(), match.end(), match[0]) for match in _PIECE.finditer(text)]
    if text.isascii():
        return pieces
    visible = (piece for piece in pieces if piece.text.isascii() or _key(piece.text))
    return [part for piece in visible for part in by_dictionary(piece)]


def _spellings(text: str, pieces: Sequence[Word], wanted: Set[str]) -> Iterator[_Spelling]:
    """The wanted keys that a piece has as it is written, or that some pieces may disguise."""
    for piece in pieces:
        read = _remembered_keys if len(piece.text) <= _LONGEST_REMEMBERED else _keys_of
        for key, is_disguised in read(piece.text):
            if key in wanted:
                yield _Spelling(piece.start, piece.end, key, is_disguised)
    for word in (*_glued_words(text), *_split_words(text, pieces)) if pieces[1:] else ():
        yield from (
            _Spelling(word.start, word.end, x, True) for x in _undisguised(word.text) & wanted
        )


def _keys_of(piece: str) -> tuple[tuple[str, bool], ...]:
    """Each way to read a piece, with whether it is a disguise."""
    keys = [(key := _key(piece), False)]
    if "I" in piece:  # In Turkish it is the capital of the dotless i.
        keys.append((_key(piece.replace("I", "ı")), False))
    if not _NO_DISGUISE.fullmatch(piece) or _STRETCHED.search(key):
        keys += [(other, True) for other in _undisguised(piece) - {key}]
    return tuple(keys)


_remembered_keys = lru_cache(_MOST_REMEMBERED)(_keys_of)


def _glued_words(text: str) -> Iterator[Word]:
    """Words with markup inside, or with symbols for letters: `m**or**on`, `sh!t` and `a$$`."""
    for match in _GLUED.finditer(text) if _GLUE.search(text) else ():
        if _GLUE.search(match[0]):
            yield Word(match.start(), match.end(), _WITHOUT_MEANING.sub("", match[0]))


def _split_words(text: str, pieces: Iterable[Word]) -> Iterator[Word]:
    """Letters with the same gap between them, with and without one-letter words at their ends."""
    singles = (piece for piece in pieces if _ONE_LETTER.fullmatch(piece.text))
    for gap, pairs in groupby(pairwise(singles), lambda pair: text[pair[0].end : pair[1].start]):
        if not _BETWEEN_LETTERS.fullmatch(gap):
            continue
        first, *others = pairs
        letters = [*first, *(second for _, second in others)]
        for before, after in product(_words_at_start(letters), _words_at_start(letters[::-1])):
            own = letters[before : len(letters) - after]
            if _FEWEST_SPLIT_LETTERS <= len(own) <= MAX_TERM_CHARACTERS:
                yield Word(own[0].start, own[-1].end, "".join(letter.text for letter in own))


def _words_at_start(letters: Sequence[Word]) -> Iterator[int]:
    """How many of the first letters may be words of their own."""
    yield 0
    for count, letter in enumerate(letters[:_MOST_WORDS_BESIDE_THEM], 1):
        if letter.text.lower() not in _ONE_LETTER_WORDS:
            return
        yield count


def _undisguised(word: str) -> set[str]:
    """The keys of the words that this one may stand for."""
    if _CODE.fullmatch(word):
        return set()
    numbered, keys = _NUMBERED.fullmatch(word), set()
    for stem in {word, numbered[1] if numbered else word}:
        # A letter that is typed three times or more may stand for one or for two.
        parts = _STRETCHED.split(stem, _MOST_STRETCHES)
        choices = [(part * 2, part) if i % 2 else (part,) for i, part in enumerate(parts)]
        keys |= {_key(fold("".join(each))) for each in product(*choices)}
    long = (x for x in keys if len(x) >= _FEWEST_LETTERS_FOR_STRAY_ACCENTS and not x.isascii())
    return keys | set(map(_without_stray_accents, long))


def _without_stray_accents(key: str) -> str:
    return unicodedata.normalize("NFC", _STRAY_ACCENT.sub("", unicodedata.normalize("NFD", key)))


def _beginnings(key: str) -> Iterator[str]:
    while key := key.rpartition(" ")[0]:
        yield key


def _resolved(text: str, found: Iterable[tuple[Span, Tasks]]) -> Matches:
    """A term that lies inside a `never_flag` term does not flag."""
    flagged: dict[str, list[Span]] = {}
    hidden, hidden_up_to = [], 0
    for span, tasks in sorted(found, key=lambda each: (each[0].start, each[1], each[0].end)):
        if not tasks:
            hidden.append(_with_punctuation(text, span))
            hidden_up_to = max(hidden_up_to, span.end)
        elif span.end > hidden_up_to:
            for task in tasks:
                flagged.setdefault(task, []).append(span)
    return Matches(flagged, merge_spans(hidden))


def _with_punctuation(text: str, span: Span) -> Span:
    before = _PUNCTUATION_BEFORE.match(text, 0, span.start)
    after = _PUNCTUATION_AFTER.match(text, span.end)
    return Span(before.start() if before else span.start, after.end() if after else span.end)

"""The `always_flag` and `never_flag` lists, and where their terms stand in a text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from offspan.errors import OffspanError, excerpt, require
from offspan.schema import Span
from offspan.text.limits import can_all_be_read
from offspan.text.offsets import merge_spans
from offspan.text.term_screening import TermScreen
from offspan.text.terms import FOLDING, Unit, units

MAX_TERM_CHARACTERS, MAX_TERMS = 200, 1_000_000

Tasks = tuple[str, ...]
"""The tasks that a term flags. A `never_flag` term has none."""

# Such a term is its own key, but for its case, unless folding changes it.
_PLAIN = regex.compile(r"\p{L}[\p{L}\p{Mc}\p{Mn}0-9]*+(?: \p{L}[\p{L}\p{Mc}\p{Mn}0-9]*+)*+")
_PUNCTUATION_BEFORE = regex.compile(r"\p{P}{0,8}", regex.REVERSE)
_PUNCTUATION_AFTER = regex.compile(r"(?:['’]s\b)?\p{P}{0,8}", regex.IGNORECASE)


@dataclass(frozen=True)
class Matches:
    """The listed terms of one text.

    Attributes:
        flagged: Under a task's name, the terms that flag it.
        hidden: The `never_flag` terms, each with the punctuation around it.
    """

    flagged: Mapping[str, Sequence[Span]]
    hidden: Sequence[Span]


class _Match(NamedTuple):
    start: int
    end: int
    tasks: Tasks


class WordLists:
    """Both lists, ready to be searched for.

    Attributes:
        terms: Each term as it was typed, with its tasks. Of two that read the same, the later wins.
    """

    def __init__(self, terms: Mapping[str, Tasks]) -> None:
        by_key = dict(zip(term_keys(terms), terms, strict=True))
        self.terms = {term: terms[term] for term in by_key.values()}
        self._tasks = {key: terms[term] for key, term in by_key.items()}
        self._beginnings = {part for key in by_key if " " in key for part in _beginnings(key)}
        self._first_words = {key.partition(" ")[0] for key in by_key}
        self._screen = TermScreen(list(by_key))

    def find(self, texts: Sequence[str], folded: Sequence[str]) -> dict[int, Matches]:
        """The matches of the texts that have any, under their places.

        Args:
            folded: The texts as `FOLDING.texts` gives them.
        """
        return {
            row: _resolved(texts[row], found)
            for row in self._screen.rows(texts, folded)
            if (found := self._matches(units(texts[row], folded[row])))
        }

    def _matches(self, text: Sequence[Unit]) -> list[_Match]:
        found: list[_Match] = []
        begun: list[tuple[int, str]] = []  # The start and the key so far of each unfinished phrase.
        for start, end, own in text:
            if not begun and self._first_words.isdisjoint(own):
                continue
            earlier, begun = [*begun, (start, "")], []
            flagging = set[int]()  # The starts of the `always_flag` terms that end here.
            for first, beginning in earlier:
                for spelling in own:
                    # Nearer spellings come first. A stretched slur may also be read as a protected
                    # name, and must not hide behind it.
                    if tasks := self._tasks.get(key := beginning + spelling):
                        flagging.add(first)
                    if tasks or (tasks is not None and first not in flagging):
                        found.append(_Match(first, end, tasks))
                    if key in self._beginnings:
                        begun.append((first, f"{key} "))
        return found


def term_keys(terms: Iterable[str]) -> list[str]:
    """For each term, a string that is the same for all the ways to write it."""
    terms = list(terms)
    return list(_keys(terms, _folded(terms)))


def _folded(terms: Iterable[str]) -> Sequence[str]:
    given = list(terms)
    require(len(given) <= MAX_TERMS, f"The lists have over {MAX_TERMS:,} terms. Shorten them.")
    require(can_all_be_read(given), "Each term must be a word or a phrase, as a valid string.")
    longest = max(given, key=len, default="")
    require(
        len(longest) <= MAX_TERM_CHARACTERS,
        f"The term {excerpt(longest)} has over {MAX_TERM_CHARACTERS} characters. Shorten it.",
    )
    return FOLDING.texts(given)


def _keys(terms: Iterable[str], folded: Sequence[str]) -> Iterator[str]:
    for term, read in zip(terms, folded, strict=True):
        if read == term and _PLAIN.fullmatch(term):
            yield term.casefold()
        elif key := " ".join(own[0] for _, _, own in units(term, read)):
            yield key
        else:
            raise OffspanError(f"The term {excerpt(term)} has no word or symbol. Remove it.")


def _beginnings(key: str) -> Iterator[str]:
    while key := key.rpartition(" ")[0]:
        yield key


def _resolved(text: str, found: Sequence[_Match]) -> Matches:
    """A term that lies inside a `never_flag` phrase does not flag."""
    flagged: dict[str, list[Span]] = {}
    hidden, hidden_up_to = [], 0
    for start, end, tasks in sorted(found, key=lambda each: (each.start, bool(each.tasks))):
        if not tasks:
            hidden.append(_with_punctuation(text, start, end))
            hidden_up_to = max(hidden_up_to, end)
        elif end > hidden_up_to:
            for task in tasks:
                flagged.setdefault(task, []).append(Span(start, end))
    return Matches(flagged, merge_spans(hidden))


def _with_punctuation(text: str, start: int, end: int) -> Span:
    before, after = _PUNCTUATION_BEFORE.match(text, 0, start), _PUNCTUATION_AFTER.match(text, end)
    return Span(before.start() if before else start, after.end() if after else end)

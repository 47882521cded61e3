"""How a model reads a text. It goes word by word, so offsets stay those of the text as given.

Saved models depend on every rule here.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from offspan.errors import require
from offspan.text.characters import CharacterTable, code_points, text_edges
from offspan.text.folding import FOLDED, fold, with_unaccented_copies
from offspan.text.words import (
    BREAKS,
    GRAPHEME,
    NO_SPACES,
    Word,
    fine_words,
    joined_letters,
    split_words,
    with_spaces_after_words,
    word_texts,
)

_URL = regex.compile(r"<?\b(?:https?://|www\.)\S+", regex.IGNORECASE)
# `[^\w\s]` would take Indic vowel signs with it.
_PUNCTUATION = regex.compile(r"\p{P}+")
_PICTURE = regex.compile(r"[\p{Extended_Pictographic}\p{Regional_Indicator}]")
_VARIATION_SELECTOR = "\ufe0f"

# What `only_words` leaves out. A link or a mention ends where a script without spaces begins.
_REST_OF_LINK = rf"[^\s\p{{Cc}}{NO_SPACES}]"
_HOST = r"(?<![a-z\d_+-])(?:[a-z\d_+-]{1,63}+[.@]){1,5}"
_LINK = (
    rf"(?:https?://|(?<![a-z])www\.(?=\w)){_REST_OF_LINK}+"
    rf"|{_HOST}(?:(?:com|org|net|be|cn|co|de|gg|gl|in|io|ly|me|ru|tv)/{_REST_OF_LINK}*"
    r"|(?:com|org|net)(?![a-z\d]))"
)
_NAME = rf"[\w--{NO_SPACES}]"
_MENTION = rf"(?<!{_NAME}|[*$])@(?!ss(?:h[o0]les?)?\b){_NAME}++(?:[.-]{_NAME}++)*+"
_ENTITY = r"&(?:#\d{1,7}|#x[\da-f]{1,6}|amp|apos|quot|nbsp|[lg]t|[lr][sd]quo|[mn]dash|hellip);"
_UNIT = (
    r"(?:[ap]\.?m|st|nd|rd|th|(?:hr|min|sec|day|yr|lb|kg|km|gm|lakh|lac|cr)s?|[cm]m|m[gl]|[kmgt]b"
    r"|oz|ft|rs|fps|mph|kmph|hz|mah|[dghklmpsvwxz]|t(?=\d\d:))"
)
_MEASURE = (  # such as `10:30pm`, `2nd` and `1h30m`, but no part of `5h!t`
    r"(?<![\p{L}\d]|\p{L}[!@$*]|\d[.,:/-])"
    rf"(?:\d++(?:[.,:/-]\d++)*+{_UNIT}){{1,3}}\d*+(?![!@$*]?[\p{{L}}\d])"
)
_CODE = r"(?<![\p{L}\d]|[\p{L}\d][!@$*])(?-i:[A-Z])\d{2,4}(?![!@$*]?[\p{L}\d])"  # such as `A55`
_NOT_WORDS = regex.compile(rf"(?iV1-f){_LINK}|{_MENTION}|{_ENTITY}|{_MEASURE}|{_CODE}")
_MAY_HOLD_NOT_WORDS = regex.compile(r"(?i)[@&/]|\d\p{L}|[a-z]\d\d|\.(?:com|org|net)|www\.")
_INSULTING_EMOJI = "🖕💩🤡🤬🤮"
_EMOJI = regex.compile(
    r"(?V1)[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\u20e3"
    rf"--[\p{{Alphabetic}}{_INSULTING_EMOJI}]]+"
)
_NO_LETTER = regex.compile(
    rf"(?<![^\s\p{{Cc}}])[^\s\p{{Cc}}\p{{L}}{_INSULTING_EMOJI}]++(?![^\s\p{{Cc}}])"
)
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 2**16, 40
_remembered: dict["Cleaning", dict[str, str]] = {}


@dataclass(frozen=True)
class Cleaning:
    """How a text is split into words, and what is done to each before the model reads it.

    Args:
        urls: Remove URLs.
        punctuation: Replace punctuation with a space.
        bangla_emoji: Replace emoji with their Bangla names.
        fold: Undo disguises, and find words by more than the spaces between them.
        only_words: Leave out links, mentions, HTML entities, numbers, times, other words with no
            letter, and all emoji but a few that insult. A text with nothing else is clean.

    Example:
        >>> Cleaning(fold=True, only_words=True).texts(["@ravi l00su 😂 10:30pm"])[0].split()
        ['loosu']
    """

    urls: bool = False
    punctuation: bool = False
    bangla_emoji: bool = False
    fold: bool = False
    only_words: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(isinstance(value, bool), f"cleaning.{name} must be true or false.")

    def to_dict(self) -> dict[str, bool]:
        """The settings to store. An unused `only_words` is left out, so old fingerprints stay."""
        return {name: on for name, on in asdict(self).items() if on or name != "only_words"}

    def split(self, text: str) -> list[Word]:
        """The text's words, as they are written."""
        return fine_words(text) if self.fold else split_words(text)

    def kept(self, text: str) -> list[Word]:
        """The words that the model reads, as they are written."""
        words = self.split(self._without_non_words(text))
        if self._may_remove_parts(text):
            return [word for word in words if self(word.text)]
        if self.only_words:
            return [word for word in words if word.text[0].isalpha() or self(word.text)]
        if self.fold and not text.isascii():
            return [word for word in words if word.text[0].isalnum() or self(word.text)]
        return words

    def __call__(self, word: str) -> str:
        """One of the `kept` words as the model reads it. That may be several words, or none."""
        return " ".join(self._cleaned(joined_letters(word) if self.fold else word).split())

    def words(self, words: Iterable[Word]) -> list[str]:
        """Each of the `kept` words as the n-grams read it."""
        written = [word.text for word in words]
        if not any(vars(self).values()):
            return written
        lines = "\n".join(map(joined_letters, written) if self.fold else written)
        return self._for_ngrams(lines, len(written))

    def texts(self, texts: Sequence[str]) -> Sequence[str]:
        """Each text as the n-grams read it. This is much faster than joining its `words`."""
        if not any(vars(self).values()):
            return texts
        read, whole = list(texts), set[int]()
        if self.only_words and not self.fold:
            whole = set(range(len(texts)))
        elif self.urls or self.punctuation or self.bangla_emoji:
            whole = {row for row, text in enumerate(texts) if self._may_remove_parts(text)}
        if self.fold and len(whole) < len(texts):
            tokens, rows, whole_rows = _suspects(texts, self.only_words)
            whole |= whole_rows
            cleaned = self._remembering(tokens)
            for row in rows - whole:
                own = texts[row].split()
                read[row] = " ".join(map(cleaned.get, own, own))
        for row, text in zip(whole, self._word_by_word(texts[row] for row in whole), strict=True):
            read[row] = text
        return read

    def _remembering(self, tokens: set[str]) -> dict[str, str]:
        """Each token as the n-grams read it. The common ones are cleaned only once."""
        known = _remembered.setdefault(self, {})
        new = [token for token in tokens if token not in known]
        cleaned = dict(zip(new, self._word_by_word(new), strict=True))
        if len(known) < _MOST_REMEMBERED:
            known.update(each for each in cleaned.items() if len(each[0]) <= _LONGEST_REMEMBERED)
        return {token: known[token] for token in tokens.difference(new)} | cleaned

    def _word_by_word(self, texts: Iterable[str]) -> list[str]:
        lines = [self._without_non_words(text).replace("\n", "\r") for text in texts]
        if self.fold:
            return self._for_ngrams(with_spaces_after_words("\n".join(lines)), len(lines))
        return self._for_ngrams("\n".join(" ".join(word_texts(x)) for x in lines), len(lines))

    def _for_ngrams(self, lines: str, count: int) -> list[str]:
        """Each of `count` lines, cleaned. One pass over all of them is faster than one for each."""
        cleaned = self._cleaned(lines).split("\n")[:count]
        return list(map(with_unaccented_copies, cleaned)) if self.fold else cleaned

    def _without_non_words(self, text: str) -> str:
        return without_non_words(text) if self.only_words else text

    def _cleaned(self, lines: str) -> str:
        if self.urls:
            lines = _URL.sub("", lines)
        if self.bangla_emoji:
            lines = GRAPHEME.sub(lambda match: _name_in_bangla(match.group()), lines)
        if self.only_words and not lines.isascii():
            lines = _EMOJI.sub(" ", lines)
        if self.fold:
            lines = fold(lines)
        if self.punctuation:
            lines = _PUNCTUATION.sub(" ", lines)
        return _NO_LETTER.sub("", lines) if self.only_words else lines

    def _may_remove_parts(self, text: str) -> bool:
        if self.punctuation or self.bangla_emoji:
            return True
        return self.urls and ("://" in text or "www." in text.lower())


def without_non_words(text: str) -> str:
    """The text with tabs in place of links, mentions, HTML entities, times, measures and codes.

    Tabs keep the offsets, and never join split letters.

    Example:
        without_non_words("@ravi poda").split()  # ["poda"]
    """
    if not _MAY_HOLD_NOT_WORDS.search(text):
        return text
    return _NOT_WORDS.sub(lambda match: "\t" * len(match[0]), text)


def _name_in_bangla(grapheme: str) -> str:
    names = _bangla_emoji_names()
    # A skin tone or a joined sequence that has no name takes that of its first emoji.
    name = names.get(grapheme.replace(_VARIATION_SELECTOR, "")) or names.get(grapheme[0])
    return f" {name} " if name else grapheme


@cache
def _bangla_emoji_names() -> dict[str, str]:
    # bnemo's own `translate` replaces only one kind of emoji in a text, so read its table.
    from bnemo import EMOTICONS

    return {
        emoji.replace(" ", "").replace(_VARIATION_SELECTOR, ""): name
        for emoji, name in EMOTICONS.items()
        if _PICTURE.match(emoji)
    }


# What NFKC may change. The vowel sign AA is very common, and joins only another mark.
_NORMALISED = r"[^\p{NFKC_Quick_Check=Yes}\u09be\u0b3e\u0bbe\u0d3e]"
_KINDS = (
    regex.compile(r"[\s\x1c-\x1f]"),  # space, as `str.split` has it
    regex.compile(r"[\p{Alphabetic}\p{N}\p{M}]"),  # in a word
    regex.compile(r"[\p{M}\p{Cf}]"),  # mark
    regex.compile("[A-Za-z]"),
    regex.compile("[013-9@$]"),  # may stand for a letter
    regex.compile(f"(?V1){BREAKS}"),
    regex.compile(rf"{FOLDED}|{NO_SPACES}|{_NORMALISED}|(?![\s\x1c-\x1f])\p{{Cc}}"),  # rare
    regex.compile(r"\p{L}"),
    regex.compile(rf"{_EMOJI.pattern}|[\d@&/]"),  # may be left unread
    regex.compile("(?s)."),  # so that no character has the number 0
)
_FARTHEST_LETTER = 3  # as in `m. o. k`
_kinds = CharacterTable(
    lambda x: sum(1 << bit for bit, kind in enumerate(_KINDS) if kind.match(x)), np.uint16
)


def _suspects(texts: Sequence[str], only_words: bool) -> tuple[set[str], set[int], set[int]]:
    """The runs between white space that the rules may change, the rows that hold one, and the rows
    in which a rule may reach across white space.

    The rules are regular expressions, and running them on every word would take several times as
    long as the light model does. Whatever is passed over must be read the same without them.
    """
    joined = "\n".join(["", *texts, "\n\n"])
    kinds, ends = _kinds.of(joined), text_edges(texts)[1:]

    def rows_at(places: NDArray[np.intp]) -> set[int]:
        return set(ends.searchsorted(places).tolist()) - {len(texts)}

    space, in_word, mark, latin, for_a_letter, is_break, rare, letter, unread = (
        kinds & 1 << bit > 0 for bit in range(len(_KINDS) - 1)
    )
    # Each of these is true at the place before the character that it is about.
    found = rare[1:] | (is_break[:-1] & ~(is_break | space)[1:])
    found |= (latin[1:] & for_a_letter[:-1]) | (for_a_letter[1:] & latin[:-1])
    found |= mark[1:] & mark[:-1]
    if only_words:
        found |= unread[1:] | (space[:-1] & ~(letter | space)[1:])
    caseless = code_points(joined) | 0x20
    repeated = caseless[1:] == caseless[:-1]
    found[1:] |= repeated[1:] & repeated[:-1] & in_word[2:]
    places, spaces = np.flatnonzero(found) + 1, np.flatnonzero(space)
    after = np.unique(spaces.searchsorted(places))
    edges = zip((spaces[after - 1] + 1).tolist(), spaces[after].tolist(), strict=True)
    whole_rows = rows_at(_single_letters(mark, space, in_word | for_a_letter, in_word))
    return {joined[start:end] for start, end in edges}, rows_at(places), whole_rows


def _single_letters(
    mark: NDArray[np.bool_],
    space: NDArray[np.bool_],
    piece: NDArray[np.bool_],
    in_word: NDArray[np.bool_],
) -> NDArray[np.intp]:
    """Where two letters each follow a space and precede no other letter, close together."""
    # A mark belongs to the character before it, unless that is a space.
    bases = np.flatnonzero(~mark[1:] | space[:-1]) + 1
    singles = np.flatnonzero(space[bases[:-2]] & piece[bases[1:-1]] & ~in_word[bases[2:]]) + 1
    return bases[singles[:-1][np.diff(singles) <= _FARTHEST_LETTER]]

"""Changed copies of training comments, and the position labels that spans give."""

import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import regex

from offspan.errors import require
from offspan.reading.source import File
from offspan.reading.term_files import file_entries
from offspan.schema import Comment, Span, Task
from offspan.tables import TableFile
from offspan.text.offsets import clip_spans, words_inside
from offspan.text.romanising import romanised
from offspan.text.words import split_words, third_of

PHRASE_LIMIT = 20
_EDGE_PUNCTUATION = regex.compile(r"^\p{P}+|\p{P}+$")
_LETTER = regex.compile(r"\p{L}")
_COPIES_OF_A_TERM = 5
_MOST_WEIGHT = 3  # or a few rare rows would be learnt by heart


def masked_copies(
    clean: Iterable[Comment],
    lexicon: Sequence[str],
    task: Task,
    *,
    copies: int,
    probability: float,
    seed: int,
) -> Iterator[Comment]:
    """Copies in which each word is replaced by a lexicon word with the given probability.

    The replaced words are a copy's spans. A copy with no replacement stays clean.
    """
    rng = random.Random(seed)
    offensive = next(label for label in task.labels if task.flags(label))
    for comment in clean:
        words = split_words(comment.text)
        for copy in range(copies):
            text, spans, copied_to = "", [], 0
            for word in words:
                if rng.random() < probability:
                    text += comment.text[copied_to : word.start]
                    replacement = rng.choice(lexicon)
                    spans.append(Span(len(text), len(text) + len(replacement)))
                    text += replacement
                    copied_to = word.end
            yield replace(
                comment,
                id=f"{comment.id}.{copy}",
                text=text + comment.text[copied_to:],
                labels={task.name: offensive} if spans else comment.labels,
                spans={task.name: tuple(spans)},
            )


def lexicon_copies(
    clean: Sequence[Comment], lexicon: Sequence[str], tasks: Sequence[Task], seed: int
) -> Iterator[Comment]:
    """For each term, a few copies of clean comments in its script, with the term for one word.

    The term is a copy's span. A comment of one word gets the term after it. The comment itself
    follows each copy, so that its other words are not blamed.
    """
    rng, by_script = random.Random(seed), defaultdict[str, list[Comment]](list)
    for comment in clean:
        by_script[_script(comment.text)].append(comment)
    labels = {task.name: next(filter(task.flags, task.labels)) for task in tasks}
    for term in lexicon:
        for comment in rng.choices(by_script[_script(term)] or clean, k=_COPIES_OF_A_TERM):
            before, after = f"{comment.text} ", ""
            if (words := split_words(comment.text))[1:]:
                word = rng.choice(words)
                before, after = comment.text[: word.start], comment.text[word.end :]
            spans = (Span(len(before), len(before) + len(term)),)
            yield Comment(comment.id, before + term + after, labels, dict.fromkeys(labels, spans))
            yield comment


def romanised_copies(comments: Iterable[Comment], weight: float, seed: int) -> Iterator[Comment]:
    """A copy in Latin letters, with its labels alone, of each comment in Devanagari or Tamil."""
    rng = random.Random(seed)
    for comment in comments if weight else ():
        if (text := romanised(comment.text, rng)) != comment.text:
            yield replace(comment, text=text, spans={}, weight=comment.weight * weight)


def spanless_copies(comments: Iterable[Comment], task: Task, weight: float) -> Iterator[Comment]:
    """A clean copy of each comment with spans, from which these are cut."""
    for comment in comments if weight else ():
        text, spans = comment.text, clip_spans(comment.spans.get(task.name, ()), comment.text)
        for span in reversed(spans):
            text = text[: span.start] + text[span.end :]
        if spans and text.strip():
            labels = {task.name: task.clean[0]}
            yield Comment(comment.id, text, labels, {}, comment.weight * weight, comment.source)


def balanced(comments: Sequence[Comment], task: Task) -> list[Comment]:
    """The comments, with weights under which the clean and the abusive ones count the same."""
    kinds = [task.flags(comment.labels.get(task.name)) for comment in comments]
    factors = {kind: min(len(kinds) / 2 / n, _MOST_WEIGHT) for kind, n in Counter(kinds).items()}
    return [replace(c, weight=c.weight * factors[k]) for c, k in zip(comments, kinds, strict=True)]


def position_labels(comment: Comment, task: Task) -> tuple[int, ...] | None:
    """Whether the start, middle and end hold an offence; `None` where its place is unknown."""
    if not task.flags(comment.labels[task.name]):
        return (0, 0, 0)
    if task.name not in comment.spans:
        return None
    words = split_words(comment.text)
    marks = words_inside(words, comment.spans[task.name])
    thirds = {third_of(index, len(words)) for index, marked in enumerate(marks) if marked}
    return tuple(int(third in thirds) for third in range(3))


def build_lexicon(
    annotated: Iterable[Comment], clean: Iterable[Comment], task: str, min_ratio: float
) -> list[str]:
    """The sorted words of gold phrases that are shorter than `PHRASE_LIMIT` characters.

    The paper's authors struck out harmless words by hand. Here a word stays if its share of the
    words inside spans is at least `min_ratio` times its share of the words in clean comments.
    """
    candidates: set[str] = set()
    inside: Counter[str] = Counter()
    for comment in annotated:
        spans = clip_spans(comment.spans[task], comment.text)
        phrases = [span for span in spans if span.end - span.start < PHRASE_LIMIT]
        candidates.update(_words_in(comment.text, phrases))
        inside.update(word.casefold() for word in _words_in(comment.text, spans))
    outside = Counter(
        _bare(word.text).casefold() for comment in clean for word in split_words(comment.text)
    )
    scale = outside.total() / max(inside.total(), 1)
    return sorted(
        word
        for word in candidates
        if _LETTER.search(word)
        and inside[word.casefold()] * scale >= min_ratio * outside[word.casefold()]
    )


def read_lexicon(file: File) -> list[str]:
    """A user's word list, sorted. It is read as a list for `always_flag` is."""
    if isinstance(file, TableFile):
        lines = [row.cells[0] for row in file.by_shape(header=True).rows]
    else:
        lines = [term for term, _ in file_entries(file)]
    entries = {" ".join(line.split()) for line in lines} - {""}
    require(bool(entries), f"{file} holds no words. Put one word or phrase on each line.")
    return sorted(entries)


def _words_in(text: str, spans: Iterable[Span]) -> list[str]:
    words = split_words(text)
    marks = words_inside(words, spans)
    return [_bare(word.text) for word, marked in zip(words, marks, strict=True) if marked]


def _script(text: str) -> str:
    """A name for the script of the letter in the middle of a text."""
    letters = _LETTER.findall(text) or [" "]
    return unicodedata.name(letters[len(letters) // 2], "").partition(" ")[0]


def _bare(word: str) -> str:
    return _EDGE_PUNCTUATION.sub("", word)

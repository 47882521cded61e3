"""What the review page knows of a comment: its words, its labels, and how each word is shaded."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise
from operator import attrgetter
from typing import NotRequired, TypedDict

from offspan.output.highlights import split_at_spans
from offspan.schema import FoundSpan, Result, Span, Task
from offspan.text.words import split_words

_START, _END = attrgetter("start"), attrgetter("end")
_UNMARKED, _LOW, _MIDDLE, _HIGH = "0123"
# Where a score must lie between the lowest and the highest of a comment's marked words.
_MIDDLE_FROM, _HIGH_FROM = 0.45, 0.85


class Answer(TypedDict):
    """What the model says for one task.

    Attributes:
        label: Its label's place among the task's.
        abusive: The place of the likeliest label that is not clean, which marking a word implies.
        shades: A digit for each word: 0 outside the spans, and else from 1 to 3.
        list: The word list that decided the label, if one did.
    """

    label: int
    abusive: int
    score: float
    shades: str
    list: NotRequired[str]


class Card(TypedDict):
    """A comment. Its `pieces` join to its text, and every second one is a word."""

    id: str
    pieces: list[str]
    answers: list[Answer]


def card_of(result: Result, tasks: Sequence[Task]) -> Card:
    """A result, in the form that the page's scripts read."""
    words = list(_markable_words(result))
    edges = [0, *chain.from_iterable((word.start, word.end) for word in words), len(result.text)]
    return {
        "id": result.id,
        "pieces": [result.text[start:end] for start, end in pairwise(edges)],
        "answers": [_answer(result, task, words) for task in tasks],
    }


def marked_runs(card: Card) -> Iterator[tuple[str, bool]]:
    """The text in parts, each with whether any task marks it, for a page without scripts."""
    by_word = zip(*(answer["shades"] for answer in card["answers"]), strict=True)
    words = [False, *(max(shades) != _UNMARKED for shades in by_word), False]
    pieces = enumerate(card["pieces"])
    # What lies between two words is marked if both of them are.
    for is_marked, run in groupby(
        pieces, lambda p: words[(p[0] + 1) // 2] and words[p[0] // 2 + 1]
    ):
        yield "".join(piece for _, piece in run), is_marked


def _markable_words(result: Result) -> Iterator[Span]:
    """The comment's words. One in which a span starts or ends is divided there."""
    spans = [Span(span.start, span.end) for span in result.spans or ()]
    edges = sorted({edge for span in spans for edge in (span.start, span.end)})
    for word in result.words or split_words(result.text):
        start, end = word.start, word.end
        inner = edges[bisect_right(edges, start) : bisect_left(edges, end)]
        if not inner:
            yield Span(start, end)
            continue
        tails = ([Span(edge - start, end - start)] for edge in inner)
        for piece, _ in split_at_spans(result.text[start:end], *tails):
            yield Span(start, start := start + len(piece))


def _answer(result: Result, task: Task, words: Sequence[Span]) -> Answer:
    probabilities = result.scores[task.name]
    abusive = max(task.labels, key=lambda label: (task.flags(label), probabilities[label]))
    scores: dict[int, float] = {}
    for span in (span for span in result.spans or () if span.task == task.name):
        scores.update(_word_scores(result, span, words))
    shades = _shades(scores)
    answer: Answer = {
        "label": task.labels.index(result.labels[task.name]),
        "abusive": task.labels.index(abusive),
        "score": round(result.abuse(task), 4),
        "shades": "".join(shades.get(place, _UNMARKED) for place in range(len(words))),
    }
    if name := (result.decided_by or {}).get(task.name):
        answer["list"] = name
    return answer


def _word_scores(result: Result, span: FoundSpan, words: Sequence[Span]) -> dict[int, float]:
    """The score of each word of a span, under its place. Without one, it has the span's."""
    first = bisect_right(words, span.start, key=_END)
    places = range(first, bisect_left(words, span.end, key=_START))
    scores, scored = {}, result.words or ()
    for place in places if scored else ():
        word = scored[bisect_right(scored, words[place].start, key=_END)]
        scores[place] = word.scores.get(span.task, span.score)
    # A span that scores higher than all its words does not come from them, as with a word list.
    is_from_words = bool(scores) and max(scores.values()) >= span.score
    return scores if is_from_words else dict.fromkeys(places, span.score)


def _shades(scores: dict[int, float]) -> dict[int, str]:
    """Methods differ in scale, so a word is compared with the other marked words of its comment."""
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    if low == high:
        return dict.fromkeys(scores, _HIGH if len(scores) == 1 else _MIDDLE)
    shares = {place: (score - low) / (high - low) for place, score in scores.items()}
    return {
        place: _HIGH if share >= _HIGH_FROM else _MIDDLE if share >= _MIDDLE_FROM else _LOW
        for place, share in shares.items()
    }

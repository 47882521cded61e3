"""Results as one self-contained page, on which a moderator confirms and corrects them."""

import hashlib
import heapq
import json
from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, pairwise
from operator import attrgetter
from typing import NotRequired, TextIO, TypedDict

from offspan.output.highlights import split_at_spans
from offspan.output.html import script_hash, template
from offspan.schema import FoundSpan, Outcome, Result, Span, Task
from offspan.text import fingerprints
from offspan.text.words import split_words

MAX_COMMENTS = 20_000
_MAX_ERRORS = 100
_SCRIPTS = ("review_decisions.js", "review_cards.js", "review_page.js")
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
        decidedBy: The word list or the correction that decided the label, if one did.
    """

    label: int
    abusive: int
    score: float
    shades: str
    decidedBy: NotRequired[str]


class Card(TypedDict):
    """A comment. Its `pieces` join to its text, and every second one is a word.

    Attributes:
        copyOf: The place of the first card with the same text, whose decision covers this one.
    """

    id: str
    pieces: list[str]
    answers: list[Answer]
    copyOf: NotRequired[int]
    unknownScript: NotRequired[bool]


def write_review_page(
    outcomes: Iterable[Outcome],
    stream: TextIO,
    tasks: Sequence[Task],
    fingerprint: str,
    title: str,
    method: str | None = None,
    keep_order: bool = False,
) -> None:
    """Write the page. It holds at most `MAX_COMMENTS`, and says so if there are more.

    Args:
        fingerprint: That of the model, which each correction records.
        method: The name of the method that gave the spans, if there are any.
        keep_order: Show the comments in the order given, and not the worst first.
    """
    errors: list[str] = []
    counts: Counter[str] = Counter()

    def results() -> Iterator[Result]:
        for row, result in outcomes:
            counts["failed" if result is None else "read"] += 1
            if result is not None:
                counts["flagged"] += _severity(result, tasks)[0]
                yield result
            elif len(errors) < _MAX_ERRORS:
                errors.append(str(row.error))

    if keep_order:
        shown = list(islice(rest := results(), MAX_COMMENTS))
        deque(rest, maxlen=0)  # The others are still counted.
    else:
        shown = heapq.nlargest(MAX_COMMENTS, results(), key=lambda r: _severity(r, tasks))
    notes = [
        f"{counts['read']:,} comments, of which the model flags {counts['flagged']:,}. "
        "It makes mistakes, so read each comment whole."
    ]
    if method:
        notes.append(_meaning_of_marks(method))
    if len(shown) < counts["read"]:
        which = "first" if keep_order else "worst"
        notes.append(f"This page holds the {which} {len(shown):,}. CSV output has every row.")
    page = template("review.html.jinja").generate(
        title=title,
        notes=notes,
        tasks=tasks,
        data=_page_data(shown, tasks, fingerprint, method) | {"title": title},
        any_spans=any(result.spans for result in shown),
        marked_runs=marked_runs,
        errors=errors,
        failed=counts["failed"],
        scripts={script: script_hash(script) for script in _SCRIPTS},
    )
    stream.writelines(page)


def card_of(result: Result, tasks: Sequence[Task]) -> Card:
    """A result, in the form that the page's scripts read."""
    words = list(_markable_words(result))
    edges = [0, *chain.from_iterable((word.start, word.end) for word in words), len(result.text)]
    card: Card = {
        "id": result.id,
        "pieces": [result.text[start:end] for start, end in pairwise(edges)],
        "answers": [_answer(result, task, words) for task in tasks],
    }
    if result.unknown_script:
        card["unknownScript"] = True
    return card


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


def _page_data(
    results: Sequence[Result], tasks: Sequence[Task], fingerprint: str, method: str | None
) -> dict[str, object]:
    """What the scripts read, with the names under which a browser keeps the decisions."""
    cards, firsts = [card_of(result, tasks) for result in results], dict[str, int]()
    for place, result in enumerate(results):
        if (first := firsts.setdefault(fingerprints.fingerprint(result.text), place)) != place:
            cards[place]["copyOf"] = first
    questions = [{"name": t.name, "labels": t.labels, "clean": t.clean} for t in tasks]
    # Pages of version 0.1.0 kept their work under this name, so it must not change.
    texts_name = _name([questions, [card["pieces"] for card in cards]])
    return {
        "name": _name([texts_name, fingerprint, method, [result.id for result in results]]),
        "textsName": texts_name,
        "model": fingerprint,
        "tasks": questions,
        "comments": cards,
    }


def _name(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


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
        answer["decidedBy"] = name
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


def _meaning_of_marks(method: str) -> str:
    if method == "token":
        return (
            "Marks show the words that a separate word scorer takes for abusive. "
            "The label may rest on other words."
        )
    if method == "alone":
        return "Marks show the words that look abusive on their own, whatever their context."
    if method in ("ig", "lime", "occlusion"):
        return f"Marks show the words that the label relied on, as estimated by {method}."
    return f"Marks come from the explainer {method}."


def _severity(result: Result, tasks: Sequence[Task]) -> tuple[bool, float]:
    scored = ((t.flags(result.labels[t.name]), result.abuse(t)) for t in tasks if t.clean)
    return max(scored, default=(False, 0.0))

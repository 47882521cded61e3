"""From a reading to spans: the one path that training, the commands and the API all take."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter

from offspan.errors import OffspanError, require
from offspan.explain.decoders import always_marks
from offspan.explain.methods import Method
from offspan.explain.protocols import Backend, WordScores
from offspan.explain.readings import Reading, Window
from offspan.schema import FoundSpan, Result, ScoredWord, Span, Task
from offspan.text.offsets import clip_spans
from offspan.text.words import Word

_ScoredWindows = dict[Task, tuple[list[Window], list[WordScores]]]
_START, _END = attrgetter("start"), attrgetter("end")


@dataclass(frozen=True)
class Explanation:
    """A result with spans, and the completeness errors of its attributions by task."""

    result: Result
    completeness_errors: Mapping[str, list[float]]


def explain(
    classifier: Backend,
    method: Method,
    reading: Reading,
    *,
    all_spans: bool = False,
    words: bool = False,
) -> Explanation:
    """Find a comment's spans.

    Args:
        all_spans: Give spans also where the comment is predicted clean.
        words: Also give every word's scores. A word that the model does not read scores 0.
    """
    return explain_together(classifier, method, [reading], all_spans=all_spans, words=words)[0]


def explain_together(
    classifier: Backend,
    method: Method,
    readings: Sequence[Reading],
    *,
    all_spans: bool = False,
    words: bool = False,
    tasks: Sequence[Task] = (),
) -> list[Explanation]:
    """`explain` for comments with the same tasks, whose windows the explainer gets at once.

    Args:
        tasks: Find spans only for these. By default, for every task that has a clean label.
    """
    scored: list[_ScoredWindows] = [{} for _ in readings]
    for task in tasks or dict.fromkeys(t for each in readings for t in each.tasks if t.clean):
        chosen = [reading.to_explain(task, all_spans or words) for reading in readings]
        scores = iter(score_words(classifier, method, [w for own in chosen for w in own], task))
        for by_task, windows in zip(scored, chosen, strict=True):
            by_task[task] = (windows, list(islice(scores, len(windows))))
    return [
        _decode(method, reading, own, all_spans, classifier.cleaning.split if words else None)
        for reading, own in zip(readings, scored, strict=True)
    ]


def score_words(
    classifier: Backend, method: Method, windows: Sequence[Window], task: Task
) -> list[WordScores]:
    """The explainer's scores for each window."""
    if not windows:
        return []
    if method.uses_token_head and all(task.name in window.word_scores for window in windows):
        return [window.word_scores[task.name] for window in windows]
    try:
        with classifier.running():
            explained = method.explainer.explain(classifier, [w.passage for w in windows], task)
    except AttributeError as error:
        parts = (classifier, getattr(classifier, "tokenizer", classifier))
        if not any(error.obj is part for part in parts):
            raise
        raise OffspanError(
            f"{type(method.explainer).__name__} uses `{error.name}`, which this model does not "
            "have. Light and exported models lack what needs torch. Choose another method."
        ) from error
    require(
        [len(each.values) for each in explained] == [len(each.passage) for each in windows],
        f"{type(method.explainer).__name__} must give one score for each word of each passage.",
    )
    return explained


def _decode(
    method: Method,
    reading: Reading,
    scored: _ScoredWindows,
    all_spans: bool,
    split: Callable[[str], list[Word]] | None,
) -> Explanation:
    """With `split`, the result also holds the scores of the words that it gives."""
    text = reading.comment.text
    found: list[FoundSpan] = []
    scores: dict[str, dict[Word, float]] = {}
    errors: dict[str, list[float]] = {}
    for task, (windows, explained) in scored.items():
        decoder = method.decoder_for(task)
        spans: list[Span] = []
        scores[task.name] = {}
        for window, word_scores in zip(windows, explained, strict=True):
            # Where windows overlap, a word keeps its score from the more abusive one.
            scores[task.name].update(
                zip(window.passage.words, map(float, word_scores.values), strict=True)
            )
            # Of a long comment's clean windows, only the most abusive one is forced to have a span.
            forced = all_spans and (window is windows[-1] or not always_marks(decoder, word_scores))
            if forced or window.is_flagged(task):
                spans += decoder.decode(window.passage.words, word_scores)
        ordered = sorted(scores[task.name], key=_START)
        found += found_spans(text, task, spans, ordered, [scores[task.name][w] for w in ordered])
        errors[task.name] = [
            each.completeness_error for each in explained if each.completeness_error is not None
        ]
    result = replace(reading.result(), spans=found)
    if split:
        result = replace(result, words=scored_words(split(text), scores))
    return Explanation(result, errors)


def found_spans(
    text: str, task: Task, spans: Iterable[Span], words: Sequence[Word], scores: Sequence[float]
) -> Iterator[FoundSpan]:
    """Merge the spans, and give each its text and the score of its highest word.

    Args:
        words: In the order of the text, with one of `scores` for each.
    """
    for span in clip_spans(spans, text):
        first = bisect_left(words, span.start + 1, key=_END)
        last = bisect_left(words, span.end, key=_START)
        score = max(scores[first:last], default=0.0)
        yield FoundSpan(task.name, span.start, span.end, text[span.start : span.end], score)


def scored_words(
    words: Sequence[Word], scores: Mapping[str, Mapping[Word, float]]
) -> list[ScoredWord]:
    """Every word. One that was too long for a window has the highest score of its pieces."""
    found: list[dict[str, float]] = [{} for _ in words]
    for task, by_piece in scores.items():
        for piece, score in by_piece.items():
            own = found[min(bisect_left(words, piece.end, key=_END), len(words) - 1)]
            own[task] = max(score, own.get(task, score))
    return [
        ScoredWord(word.start, word.end, dict.fromkeys(scores, 0.0) | own)
        for word, own in zip(words, found, strict=True)
    ]

"""From a reading to spans: the one path that training, the commands and the API all take."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from offspan.explain.methods import Method
from offspan.explain.readings import Reading
from offspan.models.classifier import Classifier
from offspan.schema import FoundSpan, Result, ScoredWord, Span, Task
from offspan.text.offsets import merge_spans
from offspan.text.words import Word, split_words


@dataclass(frozen=True)
class Explanation:
    """A result with spans, and the completeness errors of its attributions by task."""

    result: Result
    completeness_errors: Mapping[str, list[float]]


def explain(
    classifier: Classifier,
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
    text = reading.comment.text
    found: list[FoundSpan] = []
    scores: dict[str, dict[Word, float]] = {}
    errors: dict[str, list[float]] = {}
    for task in (task for task in classifier.tasks if task.clean):
        windows = [
            window
            for window in reading.windows
            if window.passage and (all_spans or words or window.is_flagged(task))
        ]
        # Where windows overlap, a word keeps its score from the more abusive one.
        windows.sort(key=lambda window: (window.is_flagged(task), window.abuse(task)))
        explained = method.explainer.explain(classifier, [w.passage for w in windows], task)
        spans: list[Span] = []
        scores[task.name] = {}
        for window, word_scores in zip(windows, explained, strict=True):
            scores[task.name].update(zip(window.passage.words, word_scores.values, strict=True))
            if all_spans or window.is_flagged(task):
                spans += method.decoder.decode(window.passage.words, word_scores)
        found += _describe(text, task, merge_spans(spans), scores[task.name])
        errors[task.name] = [
            each.completeness_error for each in explained if each.completeness_error is not None
        ]
    result = replace(reading.result(classifier.tasks), spans=found)
    if words:
        result = replace(result, words=[_scored(word, scores) for word in split_words(text)])
    return Explanation(result, errors)


def _describe(
    text: str, task: Task, spans: Iterable[Span], scores: Mapping[Word, float]
) -> Iterator[FoundSpan]:
    """Give each span its text, and the score of its highest word."""
    words = sorted(scores, key=lambda word: word.start)
    for span in spans:
        first = bisect_left(words, span.start + 1, key=lambda word: word.end)
        last = bisect_left(words, span.end, key=lambda word: word.start)
        score = max(scores[word] for word in words[first:last])
        yield FoundSpan(task.name, span.start, span.end, text[span.start : span.end], score)


def _scored(word: Word, scores: Mapping[str, Mapping[Word, float]]) -> ScoredWord:
    by_task = {task: by_word.get(word, 0.0) for task, by_word in scores.items()}
    return ScoredWord(word.start, word.end, by_task)

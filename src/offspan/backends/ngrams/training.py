"""From labelled and marked comments to a light model."""

from collections.abc import Collection, Sequence

import numpy as np

from offspan.backends.ngrams.backend import NgramBackend, words_to_read
from offspan.backends.ngrams.label_fitting import fit_labels
from offspan.backends.ngrams.weights import NgramWeights
from offspan.backends.ngrams.word_fitting import fit_tagger, fit_word_odds
from offspan.backends.ngrams.word_scores import SpanTagger, WordModels, WordRows
from offspan.schema import Comment, Task
from offspan.text.cleaning import Cleaning
from offspan.text.offsets import clip_spans, words_to_learn


def fit_backend(
    tasks: Sequence[Task],
    comments: Sequence[Comment],
    cleaning: Cleaning,
    span_tasks: Collection[str] = (),
    balance: bool = False,
    penalty: float = 1.0,
    part_penalty: float | None = None,
) -> NgramBackend:
    """Learn labels and word scores. With no comments, every label is as likely as any other.

    Args:
        span_tasks: The tasks whose word scores are learnt from the comments' spans.
        balance: Give the rows of a rare label as much weight as all other rows.
        penalty: How strongly weights are pulled towards 0, as a multiple of the default.
        part_penalty: If given, the model also judges each comment by its most abusive part.
    """
    words = WordModels(tasks, {})
    for task in (task for task in tasks if task.clean):
        known = [comment for comment in comments if task.name in comment.labels]
        words.odds[task.name] = odds = fit_word_odds(
            (cleaning.words(words_to_read(comment.text, cleaning).words) for comment in known),
            np.array([task.flags(comment.labels[task.name]) for comment in known], np.bool_),
            penalty,
        )
        if task.name in span_tasks:
            words.taggers[task.name] = _tagger(task, comments, cleaning, odds, penalty)
    labels = fit_labels(tasks, comments, cleaning, balance, penalty, part_penalty)
    return NgramBackend(tasks, cleaning, labels.arrays() | words.arrays())


def _tagger(
    task: Task, comments: Sequence[Comment], cleaning: Cleaning, odds: NgramWeights, penalty: float
) -> SpanTagger:
    passages, gold = [], []
    for comment in (comment for comment in comments if task.name in comment.spans):
        spans = clip_spans(comment.spans[task.name], comment.text)
        # In the windows that the tagger will be given, since it learns from a word's place.
        for window in words_to_read(comment.text, cleaning).windows(NgramBackend.room):
            passages.append(window)
            gold += words_to_learn(window.words, spans)
    rows = WordRows.of(passages, cleaning)
    return fit_tagger(rows, odds.logits(rows.texts)[:, 0], np.array(gold, np.bool_), penalty)

"""Fitting a decoder to gold spans, and finding by cross-validation what it gains."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from offspan.errors import require
from offspan.explain.extraction import explain, score_words
from offspan.explain.learned_decoder import LearnedDecoder, MarkedWords, fit_decoder
from offspan.explain.methods import Method
from offspan.explain.protocols import Backend, Decoder, WordScores
from offspan.explain.readings import Reading
from offspan.schema import Result, Span, Task
from offspan.text.fingerprints import stable_random
from offspan.text.offsets import clip_spans, words_to_learn
from offspan.text.passages import Passage

FOLDS = 5


@dataclass(frozen=True)
class Calibration:
    """A decoder that was fitted on all the comments, and two results for each of them.

    Attributes:
        before: By the method's own decoder.
        after: By a decoder that was fitted on the other folds.
    """

    decoder: LearnedDecoder
    before: list[Result]
    after: list[Result]


@dataclass(frozen=True)
class _KnownScores:
    """Stands in for the explainer, so that each passage is explained once."""

    by_passage: Mapping[Passage, WordScores]

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        return [self.by_passage[passage] for passage in passages]


def cross_validate(
    classifier: Backend, method: Method, task: Task, readings: Iterable[Reading], all_spans: bool
) -> Calibration:
    """Fit a decoder for the method's scores to the comments' gold spans of one task.

    Args:
        all_spans: Judge spans also where the model takes the comment for clean.
    """

    def gold_of(reading: Reading) -> tuple[Span, ...]:
        return clip_spans(reading.comment.spans[task.name], reading.comment.text)

    known: dict[Passage, WordScores] = {}
    own, examples = [], []
    for reading in readings:
        gold = gold_of(reading)
        # In use, the decoder is never given a clean comment that the model does not flag.
        windows = reading.to_explain(task, every_word=bool(gold))
        passages = [window.passage for window in windows]
        known.update(zip(passages, score_words(classifier, method, windows, task), strict=True))
        own.append(replace(reading, tasks=(task,)))
        examples.append(
            [MarkedWords(p.words, known[p], words_to_learn(p.words, gold)) for p in passages]
        )

    def result(decoder: Decoder, reading: Reading) -> Result:
        remembered = Method(_KnownScores(known), decoder)
        marked = bool(gold_of(reading))
        wanted = all_spans and marked
        return explain(classifier, remembered, reading, all_spans=wanted, words=marked).result

    def fit(rows: Iterable[int]) -> LearnedDecoder:
        chosen = [example for row in rows for example in examples[row]]
        require(
            len({mark for example in chosen for mark in example.gold}) == 2,
            "A decoder learns from words inside spans and outside them, but nearly all of these "
            "are on one side. Add comments in which some whole words are marked, and some not.",
        )
        return fit_decoder(chosen)

    # Folds are drawn by the text, so that the order of a file changes nothing.
    order = sorted(range(len(own)), key=lambda row: stable_random(own[row].comment.text, "fold"))
    after: dict[int, Result] = {}
    for fold in range(FOLDS):
        decoder = fit(row for place, row in enumerate(order) if place % FOLDS != fold)
        after |= {row: result(decoder, own[row]) for row in order[fold::FOLDS]}
    before = [result(method.decoder_for(task), reading) for reading in own]
    return Calibration(fit(order), before, [after[row] for row in range(len(own))])

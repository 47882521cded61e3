"""Fitting a decoder to gold spans, and finding by cross-validation what it gains."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from offspan.explain.decoders import ExpectedF1Decoder, PhraseDecoder
from offspan.explain.extraction import explain, score_words
from offspan.explain.learned_decoder import MarkedWords, fit_decoder
from offspan.explain.methods import Method, Part
from offspan.explain.protocols import Backend, Decoder, WordScores
from offspan.explain.readings import Reading
from offspan.schema import Result, Span, Task
from offspan.scoring.spans import char_f1
from offspan.text.fingerprints import stable_random
from offspan.text.offsets import clip_spans, words_to_learn
from offspan.text.passages import Passage

FOLDS = 5
# Of those that score the same, the first is taken, so they begin at the default margin.
_WIDTHS = [
    PhraseDecoder(span_words=None, margin=quarters / 4, trim=trim)
    for quarters in sorted(range(-4, 11), key=lambda quarters: abs(quarters - 2))
    for trim in (False, True)
]


@dataclass(frozen=True)
class Calibration:
    """A decoder that was fitted on all the comments, and two results for each of them.

    Attributes:
        before: By the method's own decoder.
        after: By a decoder that was fitted on the other folds.
    """

    decoder: Part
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

    It is the phrase decoder at its best width, which a few dozen comments can settle, or the
    learned decoder if that scores higher.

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

    def result(decoder: Decoder, reading: Reading, words: bool = True) -> Result:
        remembered = Method(_KnownScores(known), decoder)
        marked = bool(gold_of(reading))
        wanted, words = all_spans and marked, words and marked
        return explain(classifier, remembered, reading, all_spans=wanted, words=words).result

    def f1(found: Result, reading: Reading) -> float:
        return char_f1(found.spans_of(task.name), gold_of(reading))

    by_width = np.array([[f1(result(d, each, False), each) for each in own] for d in _WIDTHS])

    def fit_width(rows: list[int]) -> ExpectedF1Decoder:
        return _WIDTHS[int(by_width[:, rows].sum(axis=1).argmax())]

    def fit_learned(rows: list[int]) -> ExpectedF1Decoder:
        chosen = [example for row in rows for example in examples[row]]
        if len({mark for example in chosen for mark in example.gold}) < 2:
            return fit_width(rows)  # A regression needs words inside spans and outside them.
        return replace(fit_decoder(chosen), trim=fit_width(rows).trim)

    # Folds are drawn by the text, so that the order of a file changes nothing.
    order = sorted(range(len(own)), key=lambda row: stable_random(own[row].comment.text, "fold"))

    def held_out_results(fit: Callable[[list[int]], Decoder]) -> list[Result]:
        found: dict[int, Result] = {}
        for fold in range(FOLDS):
            decoder = fit([row for place, row in enumerate(order) if place % FOLDS != fold])
            found |= {row: result(decoder, own[row]) for row in order[fold::FOLDS]}
        return [found[row] for row in range(len(own))]

    tried = [(fit, held_out_results(fit)) for fit in (fit_learned, fit_width)]
    best_fit, after = max(tried, key=lambda pair: sum(map(f1, pair[1], own)))
    decoder = best_fit(order)
    name = "phrase" if isinstance(decoder, PhraseDecoder) else "learned"
    before = [result(method.decoder_for(task), reading) for reading in own]
    return Calibration(Part(name, asdict(decoder)), before, after)

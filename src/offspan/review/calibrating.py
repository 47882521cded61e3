"""Fitting a model's decoder to comments with gold spans: `offspan.calibrate`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Unpack

import numpy as np

from offspan.corpora.tamil import validation_order
from offspan.errors import (
    listing,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
)
from offspan.explain.decoders import ExpectedF1Decoder, PhraseDecoder
from offspan.explain.extraction import explain, score_words
from offspan.explain.learned_decoder import MarkedWords, fit_decoder
from offspan.explain.methods import Method, Part
from offspan.explain.protocols import Backend, Decoder, WordScores
from offspan.explain.readings import Reading, read
from offspan.inference.pipeline import Pipeline
from offspan.inference.word_list_matches import WordListMatches
from offspan.predictor import Predictor, load
from offspan.reading.inputs import Comments
from offspan.reading.options import ReadingArguments, check_type, layout_and_rules
from offspan.reading.scored_files import open_source
from offspan.reading.training_files import read_span_comments, span_task
from offspan.review.tuning import RevisedPredictor
from offspan.schema import Comment, Result, Span, Task
from offspan.scoring.reports import score_spans
from offspan.scoring.spans import SpanPair, char_f1
from offspan.text.fingerprints import stable_random
from offspan.text.offsets import clip_spans, words_to_learn
from offspan.text.passages import Passage

FEWEST_COMMENTS, FEWEST_MARKED = 24, 12
_FOLDS = 5
# Of those that score the same, the first is taken, so they begin at the default margin.
_WIDTHS = [
    PhraseDecoder(span_words=None, margin=quarters / 4, trim=trim)
    for quarters in sorted(range(-4, 11), key=lambda quarters: abs(quarters - 2))
    for trim in (False, True)
]


@naming_missing_libraries()
@reporting_file_errors()
def calibrate(
    model: Predictor | str | os.PathLike[str],
    comments: Comments,
    *,
    method: str | None = None,
    task: str | None = None,
    limit: int | None = None,
    progress: Callable[[Sequence[Reading]], Iterable[Reading]] = iter,
    **reading: Unpack[ReadingArguments],
) -> RevisedPredictor:
    """Learn from gold spans how a model's word scores should become spans.

    The old decoder stays if the new one does not score higher in cross-validation.

    Args:
        model: A model, or its folder. It is not changed.
        comments: Gold spans: a path, a list of Comments, or a pandas, polars or Arrow table.
        method: The method to calibrate. The default is the model's own.
        task: The task that the spans belong to, if the model has several.
        limit: Use only this many comments.
        progress: Wraps the comments while they are explained, as `tqdm` does.
        reading: How to read the comments, as with the flags `--text_column` and so on.

    Returns:
        A new model, whose `report` has the cross-validated scores before and after.

    Example:
        >>> offspan.calibrate("runs/mine/model", "marked.jsonl").save("runs/calibrated")
    """
    if limit is not None:
        require_number("The limit", limit, least=FEWEST_COMMENTS, whole=True)
    check_type("progress", progress, Callable, "a function such as tqdm")
    layout, rules = layout_and_rules(reading)
    model = model if isinstance(model, Predictor) else load(model)
    methods, name = model.methods, method or model.methods.default
    require(
        isinstance(name, str) and name in methods.by_name,
        f"The method must be one of {listing(methods.by_name)}.",
    )
    chosen, target = methods.choose(name), span_task(model.tasks, task, "--task")
    file = open_source(comments, "comments", target.name)
    given, notes = read_span_comments(file, target, layout, rules)
    usable = _limited(given, limit, file.source)
    # If some have no gold span, telling the model which do would give the answer away.
    all_spans = all(comment.spans[target.name] for comment in usable)
    listed = WordListMatches.find([comment.text for comment in usable], model.steering.lists)
    shown = [replace(c, text=text) for c, text in zip(usable, listed.shown, strict=True)]
    with model.turn():
        readings = read(
            model.classifier, shown, model.tasks, chosen.uses_token_head, model.steering.scalings
        )
        decoder, before, after = _cross_validate(
            model.classifier, chosen, target, progress(readings), all_spans
        )
    pipeline = Pipeline(model.classifier, model.turn, (target,), model.steering)

    def pairs(found: list[Result]) -> list[SpanPair]:
        results = pipeline.with_lists(listed, found, [target])
        return [SpanPair.of(*pair, target) for pair in zip(usable, results, strict=True)]

    scores = score_spans({"after": pairs(after), "before": pairs(before)})
    gain = scores.systems["after"].differences["before"]["char_f1"]
    calibrated = RevisedPredictor.of(model, notes)
    if gain["difference"] > 0:
        calibrated.methods = methods.with_calibrated(name, target, decoder)
    calibrated.report = {
        "method": name,
        "decoder": decoder.name,
        "all_spans": all_spans,
        "comments": scores.comments,
        **{when: scores.systems[when].scores for when in ("before", "after")},
        **scores.baselines,
        "strongest_baseline": scores.strongest_baseline,
        "gain": {"char_f1": gain["difference"], "low": gain["low"], "high": gain["high"]},
    }
    return calibrated


def _limited(comments: Sequence[Comment], limit: int | None, source: str) -> list[Comment]:
    # In this order, a limit on the Tamil span file takes the comments that training left out.
    kept = sorted(comments, key=lambda comment: validation_order(comment.text))[:limit]
    marked = sum(any(comment.spans.values()) for comment in kept)
    require(
        len(kept) >= FEWEST_COMMENTS and marked >= FEWEST_MARKED,
        f"{source} gives {len(kept):,} different comments, {marked:,} of them with a marked span. "
        f"Calibrating needs at least {FEWEST_COMMENTS}, {FEWEST_MARKED} of them with a span; "
        "a few hundred are better.",
    )
    return kept


@dataclass(frozen=True)
class _KnownScores:
    """Stands in for the explainer, so that each passage is explained once."""

    by_passage: Mapping[Passage, WordScores]

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        return [self.by_passage[passage] for passage in passages]


def _cross_validate(
    classifier: Backend, method: Method, task: Task, readings: Iterable[Reading], all_spans: bool
) -> tuple[Part, list[Result], list[Result]]:
    """Fit a decoder for the method's scores to the comments' gold spans of one task.

    It is the phrase decoder at its best width, which a few dozen comments can settle, or the
    learned decoder if that scores higher.

    Args:
        all_spans: Judge spans also where the model takes the comment for clean.

    Returns:
        The decoder, each comment's result by the old one, and by one fitted on the other folds.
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
        for fold in range(_FOLDS):
            decoder = fit([row for place, row in enumerate(order) if place % _FOLDS != fold])
            found |= {row: result(decoder, own[row]) for row in order[fold::_FOLDS]}
        return [found[row] for row in range(len(own))]

    tried = [(fit, held_out_results(fit)) for fit in (fit_learned, fit_width)]
    best_fit, after = max(tried, key=lambda pair: sum(map(f1, pair[1], own)))
    decoder = best_fit(order)
    name = "phrase" if isinstance(decoder, PhraseDecoder) else "learned"
    before = [result(method.decoder_for(task), reading) for reading in own]
    return Part(name, asdict(decoder)), before, after

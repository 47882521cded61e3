"""Fitting a model's decoder to comments with gold spans: `offspan.calibrate`."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack

from offspan.corpora.own.span_reading import read_span_comments, span_task
from offspan.corpora.scored.sources import Source, open_source
from offspan.corpora.tamil_splits import validation_order
from offspan.errors import (
    listing,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
)
from offspan.explain.calibration import Calibration, cross_validate
from offspan.explain.listed import Listed
from offspan.explain.pipeline import Pipeline
from offspan.explain.readings import Reading, read
from offspan.predictor import Predictor, load
from offspan.review.arguments import ReadingArguments, check_type, layout_and_rules
from offspan.schema import Comment, Task
from offspan.scoring.reports import score_spans
from offspan.scoring.spans import SpanPair

FEWEST_COMMENTS, FEWEST_MARKED = 24, 12


class CalibratedPredictor(Predictor):
    """A model whose decoder was fitted to gold spans.

    Attributes:
        report: The cross-validated scores before and after, as `calibrate --json` prints them.
        reading_notes: Lines that say how the comments were read.
    """

    report: dict[str, Any]
    reading_notes: Sequence[str]


@naming_missing_libraries()
@reporting_file_errors()
def calibrate(
    model: Predictor | str | os.PathLike[str],
    comments: Source,
    *,
    method: str | None = None,
    task: str | None = None,
    limit: int | None = None,
    progress: Callable[[Sequence[Reading]], Iterable[Reading]] = iter,
    **reading: Unpack[ReadingArguments],
) -> CalibratedPredictor:
    """Learn how a model's word scores become spans, and return a new model that does so.

    The old decoder stays if the new one does not score higher in cross-validation.

    Args:
        model: A model, or its folder. It is not changed.
        comments: Gold spans: a path, a list of Comments, or a pandas, polars or Arrow table.
        method: The method to calibrate. The default is the model's own.
        task: The task that the spans belong to, if the model has several.
        limit: Use only this many comments.
        progress: Wraps the comments while they are explained, as `tqdm` does.
        reading: How to read the comments, as with the flags `--text_column` and so on.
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
    listed = Listed.of([comment.text for comment in usable], model.steering.lists)
    shown = [replace(c, text=text) for c, text in zip(usable, listed.shown, strict=True)]
    with model.turn():
        readings = read(
            model.classifier, shown, model.tasks, chosen.uses_token_head, model.steering.scalings
        )
        found = cross_validate(model.classifier, chosen, target, progress(readings), all_spans)
    pipeline = Pipeline(model.classifier, model.turn, (target,), model.steering)
    before, after = (
        list(pipeline.with_lists(listed, each, [target])) for each in (found.before, found.after)
    )
    report = {
        "method": name,
        "decoder": found.decoder.name,
        "all_spans": all_spans,
        **_scores(usable, target, replace(found, before=before, after=after)),
    }
    if report["gain"]["char_f1"] > 0:
        methods = methods.with_calibrated(name, target, found.decoder)
    # It shares the classifier, and so must share the lock that guards it.
    calibrated = CalibratedPredictor.__new__(CalibratedPredictor)
    vars(calibrated).update(vars(model), methods=methods, report=report, reading_notes=notes)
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


def _scores(comments: Sequence[Comment], task: Task, found: Calibration) -> dict[str, Any]:
    report = score_spans(
        {
            name: [SpanPair.of(*pair, task) for pair in zip(comments, results, strict=True)]
            for name, results in (("after", found.after), ("before", found.before))
        }
    )
    gain = report.systems["after"].differences["before"]["char_f1"]
    return {
        "comments": report.comments,
        **{name: report.systems[name].scores for name in ("before", "after")},
        **report.baselines,
        "strongest_baseline": report.strongest_baseline,
        "gain": {"char_f1": gain["difference"], "low": gain["low"], "high": gain["high"]},
    }

"""`offspan score`: score a file of predictions against a gold file."""

import argparse
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from offspan.corpora import comma
from offspan.corpora.scored_files import SpanPair, pair_comma, pair_spans, read_scored_file
from offspan.output.terminal import print_scores
from offspan.schema import Comment
from offspan.scoring.baselines import mark_at_random, mark_everything
from offspan.scoring.labels import always_clean, label_scores
from offspan.scoring.spans import mean_measures, span_measures


@dataclass(frozen=True)
class _Report:
    comments: int
    scores: Mapping[str, float]
    baselines: Mapping[str, Mapping[str, float]]


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    gold, predictions = read_scored_file(options.gold), read_scored_file(options.predictions)
    if gold.is_comma:
        report = _score_comma(*pair_comma(gold, predictions))
    else:
        report = _score_spans(pair_spans(gold, predictions))

    if options.json:
        summary = {**report.scores, "comments": report.comments, "baselines": report.baselines}
        print(json.dumps(summary))
    else:
        baselines = {name.replace("_", " "): scores for name, scores in report.baselines.items()}
        print_scores(
            f"Comments scored: {report.comments:,}", {"predictions": report.scores, **baselines}
        )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan score",
        description="Score spans by character F1, or ComMA labels by instance and micro F1, beside "
        "trivial baselines. Rows are paired by position. Either file may be offspan's JSON Lines, "
        "or a CSV or TSV file with the columns text and spans, or ID and Labels; zipped or not.",
    )
    parser.add_argument("gold", type=Path, metavar="GOLD", help="the right answers")
    parser.add_argument("predictions", type=Path, metavar="PREDICTIONS", help="a system's answers")
    parser.add_argument("--json", action="store_true", help="print one JSON object, not a table")
    return parser


def _score_spans(pairs: Sequence[SpanPair]) -> _Report:
    scores = mean_measures(span_measures(pair.text, pair.gold, pair.predicted) for pair in pairs)
    baselines = {
        name: mean_measures(span_measures(pair.text, pair.gold, mark(pair.text)) for pair in pairs)
        for name, mark in (("mark_everything", mark_everything), ("random", mark_at_random))
    }
    return _Report(len(pairs), scores, baselines)


def _score_comma(gold: Sequence[Comment], predicted: Sequence[Comment]) -> _Report:
    truths = [comment.labels for comment in gold]
    scores = label_scores(comma.TASKS, truths, [comment.labels for comment in predicted])
    baseline = label_scores(comma.TASKS, truths, [always_clean(comma.TASKS)] * len(gold))
    return _Report(len(gold), scores, {"always_clean": baseline})

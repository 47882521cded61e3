"""`offspan explain`: label comments, and find the words behind each label."""

import argparse
import math
import time
from collections.abc import Callable
from functools import partial

from offspan.cli.predicting import load_model, prediction_parser, result_writer, rows_of, running
from offspan.errors import warn
from offspan.review.labelling import label_rows, with_word_scores

_SLOW_METHODS = ("ig", "lime", "occlusion")
_SECONDS_BEFORE_ADVICE = 20


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_intermixed_args(arguments)
    writer = result_writer(options, with_spans=True, with_words=options.words)
    rows = rows_of(options)
    model = load_model(options)
    explain = partial(
        model.iter_explain,
        method=options.method,
        all_spans=options.all,
        words=options.words,
        decoder=options.decoder,
        recall_weight=options.recall_weight,
        fast=options.fast,
        task=options.task,
    )
    method = options.method or model.methods.default
    with running(options, writer) as on_progress:
        if options.method is None and method in _SLOW_METHODS:
            on_progress = _naming_a_faster_method(on_progress, method)
        is_page = writer.chosen_format == "html"
        predict = with_word_scores(model, explain, options.all) if is_page else explain
        label_rows(rows, predict, model, writer, method, on_progress)


def _naming_a_faster_method(
    on_progress: Callable[[int], None], method: str
) -> Callable[[int], None]:
    """The same function, which also gives advice once the run has taken a while."""
    due = time.process_time() + _SECONDS_BEFORE_ADVICE  # Waiting for input does not count.

    def advising(rows: int) -> None:
        nonlocal due
        on_progress(rows)
        if time.process_time() > due:
            due = math.inf
            warn(
                f"The method {method} is slow. `--method alone` is far faster, but ignores context."
            )

    return advising


def _parser() -> argparse.ArgumentParser:
    parser = prediction_parser("explain", "Give each comment's labels, and the spans behind them.")
    spans = parser.add_argument_group("spans")
    spans.add_argument(
        "--method",
        help="token, alone, ig, lime, occlusion or a class path; by default, the model's own",
    )
    spans.add_argument(
        "--task", action="append", help="find spans only for this task; may be repeated"
    )
    spans.add_argument(
        "--decoder",
        help="phrase, expected_f1, threshold or a class path; by default, the method's own",
    )
    spans.add_argument(
        "--recall_weight",
        "--recall-weight",
        type=float,
        metavar="BETA",
        help="below 1 for tighter spans, above 1 for wider ones",
    )
    spans.add_argument("--fast", action="store_true", help="use the fast setting of ig or lime")
    spans.add_argument("--all", action="store_true", help="give spans for clean comments too")
    spans.add_argument("--words", action="store_true", help="add every word's scores")
    return parser

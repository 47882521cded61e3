"""`offspan explain`: label comments, and find the words behind each label."""

import argparse
from functools import partial

from offspan.cli.predicting import load_model, prediction_parser, result_writer, rows_of, running
from offspan.review.labelling import label_rows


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
    )
    method = options.method or model.methods.default
    with running(options, writer) as on_progress:
        label_rows(rows, explain, model.tasks, writer, method, on_progress)


def _parser() -> argparse.ArgumentParser:
    parser = prediction_parser("explain", "Give each comment's labels, and the spans behind them.")
    spans = parser.add_argument_group("spans")
    spans.add_argument(
        "--method", help="token, ig, lime, occlusion or a class path; by default, the model's own"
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

"""`offspan explain`: label comments, and find the words behind each label."""

from offspan.cli.predicting import prediction_parser, run


def main(arguments: list[str]) -> None:
    """Run the command."""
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
    options = parser.parse_intermixed_args(arguments)
    if options.words and not (options.format or options.output):
        options.format = "jsonl"  # highlighted text has no place for them
    run(
        options,
        lambda model, comments: model.iter_explain(
            comments,
            options.method,
            options.all,
            options.words,
            decoder=options.decoder,
            recall_weight=options.recall_weight,
            fast=options.fast,
        ),
        with_spans=True,
    )

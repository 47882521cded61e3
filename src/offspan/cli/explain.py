"""`offspan explain`: label comments, and find the words behind each label."""

import offspan
from offspan.cli.predicting import deliver, given_comments, prediction_parser


def main(arguments: list[str]) -> None:
    """Run the command."""
    parser = prediction_parser("explain", "Give each comment's labels, and the spans behind them.")
    parser.add_argument("--method", choices=["ig", "lime"], help="by default, the model's own")
    parser.add_argument("--all", action="store_true", help="give spans for clean comments too")
    parser.add_argument("--words", action="store_true", help="add every word's scores")
    options = parser.parse_intermixed_args(arguments)
    comments = given_comments(options)
    model = offspan.load(options.model)
    deliver(model.iter_explain(comments, options.method, options.all, options.words), options)

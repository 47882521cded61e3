"""`offspan label`: label comments with a trained model."""

import offspan
from offspan.cli.predicting import deliver, given_comments, prediction_parser


def main(arguments: list[str]) -> None:
    """Run the command."""
    parser = prediction_parser("label", "Give each comment's labels and their probabilities.")
    options = parser.parse_intermixed_args(arguments)
    comments = given_comments(options)
    deliver(offspan.load(options.model).iter_label(comments), options)

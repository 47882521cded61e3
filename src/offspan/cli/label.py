"""`offspan label`: label comments with a trained model."""

from offspan.cli.predicting import prediction_parser, run


def main(arguments: list[str]) -> None:
    """Run the command."""
    parser = prediction_parser("label", "Give each comment's labels and their probabilities.")
    options = parser.parse_intermixed_args(arguments)
    run(options, lambda model, comments: model.iter_label(comments), with_spans=False)

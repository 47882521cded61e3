"""`offspan label`: label comments with a trained model."""

from offspan.cli.predicting import load_model, prediction_parser, result_writer, rows_of, running
from offspan.review.labelling import label_rows


def main(arguments: list[str]) -> None:
    """Run the command."""
    parser = prediction_parser("label", "Give each comment's labels and their probabilities.")
    options = parser.parse_intermixed_args(arguments)
    writer, rows = result_writer(options), rows_of(options)
    model = load_model(options)
    with running(options, writer) as on_progress:
        label_rows(rows, model.iter_label, model, writer, on_progress=on_progress)

"""What `label` and `explain` share: their options, their input and their output."""

from offspan.cli.predicting.command import run
from offspan.cli.predicting.options import prediction_parser

__all__ = ["prediction_parser", "run"]

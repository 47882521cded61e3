"""`offspan serve`: answer HTTP requests with a model."""

import argparse
from dataclasses import asdict
from pathlib import Path

from offspan.cli.predicting import add_model_options, load_model
from offspan.corpora.option_values import label_map
from offspan.errors import OffspanError
from offspan.serving import Limits, serve

_LIMITS = {
    "max_body_bytes": "the size of a request's body",
    "max_texts": "the texts in a request",
    "max_slow_texts": "the texts in a request for any method but token and alone",
    "max_slow_characters": "the characters of all the texts in such a request",
    "max_queue": "the work that may wait in each queue, counted in short comments",
}


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    attributes = _attributes(options.attributes)
    limits = Limits(**{name: getattr(options, name) for name in _LIMITS})
    serve(
        load_model(options),
        host=options.host,
        port=options.port,
        workers=options.workers,
        attributes=attributes,
        feedback=options.feedback,
        no_key=options.no_key,
        limits=limits,
    )


def _attributes(given: list[str]) -> dict[str, str]:
    try:
        maps = [label_map("--attributes", each) for each in given]
    except OffspanError:  # Its message is about labels.
        raise OffspanError(
            "Write --attributes like '{TOXICITY: offensive, hate: communal}', with a space after "
            "each colon, and one task for each name."
        ) from None
    return {name: task for each in maps for name, task in each.items()}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan serve",
        description="Answer HTTP requests, also in Perspective's and OpenAI's formats.",
        epilog="The variable OFFSPAN_API_KEY sets the key that clients must send.",
    )
    parser.add_argument(
        "model", metavar="MODEL", help="a run's model/ folder, or a Hugging Face classifier"
    )
    parser.add_argument(
        "--host", default="127.0.0.1", help="127.0.0.1 by default; any but loopback needs a key"
    )
    parser.add_argument(
        "--port", type=int, default=8000, help="8000 by default; 0 takes a free one"
    )
    parser.add_argument(
        "--workers", type=int, default=1, metavar="N", help="how many processes; 1 by default"
    )
    parser.add_argument(
        "--attributes",
        action="append",
        default=[],
        metavar="'{TOXICITY: offensive}'",
        help="the task that answers each of Perspective's or OpenAI's names; may be repeated",
    )
    parser.add_argument(
        "--feedback", type=Path, metavar="FILE", help="add suggested scores to this .jsonl file"
    )
    parser.add_argument(
        "--no_key", "--no-key", action="store_true", help="go without a key on any address"
    )
    limits = parser.add_argument_group("limits")
    for name, default in asdict(Limits()).items():
        limits.add_argument(
            f"--{name}",
            f"--{name.replace('_', '-')}",
            type=int,
            default=default,
            metavar="N",
            help=f"{_LIMITS[name]} ({default:,})",
        )
    add_model_options(parser.add_argument_group("model"))
    return parser

"""`offspan serve`: answer HTTP requests with a model."""

import argparse
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import yaml

from offspan.cli.predicting import add_model_options, load_model
from offspan.errors import require
from offspan.serving import Limits, serve


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    serve(
        options.model,
        host=options.host,
        port=options.port,
        workers=options.workers,
        shadow=options.shadow,
        loader=lambda path: load_model(argparse.Namespace(**vars(options) | {"model": path})),
        attributes={k: v for given in options.attributes for k, v in _attributes(given).items()},
        feedback=options.feedback,
        no_key=options.no_key,
        allowed_hosts=options.allowed_hosts,
        root_path=options.root_path,
        limits=Limits(**{each.name: getattr(options, each.name) for each in fields(Limits)}),
    )


def _attributes(given: str) -> dict[str, Any]:
    names: Any = None
    with suppress(yaml.YAMLError):
        names = yaml.load(given, yaml.BaseLoader)  # Other loaders read a task named `off` as false.
    require(
        isinstance(names, dict) and all(v and not isinstance(v, dict) for v in names.values()),
        "Write --attributes like '{TOXICITY: offensive, hate: [gender, communal]}', with a space "
        "after each colon.",
    )
    return dict(names)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan serve",
        description="Answer HTTP requests, also from Label Studio and from clients of Perspective, "
        "OpenAI's moderations and text-embeddings-inference.",
        epilog="The variable OFFSPAN_API_KEY sets the key that clients must send. SIGHUP loads "
        "MODEL again, with no request lost.",
    )
    parser.add_argument(
        "model", metavar="MODEL", help="base, a model folder, or a Hugging Face classifier"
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
        help="the task for each of Perspective's or OpenAI's names, or a list for their highest",
    )
    parser.add_argument(
        "--feedback", type=Path, metavar="FILE", help="add decisions to this .jsonl file"
    )
    parser.add_argument(
        "--shadow", metavar="MODEL", help="count in /metrics where this model disagrees"
    )
    parser.add_argument(
        "--root_path", "--root-path", default="", metavar="/PATH", help="the prefix behind a proxy"
    )
    parser.add_argument(
        "--allowed_hosts",
        "--allowed-hosts",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="without a key, the public names under which to answer, as behind a proxy",
    )
    parser.add_argument(
        "--no_key", "--no-key", action="store_true", help="go without a key on any address"
    )
    limits = parser.add_argument_group("limits")
    for limit in fields(Limits):
        flags = f"--{limit.name}", f"--{limit.name.replace('_', '-')}"
        about = f"{get_args(limit.type)[1]} ({limit.default:,})"
        limits.add_argument(*flags, type=int, default=limit.default, metavar="N", help=about)
    add_model_options(parser.add_argument_group("model"))
    return parser

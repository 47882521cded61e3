"""The page for trying the model, and the API's docs. Each is one file that loads nothing else."""

import json
from collections.abc import Sequence

from offspan.output.html import script_hash, template
from offspan.schema import Task
from offspan.serving.gateway import Json
from offspan.serving.limits import Limits


def try_page(fingerprint: str, tasks: Sequence[Task], needs_key: bool) -> str:
    """A form for one comment, which shows its labels and spans."""
    return template("service_try.html.jinja").render(
        fingerprint=fingerprint,
        clean=json.dumps({task.name: task.clean for task in tasks}),
        needs_key=needs_key,
        script_hash=script_hash("service_try.js"),
    )


def docs_page(spec: Json, limits: Limits, needs_key: bool) -> str:
    """The routes and the objects of an OpenAPI spec."""
    return template("service_docs.html.jinja").render(
        paths=spec["paths"],
        schemas=spec["components"]["schemas"],
        limits=limits,
        needs_key=needs_key,
        dumps=json.dumps,
    )

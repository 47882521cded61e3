"""The templates of the HTML pages, in which every value stays text."""

import base64
import hashlib
from functools import cache

import jinja2
from markupsafe import Markup

from offspan.output.highlights import visible


def template(name: str) -> jinja2.Template:
    """A file of `templates/`."""
    return _environment().get_template(name)


def script_hash(name: str) -> str:
    """What lets a page's content security policy run this one script, and no other."""
    return base64.b64encode(hashlib.sha256(template(name).render().encode()).digest()).decode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("offspan.output"),
        autoescape=True,
        finalize=_displayable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _displayable(value: object) -> str:
    """Runs on every value in a template: autoescape lets controls and bidi overrides through."""
    if isinstance(value, Markup):  # `tojson` has spelt them out already.
        return value
    return visible(str(value), keep="\r\n\t")

"""Who may use the service."""

import os
import re
from collections.abc import Mapping
from hmac import compare_digest
from urllib.parse import parse_qsl

from offspan.errors import require
from offspan.serving.limits import RefusedError

KEY_VARIABLE = "OFFSPAN_API_KEY"


def checked_key(given: str | None) -> str | None:
    """The given key, or else that of the environment, or `None` if there is neither."""
    key = os.environ.get(KEY_VARIABLE, "") if given is None else given
    require(
        isinstance(key, str) and bool(re.fullmatch("[!-~]*", key.strip())),
        f"A key must be ASCII, without spaces. Check {KEY_VARIABLE}.",
    )
    return key.strip() or None


def check_access(key: str | None, headers: Mapping[bytes, bytes], query: bytes) -> None:
    """Refuse a request without the key, which may be where OpenAI's or Google's clients put it."""
    if key is None:
        # Any page that is open in a browser can post to the loopback address.
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            raise RefusedError(403, "A page of another site may not use a service without a key.")
        return
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    given = [headers.get(b"x-goog-api-key", b""), token.strip() * (scheme.lower() == b"bearer")]
    if query:
        # `+` stays as it is, since keys hold no spaces and people paste them into addresses.
        pairs = parse_qsl(query.decode("latin-1").replace("+", "%2B"))
        given += [value.encode() for name, value in pairs if name == "key"][:1]
    if not any(compare_digest(each, key.encode()) for each in given):
        raise RefusedError(
            401,
            "The key is missing or wrong. Send it as `Authorization: Bearer KEY` or `?key=KEY`.",
        )

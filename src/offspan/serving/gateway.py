"""What happens around every request to the model: its key, its body, its errors and its client.

FastAPI's own handling of a request takes longer than the light model needs for a comment. So this
middleware calls the model's routes itself, and leaves all others to FastAPI.
"""

import asyncio
import json
import logging
import re
import traceback
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from offspan.errors import OffspanError
from offspan.serving.access import check_access
from offspan.serving.clients import Client, Clients
from offspan.serving.limits import Limits, RefusedError
from offspan.serving.service import Service

Json = dict[str, Any]
HEADERS = {401: [(b"www-authenticate", b'Bearer realm="offspan"')], 429: [(b"retry-after", b"1")]}
# pydantic checks every value of a body, and no other request is served in that time.
_MOST_VALUES, _VALUES_FOR_EACH_TEXT = 20_000, 3
_UNION_MEMBER = re.compile(r"str|list\[\w+\]")  # as pydantic puts it in the place of an error


@dataclass(frozen=True)
class Route:
    """A POST route.

    Attributes:
        answer: Takes a `request`, and gives what `reply` describes.
        error: Gives the body of a refusal, in the form that this route's clients read.
    """

    path: str
    request: type[BaseModel]
    reply: type[BaseModel]
    answer: Callable[[Any], Awaitable[Json]]
    error: Callable[[RefusedError], Json]


class Gateway:
    """ASGI middleware that answers these routes."""

    def __init__(
        self, app: ASGIApp, routes: Iterable[Route], service: Service, key: str | None
    ) -> None:
        self.app, self._service, self._key = app, service, key
        self._routes = {route.path: route for route in routes}
        self._clients = Clients()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope.get("method") != "POST" or not (route := self._routes.get(path)):
            await self.app(scope, receive, send)
            return
        client = self._clients.add(receive)
        try:
            status, reply = 200, await self._answer(route, scope, client)
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError) and not client.refusal:
                raise
            refusal = client.refusal or _as_refusal(error)
            status, reply = refusal.status, route.error(refusal)
        finally:
            self._clients.remove(client)
        content = _encode(reply)
        self._service.metrics.count_request(path, status, perf_counter() - client.started)
        sent = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
        sent += HEADERS.get(status, ())
        await send({"type": "http.response.start", "status": status, "headers": sent})
        await send({"type": "http.response.body", "body": content})

    async def _answer(self, route: Route, scope: Scope, client: Client) -> Json:
        headers, limits = dict(scope["headers"]), self._service.limits
        check_access(self._key, headers, scope["query_string"])
        body = await client.body(int(headers.get(b"content-length", 0)), limits.max_body_bytes)
        return await route.answer(_parse(body, route.request, limits))


def _parse(body: bytes, kind: type[BaseModel], limits: Limits) -> BaseModel:
    try:
        # pydantic's own parser would refuse a whole body for half an emoji in one text.
        fields = json.loads(body)
    except (ValueError, RecursionError):
        raise RefusedError(400, "The body is not JSON. Send a JSON object in UTF-8.") from None
    if not isinstance(fields, dict):
        raise RefusedError(400, "The body must be a JSON object. /docs lists its fields.")
    if _has_more_values(fields, _MOST_VALUES + _VALUES_FOR_EACH_TEXT * limits.max_texts):
        raise RefusedError(
            413, f"The body has too many values. A request may have {limits.max_texts:,} texts."
        )
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        steps = [step for step in map(str, first["loc"]) if not _UNION_MEMBER.fullmatch(step)]
        place = ".".join(steps) or "The body"
        raise RefusedError(400, f"{place:.100}: {first['msg']}. /docs lists the fields.") from None


def _has_more_values(fields: Json, most: int) -> bool:
    values: list[object] = [fields]
    for value in values:  # The list grows as it is read.
        if isinstance(value, (dict, list)):
            values += value.values() if isinstance(value, dict) else value
            if len(values) > most:
                return True
    return False


def _as_refusal(error: BaseException) -> RefusedError:
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, OffspanError):
        return RefusedError(400, str(error))
    # Without the error's message, which may quote a comment.
    places = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("offspan").error("A request failed: %s\n%s", type(error).__name__, places)
    return RefusedError(500, "The service failed. Its log says where.")


def _encode(reply: Json) -> bytes:
    try:
        return to_json(reply)
    except (PydanticSerializationError, UnicodeError):  # It repeats half an emoji from the request.
        return json.dumps(reply).encode()

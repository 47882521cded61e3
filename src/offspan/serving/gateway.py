"""What happens around every request to the model: its key, its body, its errors and its client.

FastAPI's own handling of a request takes longer than the light model needs for a comment. So the
gateway calls the model's routes itself.
"""

import asyncio
import json
import logging
import re
import traceback
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hmac import compare_digest
from time import perf_counter
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json
from starlette.types import Receive, Scope, Send

from offspan.errors import OffspanError, excerpt
from offspan.serving import feedback, label_studio, moderations, own_routes, perspective, predict
from offspan.serving.service import (
    KEY_VARIABLE,
    Json,
    Limits,
    RefusedError,
    Route,
    Service,
    Settings,
    host_name,
)

BODY_SECONDS = 30
HEADERS = {401: {"www-authenticate": 'Bearer realm="offspan"'}, 429: {"retry-after": "1"}}
ROUTES = {
    route.path: route
    for module in (own_routes, feedback, perspective, moderations, predict, label_studio)
    for route in module.ROUTES
}
_SECONDS_BETWEEN_CHECKS = 0.02
_CLIENT_LEFT = 499, "The client has left."  # as nginx logs it
# pydantic checks every value of a body, and no other request is served in that time.
_MOST_VALUES, _VALUES_FOR_EACH_TEXT = 20_000, 3
_UNION_MEMBER = re.compile(r"str|int|list\[.+\]")  # as pydantic puts it in the place of an error
_CALLS_AT_ONCE = 4  # of a batch. So many of the longest comments cannot fill a queue.
# No public name server answers for these, so no web site can point one at this machine.
_PRIVATE_NAME = re.compile(r"[^.]*|[\d.]+|\[.*\]|.*\.(localhost|local|internal)")
Headers = Mapping[bytes, bytes]


class Gateway:
    """Answers requests. It checks all waiting clients on one timer, since one for each is slow."""

    def __init__(self) -> None:
        self._waiting: set[_Client] = set()
        self._checker: asyncio.Task[None] | None = None

    async def respond(
        self, service: Service, path: str, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Answer a request to one of `ROUTES`, or to `perspective.BATCH`."""
        route, headers, query = ROUTES.get(path), dict(scope["headers"]), scope["query_string"]
        size, most = int(headers.get(b"content-length", 0)), service.limits.max_body_bytes
        task, status, kind = asyncio.current_task(), 200, b"application/json"
        assert task
        self._waiting.add(client := _Client(task, receive, perf_counter()))
        if not self._checker or self._checker.done():
            self._checker = asyncio.create_task(self._check())
        try:
            if route or not service.settings.key:  # A batch has its key in each of its calls.
                check_access(service.settings, headers, query)
            if route:
                content = await _answer(service, route, await client.body(size, most * route.room))
            else:
                kind, content = await _batch(service, headers, query, await client.body(size, most))
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError) and not client.refusal:
                raise
            status, content = _refusal(route, client.refusal or error)
        finally:
            self._waiting.remove(client)
            if client.watcher:
                client.watcher.cancel()
        _count(service, path, status, client.started)
        sent = [(b"content-type", kind), (b"content-length", b"%d" % len(content))]
        if status in HEADERS:
            sent += [(name.encode(), value.encode()) for name, value in HEADERS[status].items()]
        await send({"type": "http.response.start", "status": status, "headers": sent})
        await send({"type": "http.response.body", "body": content})

    async def _check(self) -> None:
        while self._waiting:
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            due = perf_counter() - _SECONDS_BETWEEN_CHECKS
            for client in self._waiting:
                if client.started < due:
                    client.check()


def local_path(path: str, root_path: str) -> str:
    """A path without the prefix, which a proxy may or may not have taken off."""
    has_prefix = path not in ROUTES and path.startswith(f"{root_path}/")
    return path.removeprefix(root_path) if has_prefix else path


def check_access(settings: Settings, headers: Headers, query: bytes) -> None:
    """Refuse a request that lacks the key or, if there is none, may come from a web site."""
    if not settings.key:
        _check_site(settings, headers)
    elif not any(compare_digest(each, settings.key) for each in _keys(headers, query)):
        raise RefusedError(
            401, "The key is missing or wrong. Send `Authorization: Bearer KEY` or `?key=KEY`."
        )


def _check_site(settings: Settings, headers: Headers) -> None:
    """Any open page can post to the loopback address, also through a name of its own."""
    host = headers.get(b"host", b"").decode("latin-1")
    origin = headers.get(b"origin", b"").decode("latin-1")
    if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") or (
        origin and origin.partition("://")[2] != host and host_name(origin) not in settings.hosts
    ):
        raise RefusedError(
            403,
            "A page of another site may not use a service without a key. If a proxy shows "
            "this service under that name, list it in --allowed_hosts.",
        )
    name = host_name(host)
    # Browsers send an origin with every POST, so --no_key can let other programs use any name.
    is_program = settings.no_key and not origin
    if not (name in settings.hosts or _PRIVATE_NAME.fullmatch(name) or is_program):
        raise RefusedError(
            403,
            f"Without a key, this service does not answer under the name {excerpt(name)}. "
            f"List it in --allowed_hosts, or set {KEY_VARIABLE}.",
        )


def _keys(headers: Headers, query: bytes) -> list[bytes]:
    """What stands in each of the places where known clients put their key."""
    keys = [headers.get(b"x-goog-api-key", b""), headers.get(b"x-api-key", b"")]
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        keys.append(token.strip())
    elif scheme.lower() == b"basic":
        with suppress(ValueError):
            keys.append(b64decode(token).partition(b":")[2])
    if query:
        # `+` stays as it is, since keys hold no spaces and people paste them into addresses.
        pairs = parse_qsl(query.decode("latin-1").replace("+", "%2B"))
        keys += [value.encode() for name, value in pairs if name == "key"][:1]
    return keys


async def _batch(
    service: Service, outer: Headers, query: bytes, body: bytes
) -> tuple[bytes, bytes]:
    async def answer(call: perspective.Call) -> tuple[int, bytes]:
        route, started = ROUTES.get(local_path(call.path, settings.root_path)), perf_counter()
        if route is None or route not in perspective.ROUTES:
            return _refusal(None, RefusedError(404, "A batch may call only /v1alpha1 routes."))
        try:
            check_access(settings, {**call.headers, **outer}, call.query or query)
            status, content = 200, await _answer(service, route, call.body)
        except Exception as error:
            status, content = _refusal(route, error)
        _count(service, route.path, status, started)
        return status, content

    settings = service.settings
    calls = perspective.read_batch(outer.get(b"content-type", b""), body, service)
    replies: list[tuple[int, bytes]] = []
    for start in range(0, len(calls), _CALLS_AT_ONCE):
        replies += await asyncio.gather(*map(answer, calls[start : start + _CALLS_AT_ONCE]))
    return perspective.write_batch(calls, replies)


async def _answer(service: Service, route: Route, body: bytes) -> bytes:
    return _encode(await route.answer(service, _parse(body, route, service.limits)))


def _count(service: Service, path: str, status: int, started: float) -> None:
    service.metrics.requests(path, status).inc()
    if status == 200:  # Quick refusals would make an overloaded service look fast.
        service.metrics.seconds(path).observe(perf_counter() - started)


def _parse(body: bytes, route: Route, limits: Limits) -> BaseModel:
    try:
        # pydantic's own parser would refuse a whole body for half an emoji in one text.
        fields = json.loads(body)
    except (ValueError, RecursionError):
        raise RefusedError(
            400, 'The body is not JSON. Send an object in UTF-8, and quote its keys: {"key": 1}.'
        ) from None
    if not isinstance(fields, dict):
        raise RefusedError(400, "The body must be a JSON object. /docs lists its fields.")
    most = (_MOST_VALUES + _VALUES_FOR_EACH_TEXT * limits.max_texts) * route.room
    if _has_more_values(fields, most):
        raise RefusedError(
            413, f"The body has too many values. A request may have {limits.max_texts:,} texts."
        )
    try:
        return route.request.model_validate(fields)
    except ValidationError as error:
        # Of the kinds that a field may have, the one that matched furthest was meant.
        cause = max(error.errors(include_input=False), key=lambda each: len(each["loc"]))
        steps = [step for step in map(str, cause["loc"]) if not _UNION_MEMBER.fullmatch(step)]
        place = ".".join(steps) or "The body"
        raise RefusedError(400, f"{place:.100}: {cause['msg']}. /docs lists the fields.") from None


def _has_more_values(fields: Json, most: int) -> bool:
    values: list[object] = [fields]
    for value in values:  # The list grows as it is read.
        if isinstance(value, (dict, list)):
            values += value.values() if isinstance(value, dict) else value
            if len(values) > most:
                return True
    return False


def _refusal(route: Route | None, error: BaseException) -> tuple[int, bytes]:
    """The status and the body that answer an error. A batch has no route."""
    if isinstance(error, OffspanError):
        refusal = error if isinstance(error, RefusedError) else RefusedError(400, str(error))
    else:  # Logged without the error's message, which may quote a comment.
        places = "".join(traceback.format_tb(error.__traceback__))
        logging.getLogger("offspan").error("A request failed: %s\n%s", type(error).__name__, places)
        refusal = RefusedError(500, "The service failed. Its log says where.")
    return refusal.status, _encode((route.error if route else perspective.error_body)(refusal))


def _encode(reply: object) -> bytes:
    try:
        return to_json(reply)
    except (PydanticSerializationError, UnicodeError):  # It repeats half an emoji from the request.
        return json.dumps(reply).encode()


@dataclass(eq=False, slots=True)
class _Client:
    """The sender of a request that has no answer yet.

    Attributes:
        refusal: Why the request's task was cancelled, if it was because of the client.
    """

    task: asyncio.Task[object]
    receive: Receive
    started: float
    has_sent: bool = False
    watcher: asyncio.Task[None] | None = None
    refusal: RefusedError | None = None

    async def body(self, announced: int, most: int) -> bytes:
        """The body, which is refused as soon as it is known to have more than `most` bytes."""
        parts, size = [], 0
        while announced <= most and size <= most:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise RefusedError(*_CLIENT_LEFT)
            parts.append(message.get("body", b""))
            size += len(parts[-1])
            if size <= most and not message.get("more_body"):
                self.has_sent = True
                return b"".join(parts)
        raise RefusedError(413, f"A body may have {most:,} bytes. Send less.", "COMMENT_TOO_LONG")

    def check(self) -> None:
        if self.has_sent:
            self.watcher = self.watcher or asyncio.create_task(self._watch())
        elif perf_counter() - self.started > BODY_SECONDS and not self.refusal:
            self._end(RefusedError(408, f"The body did not arrive in {BODY_SECONDS} seconds."))

    async def _watch(self) -> None:
        await self.receive()  # After the body, the only message is that the client has left.
        self._end(RefusedError(*_CLIENT_LEFT))

    def _end(self, refusal: RefusedError) -> None:
        self.refusal = refusal
        self.task.cancel()

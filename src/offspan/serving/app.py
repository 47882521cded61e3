"""The ASGI application: the model's routes behind the gateway, and the pages around them."""

import json
import shlex
from copy import copy
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from offspan import __version__
from offspan.errors import OffspanError
from offspan.output.html import script_hash, template
from offspan.predictor import Predictor
from offspan.serving import label_studio, perspective
from offspan.serving.attributes import task_names
from offspan.serving.gateway import HEADERS, ROUTES, Gateway, check_access, local_path
from offspan.serving.service import Json, Metrics, RefusedError, Service, Settings, own_error

_DOCUMENTED = [(route, route.example) for route in ROUTES.values() if route.example]
_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "query": {"type": "apiKey", "in": "query", "name": "key"},
}


@dataclass(frozen=True)
class Loaded:
    """The models to serve, after so many reloads. `error` says why the last one failed."""

    model: Predictor
    shadow: Predictor | None = None
    reloads: int = 0
    error: str | None = None


class Refusal(BaseModel):
    """Why a request was not answered, in the form that the route's clients read."""

    error: dict[str, Any] | str


class App:
    """The service as an ASGI application. `create_app` makes one."""

    def __init__(self, loaded: Loaded, settings: Settings) -> None:
        self.settings, self._gateway = settings, Gateway()
        self.service = Service(loaded.model, loaded.shadow, settings, Metrics())
        self.reloads, self.reload_error = loaded.reloads, loaded.error
        self._pages = _pages(self)

    def take(self, loaded: Loaded) -> None:
        """Answer new requests with these models. Another thread than the server's may call this."""
        if not loaded.error:
            self.service = Service(loaded.model, loaded.shadow, self.settings, self.service.metrics)
        self.reload_error, self.reloads = loaded.error, loaded.reloads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._pages(scope, receive, send)
            return
        mounted = scope.get("root_path", "")
        path = local_path(scope["path"].removeprefix(mounted), self.settings.root_path)
        if (
            scope["method"] == "POST"
            and path not in ROUTES
            and path in ("", self.settings.root_path)
        ):
            path = "/"  # not for GET, as the page's relative links need the slash
        if scope["method"] == "POST" and (path in ROUTES or path == perspective.BATCH):
            await self._gateway.respond(self.service, path, scope, receive, send)
            return
        root = self.settings.root_path or mounted
        # FastAPI writes the query into OpenTelemetry's traces, and it may hold the key.
        hidden = {"query_string": b"", "offspan.query": scope["query_string"]}
        await self._pages(
            {**scope, **hidden, "root_path": root, "path": root + path}, receive, send
        )


def create_app(model: Predictor, *, shadow: Predictor | None = None, **settings: Any) -> App:
    """The service, for an ASGI server of your own. The settings are those of `serve`.

    Example:
        uvicorn.run(create_app(offspan.load("runs/mine/model")))
    """
    return App(Loaded(model, shadow), Settings(**settings))


def _pages(app: App) -> FastAPI:
    """All that is asked for with GET. FastAPI knows the POST routes only to describe them."""
    pages = FastAPI(
        title="offspan",
        version=__version__,
        openapi_url=None,  # FastAPI's own pages of docs load their scripts from another host.
        redirect_slashes=False,  # Behind a proxy, it would send a key from HTTPS to HTTP.
        exception_handlers={HTTPException: _refused, RefusedError: _refused},
    )
    needs_key = bool(app.settings.key)
    examples: dict[str, Json] = {}
    secured: Json = {"security": [{name: []} for name in _SCHEMES]} if needs_key else {}
    for route, _ in _DOCUMENTED:
        pages.post(
            route.path,
            name=route.answer.__name__,
            description=route.answer.__doc__,
            response_model=route.reply,
            responses={"4XX": {"model": Refusal, "description": "A refusal"}},
            openapi_extra=secured,
        )(partial(route.answer, None))

    @pages.head("/health", include_in_schema=False)
    @pages.get(label_studio.HEALTH, include_in_schema=False)
    @pages.get("/health")
    async def health() -> dict[str, Any]:
        """Say that the model is ready, what it answers, and how the last reload went."""
        reloads, error, service = app.reloads, app.reload_error, app.service
        return {
            "status": "ready",
            "model": service.fingerprint,
            "shadow": service.shadow and service.shadow.fingerprint,
            "reloads": reloads,
            # This route needs no key, and the error names folders.
            "reload_error": error and ("The log says why." if needs_key else error),
            "tasks": list(map(asdict, service.tasks)),
            "methods": service.methods,
            "attributes": task_names(service.attributes),
            "limits": asdict(service.limits),
        }

    @pages.get("/metrics", response_class=PlainTextResponse, openapi_extra=secured)
    def metrics(request: Request) -> Response:
        """Give the counts of all workers, in the format of Prometheus."""
        check_access(app.settings, dict(request.headers.raw), request.scope["offspan.query"])
        return Response(app.service.metrics.report(), media_type="text/plain; version=0.0.4")

    @pages.get("/$discovery/rest")
    async def discovery(request: Request) -> dict[str, Any]:
        """Describe Perspective's routes to Google's client libraries."""
        return perspective.discovery_document(f"{_address(request)}/")

    @pages.get("/openapi.json", include_in_schema=False)
    async def spec(request: Request) -> Json:
        found = pages.openapi()
        found["components"] |= {"securitySchemes": _SCHEMES} if needs_key else {}
        for route, example in _DOCUMENTED:
            content = found["paths"][route.path]["post"]["requestBody"]["content"]
            content["application/json"]["example"] = example(app.service)
        root = request.scope["root_path"]
        return found | ({"servers": [{"url": root}]} if root else {})

    @pages.get("/", include_in_schema=False)
    async def try_out() -> HTMLResponse:
        clean = json.dumps({task.name: task.clean for task in app.service.tasks})
        return _page("try", app.service, clean=clean, script_hash=script_hash("service_try.js"))

    @pages.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> HTMLResponse:
        service = app.service
        # This page needs no key, so the model works for it only once.
        if service.fingerprint not in examples:
            examples[service.fingerprint] = await _examples(copy(service))
        shown = {"examples": examples[service.fingerprint], "address": _address(request)}
        return _page("docs", service, spec=pages.openapi(), quoted=shlex.quote, **shown)

    return pages


def _page(name: str, service: Service, **values: object) -> HTMLResponse:
    page = template(f"service_{name}.html.jinja")
    return HTMLResponse(page.render(values, service=service, needs_key=bool(service.settings.key)))


async def _examples(service: Service) -> Json:
    """For each route, a request and the reply to it, or else why the route would refuse."""
    examples, service.is_rehearsal = {}, True
    for route, example in _DOCUMENTED:
        shown = examples[route.path] = {"body": json.dumps(example(service), ensure_ascii=False)}
        try:
            reply = await route.answer(service, route.request.model_validate_json(shown["body"]))
            shown["reply"] = json.dumps(reply, indent=2, ensure_ascii=False)
        except OffspanError as error:
            if isinstance(error, RefusedError) and error.status == 429:
                raise
            shown["refusal"] = str(error)
    return examples


def _address(request: Request) -> str:
    """Where a client reaches the service. It sends its key there, so HTTPS must stay HTTPS."""
    behind_tls = request.headers.get("x-forwarded-proto", "").lower().startswith("https")
    scheme = "https" if behind_tls else request.url.scheme
    return f"{scheme}://{request.url.netloc}{request.scope['root_path']}"


async def _refused(request: Request, error: HTTPException | RefusedError) -> Response:
    if isinstance(error, RefusedError):
        return JSONResponse(own_error(error), error.status, HEADERS.get(error.status))
    refusal = RefusedError(error.status_code, f"{error.detail}. /docs lists the routes.")
    return JSONResponse(own_error(refusal), refusal.status, error.headers)

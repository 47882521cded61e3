"""The ASGI application: the model's routes behind the gateway, and the pages around them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from offspan import __version__
from offspan.predictor import Predictor
from offspan.schema import Task
from offspan.serving.access import check_access, checked_key
from offspan.serving.attributes import map_attributes
from offspan.serving.feedback import checked_feedback
from offspan.serving.gateway import HEADERS, Gateway, Json, Route
from offspan.serving.limits import Limits, RefusedError
from offspan.serving.moderations import ModerationRoutes
from offspan.serving.own_routes import OwnRoutes, own_error
from offspan.serving.pages import docs_page, try_page
from offspan.serving.perspective.discovery import discovery_document, with_address
from offspan.serving.perspective.routes import PerspectiveRoutes
from offspan.serving.service import Service


class Problem(BaseModel):
    """Perspective's and OpenAI's routes add the fields that their clients read."""

    message: str


class Refusal(BaseModel):
    """Why a request was not answered."""

    error: Problem


_REFUSALS: dict[int | str, Json] = {"4XX": {"model": Refusal, "description": "A refusal"}}


def create_app(
    model: Predictor,
    *,
    attributes: Mapping[str, str] | None = None,
    feedback: str | os.PathLike[str] | None = None,
    key: str | None = None,
    limits: Limits | None = None,
) -> ASGIApp:
    """The service, for an ASGI server of your own. The arguments are those of `serve`."""
    key, tasks = checked_key(key), map_attributes(model.tasks, attributes)
    path = None if feedback is None else checked_feedback(feedback)
    service = Service(model, limits or Limits())
    perspective = PerspectiveRoutes(service, tasks, path).routes
    routes = [*OwnRoutes(service).routes, *perspective, *ModerationRoutes(service, tasks).routes]
    app = FastAPI(
        title="offspan",
        version=__version__,
        docs_url=None,  # FastAPI's own pages of docs load their scripts from another host.
        redoc_url=None,
        redirect_slashes=False,  # Behind a proxy, it would send a key from HTTPS to HTTP.
        exception_handlers={HTTPException: _no_such_route, RefusedError: _refused},
    )
    secured: Json = {"security": [{"bearer": []}, {"query": []}]} if key else {}
    for route in routes:
        app.post(
            route.path, response_model=route.reply, responses=_REFUSALS, openapi_extra=secured
        )(route.answer)
    _add_monitoring(app, service, tasks, key, secured)
    _add_pages(app, service, perspective, needs_key=bool(key))
    return Gateway(app, routes, service, key)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    refusal = RefusedError(error.status_code, f"{error.detail}. /docs lists the routes.")
    return JSONResponse(own_error(refusal), refusal.status, error.headers)


async def _refused(request: Request, refusal: RefusedError) -> Response:
    response = JSONResponse(own_error(refusal), refusal.status)
    response.raw_headers += HEADERS.get(refusal.status, ())
    return response


def _add_monitoring(
    app: FastAPI, service: Service, attributes: Mapping[str, Task], key: str | None, secured: Json
) -> None:
    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Say that the model is ready, and what it answers."""
        return {
            "status": "ready",
            "model": service.fingerprint,
            "tasks": list(map(asdict, service.tasks)),
            "methods": service.methods,
            "attributes": {name: task.name for name, task in attributes.items()},
            "limits": asdict(service.limits),
        }

    @app.get("/metrics", response_class=PlainTextResponse, openapi_extra=secured)
    def metrics(request: Request) -> Response:
        """Give the counts of all workers, in the format of Prometheus."""
        check_access(key, dict(request.headers.raw), request.scope["query_string"])
        return Response(service.metrics.report(), media_type="text/plain; version=0.0.4")


def _add_pages(
    app: FastAPI, service: Service, perspective: Sequence[Route], needs_key: bool
) -> None:
    document = discovery_document(perspective)

    @app.get("/$discovery/rest")
    async def discovery(request: Request) -> dict[str, Any]:
        """Describe Perspective's routes to Google's client libraries."""
        # The client sends its key to this address, so it must not fall back from HTTPS to HTTP.
        behind_tls = request.headers.get("x-forwarded-proto", "").lower().startswith("https")
        address = request.base_url.replace(scheme="https") if behind_tls else request.base_url
        return with_address(document, str(address))

    @app.get("/", include_in_schema=False)
    async def try_out() -> HTMLResponse:
        return HTMLResponse(try_page(service.fingerprint, service.tasks, needs_key))

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(docs_page(app.openapi(), service.limits, needs_key))

    if needs_key:
        app.openapi()["components"]["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "query": {"type": "apiKey", "in": "query", "name": "key"},
        }

"""`/v1/moderations`, as OpenAI's clients call it."""

import secrets
from typing import Literal

from pydantic import BaseModel, Field

from offspan.errors import require
from offspan.schema import Result
from offspan.serving.attributes import CATEGORIES
from offspan.serving.batching import Question
from offspan.serving.service import EXAMPLE, Json, RefusedError, Route, Service

_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class TextPart(BaseModel):
    """A part of one comment."""

    type: Literal["text"]
    text: str


class ModerationRequest(BaseModel):
    """Comments to moderate."""

    input: str | list[str] | list[TextPart] = Field(
        description="A comment, a list of comments, or the parts of one comment."
    )
    model: str | None = Field(None, description="Any name. The served model answers.")


class Moderation(BaseModel):
    """What the model says about a comment, under each of OpenAI's 13 categories."""

    flagged: bool = Field(description="Whether any task of the model flags the comment.")
    categories: dict[str, bool]
    category_scores: dict[str, float] = Field(description="0 for a category that no task answers.")
    category_applied_input_types: dict[str, list[Literal["text"]]] = Field(
        description="Empty for a category that no task answers."
    )
    unknown_script: bool = Field(False, description="It is mostly in a script the model lacks.")


class Moderations(BaseModel):
    """One result for each comment, in order."""

    id: str
    model: str = Field(description="The model's fingerprint.")
    results: list[Moderation]


async def moderate(service: Service, request: ModerationRequest) -> Json:
    """Moderate comments, in the format of OpenAI's moderations."""
    require(
        any(task.clean for task in service.tasks),
        "This model has no clean label. Serve it with --clean_labels.",
    )
    given = [request.input] if isinstance(request.input, str) else request.input
    parts = [each.text for each in given if isinstance(each, TextPart)]
    service.check_texts(texts := ["\n".join(parts)] if parts else list(map(str, given)))
    results = await service.results(Question(), texts)
    return {
        "id": f"modr-{secrets.token_hex(16)}",
        "model": service.fingerprint,
        "results": [_moderation(service, result) for result in results],
    }


def _moderation(service: Service, result: Result) -> Json:
    flagged = {task.name for task in service.tasks if task.flags(result.labels[task.name])}
    mapped = [(name, service.attributes.get(name, ())) for name in CATEGORIES]
    return {
        "flagged": bool(flagged),
        "categories": {name: any(t.name in flagged for t in tasks) for name, tasks in mapped},
        "category_scores": {name: max([0.0, *map(result.abuse, tasks)]) for name, tasks in mapped},
        "category_applied_input_types": {name: ["text"] if tasks else [] for name, tasks in mapped},
        **({"unknown_script": True} if result.unknown_script else {}),
    }


def _example(service: Service) -> Json:
    return {"input": EXAMPLE}


def _error(refusal: RefusedError) -> Json:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    code = _CODES.get(refusal.status)
    return {"error": {"message": str(refusal), "type": kind, "param": None, "code": code}}


ROUTES = [Route("/v1/moderations", ModerationRequest, Moderations, moderate, _example, _error)]

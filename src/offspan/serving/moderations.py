"""`/v1/moderations`, as OpenAI's clients call it."""

import secrets
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, field_validator
from pydantic_core import PydanticCustomError

from offspan.schema import Result, Task
from offspan.serving.attributes import CATEGORIES
from offspan.serving.batching import Question
from offspan.serving.gateway import Json, Route
from offspan.serving.limits import RefusedError
from offspan.serving.service import Service
from offspan.text.limits import text_problem

_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class TextPart(BaseModel):
    """A part of one comment."""

    type: Literal["text"]
    text: str


class ModerationRequest(BaseModel):
    """Comments to moderate."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"input": "poda loosu"}]})

    input: str | list[str] | list[TextPart] = Field(
        description="A comment, a list of comments, or the parts of one comment."
    )
    model: str | None = Field(None, description="Any name. The served model answers.")

    @field_validator("input", mode="wrap")
    @classmethod
    def _one_message(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(given)
        except ValueError:
            raise PydanticCustomError(
                "input", "Input should be a string, or a list of strings or of text parts"
            ) from None


class Moderation(BaseModel):
    """What the model says about a comment, under each of OpenAI's 13 categories."""

    flagged: bool = Field(description="Whether any task of the model flags the comment.")
    categories: dict[str, bool]
    category_scores: dict[str, float] = Field(description="0 for a category that no task answers.")
    category_applied_input_types: dict[str, list[Literal["text"]]] = Field(
        description="Empty for a category that no task answers."
    )


class Moderations(BaseModel):
    """One result for each comment, in order."""

    id: str
    model: str = Field(description="The model's fingerprint.")
    results: list[Moderation]


class ModerationRoutes:
    """Answers each category with the task that is mapped to it."""

    def __init__(self, service: Service, attributes: Mapping[str, Task]) -> None:
        self._service = service
        self._tasks = {name: attributes[name] for name in CATEGORIES if name in attributes}
        self.routes = [
            Route("/v1/moderations", ModerationRequest, Moderations, self.create, _error)
        ]

    async def create(self, request: ModerationRequest) -> Json:
        """Moderate comments, in the format of OpenAI's moderations."""
        if not any(task.clean for task in self._service.tasks):
            raise RefusedError(400, "This model has no clean label. Serve it with --clean_labels.")
        given = [request.input] if isinstance(request.input, str) else request.input
        self._service.check_count(given)
        parts = [each.text for each in given if isinstance(each, TextPart)]
        texts = ["\n".join(parts)] if parts else list(map(str, given))
        for place, text in enumerate(texts):
            if problem := text_problem(text):
                raise RefusedError(400, f"Input {place} {problem}")
        results = await self._service.results(Question(), texts)
        return {
            "id": f"modr-{secrets.token_hex(16)}",
            "model": self._service.fingerprint,
            "results": list(map(self._moderation, results)),
        }

    def _moderation(self, result: Result) -> Json:
        flags = {task.name: task.flags(result.labels[task.name]) for task in self._service.tasks}
        tasks = self._tasks
        return {
            "flagged": any(flags.values()),
            "categories": {c: c in tasks and flags[tasks[c].name] for c in CATEGORIES},
            "category_scores": {
                c: result.abuse(tasks[c]) if c in tasks else 0.0 for c in CATEGORIES
            },
            "category_applied_input_types": {c: ["text"] if c in tasks else [] for c in CATEGORIES},
        }


def _error(refusal: RefusedError) -> Json:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    code = _CODES.get(refusal.status)
    return {"error": {"message": str(refusal), "type": kind, "param": None, "code": code}}

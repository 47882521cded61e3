"""Perspective's requests, replies and errors."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from offspan.serving.gateway import Json
from offspan.serving.limits import RefusedError

ScoreType = Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"]
_ERROR = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    408: "DEADLINE_EXCEEDED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
_UNUSED = "Accepted, and not used."


class Message(BaseModel):
    """Reads JSON as Google does: names in either style, `"true"` as true, and null as absent."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, extra="forbid", allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if value is not None}
        return {} if given is None else given


class TextEntry(Message):
    """A comment."""

    text: str = ""
    type: Literal["PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"] = "PLAIN_TEXT"


class AttributeParameters(Message):
    """How to score an attribute."""

    score_threshold: float = Field(0, description="Scores below this are left out.")
    score_type: ScoreType = "PROBABILITY"


class Score(Message):
    """A probability."""

    value: float = Field(ge=0, le=1)
    type: ScoreType = "PROBABILITY"


class SpanScore(Message):
    """The score of a part of the comment. Offsets count UTF-16 units, and `end` is excluded."""

    begin: int = 0
    end: int = 0
    score: Score


class AttributeScores(Message):
    """The scores of an attribute."""

    summary_score: Score | None = None
    span_scores: list[SpanScore] = []


class CommentRequest(Message):
    """What both of Perspective's requests hold."""

    comment: TextEntry = TextEntry()
    languages: list[str] | str = Field([], description="Repeated in the reply, and not used.")
    client_token: str | None = Field(None, description="Repeated in the reply.")
    session_id: str | int = Field("", description=_UNUSED)
    community_id: str | int = Field("", description=_UNUSED)
    context: dict[str, Any] = Field({}, description=_UNUSED)


class AnalyzeCommentRequest(CommentRequest):
    """A comment to score."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"comment": {"text": "poda loosu"}, "requestedAttributes": {"TOXICITY": {}}}
            ]
        }
    )

    requested_attributes: dict[str, AttributeParameters] = Field(
        {}, description="Some of the attributes that /health lists."
    )
    span_annotations: bool = Field(
        False, description="Score the abusive words, not the whole text."
    )
    drop_unsupported_attributes: bool = Field(
        False, description="Leave out an attribute that the model lacks, in place of an error."
    )
    do_not_store: bool = Field(False, description="This route never stores a comment.")


class AnalyzeCommentResponse(Message):
    """The scores of a comment."""

    attribute_scores: dict[str, AttributeScores]
    languages: list[str]
    detected_languages: list[str] = Field(description="Always und, which means undetermined.")
    client_token: str = ""


class SuggestCommentScoreRequest(CommentRequest):
    """A moderator's decision about a comment."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "comment": {"text": "poda loosu"},
                    "attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}},
                }
            ]
        }
    )

    attribute_scores: dict[str, AttributeScores] = Field(
        {}, description="A summary score of 0.5 or more means abusive. Span scores are not kept."
    )


class SuggestCommentScoreResponse(Message):
    """The decision was stored."""

    requested_languages: list[str]
    detected_languages: list[str]
    client_token: str = ""


def perspective_error(refusal: RefusedError) -> Json:
    """The body of a refusal."""
    error: Json = {"code": refusal.status, "message": str(refusal)}
    if refusal.status in _STATUSES:
        return {"error": error | {"status": _STATUSES[refusal.status]}}
    details = [{"@type": _ERROR, "errorType": refusal.reason}]
    return {"error": error | {"status": "INVALID_ARGUMENT", "details": details}}

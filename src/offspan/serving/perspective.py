"""Perspective's format: its two calls, batches of them, and its discovery document."""

import re
import secrets
from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from offspan.errors import excerpt, listing, require
from offspan.schema import Result, Task
from offspan.serving.attributes import CATEGORIES, USUAL_ATTRIBUTES
from offspan.serving.batching import Question
from offspan.serving.feedback import Decision, store
from offspan.serving.service import EXAMPLE, Json, RefusedError, Route, Service
from offspan.text.limits import text_problem

BATCH = "/batch"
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
_KEPT = "Stored with a suggested score, and otherwise not used."
_NAME, _VERSION = "commentanalyzer", "v1alpha1"
_PARAMETERS = ("key", "alt", "fields", "prettyPrint", "quotaUser")
_MOST_COMMENT_BYTES = 20_480
_UNDETERMINED = ["und"]  # BCP 47's code for a language that is not known
# Coral sends a moderator's decision under these names. Each says if a score of 1 means abusive.
_DECISIONS = {"DELETED": True, "APPROVED": False}
_BATCH_FORM = "A batch is multipart/mixed, with a whole POST request in each part."
_BOUNDARY = re.compile(rb'multipart/mixed\s*;.*?boundary="?([^";]{1,70})', re.IGNORECASE)
_CONTENT_ID = re.compile(rb"\ncontent-id:\s{0,9}<?((?:[ -=?-~]|\r?\n[ \t]){0,999})", re.IGNORECASE)
_EMPTY_LINE = re.compile(rb"\r?\n\r?\n")
_REQUEST_LINE = re.compile(rb"POST (?:https?://[^/\s]*)?([^?\s]*)\??(\S*)")
_PART = (
    b"--%s\r\nContent-Type: application/http\r\nContent-ID: <response-%s>\r\n\r\n"
    b"HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s\r\n"
)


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
    client_token: str | None = Field(None, description="Repeated in the reply, and stored too.")
    session_id: str | int = Field("", description=_KEPT)
    community_id: str | int = Field("", description=_KEPT)
    context: dict[str, Any] = Field({}, description="Accepted, and not used.")


class AnalyzeCommentRequest(CommentRequest):
    """A comment to score."""

    requested_attributes: dict[str, AttributeParameters] = Field(
        {}, description="Those that /health does not list are left out of the reply."
    )
    span_annotations: bool = Field(False, description="Score the abusive words, not all the text.")
    drop_unsupported_attributes: bool = Field(
        False, description="Answer even if the model has none of the attributes."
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

    attribute_scores: dict[str, AttributeScores] = Field(
        {}, description="A summary score of 0.5 or more means abusive. Span scores are not kept."
    )


class SuggestCommentScoreResponse(Message):
    """The decision was stored."""

    requested_languages: list[str]
    detected_languages: list[str]
    client_token: str = ""


def error_body(refusal: RefusedError) -> Json:
    """The body of a refusal."""
    error: Json = {"code": refusal.status, "message": str(refusal)}
    if refusal.status in _STATUSES:
        return {"error": error | {"status": _STATUSES[refusal.status]}}
    details = [{"@type": _ERROR, "errorType": refusal.reason}]
    return {"error": error | {"status": "INVALID_ARGUMENT", "details": details}}


async def analyze(service: Service, request: AnalyzeCommentRequest) -> Json:
    """Score a comment, in the format of Perspective."""
    text, wanted = _text_of(request), request.requested_attributes
    if not wanted:
        raise RefusedError(400, "requestedAttributes is empty.", "NO_REQUESTED_ATTRIBUTES")
    answered = {name: service.attributes[name] for name in _attributes(service) if name in wanted}
    if not (answered or request.drop_unsupported_attributes):
        raise _unanswered(service, next(iter(wanted)))
    names = tuple(sorted({task.name for tasks in answered.values() for task in tasks}))
    with_spans = request.span_annotations and bool(names)
    question = Question(spans=True, task=names) if with_spans else Question()
    (result,) = await service.results(question, [text])
    for name in wanted.keys() - answered.keys():
        service.metrics.left_out(name if name in USUAL_ATTRIBUTES else "other").inc()
    # A word's score is no probability, so each span is scored as a comment of its own.
    parts = await service.label_parts([span.text for span in result.spans or ()])
    scores = {}
    for name, tasks in answered.items():
        task = max(tasks, key=result.abuse)
        if found := _scores(result, parts, task, wanted[name].score_threshold):
            scores[name] = found
    return _reply(request, attributeScores=scores, languages=_languages(request) or _UNDETERMINED)


async def suggestscore(service: Service, request: SuggestCommentScoreRequest) -> Json:
    """Store a moderator's decision in the feedback file, in the format of Perspective."""
    text = _text_of(request)
    if not request.attribute_scores:
        raise RefusedError(400, "attributeScores is empty.", "NO_REQUESTED_ATTRIBUTES")
    clean: list[Task] = []
    abusive = []
    for name, scores in request.attribute_scores.items():
        if (attribute := "TOXICITY" if name in _DECISIONS else name) not in _attributes(service):
            raise _unanswered(service, attribute)
        if scores.summary_score is None:
            raise RefusedError(400, f"{name} needs a summaryScore.")
        if (scores.summary_score.value >= 0.5) == _DECISIONS.get(name, True):
            abusive.append(service.attributes[attribute])
        else:
            clean += service.attributes[attribute]
    (result,) = await service.results(Question(), [text], is_new=False)
    labels = {task.name: _likeliest(result, task, False) for task in clean}
    for tasks in abusive:  # Of several tasks, only the one with the highest score is meant.
        left = [task for task in tasks if task not in clean]
        require(bool(left), f"The scores disagree about the task {tasks[0].name}.")
        task = max(left, key=result.abuse)
        labels[task.name] = _likeliest(result, task, True)
    ids = request.model_dump(include={"client_token", "session_id", "community_id"})
    await store(service, Decision(text=text, labels=labels), **ids)
    return _reply(request, requestedLanguages=_languages(request))


class Call(NamedTuple):
    """One request of a batch."""

    id: bytes
    path: str
    query: bytes
    headers: dict[bytes, bytes]
    body: bytes


def read_batch(content_type: bytes, body: bytes, service: Service) -> list[Call]:
    """The calls in a `multipart/mixed` body.

    The `email` package would also read parts within parts, which takes seconds for a megabyte.
    """
    boundary = _BOUNDARY.match(content_type)
    _, *parts = body.split(b"--" + boundary[1]) if boundary else [b""]
    require(len(parts) > 1 and parts.pop().startswith(b"--"), _BATCH_FORM)
    service.check_count(parts)
    calls: list[Call] = []
    for part in parts:
        pieces = _EMPTY_LINE.split(part, maxsplit=2)
        if len(pieces) < 3 or not (line := _REQUEST_LINE.match(pieces[1])):
            raise RefusedError(400, _BATCH_FORM)
        named = _CONTENT_ID.search(pieces[0])
        name = b" ".join(named[1].split()) if named else b"%d" % (len(calls) + 1)
        lines = (each.partition(b":") for each in pieces[1].splitlines()[1:])
        headers = {key.lower(): value.strip() for key, _, value in lines}
        calls.append(Call(name, line[1].decode("latin-1"), line[2], headers, pieces[2]))
    return calls


def write_batch(calls: Sequence[Call], replies: Sequence[tuple[int, bytes]]) -> tuple[bytes, bytes]:
    """The content type and the body that answer a batch, given each call's status and body."""
    boundary = b"batch_" + secrets.token_hex(16).encode()
    parts = [
        _PART % (boundary, call.id, status, HTTPStatus(status).phrase.encode(), len(body), body)
        for call, (status, body) in zip(calls, replies, strict=True)
    ]
    return b"multipart/mixed; boundary=" + boundary, b"".join([*parts, b"--%s--\r\n" % boundary])


def discovery_document(address: str) -> Json:
    """What sends the calls of Google's client libraries to this address."""
    methods: Json = {
        route.answer.__name__: {
            "id": f"{_NAME}.comments.{route.answer.__name__}",
            "description": route.answer.__doc__,
            "httpMethod": "POST",
            "path": route.path.lstrip("/"),
            "parameters": {},
            "parameterOrder": [],
            "request": {"$ref": "Message"},
            "response": {"$ref": "Message"},
        }
        for route in ROUTES
    }
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": f"{_NAME}:{_VERSION}",
        "name": _NAME,
        "version": _VERSION,
        "title": "offspan, in the format of the Comment Analyzer API",
        "protocol": "rest",
        "rootUrl": address,
        "baseUrl": address,
        "batchPath": BATCH.lstrip("/"),
        "servicePath": "",
        "basePath": "",
        "parameters": {name: {"type": "string", "location": "query"} for name in _PARAMETERS},
        "schemas": {"Message": {"id": "Message", "type": "object", "description": "See /docs."}},
        "resources": {"comments": {"methods": methods}},
    }


def _attributes(service: Service) -> list[str]:
    return [name for name in service.attributes if name not in CATEGORIES]


def _unanswered(service: Service, attribute: str) -> RefusedError:
    return RefusedError(
        400,
        f"This model does not answer {excerpt(attribute)}. It answers: "
        f"{listing(_attributes(service)) or 'none'}. --attributes maps names to its tasks.",
    )


def _text_of(request: CommentRequest) -> str:
    text = request.comment.text
    if not text:
        raise RefusedError(400, "comment.text is empty.", "COMMENT_EMPTY")
    if len(text.encode(errors="replace")) > _MOST_COMMENT_BYTES:
        message = f"comment.text has over {_MOST_COMMENT_BYTES:,} bytes. Split it."
        raise RefusedError(400, message, "COMMENT_TOO_LONG")
    if problem := text_problem(text):
        raise RefusedError(400, f"comment.text {problem}")
    return text


def _scores(result: Result, parts: list[Result], task: Task, least: float) -> Json | None:
    """An attribute's scores, or `None` if all are below the threshold."""
    summary = result.abuse(task)
    spans = zip(result.to_dict("utf-16")["spans"], parts, strict=True) if parts else ()
    own = [(s["start"], s["end"], part.abuse(task)) for s, part in spans if s["task"] == task.name]
    # With no spans it is the whole text, because many programs read `spanScores[0]`.
    own = own or [(0, len(result.text.encode("utf-16-le")) // 2, summary)]
    kept = [{"begin": b, "end": e, "score": _score(value)} for b, e, value in own if value >= least]
    if summary >= least:
        return {"summaryScore": _score(summary), "spanScores": kept}
    return {"spanScores": kept} if kept else None


def _score(value: float) -> Json:
    return {"value": min(value, 1.0), "type": "PROBABILITY"}  # A sum may round to just above 1.


def _likeliest(result: Result, task: Task, abusive: bool) -> str:
    """A score says only whether a comment is abusive, and a task may have more than two labels."""
    fitting = [label for label in task.labels if task.flags(label) == abusive]
    return max(fitting, key=result.scores[task.name].__getitem__)


def _languages(request: CommentRequest) -> list[str]:
    return [request.languages] if isinstance(request.languages, str) else request.languages


def _reply(request: CommentRequest, **fields: object) -> Json:
    token = {} if request.client_token is None else {"clientToken": request.client_token}
    return {**fields, "detectedLanguages": _UNDETERMINED, **token}


def _example(field: str, value: Json, service: Service) -> Json:
    attribute = next(iter(_attributes(service)), "TOXICITY")
    return {"comment": {"text": EXAMPLE}, field: {attribute: value}}


ROUTES = [
    Route(
        "/v1alpha1/comments:analyze",
        AnalyzeCommentRequest,
        AnalyzeCommentResponse,
        analyze,
        partial(_example, "requestedAttributes", {}),
        error_body,
    ),
    Route(
        "/v1alpha1/comments:suggestscore",
        SuggestCommentScoreRequest,
        SuggestCommentScoreResponse,
        suggestscore,
        partial(_example, "attributeScores", {"summaryScore": {"value": 1}}),
        error_body,
    ),
]

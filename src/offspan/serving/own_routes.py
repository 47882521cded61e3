"""`/v1/label` and `/v1/explain`, which give what the Python API gives."""

from functools import partial
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from offspan.schema import FoundSpan, Offsets, Result, ScoredWord
from offspan.serving.batching import Question
from offspan.serving.service import EXAMPLE, Json, Route, Service
from offspan.text.limits import can_all_be_read, in_order, text_chunks


class LabelRequest(BaseModel):
    """Comments to label."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    texts: list[SkipValidation[str | None]] = Field(
        description="The comments. One that cannot be read gets an error, and the rest go on."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="Flag at this probability, for every task."
    )


class ExplainRequest(LabelRequest):
    """Comments to label and to find spans in."""

    method: str | None = Field(None, description="One of the methods that /health lists.")
    task: str | list[str] | None = Field(None, description="Find spans only for these tasks.")
    decoder: Literal["phrase", "expected_f1", "threshold", "learned"] | None = Field(
        None, description="In place of the method's own."
    )
    recall_weight: float | None = Field(
        None, gt=0, description="Below 1 for tighter spans, and above 1 for wider ones."
    )
    fast: bool = Field(False, description="Use the fast setting of ig or lime.")
    all_spans: bool = Field(False, description="Give spans for clean comments too.")
    words: bool = Field(False, description="Add every word's scores.")
    masked: bool = Field(False, description="Add the text with its spans hidden.")
    offsets: Offsets = Field(
        "code-points", description="What offsets count. JavaScript and Java need utf-16."
    )


class Answer(BaseModel):
    """What the model says about a comment."""

    id: str = Field(description="The comment's place in the request, counted from 0.")
    text: str
    labels: dict[str, str] = Field(description="Each task's label.")
    scores: dict[str, dict[str, float]] = Field(description="Each task's label probabilities.")
    decided_by: dict[str, str] = Field({}, description="A word list or a correction, if any.")
    unknown_script: bool = Field(False, description="It is mostly in a script the model lacks.")
    spans: list[FoundSpan] = Field([], description="Only from /v1/explain.")
    words: list[ScoredWord] = Field([], description="Only on request.")
    masked: str = Field("", description="Only on request.")
    offsets: Offsets = "code-points"


class Unreadable(BaseModel):
    """A comment that could not be read."""

    id: str
    error: str


class Results(BaseModel):
    """One result for each text, in order."""

    model: str = Field(description="The model's fingerprint.")
    results: list[Answer | Unreadable]


async def label(service: Service, request: LabelRequest) -> Json:
    """Give each comment's labels and their probabilities."""
    results = await _results(service, Question(threshold=request.threshold), request.texts)
    return _reply(service, results)


async def explain(service: Service, request: ExplainRequest) -> Json:
    """Give each comment's labels, and the spans behind them."""
    options = vars(request).copy()
    texts, offsets, masked = options.pop("texts"), options.pop("offsets"), options.pop("masked")
    if isinstance(request.task, list):
        options["task"] = tuple(sorted(set(request.task)))
    results = await _results(service, Question(spans=True, **options), texts)
    return await service.build_reply(results, partial(_reply, service, results, offsets, masked))


async def _results(service: Service, question: Question, texts: list[Any]) -> list[Result]:
    service.check_count(texts)
    if can_all_be_read(texts):
        return await service.results(question, texts)
    chunks = list(text_chunks(texts, "return"))
    readable = [text for chunk in chunks for text in chunk.texts]
    results = iter(await service.results(question, readable))
    return list(in_order(chunks, lambda ids, _: islice(results, len(ids))))


def _reply(
    service: Service, results: list[Result], offsets: Offsets = "code-points", masked: bool = False
) -> Json:
    answers = []
    for place, result in enumerate(results):
        answer = result.to_dict(offsets)
        answer["id"] = str(place)  # The result's own is its place in a batch.
        if masked and not result.error:
            answer["masked"] = result.masked()
        answers.append(answer)
    return {"model": service.fingerprint, "results": answers}


ROUTES = [
    Route("/v1/label", LabelRequest, Results, label, lambda _: {"texts": [EXAMPLE]}),
    Route("/v1/explain", ExplainRequest, Results, explain, lambda _: {"texts": [EXAMPLE]}),
]

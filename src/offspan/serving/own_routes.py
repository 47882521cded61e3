"""`/v1/label` and `/v1/explain`, which give what the Python API gives."""

from functools import partial
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from offspan.schema import FoundSpan, Offsets, Result, ScoredWord
from offspan.serving.batching import Question
from offspan.serving.gateway import Json, Route
from offspan.serving.limits import RefusedError
from offspan.serving.service import Service
from offspan.text.chunks import in_order, text_chunks
from offspan.text.limits import can_all_be_read


class LabelRequest(BaseModel):
    """Comments to label."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"texts": ["semma padam", "poda loosu"]}]},
    )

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
    decided_by: dict[str, str] = Field({}, description="The word list that decided a task, if any.")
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


def own_error(refusal: RefusedError) -> Json:
    """The body of a refusal."""
    return {"error": {"code": refusal.status, "message": str(refusal)}}


class OwnRoutes:
    """The routes that have every option of the Python API."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self.routes = [
            Route("/v1/label", LabelRequest, Results, self.label, own_error),
            Route("/v1/explain", ExplainRequest, Results, self.explain, own_error),
        ]

    async def label(self, request: LabelRequest) -> Json:
        """Give each comment's labels and their probabilities."""
        results = await self._results(Question(threshold=request.threshold), request.texts)
        return self._reply(results)

    async def explain(self, request: ExplainRequest) -> Json:
        """Give each comment's labels, and the spans behind them."""
        task = [request.task] if isinstance(request.task, str) else request.task
        question = Question(
            spans=True,
            threshold=request.threshold,
            method=request.method,
            all_spans=request.all_spans,
            words=request.words,
            decoder=request.decoder,
            recall_weight=request.recall_weight,
            fast=request.fast,
            task=None if task is None else tuple(sorted(set(task))),
        )
        results = await self._results(question, request.texts)
        build = partial(self._reply, results, request.offsets, request.masked)
        return await self._service.build_reply(results, build)

    async def _results(self, question: Question, texts: list[Any]) -> list[Result]:
        self._service.check_count(texts)
        if can_all_be_read(texts):
            return await self._service.results(question, texts)
        chunks = list(text_chunks(texts, "return"))
        readable = [text for chunk in chunks for text in chunk.texts]
        results = iter(await self._service.results(question, readable))
        return list(in_order(chunks, lambda ids, _: islice(results, len(ids))))

    def _reply(
        self, results: list[Result], offsets: Offsets = "code-points", masked: bool = False
    ) -> Json:
        answers = []
        for place, result in enumerate(results):
            answer = result.to_dict(offsets)
            answer["id"] = str(place)  # The result's own is its place in a batch.
            if masked and not result.error:
                answer["masked"] = result.masked()
            answers.append(answer)
        return {"model": self._service.fingerprint, "results": answers}

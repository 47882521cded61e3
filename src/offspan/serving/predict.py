"""`/predict`, as clients of Hugging Face's text-embeddings-inference call it."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Literal

from pydantic import BaseModel, Field, RootModel

from offspan.errors import require
from offspan.schema import Result, Task
from offspan.serving.batching import Question
from offspan.serving.service import EXAMPLE, Json, RefusedError, Route, Service

_KINDS = {429: "Overloaded", 500: "Backend"}


class PredictParameters(BaseModel):
    """What `huggingface_hub.InferenceClient` adds. It reads every reply as that of a batch."""

    top_k: int | None = Field(None, ge=1, description="Give only so many labels.")
    function_to_apply: Literal["softmax", "sigmoid"] | None = Field(None, description="Not used.")


class PredictRequest(BaseModel):
    """Comments to score. Each is read whole, whatever `truncate` says."""

    inputs: str | list[str] | list[list[str]] = Field(
        description='A comment, or a batch like [["one"], ["two"]].'
    )
    raw_scores: Literal[False] = Field(False, description="Scores are probabilities.")
    parameters: PredictParameters | None = None


class Prediction(BaseModel):
    """A label's probability. With several tasks, a task's probability of not being clean."""

    label: str
    score: float


class Predictions(RootModel[list[Prediction] | list[list[Prediction]]]):
    """The highest score comes first. A batch gets a list for each comment."""


async def predict(service: Service, request: PredictRequest) -> object:
    """Score comments, in the format of text-embeddings-inference."""
    given = [request.inputs] if isinstance(request.inputs, str) else request.inputs
    batch = [each for each in given if isinstance(each, list)]
    sequences = batch or [list(map(str, given))]
    require(
        all(len(sequence) == 1 for sequence in sequences),
        'Send "a comment", or a batch like [["one"], ["two"]]. Two strings in a list would be a '
        "pair, which this model cannot read.",
    )
    service.check_texts(texts := [text for (text,) in sequences])
    most = request.parameters.top_k if request.parameters else None
    ranked = [_ranked(r, service.tasks)[:most] for r in await service.results(Question(), texts)]
    return ranked if batch or request.parameters else ranked[0]


def _ranked(result: Result, tasks: Sequence[Task]) -> list[Json]:
    scores: dict[str, float] = {}
    for task in tasks:
        own = result.scores[task.name]
        if len(tasks) == 1:
            scores |= own
        elif task.clean:
            scores[task.name] = result.abuse(task)
        else:
            scores |= {f"{task.name}:{label}": score for label, score in own.items()}
    pairs = sorted(scores.items(), key=itemgetter(1), reverse=True)
    return [{"label": label, "score": score} for label, score in pairs]


def _error(refusal: RefusedError) -> Json:
    return {"error": str(refusal), "error_type": _KINDS.get(refusal.status, "Validation")}


ROUTES = [
    Route("/predict", PredictRequest, Predictions, predict, lambda _: {"inputs": EXAMPLE}, _error),
    Route("/", PredictRequest, Predictions, predict, None, _error),
]

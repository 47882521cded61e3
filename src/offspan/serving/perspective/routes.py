"""`comments:analyze` and `comments:suggestscore`."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from offspan.errors import excerpt, listing
from offspan.schema import Result, Task
from offspan.serving.attributes import CATEGORIES
from offspan.serving.batching import Question
from offspan.serving.feedback import append_feedback
from offspan.serving.gateway import Json, Route
from offspan.serving.limits import RefusedError
from offspan.serving.perspective.messages import (
    AnalyzeCommentRequest,
    AnalyzeCommentResponse,
    CommentRequest,
    SuggestCommentScoreRequest,
    SuggestCommentScoreResponse,
    perspective_error,
)
from offspan.serving.service import Service
from offspan.text.limits import text_problem

MAX_COMMENT_BYTES = 20_480
_UNDETERMINED = ["und"]  # BCP 47's code for a language that is not known
# Coral sends a moderator's decision under these names. Each says if a score of 1 means abusive.
_DECISIONS = {"DELETED": True, "APPROVED": False}
_ScoredSpan = tuple[int, int, float]


class PerspectiveRoutes:
    """Answers each attribute with the task that is mapped to it.

    Args:
        feedback: The file for suggested scores. Without one, they are refused.
    """

    def __init__(
        self, service: Service, attributes: Mapping[str, Task], feedback: Path | None
    ) -> None:
        self._service, self._feedback = service, feedback
        self._tasks = {name: task for name, task in attributes.items() if name not in CATEGORIES}
        self.routes = [
            Route(
                "/v1alpha1/comments:analyze",
                AnalyzeCommentRequest,
                AnalyzeCommentResponse,
                self.analyze,
                perspective_error,
            ),
            Route(
                "/v1alpha1/comments:suggestscore",
                SuggestCommentScoreRequest,
                SuggestCommentScoreResponse,
                self.suggestscore,
                perspective_error,
            ),
        ]

    async def analyze(self, request: AnalyzeCommentRequest) -> Json:
        """Score a comment, in the format of Perspective."""
        text, wanted = _text_of(request), request.requested_attributes
        if not wanted:
            raise RefusedError(400, "requestedAttributes is empty.", "NO_REQUESTED_ATTRIBUTES")
        drop = request.drop_unsupported_attributes
        tasks = {name: self._task(name) for name in wanted if name in self._tasks or not drop}
        names = tuple(sorted({task.name for task in tasks.values()}))
        with_spans = request.span_annotations and bool(names)
        question = Question(spans=True, task=names) if with_spans else Question()
        (result,) = await self._service.results(question, [text])
        # A word's score is no probability, so each span is scored as a comment of its own.
        parts = await self._service.label_parts([span.text for span in result.spans or ()])
        scores = {}
        for name, task in tasks.items():
            least = wanted[name].score_threshold
            if found := _scores(result.abuse(task), _scored_spans(result, parts, task), least):
                scores[name] = found
        languages = _languages(request) or _UNDETERMINED
        return _reply(request, attributeScores=scores, languages=languages)

    async def suggestscore(self, request: SuggestCommentScoreRequest) -> Json:
        """Store a moderator's decision in the feedback file, in the format of Perspective."""
        if self._feedback is None:
            raise RefusedError(403, "This service stores nothing. Start it with --feedback FILE.")
        text, verdicts = _text_of(request), self._verdicts(request)
        result = await self._service.label_uncounted(text)
        labels = {task.name: _likeliest(result, task, flag) for task, flag in verdicts.items()}
        await asyncio.to_thread(append_feedback, self._feedback, text, labels)
        return _reply(request, requestedLanguages=_languages(request))

    def _verdicts(self, request: SuggestCommentScoreRequest) -> dict[Task, bool]:
        """Whether the comment is abusive, for each task that the request is about."""
        if not request.attribute_scores:
            raise RefusedError(400, "attributeScores is empty.", "NO_REQUESTED_ATTRIBUTES")
        verdicts: dict[Task, bool] = {}
        for name, scores in request.attribute_scores.items():
            task = self._task("TOXICITY" if name in _DECISIONS else name)
            if scores.summary_score is None:
                raise RefusedError(400, f"{name} needs a summaryScore.")
            abusive = (scores.summary_score.value >= 0.5) == _DECISIONS.get(name, True)
            if verdicts.setdefault(task, abusive) != abusive:
                raise RefusedError(400, f"The scores disagree about the task {task.name}.")
        return verdicts

    def _task(self, attribute: str) -> Task:
        if attribute not in self._tasks:
            raise RefusedError(
                400,
                f"This model does not answer {excerpt(attribute)}. It answers: "
                f"{listing(self._tasks) or 'none'}. The flag --attributes maps names to its tasks.",
            )
        return self._tasks[attribute]


def _text_of(request: CommentRequest) -> str:
    text = request.comment.text
    if not text:
        raise RefusedError(400, "comment.text is empty.", "COMMENT_EMPTY")
    if len(text.encode(errors="replace")) > MAX_COMMENT_BYTES:
        message = f"comment.text has over {MAX_COMMENT_BYTES:,} bytes. Split it."
        raise RefusedError(400, message, "COMMENT_TOO_LONG")
    if problem := text_problem(text):
        raise RefusedError(400, f"comment.text {problem}")
    return text


def _scored_spans(result: Result, parts: list[Result], task: Task) -> list[_ScoredSpan]:
    """The task's spans, or else the whole text, because many programs read `spanScores[0]`."""
    spans = zip(result.to_dict("utf-16")["spans"], parts, strict=True) if parts else ()
    own = [(s["start"], s["end"], part.abuse(task)) for s, part in spans if s["task"] == task.name]
    return own or [(0, len(result.text.encode("utf-16-le")) // 2, result.abuse(task))]


def _scores(summary: float, spans: list[_ScoredSpan], least: float) -> Json | None:
    """An attribute's scores, or `None` if all are below the threshold."""
    kept = [
        {"begin": b, "end": e, "score": _score(value)} for b, e, value in spans if value >= least
    ]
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

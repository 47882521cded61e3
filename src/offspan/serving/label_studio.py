"""Label Studio's ML backend: predictions for its tasks, and its annotations as feedback.

Each call brings the project's labelling config, so any worker can answer it and nothing is kept.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pydantic import AliasPath, BaseModel, Field

from offspan.errors import OffspanError, excerpt, listing, require, warn
from offspan.output.label_studio import certainty
from offspan.reading.labels import is_usually_clean
from offspan.schema import Result, Task
from offspan.serving.batching import Question
from offspan.serving.feedback import Decision, MarkedSpan, store
from offspan.serving.service import Json, RefusedError, Route, Service, own_error
from offspan.text.limits import text_problem

HEALTH = "/label-studio/health"
_ROOM = 32  # Label Studio sends all the tasks of a project in one request.
_MOST_CONFIG_CHARACTERS = 100_000
# `ANNOTATIONS_CREATED` is left out: it tells of imports, and of predictions that were copied.
_DECISIONS = ("ANNOTATION_CREATED", "ANNOTATION_UPDATED")


def _at(*path: str, default: Any = None) -> Any:
    """A field that lies deeper in the JSON. Other events and other tags have other shapes."""
    return Field(default, validation_alias=AliasPath(*path))


class _Setup(BaseModel):
    label_config: str = Field(alias="schema")


class _Item(BaseModel):
    data: Json = {}  # of a task of Label Studio's, which is one comment


class _Predict(BaseModel):
    label_config: str
    tasks: list[_Item]


class _Region(BaseModel):
    from_name: str = ""
    choices: list[str] = _at("value", "choices", default=[])
    labels: list[str] = _at("value", "labels", default=[])
    start: int | str = _at("value", "start", default=0)  # a string in other kinds of text
    end: int | str = _at("value", "end", default=0)


class _Event(BaseModel):
    action: str
    label_config: str | None = _at("project", "label_config")
    id: int | None = _at("task", "id")
    data: Json | None = _at("task", "data")
    regions: list[_Region] | None = _at("annotation", "result")
    author: int | None = _at("annotation", "completed_by")
    was_cancelled: bool = _at("annotation", "was_cancelled", default=False)


@dataclass(frozen=True)
class _Form:
    """Where a labelling config has the comment, and each task's label and spans.

    Attributes:
        choices: For each task, its `Choices` tag's name and the choice for each of its labels.
        marks: For each task, its `Labels` tag's name and the label that marks its words.
    """

    text_tag: str
    field: str
    choices: Mapping[Task, tuple[str, Mapping[str, str]]]
    marks: Mapping[Task, tuple[str, str]]

    def text(self, data: Json) -> str | None:
        """The comment of a task, if it has one that a model can read."""
        text = data.get(self.field, data.get("$undefined$"))  # as in an imported .txt
        return text if isinstance(text, str) and not text_problem(text) else None


async def setup(service: Service, request: _Setup) -> Json:
    """Check that a project's config suits the model, and give the model's version."""
    _read_form(request.label_config, service.tasks)
    return {"model_version": service.fingerprint}


async def predict(service: Service, request: _Predict) -> Json:
    """Give each task's labels and spans, and a score that is low where the model is unsure."""
    form, most = _read_form(request.label_config, service.tasks), _ROOM * service.limits.max_texts
    if len(request.tasks) > most:
        raise RefusedError(413, f"Retrieve predictions for at most {most:,} tasks at a time.")
    texts = [form.text(item.data) for item in request.tasks]
    readable, marked = [text for text in texts if text is not None], [t.name for t in form.marks]
    require(bool(readable), f"No task has a comment under {excerpt(form.field)}.")
    question = Question(bool(marked), method=service.quick_method, task=tuple(marked))
    results = await service.results(question, readable, is_new=False)

    def reply() -> Json:
        found = map(partial(_prediction, form), results)
        predictions = [{"result": []} if text is None else next(found) for text in texts]
        return {"results": [each | {"model_version": service.fingerprint} for each in predictions]}

    return await service.build_reply(results, reply)


async def webhook(service: Service, event: _Event) -> Json:
    """Store a new or changed annotation as its author's decision. Other events are ignored."""
    if event.action not in _DECISIONS:
        return {}
    require(event.data is not None, "The event has no task. Let the webhook send payloads.")
    form = _read_form(event.label_config or "", service.tasks)
    regions, text = event.regions or [], form.text(event.data or {})
    labels: dict[str, str] = {}
    spans: dict[str, list[MarkedSpan]] = {}
    for task, (tag, names) in form.choices.items():
        chosen = {name for r in regions if r.from_name == tag for name in r.choices}
        if len(found := [label for label, name in names.items() if name in chosen]) == 1:
            labels[task.name] = found[0]
    for task, (tag, name) in form.marks.items():
        marked = [r for r in regions if r.from_name == tag and name in r.labels]
        if labels.get(task.name) in task.clean or not (marked or task in form.choices):
            spans[task.name] = []  # People change the label, and leave the model's marks standing.
        elif marked:
            spans[task.name] = [MarkedSpan(start=int(v.start), end=int(v.end)) for v in marked]
    if event.was_cancelled or not (text and (labels or spans)):
        return {}
    author = event.author and f"label-studio-{event.author}"
    decision = Decision(text=text, labels=labels, spans=spans, moderator=author, id=event.id)
    return await store(service, decision)


def _prediction(form: _Form, result: Result) -> Json:
    answers: list[tuple[str, str, Json]] = [
        (tag, "choices", {"choices": [names[result.labels[task.name]]]})
        for task, (tag, names) in form.choices.items()
    ]
    answers += [
        (tag, "labels", {"start": s.start, "end": s.end, "text": s.text, "labels": [name]})
        for task, (tag, name) in form.marks.items()
        for s in result.spans or ()
        if s.task == task.name
    ]
    tasks = [task.name for task in (*form.choices, *form.marks)]
    regions = [
        {"id": f"r{n}", "from_name": tag, "to_name": form.text_tag, "type": kind, "value": value}
        for n, (tag, kind, value) in enumerate(answers)
    ]
    return {"score": certainty(result, tasks), "result": regions}


def _read_form(config: str, tasks: Sequence[Task]) -> _Form:
    require(
        len(config) <= _MOST_CONFIG_CHARACTERS and "<!DOCTYPE" not in config,
        f"A labelling config may have {_MOST_CONFIG_CHARACTERS:,} characters, and no DOCTYPE.",
    )
    try:
        view = ElementTree.fromstring(config)
    except (ElementTree.ParseError, ValueError) as error:
        raise OffspanError(f"The labelling config is not XML: {error}.") from None
    for text in view.iter("Text"):
        name, field = text.get("name", ""), text.get("value", "")
        own = [tag for tag in view.iter() if tag.get("toName") == name]
        questions = [tag for tag in own if tag.tag == "Choices" and tag.get("perRegion") != "true"]
        markers = [
            (tag, label) for tag in own if tag.tag == "Labels" for label in tag.iter("Label")
        ]
        is_only = len(tasks) == 1
        choices = {t: found for t in tasks if (found := _choices(t, questions, is_only))}
        marks = {t: mark for t in tasks if t.clean and (mark := _marker(t, markers, is_only))}
        # A project that asks something else would turn each unmarked comment into a clean one.
        if field.startswith("$") and (choices or (marks and not questions)):
            return _Form(name, field[1:], choices, marks)
    raise OffspanError(
        "The labelling config has no Text with Choices or Labels for "
        f"{listing(task.name for task in tasks)}. Name the tag after its task, and give each "
        f'Choice its label, as in predicted_values="{tasks[0].labels[0]}".'
    )


def _choices(
    task: Task, tags: Sequence[Element], is_only: bool
) -> tuple[str, dict[str, str]] | None:
    """The tag that asks a task's question, and its choice for each label."""
    named = [tag for tag in tags if _means(tag, [task.name])]
    for tag in named or (tags if is_only else ()):
        options = list(tag.iter("Choice"))
        found = {x: _stored(each) for x in task.labels for each in options if _means(each, [x])}
        is_binary = len(options) == len(task.labels) == 2 and len(task.clean) == 1
        if len(found) < 2 and is_binary and (named or len(tags) == 1):
            for clean, other in (options, options[::-1]):
                # `Abusive` and `OK` leave no doubt, but `Yes` and `No` may answer any question.
                means_abuse = named or is_usually_clean(f"not {other.get('value')}")
                if means_abuse and is_usually_clean(clean.get("value", "")):
                    found = {x: _stored(other if task.flags(x) else clean) for x in task.labels}
        if len(found) == len(task.labels):
            return tag.get("name", ""), found
    return None


def _marker(
    task: Task, markers: Sequence[tuple[Element, Element]], is_only: bool
) -> tuple[str, str] | None:
    """The tag and the label that mark a task's words."""
    names = [task.name, *filter(task.flags, task.labels * is_only)]
    for tag, label in markers:
        if _means(label, names) or (is_only and len(markers) == 1):
            return tag.get("name", ""), _stored(label)
    return None


def _means(tag: Element, names: Iterable[str]) -> bool:
    """Whether a tag has one of these names. Label Studio's own backends read `predicted_values`."""
    own = [tag.get(key, "") for key in ("name", "value", "alias")]
    own = listed.split(",") if (listed := tag.get("predicted_values")) else own
    return not set(map(_folded, filter(None, own))).isdisjoint(map(_folded, names))


def _folded(name: str) -> str:
    return re.sub(r"(?<=\w)[-_ ]+", "", name.strip().casefold())


def _stored(option: Element) -> str:
    return option.get("alias") or option.get("value", "")


def _error(refusal: RefusedError) -> Json:
    # Label Studio shows only a refusal's status, and of a webhook's not even that.
    warn(f"A call from Label Studio was refused: {refusal}")
    return own_error(refusal)


ROUTES = [
    Route("/label-studio/setup", _Setup, None, setup, None, _error),
    Route("/label-studio/predict", _Predict, None, predict, None, _error, _ROOM),
    Route("/label-studio/webhook", _Event, None, webhook, None, _error, _ROOM),
]

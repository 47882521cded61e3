"""Which of a model's tasks answer each of Perspective's attributes and OpenAI's categories."""

import re
from collections.abc import Mapping, Sequence

from offspan.errors import as_names, excerpt, listing, require
from offspan.schema import Task

AttributeNames = Mapping[str, str | Sequence[str]]
"""Under each name, the task that answers it, or several of which the highest does."""
CATEGORIES = (
    "harassment",
    "harassment/threatening",
    "hate",
    "hate/threatening",
    "illicit",
    "illicit/violent",
    "self-harm",
    "self-harm/instructions",
    "self-harm/intent",
    "sexual",
    "sexual/minors",
    "violence",
    "violence/graphic",
)
# The labels of Jigsaw's corpora, whose spelling changed from one to the next.
_ATTRIBUTE_OF_LABEL = {
    "toxic": "TOXICITY",
    "toxicity": "TOXICITY",
    "severe_toxic": "SEVERE_TOXICITY",
    "severe_toxicity": "SEVERE_TOXICITY",
    "identity_hate": "IDENTITY_ATTACK",
    "identity_attack": "IDENTITY_ATTACK",
    "insult": "INSULT",
    "obscene": "PROFANITY",
    "threat": "THREAT",
    "sexual_explicit": "SEXUALLY_EXPLICIT",
}
_CATEGORY_OF_ATTRIBUTE = {
    "TOXICITY": "harassment",
    "IDENTITY_ATTACK": "hate",
    "THREAT": "harassment/threatening",
    "SEXUALLY_EXPLICIT": "sexual",
}
_ATTRIBUTE = re.compile("[A-Z][A-Z0-9_]*")
USUAL_ATTRIBUTES = frozenset({*_ATTRIBUTE_OF_LABEL.values(), "FLIRTATION", "OBSCENE", "SPAM"})


def map_attributes(
    tasks: Sequence[Task], given: AttributeNames | None
) -> dict[str, tuple[Task, ...]]:
    """The tasks under each name that the model can answer. `given` adds to the usual names.

    Example:
        map_attributes(model.tasks, {"TOXICITY": ["aggression", "gender"]})
    """
    scored = {task.name: task for task in tasks if task.clean}
    given = {} if given is None else given
    require(isinstance(given, Mapping), "attributes must look like {'TOXICITY': 'offensive'}.")
    names = {"TOXICITY": [*scored]} if len(scored) == 1 else {}
    names |= {usual: [t] for t in scored if (usual := _ATTRIBUTE_OF_LABEL.get(t.lower()))}
    for name, listed in given.items():
        require(
            isinstance(name, str) and (name in CATEGORIES or bool(_ATTRIBUTE.fullmatch(name))),
            f"{excerpt(str(name))} is neither an attribute in capitals, such as TOXICITY, nor one "
            f"of OpenAI's categories: {', '.join(CATEGORIES)}.",
        )
        names[name] = as_names(name, listed)
        for task in names[name] or [""]:
            require(
                task in scored,
                f"{name} is mapped to {excerpt(task)}, which is not a task of this model with a "
                f"clean label. Those tasks are: {listing(scored) or 'none'}.",
            )
    implied = {new: names[old] for old, new in _CATEGORY_OF_ATTRIBUTE.items() if old in names}
    return {name: tuple(scored[t] for t in own) for name, own in (names | implied | names).items()}


def task_names(attributes: Mapping[str, Sequence[Task]]) -> AttributeNames:
    """What `map_attributes` gave, in the form that it takes."""
    names = {name: [task.name for task in tasks] for name, tasks in attributes.items()}
    return {name: own if len(own) > 1 else own[0] for name, own in names.items()}

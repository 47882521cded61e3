"""Which of a model's tasks answers each of Perspective's attributes and OpenAI's categories."""

import re
from collections.abc import Mapping, Sequence

from offspan.errors import excerpt, listing, require
from offspan.schema import Task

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


def map_attributes(tasks: Sequence[Task], given: Mapping[str, str] | None) -> dict[str, Task]:
    """The task under each name that the model can answer. `given` adds to the usual names."""
    scored = {task.name: task for task in tasks if task.clean}
    given = {} if given is None else given
    require(isinstance(given, Mapping), "attributes must look like {'TOXICITY': 'offensive'}.")
    for name, task in given.items():
        require(
            isinstance(name, str) and (name in CATEGORIES or bool(_ATTRIBUTE.fullmatch(name))),
            f"{excerpt(str(name))} is neither an attribute in capitals, such as TOXICITY, nor one "
            f"of OpenAI's categories: {', '.join(CATEGORIES)}.",
        )
        require(
            isinstance(task, str) and task in scored,
            f"{name} is mapped to {excerpt(str(task))}, which is not a task of this model with a "
            f"clean label. Those tasks are: {listing(scored) or 'none'}.",
        )
    names = {"TOXICITY": next(iter(scored))} if len(scored) == 1 else {}
    names |= {_ATTRIBUTE_OF_LABEL[t.lower()]: t for t in scored if t.lower() in _ATTRIBUTE_OF_LABEL}
    names |= given
    implied = {new: names[old] for old, new in _CATEGORY_OF_ATTRIBUTE.items() if old in names}
    return {name: scored[task] for name, task in (names | implied | names).items()}

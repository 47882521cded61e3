"""What a model folder records of where it came from, and the README.md that says so."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from offspan.errors import require
from offspan.schema import Task

CARD_FILE = "README.md"
Scores = Mapping[str, Mapping[str, Mapping[str, float]]]
"""Under each table's title, each system's value for each measure."""

_NON_COMMERCIAL = "CC BY-NC-SA 4.0"
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_ANSWERS = {True: "Yes", False: "No", None: "Not stated"}
_KINDS = {
    "ngrams": "a light model on character n-grams, which needs no torch",
    "torch": "a fine-tuned encoder",
    "onnx": "an encoder that was exported to ONNX, which needs no torch",
    "transformers": "a copy of a Hugging Face classifier, whose own terms still apply",
}
_USE = """```python
import offspan

model = offspan.load("owner/name")  # this model's name, or its folder
print(model.label("a comment")[0].labels)
```"""
_LIMITS = (
    "It reads one comment at a time, without the conversation around it. It can miss sarcasm and "
    "veiled threats, and can flag quoted abuse, dialects and words that only name a group.",
    "Its scores hold for comments like those that it was trained on, and are often much lower on "
    "another platform. Run `offspan audit` on your own comments before you rely on it, and let "
    "people decide what matters.",
)
_LIMIT_OF_NGRAMS = (
    "It knows words, not meaning. It misses much abuse that has no rude word, even plain threats "
    "and hate speech, and flags rude words that are negated or friendly."
)


@dataclass(frozen=True)
class Credit:
    """Data that a model was trained or scored on. It names no file, and quotes no comment.

    Attributes:
        model_labelled: Whether a model wrote its labels, or `None` if nobody has said.
    """

    title: str
    credit: str
    licence: str
    model_labelled: bool | None = False


@dataclass(frozen=True)
class ModelCard:
    """What a fit knew about its model. It is empty for a folder from before format 4.

    Attributes:
        scripts: Those that the model has learnt. If there are none, they are not known.
        training: A sentence on which labels it has seen.
        scores: Those of the validation whose weights were kept, beside the baselines.
    """

    scripts: tuple[str, ...] = ()
    sources: tuple[Credit, ...] = ()
    training: str = ""
    scores: Scores = field(default_factory=dict, hash=False)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "ModelCard":
        """The card that `asdict` gave, or the empty one from an empty mapping."""
        scripts, sources = stored.get("scripts", []), stored.get("sources", [])
        require(isinstance(scripts, list), "Its scripts must be a list")
        credits = tuple(Credit(**each) for each in sources)
        card = cls(tuple(scripts), credits, stored.get("training", ""), stored.get("scores", {}))
        card.markdown([], "")  # A value of the wrong type fails now, and not at the next save.
        return card

    def markdown(self, tasks: Sequence[Task], backend: str, changes: Sequence[str] = ()) -> str:
        """The text of README.md, in the format of the Hugging Face Hub.

        Args:
            backend: The name of what runs the model.
            changes: What was done to the model after its fit.
        """
        tags = ["offspan", "abusive-language", "toxic-spans"]
        tags += ["model-labelled"] * any(source.model_labelled for source in self.sources)
        header = [
            "library_name: offspan",
            "pipeline_tag: text-classification",
            f"tags: [{', '.join(tags)}]",
            *["license: cc-by-nc-sa-4.0"] * self._is_non_commercial(),
        ]
        limits = [self._scripts(), *[_LIMIT_OF_NGRAMS] * (backend == "ngrams"), *_LIMITS]
        blocks = [
            "\n".join(["---", *header, "---"]),
            "# An offspan model",
            f"This is {_KINDS.get(backend, 'a model')}. "
            "It labels comments, and marks the words that make them abusive.",
            _USE,
            "## Tasks",
            _table(["Task", "Labels", "Clean labels", "Threshold"], map(_task_row, tasks)),
            *self._data(),
            *self._scores(changes),
            "## Limits",
            "\n".join(f"- {limit}" for limit in limits),
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def _is_non_commercial(self) -> bool:
        return any(_NON_COMMERCIAL in source.licence for source in self.sources)

    def _data(self) -> Iterator[str]:
        yield "## Data"
        if not self.sources:
            yield "This folder does not record what its model was trained on, or on which terms."
            return
        yield _plain(self.training)
        rows = (
            [each.title, each.credit, each.licence, _ANSWERS[each.model_labelled]]
            for each in self.sources
        )
        yield _table(["Trained or scored on", "Credit", "Licence", "Model-labelled"], rows)
        if self._is_non_commercial():
            yield (
                f"**For non-commercial use only.** Some of its data is under {_NON_COMMERCIAL}. "
                "Keep those terms, and this credit, with any model that you make from this one."
            )

    def _scores(self, changes: Sequence[str]) -> Iterator[str]:
        yield "## Scores"
        yield (
            "These were measured when the fit ended, on the validation comments, which also chose "
            "its weights and thresholds. A test set gives fairer scores."
            if self.scores
            else "This folder has none from held-out comments. `offspan audit` measures them."
        )
        for title, systems in self.scores.items():
            measures = dict.fromkeys(measure for own in systems.values() for measure in own)
            rows = (
                [name, *(f"{own[name]:.3f}" if name in own else "" for own in systems.values())]
                for name in measures
            )
            yield _table([title, *systems], rows)
        if changes:
            yield f"Since its fit, the model has gained {', '.join(changes)}."

    def _scripts(self) -> str:
        if not self.scripts:
            return "This folder does not record which scripts its model has learnt."
        return (
            f"It has learnt abuse in these scripts: {_plain(', '.join(self.scripts))}. A comment "
            "that is mostly in another gets `unknown_script`, and its label means little. Another "
            "language in one of these scripts gets no such mark."
        )


def _task_row(task: Task) -> list[str]:
    threshold = "The likeliest label" if task.threshold is None else f"{task.threshold:.4g}"
    return [task.name, ", ".join(task.labels), ", ".join(task.clean), threshold]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(_plain, cells))} |" for cells in lines)


def _plain(text: str) -> str:
    """A user's task or label on one line, where it cannot be Markdown or HTML."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))

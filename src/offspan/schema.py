"""The records that every layer shares: what goes in, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Literal

from offspan.errors import OffspanError, require, require_number, require_one_of

ListName = Literal["always_flag", "never_flag"]
Decider = Literal["correction", ListName]
Offsets = Literal["code-points", "utf-16"]
FOUND_SPANS: Mapping[Offsets, str] = {"code-points": "found_spans", "utf-16": "found_spans_utf16"}
"""The column of a model's spans in a table, by what its offsets count."""


@dataclass(frozen=True, order=True)
class Span:
    """A range of code points, `end` excluded."""

    start: int
    end: int


@dataclass(frozen=True)
class Task:
    """One question asked of a comment.

    Attributes:
        name: The task's key in labels, scores and spans.
        labels: The possible answers, in the order of the model's outputs.
        clean: The labels that mean "nothing to mark". A task with none gets no spans.
        threshold: The probability of not being clean at which a comment is flagged.
            `None` takes the likeliest label.
    """

    name: str
    labels: tuple[str, ...]
    clean: tuple[str, ...] = ()
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None:
            require_number("The threshold", self.threshold, 0, 1)
            object.__setattr__(self, "threshold", float(self.threshold))  # NumPy's are not JSON

    def flags(self, label: str | None) -> bool:
        """Whether a comment with this label has something to mark. A missing one does not say."""
        return bool(self.clean) and label is not None and label not in self.clean

    @property
    def flagging(self) -> list[bool]:
        """For each label, whether it flags a comment."""
        return [self.flags(label) for label in self.labels]

    def abuse(self, probabilities: Sequence[float]) -> float:
        """The probability of not being clean, given one probability for each label."""
        pairs = zip(self.labels, probabilities, strict=True)
        return sum(probability for label, probability in pairs if self.flags(label))

    def decide(self, probabilities: Sequence[float], flagged: bool | None = None) -> str:
        """The likeliest label that is `flagged`, or is not. By default the threshold says which."""
        if flagged is None and self.threshold is not None and self.clean:
            flagged = self.abuse(probabilities) >= self.threshold
        candidates = dict(zip(self.labels, probabilities, strict=True))
        if flagged is not None:
            candidates = {name: p for name, p in candidates.items() if self.flags(name) == flagged}
        return max(candidates, key=candidates.__getitem__)


@dataclass(frozen=True, slots=True)
class Comment:
    """A text as given, with what is known about it.

    Attributes:
        labels: The label of each task. A task that is absent has no label.
        spans: The gold spans of each task. An absent task was not annotated; an empty tuple
            means "no span". Spans are kept as published, so they may end past the text.
        weight: How much it counts in training, where an ordinary row counts 1.
        source: The name of the source that it was read from, in a fit that has several.
    """

    id: str
    text: str
    labels: Mapping[str, str] = field(default_factory=dict)
    spans: Mapping[str, tuple[Span, ...]] = field(default_factory=dict)
    weight: float = 1.0
    source: str = ""


@dataclass(frozen=True, slots=True)
class Correction(Comment):
    """A moderator's decision about a text.

    Attributes:
        moderator: Who decided, or an empty string if that is not known.
        changed: Whether it differs from the answer that the moderator was shown, if that is known.
    """

    moderator: str = ""
    changed: bool | None = None


@dataclass(frozen=True)
class InputRow:
    """A row of a file that is to be labelled.

    Attributes:
        cells: All of its columns, for an output that keeps them.
        error: Why it cannot be labelled, with the file, the row and the fix.
        record: The row's own object, with its nesting and types, where the input is JSON.
    """

    id: str
    text: str
    cells: Mapping[str, str] = field(default_factory=dict)
    error: str | None = None
    record: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class FoundSpan:
    """A predicted span. `text` is the comment's `text[start:end]`."""

    task: str
    start: int
    end: int
    text: str
    score: float


@dataclass(frozen=True)
class ScoredWord:
    """A word of the comment, with its score for each task."""

    start: int
    end: int
    scores: Mapping[str, float]


@dataclass(frozen=True)
class Result:
    """What a model says about one comment. `spans` and `words` are `None` unless asked for.

    Attributes:
        error: Why the text could not be read. Such a result has no labels and no scores.
        decided_by: For each task whose label the model did not decide, what did: `correction`,
            or the name of a word list. `None` if the model decided them all.
        unknown_script: Whether most of the text is in a script that the model has not learnt, so
            that a clean label means little. A folder from before format 4 never says so.
    """

    id: str
    text: str
    labels: Mapping[str, str]
    scores: Mapping[str, Mapping[str, float]]
    spans: list[FoundSpan] | None = None
    words: list[ScoredWord] | None = None
    error: str | None = None
    decided_by: Mapping[str, Decider] | None = None
    unknown_script: bool = False

    def to_dict(self, offsets: Offsets = "code-points") -> dict[str, Any]:
        """The object that stands on one line of JSON Lines output.

        Args:
            offsets: `utf-16` counts as JavaScript and Java do, where an emoji takes two units.
        """
        require_one_of("offsets", offsets, FOUND_SPANS)
        if self.error:
            return {"id": self.id, "error": self.error}
        # `dataclasses.asdict` would take longer than a light model needs to label the comment.
        fields: dict[str, Any] = {
            "id": self.id,
            "text": self.text,
            "labels": dict(self.labels),
            "scores": {task: dict(scores) for task, scores in self.scores.items()},
        }
        if self.decided_by:
            fields["decided_by"] = dict(self.decided_by)
        if self.unknown_script:
            fields["unknown_script"] = True
        if self.spans is not None:
            fields["spans"] = [
                {"task": s.task, "start": s.start, "end": s.end, "text": s.text, "score": s.score}
                for s in self.spans
            ]
        if self.words is not None:
            fields["words"] = [
                {"start": word.start, "end": word.end, "scores": dict(word.scores)}
                for word in self.words
            ]
        if offsets == "utf-16":
            units = [0, *accumulate(1 + (character > "\uffff") for character in self.text)]
            for part in (*fields.get("spans", ()), *fields.get("words", ())):
                part.update(start=units[part["start"]], end=units[part["end"]])
            fields["offsets"] = offsets
        return fields

    def masked(self, mask: str = "*") -> str:
        """The text, with `mask` in place of each character of its spans but for white space."""
        require(isinstance(mask, str), "The mask must be a string, such as '*'.")
        if self.spans is None:
            raise OffspanError(self.error or "This result has no spans. Use explain, not label.")
        hidden = {offset for span in self.spans for offset in range(span.start, span.end)}
        return "".join(
            mask if offset in hidden and not character.isspace() else character
            for offset, character in enumerate(self.text)
        )

    def abuse(self, task: Task) -> float:
        """The probability of not being clean, or else of the label, if no label is clean."""
        scores = self.scores[task.name]
        if task.clean:
            return task.abuse([scores[label] for label in task.labels])
        return scores[self.labels[task.name]]

    def spans_of(self, task: str) -> tuple[Span, ...]:
        """The offsets that were marked for one task."""
        return tuple(Span(span.start, span.end) for span in self.spans or () if span.task == task)


Outcome = tuple[InputRow, Result | None]
"""A row with its result, which is `None` where the row has an error."""


OFFENSIVE = Task("offensive", ("NOT", "OFF"), clean=("NOT",))
"""The task of a file that has spans and no labels, and of the Tamil corpora."""

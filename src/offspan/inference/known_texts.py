"""The texts that a model knows by their hashes: those that were corrected, and those it trained on.

Texts that differ only in letter case, spacing or Unicode composition have the same hash.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offspan.errors import require, require_number
from offspan.explain.protocols import Floats
from offspan.schema import Comment, FoundSpan, Result, Span, Task
from offspan.text.fingerprints import placed_spans, portable_spans, text_hash
from offspan.text.limits import MAX_COMMENT_CHARACTERS

_CERTAIN = 1.0
_PAST_ANY_TEXT = 8 * MAX_COMMENT_CHARACTERS  # Decomposing makes a text longer, but not this much.


@dataclass(frozen=True)
class Decision:
    """What moderators say about one text for one task. They may give a label, spans or both.

    Attributes:
        spans: In the offsets of `portable_spans`.
    """

    label: str | None
    spans: tuple[Span, ...] = ()

    def scores(self, task: Task, probabilities: Sequence[float]) -> dict[str, float]:
        """1 for the label, and 0 for others. The model chooses among labels that spans imply."""
        chosen = self.label or task.decide(probabilities, flagged=bool(self.spans))
        return {label: _CERTAIN * (label == chosen) for label in task.labels}


@dataclass(frozen=True)
class CorrectionTable:
    """The decisions for each task, under their text's hash. They overrule lists and weights."""

    decisions: Mapping[str, Mapping[str, Decision]] = field(default_factory=dict)

    @classmethod
    def of(cls, corrections: Iterable[Comment]) -> "CorrectionTable":
        """The table of some corrections, which have different texts."""
        return cls(
            {
                text_hash(c.text).hex(): {
                    task: Decision(
                        c.labels.get(task), portable_spans(c.spans.get(task, ()), c.text)
                    )
                    for task in sorted({*c.labels, *c.spans})
                }
                for c in corrections
            }
        )

    def probabilities(
        self, texts: Sequence[str], found: dict[str, Floats], tasks: Sequence[Task]
    ) -> dict[str, Floats]:
        """Each task's (texts, labels) probabilities, changed in place for the corrected texts."""
        for row, decisions in self._find(texts).items():
            for task in (task for task in tasks if task.name in decisions):
                scores = decisions[task.name].scores(task, found[task.name][row].tolist())
                found[task.name][row] = list(scores.values())
        return found

    def results(
        self,
        texts: Sequence[str],
        found: Iterator[Result],
        tasks: Sequence[Task],
        explained: Sequence[Task] = (),
        all_spans: bool = False,
        with_all_spans: Callable[[Result], Result] = lambda result: result,
    ) -> Iterator[Result]:
        """The texts' results, with the corrected labels and spans.

        A text that is corrected as clean has no spans, unless `all_spans` asks for them. An abusive
        one has the moderator's spans, or else the model's.

        Args:
            explained: The tasks that get spans.
            with_all_spans: Explains a result's text again, whatever its label.
        """
        if not (corrected := self._find(texts)):
            return found

        def decided(result: Result, decisions: Mapping[str, Decision]) -> Result:
            labels, scores = dict(result.labels), dict(result.scores)
            for task in (task for task in tasks if task.name in decisions):
                own = decisions[task.name].scores(task, list(scores[task.name].values()))
                labels[task.name], scores[task.name] = max(own, key=own.__getitem__), own
            spans = result.spans and [span for span in result.spans if span.task not in decisions]
            for task in (task for task in explained if task.name in decisions):
                spans = [*(spans or ()), *spans_of(result, task, labels, decisions[task.name])]
            decided_by = {**(result.decided_by or {})}
            decided_by.update(dict.fromkeys(decisions, "correction"))
            return replace(result, labels=labels, scores=scores, spans=spans, decided_by=decided_by)

        def spans_of(
            result: Result, task: Task, labels: Mapping[str, str], decision: Decision
        ) -> list[FoundSpan]:
            if not (all_spans or task.flags(labels[task.name])):
                return []
            if marked := placed_spans(decision.spans, text := result.text):
                return [
                    FoundSpan(task.name, s.start, s.end, text[s.start : s.end], _CERTAIN)
                    for s in marked
                ]
            if not (all_spans or task.flags(result.labels[task.name])):
                result = with_all_spans(result)
            return [span for span in result.spans or () if span.task == task.name]

        return (decided(r, corrected[n]) if n in corrected else r for n, r in enumerate(found))

    def to_dict(self) -> dict[str, Any]:
        return {
            key: {
                task: [each.label, *([span.start, span.end] for span in each.spans)]
                for task, each in decisions.items()
            }
            for key, decisions in sorted(self.decisions.items())
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], tasks: Sequence[Task]) -> "CorrectionTable":
        by_name = {task.name: task for task in tasks}

        def decision(task: Task, label: str | None, *spans: Sequence[int]) -> Decision:
            fits = bool(task.clean) if label is None else label in task.labels
            require(fits, "Its corrections do not fit its tasks")
            for offset in (offset for span in spans for offset in span):
                require_number("A correction's offset", offset, 0, _PAST_ANY_TEXT, whole=True)
            return Decision(label, tuple(Span(*span) for span in spans))

        return cls(
            {
                key: {task: decision(by_name[task], *each) for task, each in decisions.items()}
                for key, decisions in stored.items()
            }
        )

    def _find(self, texts: Sequence[str]) -> dict[int, Mapping[str, Decision]]:
        keys = (text_hash(text).hex() for text in texts) if self.decisions else ()
        return {row: self.decisions[key] for row, key in enumerate(keys) if key in self.decisions}


@dataclass(frozen=True, eq=False)
class TrainingTexts:
    """32 bits of each training text's hash, in order. 200,000 texts take 0.4 MB when saved.

    With that many, one new text in 20,000 is mistaken for a training text.
    """

    hashes: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))

    @classmethod
    def of(cls, texts: Iterable[str]) -> "TrainingTexts":
        return cls(np.unique(_short_hashes(texts)))

    def __len__(self) -> int:
        return len(self.hashes)

    def __or__(self, other: "TrainingTexts") -> "TrainingTexts":
        return TrainingTexts(np.union1d(self.hashes, other.hashes))

    def holds(self, texts: Iterable[str]) -> NDArray[np.bool_]:
        """For each text, whether it is among these."""
        return np.isin(_short_hashes(texts), self.hashes)

    def to_bytes(self) -> bytes:
        """The gaps between the hashes. Their high bytes, mostly 0, stand together and compress."""
        gaps = np.diff(self.hashes, prepend=0).astype("<u4")
        return zlib.compress(gaps.view(np.uint8).reshape(-1, 4).T.tobytes())

    @classmethod
    def from_bytes(cls, stored: bytes) -> "TrainingTexts":
        try:
            planes = np.frombuffer(zlib.decompress(stored), np.uint8).reshape(4, -1)
        except zlib.error as error:
            raise ValueError("its hashes of training texts cannot be read") from error
        return cls(planes.T.copy().view("<u4").ravel().cumsum(dtype=np.uint32))


def _short_hashes(texts: Iterable[str]) -> NDArray[np.uint32]:
    return np.frombuffer(b"".join(text_hash(text)[:4] for text in texts), "<u4")

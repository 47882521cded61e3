"""What a user says about their files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offspan.corpora.columns import Layout
from offspan.corpora.labels import LabelRules

FLAGS = "--data."


@dataclass(frozen=True)
class OwnFiles:
    """A user's files, and how to read and divide them.

    Attributes:
        labels: The files of labels for `train`, `val` and `test`. Any may be absent.
        spans: The files of spans, in the same way.
        span_task: The task that the spans belong to, where several could have them.
        held_out: The share of the comments for validation, and for the test, if it has no file.
        seed: Decides which comments those are.
        corrections: The files whose rows always train.
    """

    labels: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    spans: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    layout: Layout = field(default_factory=lambda: Layout(flags=FLAGS))
    rules: LabelRules = field(default_factory=lambda: LabelRules(flags=FLAGS))
    span_task: str | None = None
    held_out: float = 0.1
    seed: int = 0
    corrections: Sequence[Path] = ()

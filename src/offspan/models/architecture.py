"""The settings from which a classifier is built again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from offspan.backends.encoder import checked_token_head
from offspan.errors import require_number
from offspan.explain.protocols import LearnsFrom
from offspan.explain.token_scores import SPAN_CERTAINTY
from offspan.schema import Task
from offspan.text.cleaning import Cleaning


@dataclass(frozen=True)
class Architecture:
    """All that is needed, beside an encoder, to build a classifier again.

    Attributes:
        token_head: The tasks that a token head scores words for, and what teaches it each.
        ngram_weight: The n-gram model's share of the label probabilities. At 0 there is none.
    """

    tasks: tuple[Task, ...]
    head: str
    pooler: str
    dropout: float
    max_tokens: int
    cleaning: Cleaning
    token_head: dict[str, LearnsFrom] = field(default_factory=dict, hash=False)
    ngram_weight: float = 0.0
    span_certainty: float = SPAN_CERTAINTY

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], tasks: tuple[Task, ...]) -> "Architecture":
        """What a model folder's settings describe, if they make sense."""
        require_number("max_tokens", settings["max_tokens"], least=1, whole=True)
        for share in ("dropout", "ngram_weight", "span_certainty"):
            require_number(share, settings[share], 0, 1)
        return cls(
            tasks=tasks,
            head=settings["head"],
            pooler=settings["pooler"],
            dropout=settings["dropout"],
            max_tokens=settings["max_tokens"],
            cleaning=Cleaning(**settings["cleaning"]),
            token_head=checked_token_head(settings["token_head"], tasks),
            ngram_weight=settings["ngram_weight"],
            span_certainty=settings["span_certainty"],
        )

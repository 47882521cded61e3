"""Find the words that make a code-mixed comment abusive."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from offspan.errors import OffspanError, naming_missing_libraries
from offspan.schema import Comment, Result

if TYPE_CHECKING:
    from offspan.experiments.comparing import compare
    from offspan.experiments.reproducing import reproduce
    from offspan.inference.exporting import export
    from offspan.predictor import load
    from offspan.review.audit import audit
    from offspan.review.calibrating import calibrate
    from offspan.review.scores import score
    from offspan.review.suggesting import suggest
    from offspan.review.tuning import tune
    from offspan.serving import serve
    from offspan.training.api import TrainingRun, fit
    from offspan.training.teaching import teach

__version__ = "0.1.0"
__all__ = [
    "Comment",
    "OffspanError",
    "Result",
    "TrainingRun",
    "audit",
    "calibrate",
    "compare",
    "export",
    "fit",
    "load",
    "reproduce",
    "score",
    "serve",
    "suggest",
    "teach",
    "tune",
]

# Each function is imported on first use, so that a program pays only for what it needs.
_MODULE_OF = {
    "TrainingRun": "offspan.training.api",
    "audit": "offspan.review.audit",
    "calibrate": "offspan.review.calibrating",
    "compare": "offspan.experiments.comparing",
    "export": "offspan.inference.exporting",
    "fit": "offspan.training.api",
    "load": "offspan.predictor",
    "reproduce": "offspan.experiments.reproducing",
    "score": "offspan.review.scores",
    "serve": "offspan.serving",
    "suggest": "offspan.review.suggesting",
    "teach": "offspan.training.teaching",
    "tune": "offspan.review.tuning",
}


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        with naming_missing_libraries():
            return getattr(import_module(_MODULE_OF[name]), name)
    raise AttributeError(f"module 'offspan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})  # so that a notebook completes the lazy names too

"""Find the words that make a code-mixed comment abusive."""

from typing import TYPE_CHECKING, Any

from offspan.errors import OffspanError
from offspan.schema import Comment, Result

if TYPE_CHECKING:
    from offspan.predictor import load

__all__ = ["Comment", "OffspanError", "Result", "load"]


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, and scoring or listing corpora does not need it.
    if name == "load":
        from offspan.predictor import load

        return load
    raise AttributeError(f"module 'offspan' has no attribute {name!r}")

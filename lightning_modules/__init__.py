"""How each kind of classifier is trained."""

from .base import CommentModule
from .light import LightModule
from .papers import MultiLabelModule, MultiTaskModule, SingleLabelModule
from .scored import ScoredModule

__all__ = [
    "CommentModule",
    "LightModule",
    "MultiLabelModule",
    "MultiTaskModule",
    "ScoredModule",
    "SingleLabelModule",
]

"""How each kind of classifier is trained."""

from .base import CommentModule
from .light import LightModule
from .multi_label import MultiLabelModule
from .multi_task import MultiTaskModule
from .scored import ScoredModule
from .single_label import SingleLabelModule

__all__ = [
    "CommentModule",
    "LightModule",
    "MultiLabelModule",
    "MultiTaskModule",
    "ScoredModule",
    "SingleLabelModule",
]

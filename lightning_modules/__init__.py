"""How each kind of classifier is trained."""

from .base import CommentModule
from .multi_label import MultiLabelModule
from .multi_task import MultiTaskModule
from .single_label import SingleLabelModule

__all__ = ["CommentModule", "MultiLabelModule", "MultiTaskModule", "SingleLabelModule"]

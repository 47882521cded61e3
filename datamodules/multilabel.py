"""The span paper's multilabel data."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from offspan.corpora.augmentation import position_labels
from offspan.schema import Comment

from .augmented import AugmentedDataModule
from .loading import Positions
from .source import Split


class MultiLabelDataModule(AugmentedDataModule):
    """The augmented rows, labelled by the thirds that hold an offensive word.

    Args:
        drop_real_offensive: Leave out the real offensive comments, which have no positions.
    """

    def __init__(self, drop_real_offensive: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.drop_real_offensive = drop_real_offensive

    def comments(self, split: Split) -> Sequence[Comment]:
        comments = super().comments(split)
        if split == "train" and self.drop_real_offensive:
            return [
                comment
                for comment in comments
                if not comment.labels or position_labels(comment, self.task)
            ]
        return comments

    def positions(self) -> Positions:
        return partial(position_labels, task=self.task)

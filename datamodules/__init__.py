"""One LightningDataModule for each variant of a data set."""

from .augmented import AugmentedDataModule
from .base import CommentDataModule
from .baseline import BaselineDataModule
from .comma import CommaDataModule
from .multilabel import MultiLabelDataModule
from .own import OwnDataModule
from .span_corpora import SemEvalDataModule, ViHosDataModule
from .splits import SplitsDataModule

__all__ = [
    "AugmentedDataModule",
    "BaselineDataModule",
    "CommaDataModule",
    "CommentDataModule",
    "MultiLabelDataModule",
    "OwnDataModule",
    "SemEvalDataModule",
    "SplitsDataModule",
    "ViHosDataModule",
]

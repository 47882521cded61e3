"""One LightningDataModule for each variant of a data set."""

from .base import CommentDataModule
from .comma import CommaDataModule
from .span_corpora import SemEvalDataModule, ViHosDataModule
from .splits import OwnDataModule, SplitsDataModule
from .tamil import AugmentedDataModule, BaselineDataModule, MultiLabelDataModule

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

"""A user's own comments, from the files that they have."""

from offspan.corpora.splits import Splits
from offspan.errors import OffspanError

from .splits import SplitsDataModule


class OwnDataModule(SplitsDataModule):
    """Your own comments, in CSV, TSV, JSON Lines, XLSX or Parquet files."""

    def corpus(self) -> Splits:
        raise OffspanError(
            "There is nothing to train on. Pass --data.train_file FILE or --data.span_file FILE."
        )

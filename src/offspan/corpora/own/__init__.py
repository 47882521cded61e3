"""A user's own files, read and divided for an experiment."""

from offspan.corpora.own.correction_files import with_corrections
from offspan.corpora.own.files import OwnFiles
from offspan.corpora.own.splitting import own_splits

__all__ = ["OwnFiles", "own_splits", "with_corrections"]

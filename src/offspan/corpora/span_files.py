"""Reading a published corpus of spans."""

from pathlib import Path

from offspan.corpora.annotations import AnnotationReader
from offspan.corpora.columns import Layout
from offspan.corpora.headers import read_comment_table
from offspan.corpora.labels import LabelRules
from offspan.schema import Comment
from offspan.tables import open_table_file


def read_span_file(path: Path, task: str = "offensive") -> list[Comment]:
    """The comments of a span file, with their spans as given and no label."""
    table = read_comment_table(open_table_file(path), Layout())
    # As with predictions, each row stands for itself, and a repeated text needs no warning.
    (file,) = AnnotationReader(LabelRules()).spans([table], task, predicted=True)
    return list(file.comments)

"""Reading small files of labels or spans, as every command does."""

from offspan.reading.annotations import AnnotationReader
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_comment_table
from offspan.reading.labels import LabelRules
from offspan.reading.source import Source
from offspan.reading.splitting import own_splits
from offspan.tables import open_table_file


def marked(path, layout=None, **rules):
    """The pieces of each comment that its spans cover, or `None` if it has no annotation."""
    reader = AnnotationReader(LabelRules(**rules))
    table = read_comment_table(open_table_file(path), layout or Layout())
    (file,) = reader.spans([table], "task")
    reader.finish()
    return [
        [comment.text[span.start : span.end] for span in comment.spans["task"]]
        if comment.spans
        else None
        for comment in file.comments
    ]


def labels_of(*paths, layout=None, **rules):
    """Each comment's labels, under its text."""
    reader = AnnotationReader(LabelRules(**rules))
    tables = [read_comment_table(open_table_file(path), layout or Layout()) for path in paths]
    return {c.text: dict(c.labels) for file in reader.labels(tables) for c in file.comments}


def trained_on(*paths, test=None, **rules):
    """The splits that training makes of some files of labels."""
    labels = {"train": paths} | ({"test": [test]} if test else {})
    return own_splits(Source(labels, rules=LabelRules(flags="--data.", **rules)))


def cycling(name, *labels, count=60):
    """A table's rows, whose labels take turns."""
    return [("text", name), *((f"comment {n}", labels[n % len(labels)]) for n in range(count))]

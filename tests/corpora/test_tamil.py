from collections import Counter

import pytest

from offspan.corpora.tamil import read_labelled, read_spans
from offspan.errors import OffspanError
from offspan.schema import Comment, Span


@pytest.fixture
def publish(tmp_path, monkeypatch):
    def write(name, content):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(content)

    monkeypatch.setenv("OFFSPAN_DATA", str(tmp_path))
    return write


def test_the_numbered_header_of_the_training_file_is_no_comment(publish):
    publish("codemix-tamil/train_tamil_offensive_binary.tsv", "0\t1\nsemma\t0\nmokka\t1\n")
    assert read_labelled("train") == [
        Comment("0", "semma", {"offensive": "NOT"}),
        Comment("1", "mokka", {"offensive": "OFF"}),
    ]


def test_the_dev_file_is_labelled_by_its_fine_label_and_not_its_sentiment(publish):
    publish(
        "codemix-tamil/tamil_offensive_sentiment_dev.tsv",
        "semma\tNot_offensive\t1\nbonjour\tnot-Tamil\t1\nmokka\tOffensive_Untargetede\t0\n",
    )
    assert read_labelled("val") == [
        Comment("0", "semma", {"offensive": "NOT"}),
        Comment("2", "mokka", {"offensive": "OFF"}),
    ]


def test_an_unknown_label_names_its_row(publish):
    publish("codemix-tamil/test_tamil_offensive_binary.tsv", "text\tlabels\nsemma\t2\n")
    with pytest.raises(OffspanError, match=r"binary\.tsv, row 2: unknown label '2'"):
        read_labelled("test")


def test_span_comments_are_offensive_and_not_clipped(publish):
    publish("dosa-tamil/test.tsv", "text\tspans\nda\t[1, 2]\n")
    assert read_spans("test") == [
        Comment("0", "da", {"offensive": "OFF"}, {"offensive": (Span(1, 3),)})
    ]


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("split", "clean", "offensive"),
    [("train", 25_425, 8_260), ("val", 3_193, 1_023), ("test", 3_190, 1_042)],
)
def test_published_label_counts(split, clean, offensive):
    counts = Counter(comment.labels["offensive"] for comment in read_labelled(split))
    assert counts == {"NOT": clean, "OFF": offensive}


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("split", "rows", "overruns"), [("train", 4_816, 1_869), ("test", 876, 355)]
)
def test_published_span_counts(split, rows, overruns):
    comments = read_spans(split)
    assert len(comments) == rows
    assert sum(row.spans["offensive"][-1].end > len(row.text) for row in comments) == overruns

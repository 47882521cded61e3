import pytest

from offspan.corpora.tamil import corpus_splits
from offspan.text.fingerprints import fingerprint

pytestmark = pytest.mark.corpora


def texts(comments):
    return {fingerprint(comment.text) for comment in comments}


def test_no_scored_span_comment_reaches_training_or_the_lexicon():
    splits = corpus_splits()
    test, validation = texts(splits.annotated["test"]), texts(splits.annotated["val"])
    train, dev = texts(splits.labelled["train"]), texts(splits.labelled["val"])
    lexicon = texts(splits.lexicon_source)
    assert len(splits.annotated["test"]) == 876
    assert 400 < len(validation) < 560
    assert not test & (train | dev | lexicon | validation)
    assert not validation & (train | lexicon)
    assert not dev & lexicon


def test_a_switch_restores_the_papers_overlap():
    splits = corpus_splits(keep_overlap=True)
    train = texts(splits.labelled["train"])
    assert len(splits.labelled["train"]) == 33_685
    assert sum(fingerprint(comment.text) in train for comment in splits.annotated["test"]) >= 866

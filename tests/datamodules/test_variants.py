import pytest

from offspan.datamodules import (
    AugmentedDataModule,
    BaselineDataModule,
    CommaDataModule,
    MultiLabelDataModule,
)
from tests.support.toy import HELD_OUT_ROWS, OFFENSIVE_WORDS


def offensive(comments):
    return [comment for comment in comments if comment.labels["offensive"] == "OFF"]


def test_the_baseline_never_sees_a_span():
    assert not any(comment.spans for comment in BaselineDataModule().comments("train"))


def test_only_training_rows_are_augmented_and_the_seed_decides_how():
    baseline, data = BaselineDataModule(), AugmentedDataModule(seed=1)
    rows = baseline.comments("train")
    assert data.lexicon == sorted(OFFENSIVE_WORDS)
    assert len(data.comments("train")) == len(rows) + 3 * (len(rows) - len(offensive(rows)))
    assert data.comments("val") == baseline.comments("val")
    assert data.comments("train") == AugmentedDataModule(seed=1).comments("train")
    assert data.comments("train") != AugmentedDataModule(seed=2).comments("train")


def test_a_users_word_list_fills_the_copies(tmp_path):
    (tmp_path / "words.txt").write_text("mine\n")
    rows = AugmentedDataModule(lexicon_file=tmp_path / "words.txt").comments("train")
    spans = {c.text[s.start : s.end] for c in rows for s in c.spans.get("offensive", ())}
    assert spans == {"mine"}


def test_real_offensive_comments_can_be_dropped():
    kept, dropped = (MultiLabelDataModule(drop).comments("train") for drop in (False, True))
    real = offensive(BaselineDataModule().comments("train"))
    assert dropped == [comment for comment in kept if comment not in real]


def test_a_repeated_id_is_predicted_but_not_scored():
    data = CommaDataModule()
    assert len(data.comments("predict")) == HELD_OUT_ROWS + 2
    assert len(data.comments("test")) == HELD_OUT_ROWS + 1


@pytest.mark.corpora
def test_the_augmented_set_has_the_papers_size_and_class_balance():
    rows = AugmentedDataModule(keep_overlap=True).comments("train")
    assert len(rows) == 109_960
    assert len(offensive(rows)) == pytest.approx(75_009, rel=0.02)

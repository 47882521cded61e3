import csv
import json

import pytest

from offspan import TrainingRun
from offspan.corpora.span_corpora import SEMEVAL_FILES, VIHOS_FILES, semeval_splits, vihos_splits
from offspan.datamodules import SemEvalDataModule, ViHosDataModule
from offspan.errors import OffspanError
from tests.support.commands import metrics, offspan

PLACES = {"train": ("here", "there", "again", "now"), "val": ("today",), "test": ("outside",)}


def rows_of(split):
    """For each place, two comments with a span and one without."""
    for place in PLACES[split]:
        yield f"you idiot {place}", [4, 5, 6, 7, 8]
        yield f"idiot go {place}", [0, 1, 2, 3, 4]
        yield f"lovely song {place}", []


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Both corpora in their published shapes. A test comment is also in the training files."""
    monkeypatch.setenv("OFFSPAN_DATA", str(tmp_path))
    for split in PLACES:
        rows = [*rows_of(split), *([("Lovely song outside", [])] if split == "train" else [])]
        tables = {
            SEMEVAL_FILES[split]: [("spans", "text"), *((spans, text) for text, spans in rows)],
            VIHOS_FILES[split]: [
                ("", "content", "index_spans"),
                *((index, *row) for index, row in enumerate(rows)),
            ],
        }
        for name, table in tables.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            with (tmp_path / name).open("w", newline="") as stream:
                csv.writer(stream).writerows(table)


@pytest.mark.parametrize(("splits", "label"), [(semeval_splits, "OFF"), (vihos_splits, "NOT")])
def test_a_comment_without_a_span_is_clean_only_in_vihos(published, splits, label):
    labels = [comment.labels["offensive"] for comment in splits().labelled["test"]]
    assert labels == ["OFF", "OFF", label]


def test_each_comment_trains_once_unless_it_is_tested_and_spans_only_when_asked(published):
    supervised = ViHosDataModule(train_on_spans=True).comments("train")
    assert [comment.text for comment in supervised] == [text for text, _ in rows_of("train")]
    assert all(comment.labels and comment.spans for comment in supervised)
    assert not any(comment.spans for comment in ViHosDataModule().comments("train"))


def test_semeval_refuses_to_train_on_its_labels_alone():
    with pytest.raises(OffspanError, match="labels teach nothing"):
        SemEvalDataModule(train_on_spans=False)


def light_run(config, run):
    offspan("fit", f"--config={config}", "--config=overlays/light", f"--run_dir={run}")
    return TrainingRun(run).predict()


def test_semeval_spans_are_not_gated_and_are_submitted_in_the_tasks_format(published, tmp_path):
    written = light_run("semeval_supervised", run := tmp_path / "run")
    assert written == run / "spans-pred.txt"
    assert metrics(run)["val/explained/token"] == 1
    lines = (run / "spans-pred.txt").read_text().splitlines()
    assert [line.split("\t")[0] for line in lines] == ["0", "1", "2"]
    assert {4, 5, 6, 7, 8} <= set(json.loads(lines[0].split("\t")[1]))


def test_vihos_predicts_spans_only_where_it_flags(published, tmp_path):
    light_run("vihos_zero_shot", run := tmp_path / "run")
    results = map(json.loads, (run / "pred_test.jsonl").read_text().splitlines())
    assert [bool(result["spans"]) for result in results] == [True, True, False]


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("splits", "counts"),
    [
        (semeval_splits, [(7_926, 485), (690, 43), (2_000, 394)]),
        (vihos_splits, [(8_841, 4_551), (1_106, 569), (1_106, 575)]),
    ],
)
def test_the_published_counts_of_comments_and_of_those_without_a_span(splits, counts):
    found = splits()
    parts = [found.training_spans, found.annotated["val"], found.annotated["test"]]
    assert [(len(p), sum(not c.spans["offensive"] for c in p)) for p in parts] == counts

import csv
from zipfile import ZipFile

import pytest

from offspan.errors import OffspanError
from offspan.output.submissions import write_comma_submission, write_span_submission
from offspan.schema import FoundSpan, Result


def read_tsv(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream, delimiter="\t"))


def test_a_comma_submission_keeps_every_row_and_id(tmp_path):
    ids = ["C10.280", "1234567890123456789", "007", "C10.280"]
    labels = {"communal": "NCOM", "gender": "GEN", "aggression": "OAG"}
    table = write_comma_submission(tmp_path, "hin", [Result(id_, "", labels, {}) for id_ in ids])
    assert table == tmp_path / "pred_hin.tsv"
    assert read_tsv(table) == [["ID", "Labels"], *([id_, "(OAG,GEN,NCOM)"] for id_ in ids)]
    with ZipFile(tmp_path / "pred_hin.zip") as archive:
        assert archive.namelist() == ["pred_hin.tsv"]
        assert archive.read("pred_hin.tsv") == table.read_bytes()


def test_a_comma_submission_needs_all_three_tasks(tmp_path):
    with pytest.raises(OffspanError, match="aggression or communal"):
        write_comma_submission(tmp_path, "hin", [Result("0", "", {"gender": "GEN"}, {})])
    assert not list(tmp_path.iterdir())


def test_a_span_submission_lists_offsets_beside_the_exact_text(tmp_path):
    text = '"படம்"\tda\n'
    spans = [FoundSpan("offensive", 7, 9, "da", 1.0), FoundSpan("offensive", 1, 2, "ப", 1.0)]
    path = tmp_path / "spans.tsv"
    write_span_submission(path, [Result("0", text, {}, {}, spans), Result("1", "a\rb", {}, {}, [])])
    assert read_tsv(path) == [["text", "spans"], [text, "[1, 7, 8]"], ["a\rb", "[]"]]

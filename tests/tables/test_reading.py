import datetime
import tempfile
from pathlib import Path
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offspan.errors import OffspanError
from offspan.tables import contents, read_table
from tests.support.tables import FORMATS, write_table, write_workbook

HEADER = ("id", "text", "label")


def cells(path):
    return [row.cells for row in read_table(Path(path), HEADER).rows]


# XML has no control characters, and reads a carriage return as a line feed.
CELLS = st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]) | st.sampled_from('",;\n='))


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=30)
@given(st.lists(st.tuples(CELLS, CELLS, st.sampled_from("ab")), min_size=1, max_size=5))
def test_any_table_reads_back_from_any_format_whatever_its_suffix(suffix, rows):
    with tempfile.TemporaryDirectory() as folder:
        path = write_table(Path(folder, f"table.{suffix}"), [HEADER, *rows])
        assert cells(path.rename(path.with_suffix(".dat"))) == rows


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_typed_cells_keep_every_digit(suffix):
    rows = [HEADER, (1450603472429109249, "NA", 1.0), (7, "007", None)]
    (first, second) = cells(write_table(f"t.{suffix}", rows))
    assert (first[:2], float(first[2])) == (("1450603472429109249", "NA"), 1)
    assert second == ("7", "007", "")


def test_a_sheet_reads_as_it_is_shown():
    rows = [["Export of May"], [], [*HEADER, None], [1, "=) nice", True, None, "a note"], []]
    rows += [[2.0, "two_x000D_\nlines"], ["1450603472429109249", datetime.time(1, 30), 0.5]]
    table = read_table(write_workbook("b.xlsx", {"Notes": [["hello"]], "Data": rows}), HEADER)
    assert [(row.line, *row.cells) for row in table.rows] == [
        (4, "1", "=) nice", "TRUE"),
        (6, "2", "two\r\nlines", ""),
        (7, "1450603472429109249", "01:30:00", "0.5"),
    ]


def test_a_formula_gives_its_saved_result():
    write_table("draft.xlsx", [HEADER, (1, "a", "=1+1")])
    with ZipFile("draft.xlsx") as draft, ZipFile("saved.xlsx", "w") as saved:
        for name in draft.namelist():
            content = draft.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
            saved.writestr(name, content.replace(b"<v />", b"<v>2</v>"))
    assert cells("saved.xlsx") == [("1", "a", "2")]


def test_one_of_several_sheets_must_be_named():
    write_workbook("b.xlsx", {name: [HEADER, (1, name, "a")] for name in ("train", "Test")})
    with pytest.raises(OffspanError, match=r"Name one: b\.xlsx#train, b\.xlsx#Test"):
        cells("b.xlsx")
    assert cells("b.xlsx#test") == [("1", "Test", "a")]
    with pytest.raises(OffspanError, match="no sheet 'dev'"):
        cells("b.xlsx#dev")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "json"])
def test_half_a_file_is_refused_by_name(suffix):
    path = write_table(f"t.{suffix}", [HEADER, (1, "a", "b")])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(OffspanError, match=path.name):
        cells(path)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_a_file_that_unpacks_to_too_much_is_refused(suffix, monkeypatch):
    monkeypatch.setattr(contents, "MAX_CELLS", 20)
    with pytest.raises(OffspanError, match="unpacks to over"):
        cells(write_table(f"t.{suffix}", [HEADER, *[(1, "a", "b")] * 10]))

import gzip
from pathlib import Path

import pytest

from offspan.errors import OffspanError
from offspan.reading.label_triples import TASKS
from offspan.reading.term_files import read_terms
from tests.support.tables import write_table

ALL = tuple(task.name for task in TASKS)
TERMS = {"zork": ALL, "go home": ALL, "மொக்கை": ALL}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "zork\ngo home\nமொக்கை".encode()),
        ("a.txt", "# Slurs\r\n\r\n zork,\r\ngo  home\r\nமொக்கை\r\n".encode("utf-8-sig")),
        ("a.txt", "zork\ngo home\nமொக்கை\n".encode("utf-16")),
        ("a.txt", "## Slurs, new\nzork # rude, mostly\n;go home\n#\nமொக்கை\t#\n".encode()),
        ("a.csv", 'Term\n"zork"\ngo home\nமொக்கை\n'.encode()),
        ("a.csv", "Our list\nnote;Word\nnew;zork\n;go home\n;\n;மொக்கை\n".encode()),
        ("a.csv", "Our list\nterm\nzork\ngo home\nமொக்கை\n".encode()),
        ("a.json", '["zork", "go home", "மொக்கை"]'.encode()),
    ],
)
def test_a_list_reads_the_same_however_it_is_saved(name, content):
    Path(name).write_bytes(content)
    assert read_terms(TASKS, name, None) == TERMS


@pytest.mark.parametrize(
    "header", [[], [("term",)], [("# Our list",), ("Words",)], [("Our list",), ("Term",)]]
)
def test_a_workbook_needs_no_header(header):
    write_table("a.xlsx", [*header, *((term,) for term in TERMS)])
    assert read_terms(TASKS, "a.xlsx", None) == TERMS


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_a_term_that_looks_like_a_header_drops_no_term_above_it(name, caplog):
    write_table(name, [("zork",), ("name",), ("yuck",)])
    assert list(read_terms(TASKS, name, None)) == ["zork", "name", "yuck"]
    assert "begins with 'zork', 'name', 'yuck'" in caplog.text


def test_the_first_terms_are_shown_if_an_unknown_header_may_be_among_them(caplog):
    Path("a.txt").write_text("ABUSIVE\nzork\n")
    write_table("a.csv", [("Term",), ("zork",)])
    read_terms(TASKS, "a.txt", None), read_terms(TASKS, "a.csv", None)
    assert not caplog.text
    read_terms(TASKS, Path("a.txt").rename("b.csv"), None)
    assert "b.csv: the first row is read as a term. The list begins with 'ABUSIVE'" in caplog.text


@pytest.mark.parametrize("content", [b"a\n" * 10**7, b"[" + b'"a",' * 10**7], ids=["text", "json"])
def test_ten_million_terms_are_refused_before_they_are_parsed(content):
    Path("a.gz").write_bytes(gzip.compress(content, 1))
    with pytest.raises(OffspanError, match=r"a\.gz has over 1,000,000 terms"):
        read_terms(TASKS, "a.gz", None)


def test_a_workbook_may_have_notes_beside_its_terms():
    write_table("a.xlsx", [("term", ""), ("zork", "new"), ("yuck", "")])
    assert list(read_terms(TASKS, "a.xlsx", None)) == ["zork", "yuck"]


def test_a_term_keeps_its_symbols():
    Path("a.txt").write_text('#zork\nc#\n";)"\n')
    assert list(read_terms(TASKS, "a.txt", None)) == ["#zork", "c#", ";)"]


def test_a_term_may_name_its_tasks():
    rows = [("term", "task"), ("zork", "Gender"), ("ZORK", "communal"), ("yuck", "")]
    write_table("a.csv", rows)
    assert read_terms(TASKS, "a.csv", ["hero"]) == {"ZORK": ALL[1:], "yuck": ALL, "hero": ()}
    assert read_terms(TASKS, {"gender": ["zork"]}, None) == {"zork": ("gender",)}


@pytest.mark.parametrize(
    ("always", "never", "problem"),
    [
        (["zork"], ["ZORK"], "in always_flag and in never_flag"),
        ({"spam": ["zork"]}, None, "can flag: aggression, gender, communal"),
        (None, {"gender": ["zork"]}, "hidden from all tasks"),
        ([1], None, "list of words"),
        ("zork", None, "Cannot read zork"),
        ("commas.txt", None, "commas.txt, row 2.*one term on each line"),
    ],
)
def test_an_unclear_list_is_refused(always, never, problem):
    Path("commas.txt").write_text("zork\nyuck, grr\n")
    with pytest.raises(OffspanError, match=problem):
        read_terms(TASKS, always, never)

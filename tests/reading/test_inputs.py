import json
import os
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.errors import OffspanError
from offspan.output.spreadsheet import write_csv
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_input
from offspan.text.limits import MAX_COMMENT_CHARACTERS
from tests.support.tables import FORMATS, write_table


def from_file(content, name="in.txt", **layout):
    Path(name).write_bytes(content)
    return list(read_input(Path(name), Layout(**layout)))


def from_standard_input(content, **layout):
    with tempfile.TemporaryFile() as file, patch("sys.stdin", file):
        file.write(content)
        file.seek(0)
        return list(read_input(None, Layout(**layout)))


def pairs(rows):
    return [(row.id, row.error or row.text) for row in rows]


@pytest.fixture(params=[from_file, from_standard_input])
def read(request):
    return request.param


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_ids_are_the_inputs_or_the_row_number(read, ending):
    lines = [
        '\ufeff{"text": " a "}',
        " ",
        '{"Text": "b", "ID": 1450603472429109249}',
        '{"comment": "c", "id": 1040.270}',
        '{"text": "", "id": null}',
    ]
    assert pairs(read(ending.join(lines).encode())) == [
        ("0", " a "),
        ("1450603472429109249", "b"),
        ("1040.270", "c"),
        ("3", ""),
    ]


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_of_training_is_an_input(read, suffix):
    path = write_table(f"t.{suffix}", [("Author", "Comment", "ID"), ("x", "a, b", "007")])
    (row,) = read(path.read_bytes())
    assert (row.id, row.text, row.cells["Author"]) == ("007", "a, b", "x")


@pytest.mark.parametrize(
    "lines",
    [
        ["well, no", '"quoted', "a\tb", "{lol}"],
        ["nice", "text", "last"],
        ["first, comment", "one", "two"],
        ["[first]", "id"],
    ],
)
def test_plain_text_has_a_comment_on_each_line(read, lines):
    assert [row.text for row in read("\n\n".join(lines).encode())] == lines


def test_a_txt_file_with_a_header_is_a_table(read):
    assert pairs(read(b"id\ttext\n7\twell, no\n")) == [("7", "well, no")]
    assert pairs(read(b"text\nwell, no\n")) == [("0", "well, no")]
    assert len(read(b"text\nwell, no\n", header=False)) == 2


def test_a_csv_file_without_a_known_column_names_the_flag():
    content = b"nr;kommentar\n1;hallo\n"
    with pytest.raises(OffspanError, match="--text_column"):
        from_file(content, "in.csv")
    assert pairs(from_file(content, "in.csv", text="Kommentar", id=1)) == [("1", "hallo")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"plain words", "not valid JSON at character 1"),
        (b'["text"]', "not a JSON object"),
        (b'{"words": "a"}', "found no column for the comments"),
        (b'{"text": 1.5}', "not a string"),
        (b'{"text": null}', "not a string"),
        (b'{"text": "a", "TEXT": "b"}', "several keys"),
        (b'{"text": "caf\xe9"}', "not UTF-8"),
        pytest.param(b"[" * 100_000, "nesting too deep", id="deep"),
        pytest.param(
            b'{"text": "%s"}' % (b"a" * (MAX_COMMENT_CHARACTERS + 1)), "over 100,000", id="long"
        ),
    ],
)
def test_a_bad_line_gets_an_error_and_the_others_go_on(line, message):
    first, bad, last = from_file(b'{"text": "fine"}\n\n' + line + b'\n{"text": "end"}', "in.jsonl")
    assert (first.text, last.text, last.id) == ("fine", "end", "2")
    assert bad.error.startswith("in.jsonl, row 3: ")
    assert message in bad.error


def test_a_missing_file_is_named():
    with pytest.raises(OffspanError, match=r"Cannot read gone\.jsonl"):
        read_input(Path("gone.jsonl"), Layout())


@given(st.lists(st.text()), st.booleans())
def test_any_text_reads_back_unchanged(texts, escaped):
    content = "\n".join(json.dumps({"text": text}, ensure_ascii=escaped) for text in texts)
    assert [row.text for row in from_standard_input(content.encode())] == texts


@pytest.mark.parametrize(
    "lines",
    [
        ["nalla padam", "poda loosu", "like, comment, share"],
        ["nalla padam", "like, comment, share", "one, two, three"],
        ["like, comment, share"],
    ],
)
def test_a_comment_that_looks_like_a_header_hides_no_line(read, lines):
    assert [row.text for row in read("\n".join(lines).encode())] == lines


@pytest.mark.parametrize("title", ["Export of May", "Comments"])
@pytest.mark.parametrize("other", ["label", "toxic"])
def test_a_title_above_the_header_is_passed_over(read, title, other):
    content = f"{title}\n\ntext,{other}\na,0\nb,1\nc,0\n"
    assert [row.text for row in read(content.encode())] == ["a", "b", "c"]


def test_every_cell_of_our_own_csv_comes_back_without_its_guard(read):
    given = {"id": "-x", "text": "=1+1", "@by": "+", "predicted_label": "-"}
    with Path("ours.csv").open("w", encoding="utf-8", newline="") as file:
        write_csv([given.keys(), given.values()], file)
    (row,) = read(Path("ours.csv").read_bytes())
    assert (row.id, row.text, row.cells) == ("-x", "=1+1", given)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_cell_too_many_is_an_error_even_if_the_last_is_empty(read, separator):
    content = "id,comment,label\n7,nice,ok\n8,fool, you idiot,\n9,bad,rude\n"
    _, broken, last = read(content.replace(",", separator).encode())
    assert "row 3: expected 3 cells, found 4" in broken.error
    assert (broken.id, broken.cells["comment"], last.text) == ("8", "fool", "bad")


def test_a_separator_at_the_end_of_every_row_is_no_cell(read):
    assert pairs(read(b"id,text\n7,a,\n8,b,\n")) == [("7", "a"), ("8", "b")]


def test_a_broken_row_keeps_its_cells_and_takes_no_other_rows_id(read):
    rows = read(b"text,id\nnice,1\nfool, go,2\nbad,3\n")
    assert [row.id for row in rows] == ["1", "", "3"]
    assert rows[1].cells == {"text": "fool", "id": " go,2"}
    rows = read(b'{"id": 1, "text": "a"}\n{"id": 2, "te\n{"id": 3, "text": 5}\n')
    assert [row.id for row in rows] == ["1", "", "3"]
    assert rows[1].cells == {"line": '{"id": 2, "te'}


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("count", [3_000, 20_000])
def test_a_quoted_cell_past_the_limit_is_one_refused_row(separator, count):
    cell = f'{"a" * 50}{separator} ""b""\n' * count
    content = f'id{separator}text\n1{separator}"{cell}"\n2{separator}last\n'
    refused, last = from_file(content.encode(), "in.csv")
    assert (refused.id, last.id, last.text) == ("1", "2", "last")
    assert "row 2: a cell has over 131,072 characters" in refused.error


def test_a_stray_quote_spoils_only_its_own_row_however_long_the_file():
    content = 'id,text\n0,"open\n' + f"1,{'a' * 50}\n" * 3_000 + '2,"two\nlines"\n'
    first, *rest = from_file(content.encode(), "in.csv")
    assert "row 2: a quote is not closed" in first.error
    assert [row.text for row in rest] == ["a" * 50] * 3_000 + ["two\nlines"]


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("in.csv", "id,text\n", '1,"a, b"\n'),
        ("in.tsv", "id\ttext\n", "1\ta\n"),
        ("in.jsonl", "", '{"text": "a"}\n'),
        ("in.txt", "", "a comment\n"),
    ],
    ids=["csv", "tsv", "jsonl", "txt"],
)
def test_memory_does_not_grow_with_the_rows(name, header, line):
    def peak(count):
        Path(name).write_text(header + line * count)
        tracemalloc.start()
        try:
            assert sum(not row.error for row in read_input(Path(name), Layout())) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1_000) + 100_000 > peak(6_000)


@pytest.mark.parametrize("line", ["like, comment, share", "[first]", '{"text": "a"}'])
def test_a_line_in_a_pipe_is_read_while_the_pipe_is_open(line):
    reader, writer = os.pipe()
    with ThreadPoolExecutor() as pool, os.fdopen(reader, "rb") as pipe, patch("sys.stdin", pipe):
        os.write(writer, f"{line}\n".encode())
        try:
            assert pool.submit(next, read_input(None, Layout())).result(60).error is None
        finally:
            os.close(writer)


def test_a_first_line_that_is_cut_short_spoils_only_its_own_row():
    bad, good = from_file(b'{"id": 1,\n{"text": "a"}\n', "in.jsonl")
    assert ("row 1: not valid JSON" in bad.error, good.text) == (True, "a")


def test_a_json_file_is_never_plain_text():
    with pytest.raises(OffspanError, match="not valid JSON"):
        from_file(b'// An export\n[\n{"words": "a"}\n]\n', "in.json")


@pytest.mark.parametrize("suffix", ["json", "parquet"])
def test_a_missing_value_in_a_table_is_an_empty_comment(suffix):
    path = write_table(f"t.{suffix}", [("id", "comment"), (7, None), (8, "a")])
    assert pairs(read_input(path, Layout())) == [("7", ""), ("8", "a")]

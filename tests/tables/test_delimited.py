import csv
import io
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from offspan.errors import OffspanError
from offspan.tables import contents, open_table_file, read_table
from offspan.tables.formats import parse_table_file

HEADER = ("text", "label")
CLEAN = "text\tlabel\n café, “da” \tNA\n007\tnull\n"


def parse(content, encoding="utf-8"):
    return parse_table_file(content.encode(encoding), "f.tsv").with_header(HEADER).checked()


def cells(table):
    return [tuple(row.cells[table.column(name)] for name in HEADER) for row in table.rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(CLEAN.replace("\t", ";"), id="semicolons"),
        pytest.param('text,label\n" café, “da” ",NA\n007,null', id="commas"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="crlf"),
        pytest.param(CLEAN.replace("\n", "\r"), id="cr"),
        pytest.param(CLEAN.replace("\n", "\n\n\t\n"), id="empty rows"),
        pytest.param(CLEAN.replace("\n", "\t\n"), id="empty last column"),
        pytest.param(CLEAN.replace("text\tlabel", " Text \tLABEL"), id="untidy header"),
        pytest.param(f'"Export, of May; draft\n\n{CLEAN}', id="title"),
        pytest.param("\tlabel\ttext\n0\tNA\t café, “da” \n1\tnull\t007\n", id="index"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content, encoding):
    assert cells(parse(content, encoding)) == [(" café, “da” ", "NA"), ("007", "null")]


@pytest.mark.parametrize("content", ['label, text\na, " da"\n', "text, label\n da, a\n"])
def test_a_space_after_each_comma_is_skipped_if_the_header_has_it_too(content):
    assert cells(parse(content)) == [(" da", "a")]
    assert cells(parse("label,text\na, da\n")) == [(" da", "a")]


def test_rows_know_the_line_that_an_editor_shows():
    table = parse('Title\ntext,label\n"two\nlines",a\n\nform\ffeed\u2028,b\nlast,c\n')
    assert [row.line for row in table.rows] == [3, 6, 7]


@pytest.mark.parametrize("text", ['"semma" he said', '"never closed', 'a 5" screen'])
def test_an_unescaped_quote_in_a_tsv_file_is_text(text):
    assert cells(parse(f"text\tlabel\n{text}\ta\nnext\tb\n")) == [(text, "a"), ("next", "b")]


def test_one_bare_quote_shows_that_a_tsv_file_quotes_no_cell():
    rows = [('"poda loosu"', "a"), ('a 5" screen', "b")]
    assert cells(parse("".join(f"{text}\t{label}\n" for text, label in [HEADER, *rows]))) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "f.tsv: found no header.*'text' and 'label'"),
        ("text,label\nok,a\nwell, no,b\n", "f.tsv, row 3: expected 2 cells, found 3"),
        ("text,label,\nwell, no,b\n", "row 2: expected 2 cells"),
        ("text\tlabel\nbroken\nline\ta\n", "row 2: expected 2 cells, found 1"),
        ('text,label\nok,a\n"open,b\nmore,c\n', "row 3: a quote is not closed"),
        ('text\tlabel\n"open\ta\nclose"\tb\n', "row 2: this may be one row .* or 2 rows"),
        ('text\tlabel\n"an ""escaped"" one"\ta\n"stray\tb\n', "row 3: a quote is not closed"),
        ("text,label,Text\na,b,c\n", "several columns are named 'text'"),
    ],
)
def test_a_broken_or_ambiguous_file_is_refused(content, message):
    with pytest.raises(OffspanError, match=message):
        cells(parse(content))


def test_a_headerless_file_keeps_its_first_row(tmp_path):
    path = tmp_path / "f.csv"
    path.write_text("well, no, da;a\nyes;b\n")
    rows = open_table_file(path).by_shape(header=False).rows
    assert [row.cells for row in rows] == [("well, no, da", "a"), ("yes", "b")]


def test_rows_after_a_broken_one_are_still_read():
    content = b'text,label\n"open,a\nwell, no,b\nfine,c\n'
    rows = parse_table_file(content, "f").with_header(HEADER).rows
    assert [(row.line, bool(row.problem), row.cells) for row in rows] == [
        (2, True, ('"open', "a")),
        (3, True, ("well", " no,b")),
        (4, False, ("fine", "c")),
    ]


def test_missing_binary_and_oversized_files_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "f.tsv"
    with pytest.raises(OffspanError, match=r"Cannot read .*f\.tsv"):
        read_table(path, HEADER)
    path.write_bytes(bytes(range(256)))
    with pytest.raises(OffspanError, match="not a text file"):
        read_table(path, HEADER)
    monkeypatch.setattr(contents, "MAX_FILE_BYTES", 255)
    with pytest.raises(OffspanError, match="larger than"):
        read_table(path, HEADER)


@given(
    texts=st.lists(st.text() | st.text('",;|\t\r\n a'), max_size=5),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
@example(texts=["Bா"], separator="\t", encoding="utf-8")  # tidier as Windows-1252
@example(texts=["€ß"], separator="\t", encoding="utf-8-sig")
def test_what_a_csv_writer_wrote_reads_back(texts, separator, encoding):
    rows = [(text, "a") for text in texts]
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([HEADER, *rows])
    try:
        outcome = cells(parse(stream.getvalue(), encoding))
    except OffspanError as error:
        outcome = str(error)
    may_be_ambiguous = separator == "\t" and any("\t" in text for text in texts)
    assert outcome == rows or (may_be_ambiguous and "this may be one row" in outcome)


@given(st.binary() | st.text('",\t\r\n\0a').map(str.encode))
def test_any_bytes_give_even_rows_or_our_error(body):
    with suppress(OffspanError):
        table = parse_table_file(b"text\tlabel\n" + body, "f").with_header(HEADER).checked()
        assert all(len(row.cells) == 2 for row in table.rows)

"""No comment is lost or changed, whatever it says."""

import random
from pathlib import Path

import pytest

from offspan.errors import OffspanError
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_comment_table, read_input
from offspan.tables import open_table_file
from tests.support.tables import FORMATS, write_table, write_workbook

WORDS = ["text", "comment", "Comments", "post", "id", "label", "tag", "like", "fool", "7", "😀"]
MARKS = [",", ", ", "\t", ";", "|", " ", '"', '""', "?", "[", "{", "\n"]


def random_comments(rng, marks):
    """A few comments, made of what could be taken for a header, a separator or a quote."""

    def comment():
        count, mark = rng.randint(0, 3), rng.choice(marks)
        words = rng.choices(WORDS, k=count + 1)
        text = mark.join(words) if rng.random() < 0.7 else rng.choice(marks).join([*words, ""])
        return rng.choice(["", "", "", *marks]) + text

    return [comment() for _ in range(rng.randint(1, 6))]


def labelled(path, **layout):
    return [row.error or row.text for row in read_input(path, Layout(**layout))]


def trained_on(path, **layout):
    return read_comment_table(open_table_file(path), Layout(**layout)).texts()


def saved(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


@pytest.fixture(params=[labelled, trained_on])
def read(request):
    return request.param


TABLES = {
    "id and text": (("id", "text"), {}),
    "text and another": (("comment", "rude"), {}),
    "text alone": (("text",), {}),
    "a named column": (("nr", "utterance"), {"text": "utterance"}),
    "a numbered column": (("nr", "utterance"), {"text": 2, "header": True}),
    "an unknown column": (("nr", "utterance"), {}),
    "no header": (("nr", "utterance"), {"text": 2, "header": False}),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("suffix", FORMATS)
def test_any_comments_come_back_from_a_table_or_the_refusal_names_the_flag(suffix, kind):
    (header, layout), rng = TABLES[kind], random.Random(f"{suffix} {kind}")
    is_delimited = suffix in ("csv", "tsv")
    for _ in range(150 if is_delimited else 6):
        # In TSV, a comment with a tab and a line break may be two rows with stray quotes.
        left_out = rng.choice("\t\n") if suffix == "tsv" else None
        comments = random_comments(rng, [mark for mark in MARKS if mark != left_out])
        rows = [
            [text if name in ("text", "comment", "utterance") else f"c{n}" for name in header]
            for n, text in enumerate(comments)
        ]
        has_header = kind != "no header" or not (is_delimited or suffix == "xlsx")
        path = write_table(f"t.{suffix}", [header, *rows] if has_header else rows)
        for read in (labelled, trained_on):
            try:
                outcome = read(path, **layout)
            except OffspanError as error:
                outcome = [str(error)]
            if kind == "an unknown column" or set(comments) == {"7"}:
                assert outcome == comments or all("--text_column" in each for each in outcome)
            elif kind == "no header" and "several separators fit" in outcome[0]:
                assert suffix == "csv"
                assert "--header true" in outcome[0]
            else:
                assert outcome == comments, path.read_bytes()


def test_any_lines_come_back_from_plain_text_or_a_warning_names_the_flag(caplog):
    rng, tables = random.Random(0), 0
    for _ in range(1000):
        comments = random_comments(rng, MARKS[:-1])
        path = saved("in.txt", "\n".join(comments))
        assert labelled(path, header=False) == comments
        caplog.clear()
        try:
            told = "" if labelled(path) == comments else caplog.text or "nothing"
        except OffspanError as error:
            told = caplog.text + str(error)
        if told:
            tables += 1
            assert "--header false" in told or "--text_column" in told, comments
    assert 0 < tables < 100


@pytest.mark.parametrize("last", ["like, comment, share", "id,text,label", "text"])
def test_a_row_that_looks_like_a_header_is_a_row(read, last):
    assert read(saved("in.tsv", f"id\ttext\n1\ta, b, c\n2\t{last}\n")) == ["a, b, c", last]


@pytest.mark.parametrize(
    "lines",
    [
        ["Like, comment, subscribe", "semma, mass, padam", "poda, loosu, payale"],
        ["Comments?", "nice song", "poda"],
        ["nice", "post, tag", "a, b"],
        ['["first"] comment', "second"],
        ["padam,mokka,loosu", "好看,电影,真的", "หนังเรื่องนี้"],
    ],
)
def test_lines_that_are_not_plainly_a_table_are_read_whole(lines, caplog):
    assert labelled(saved("in.txt", "\n".join(lines))) == lines
    assert ("If it is a header, pass --header true" in caplog.text) == (lines[0][0] in "LC")


@pytest.mark.parametrize(
    ("title", "skipped"),
    [
        ("Comments\n", 1),
        ("Comments, May\n\n", 1),
        ("Export,,\n,,\n", 1),
        ("Video,abc\nComments,120\n\n", 2),
        ("sep=,\n", 1),
    ],
)
def test_a_title_is_skipped_with_a_warning(read, title, skipped, caplog):
    assert read(saved("in.csv", f"{title}id,text,likes\n1,a,0\n2,b,5\n")) == ["a", "b"]
    assert f"title above it, and skipped: {skipped}" in caplog.text


def test_a_header_under_a_title_may_have_a_number_among_known_names(read):
    assert read(saved("in.csv", "Export\nid,text,2023\n1,a,0\n")) == ["a"]


@pytest.mark.parametrize("title", ["Export\n", "Export\nof May\n\n"])
def test_a_title_above_one_column_is_one_row_or_ends_with_an_empty_row(read, title):
    assert read(saved("in.csv", f"{title}text\na, b\nc\n")) == ["a, b", "c"]
    with pytest.raises(OffspanError, match="--header false"):
        read(saved("in.csv", 'nice\n"two\nlines"\ntext\nlast\n'))


@pytest.mark.parametrize(
    "title", ["Export, May\n", "Export,May\n", "Video,abc\n\n", "Comments,120\n\n"]
)
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_title_may_be_as_wide_as_the_header(read, title, separator):
    table = "text,2023\na,0\nb,1\nc,0\n".replace(",", separator)
    assert read(saved("in.csv", title + table)) == ["a", "b", "c"]


@pytest.mark.parametrize("ending", ["\n", "\n\n"])
def test_a_first_comment_that_is_a_columns_name_does_not_start_the_table(read, ending):
    path = saved("in.csv", ending.join(["who,utterance", "ann,post", "bob,hello", "cy,go"]))
    assert read(path, text=2, header=True) == ["post", "hello", "go"]
    with pytest.raises(OffspanError, match="--text_column"):
        read(path)


@pytest.mark.parametrize(
    ("name", "separator", "mark"),
    [("in.csv", ",", "; "), ("in.csv", ";", ", "), ("in.csv", "\t", ", "), ("in.tsv", "\t", ",")],
)
def test_a_mark_in_every_comment_is_not_the_separator(read, name, separator, mark):
    path = saved(name, f"1{separator}a{mark}b\n2{separator}c{mark}d\n")
    assert read(path, text=2, header=False) == [f"a{mark}b", f"c{mark}d"]


def test_sentences_that_are_cut_at_their_commas_get_a_warning(read, caplog):
    assert read(saved("in.csv", "fool, go\nnice, song\n"), text=1, header=False) == ["fool", "nice"]
    assert "The first row is read as 'fool', ' go'" in caplog.text


def test_a_columns_name_with_a_space_heads_plain_text():
    assert labelled(saved("in.txt", "Comment text\na, b\n")) == ["a, b"]


def test_a_row_may_end_with_fewer_empty_cells_than_the_header(read):
    assert read(saved("in.csv", "id,text,,\n1,a,,\n2,b,\n3,c\n")) == ["a", "b", "c"]


def test_a_first_row_with_a_cell_too_many_is_no_title():
    first, *rest = labelled(saved("in.csv", "well, no,1\nb,0\nc,1\n"), text=1, header=False)
    assert ("row 1: expected 2 cells" in first, rest) == (True, ["b", "c"])


def test_a_column_of_numbers_is_not_the_text(read):
    path = saved("in.csv", "id,selftext,comments\np1,rubbish,12\np2,lovely,1.2K\n")
    with pytest.raises(OffspanError, match=r"'id', 'selftext'\. Pass --text_column"):
        read(path)
    assert read(path, text="comments") == ["12", "1.2K"]


def test_a_sheet_that_is_skipped_is_named(read, caplog):
    path = write_workbook("b.xlsx", {"More": [["poda"]], "Data": [["text"], ["a"]]})
    assert read(path) == ["a"]
    assert "skipped: b.xlsx#More" in caplog.text


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Windows-1252"), ("utf-16", "UTF-16")])
def test_an_encoding_other_than_utf_8_is_named(read, encoding, name, caplog):
    comments = ["plain"] * 2000 + ["café"]
    assert read(saved("in.csv", "\n".join(["text", *comments]).encode(encoding))) == comments
    assert f"in.csv is not UTF-8, so it is read as {name}" in caplog.text


def test_a_stray_byte_spoils_only_its_own_row():
    path = saved("in.csv", "id,text\n1,semma 😀\n".encode() + b"2,caf\xe9\n3,\xc3\xa9\n")
    error = "in.csv, row 3: the text is not UTF-8. Save the file as UTF-8."
    assert labelled(path) == ["semma 😀", error, "é"]

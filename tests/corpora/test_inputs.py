import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.corpora.columns import Layout
from offspan.corpora.inputs import read_input
from offspan.errors import OffspanError
from offspan.output.spreadsheet import write_csv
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

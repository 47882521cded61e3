import io
import json
import sys
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.corpora.jsonl import MAX_LINE_CHARACTERS, read_comments
from offspan.errors import OffspanError
from offspan.schema import Comment


def read_from_standard_input(content):
    with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(content))):
        comments = list(read_comments(None))
        assert not sys.stdin.closed
    return comments


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_ids_are_the_inputs_or_the_row_number(ending):
    lines = [
        '\ufeff{"text": " a "}',
        " ",
        '{"Text": "b", "ID": 1450603472429109249}',
        '{"text": "c", "id": 1040.270}',
        '{"text": "", "id": null}',
    ]
    assert read_from_standard_input(ending.join(lines).encode()) == [
        Comment("0", " a "),
        Comment("1450603472429109249", "b"),
        Comment("1040.270", "c"),
        Comment("3", ""),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"plain words", "not valid JSON at character 1"),
        (b'["text"]', "not a JSON object"),
        (b'{"comment": "a"}', '"text" is missing'),
        (b'{"text": 1.5}', "not a string"),
        (b'{"text": "a", "TEXT": "b"}', "several keys"),
        (b'{"text": "a", "id": [1]}', '"id" is not'),
        (rb'{"text": "\ud83d"}', r"\\ud83d is half of a character"),
        (b'{"text": "caf\xe9"}', "not UTF-8"),
        pytest.param(b"[" * 100_000, "nesting too deep", id="deep"),
        pytest.param(b"a" * (MAX_LINE_CHARACTERS + 1), "over 1,000,000 characters", id="long"),
    ],
)
def test_a_bad_line_is_named_once_the_earlier_ones_are_out(tmp_path, line, message):
    path = tmp_path / "in.jsonl"
    path.write_bytes(b'{"text": "fine"}\n\n' + line)
    comments = read_comments(path)
    assert next(comments).text == "fine"
    with pytest.raises(OffspanError, match=rf"in\.jsonl, row 3: .*{message}"):
        next(comments)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(OffspanError, match=r"Cannot read .*gone\.jsonl"):
        list(read_comments(tmp_path / "gone.jsonl"))


@given(st.lists(st.text()), st.booleans())
def test_any_text_reads_back_unchanged(texts, escaped):
    content = "\n".join(json.dumps({"text": text}, ensure_ascii=escaped) for text in texts)
    assert [comment.text for comment in read_from_standard_input(content.encode())] == texts

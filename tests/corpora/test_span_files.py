import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.corpora.tamil import read_span_file
from offspan.errors import OffspanError
from offspan.reading.span_cells import parse_spans
from offspan.schema import Comment, Span
from offspan.text.offsets import offsets_of


@pytest.mark.parametrize(
    "content",
    [
        "text\tspans\n mokka\t[1, 2, 5, 6]\n[3]\t[]\n",
        'spans,text\n"[6,5,2,1]", mokka\n [ ] ,[3]\n',
        pytest.param("spans\ttext\n mokka\t[1, 2, 5, 6]\n[3]\t[]\n", id="swapped header"),
    ],
)
def test_text_and_offsets_are_kept_as_given(tmp_path, content):
    path = tmp_path / "spans.tsv"
    path.write_text(content)
    assert read_span_file(path, "rude") == [
        Comment("0", " mokka", spans={"rude": (Span(1, 3), Span(5, 7))}),
        Comment("1", "[3]", spans={"rude": ()}),
    ]


EMOJI = "😀😀 mokka da"
STUDIO = {"start": 3, "end": 8, "labels": ["rude"]}


@pytest.mark.parametrize(
    "row",
    [
        pytest.param({"content": EMOJI, "index_spans": "[3, 4, 5, 6, 7]"}, id="ViHOS"),
        pytest.param({"text": EMOJI, "spans": [[3, 8]]}, id="pairs"),
        pytest.param({"text": EMOJI, "spans": "[(3, 8)]"}, id="pairs from pandas"),
        pytest.param({"text": EMOJI, "label": [[5, 10, "rude"]], "Comments": []}, id="doccano"),
        pytest.param(
            {"text": EMOJI, "entities": [{"start_offset": 5, "end_offset": 10}]}, id="entities"
        ),
        pytest.param({"text": EMOJI, "label": [STUDIO]}, id="Label Studio"),
        pytest.param({"text": EMOJI, "label": [STUDIO | {"text": "mokka"}]}, id="quoted"),
        pytest.param(
            {"text": EMOJI, "label": [STUDIO | {"start": 5, "end": 10, "text": "mokka"}]},
            id="the quote shows UTF-16",
        ),
        pytest.param(
            {"id": 0, "data": {"text": EMOJI}, "annotations": [{"result": [{"value": STUDIO}]}]},
            id="Label Studio in full",
        ),
    ],
)
@pytest.mark.parametrize("as_list", [False, True])
def test_every_form_of_span_marks_the_same_word(tmp_path, row, as_list):
    path = tmp_path / "spans.json"
    path.write_text(json.dumps([row], indent=1) if as_list else json.dumps(row))
    assert read_span_file(path, "rude") == [Comment("0", EMOJI, spans={"rude": (Span(3, 8),)})]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        *((cell, "not a list of spans") for cell in ["1, 2", "[1 2]", "[1, 2"]),
        *((cell, "not a span") for cell in ["[1.5]", "[[1]]", "[true]", "['a']"]),
        *((cell, "0 <= start <= end") for cell in ["[-1]", "[[4, 2]]"]),
        ("[{'start': 0, 'end': 2, 'text': 'ka'}]", "quotes 'ka', but the text has 'mo'"),
    ],
)
def test_a_bad_cell_is_refused_with_its_row(tmp_path, cell, message):
    path = tmp_path / "spans.tsv"
    path.write_text(f"text\tspans\nfine\t[]\nmokka\t{cell}\n")
    with pytest.raises(OffspanError, match=rf"spans\.tsv, row 3: .*{message}"):
        read_span_file(path)


@given(st.lists(st.integers(0, 50)))
def test_spans_cover_exactly_the_listed_offsets(offsets):
    assert offsets_of(parse_spans(str(offsets), "")) == set(offsets)


@given(st.text(), st.text(min_size=1), st.text())
def test_utf16_offsets_find_their_text(before, inside, after):
    start, end = (len(text.encode("utf-16-le")) // 2 for text in (before, before + inside))
    cell = json.dumps([[start, end, "rude"]])
    assert parse_spans(cell, before + inside + after, utf16=True) == (
        Span(len(before), len(before + inside)),
    )


def test_spans_that_name_another_task_are_left_out(tmp_path):
    spans = [{"task": "gender", "start": 0, "end": 2}, {"task": "communal", "start": 3, "end": 5}]
    path = tmp_path / "spans.jsonl"
    path.write_text(json.dumps({"text": "aa bb", "spans": spans}))
    assert read_span_file(path, "Gender")[0].spans == {"Gender": (Span(0, 2),)}
    assert read_span_file(path, "other")[0].spans == {"other": (Span(0, 2), Span(3, 5))}

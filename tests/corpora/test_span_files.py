import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.corpora.span_files import parse_offsets, read_span_file
from offspan.errors import OffspanError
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


@pytest.mark.parametrize("cell", ["", "1, 2", "[-1]", "[1.5]", "[[0, 4]]", "[1 2]", "[1, 2"])
def test_a_cell_that_is_no_offset_list_is_refused(tmp_path, cell):
    path = tmp_path / "spans.tsv"
    path.write_text(f"text\tspans\nfine\t[]\nmokka\t{cell}\n")
    with pytest.raises(OffspanError, match=r"spans\.tsv, row 3: .* not a list of offsets"):
        read_span_file(path)


@given(st.lists(st.integers(0, 50)))
def test_spans_cover_exactly_the_listed_offsets(offsets):
    assert offsets_of(parse_offsets(str(offsets), "f", 1)) == set(offsets)

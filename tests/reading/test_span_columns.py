import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from offspan.errors import OffspanError
from offspan.reading.columns import Layout
from tests.support.annotations import marked
from tests.support.commands import ROOT
from tests.support.tables import write_table

TEXT = "poda loosu payale seri"


@pytest.mark.parametrize(
    "tags",
    [
        [0, 1, 1, 0],
        [False, True, True, False],
        [0.0, 1.0, 1.0, 0.0],
        ["0", "1", "1", "0"],
        [0, 1, 2, 0],
        ["O", "B-RUDE", "I-RUDE", "O"],
        ["O", "B", "I", "O"],
        ["O", "B-RUDE", "E-RUDE", "O"],
        ["O", "RUDE", "RUDE", "O"],
        "0 1 1 0",
        "[0 1 1 0]",
        "O B-T I-T O",
        "['O', 'B-T', 'I-T', 'O']",
    ],
    ids=str,
)
@pytest.mark.parametrize("text", [TEXT, TEXT.split()], ids=["string", "tokens"])
def test_a_tag_for_each_token_marks_words_and_not_characters(tags, text):
    path = write_table("a.jsonl", [("text", "why"), (text, tags), ("nalla padam", [])])
    assert marked(path) == [["loosu payale"], []]


def test_a_b_tag_starts_a_new_span():
    path = write_table("a.jsonl", [("text", "tags"), (TEXT, ["B-T", "B-T", "I-T", "O"])])
    assert marked(path) == [["poda", "loosu payale"]]


def test_listed_tokens_are_found_in_a_text_that_is_spaced_otherwise():
    row = ("you,  fool!", ["you", ",", "fool", "!"], [0, 0, 1, 0])
    assert marked(write_table("a.parquet", [("text", "tokens", "mask"), row])) == [["fool"]]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
@given(
    st.lists(st.tuples(st.text("ab😀ம ", min_size=1).filter(str.strip), st.booleans()), min_size=1)
)
def test_a_mask_covers_exactly_its_tokens(pairs):
    tokens, mask = [token for token, _ in pairs], [int(flag) for _, flag in pairs]
    (found,) = marked(write_table("a.jsonl", [("text", "spans"), (tokens, mask)]))
    assert " ".join(found) == " ".join(token for token, flag in pairs if flag)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([[0, 1], [3, 4], [3]], [["ok"], ["da"], ["d"]]),
        ([[[0, 1]], [[0, 0]], [[0, 0]]], [["o"], [], []]),
        ([[3, 4, 3, 4]], [["da"]]),
    ],
)
def test_offsets_that_resemble_a_mask_stay_offsets(cells, expected):
    assert (
        marked(write_table("a.jsonl", [("text", "spans"), *(("ok da", c) for c in cells)]))
        == expected
    )


def test_a_mask_of_the_wrong_length_names_its_row():
    path = write_table("a.jsonl", [("text", "mask"), (TEXT, [0, 1, 0, 0]), (TEXT, [0, 1, 0])])
    with pytest.raises(OffspanError, match="row 2: there are 3 tags for 4 tokens"):
        marked(path)


def test_a_fractional_mask_needs_the_cutoff():
    path = write_table("a.jsonl", [("text", "mask"), (TEXT, [0.33, 0.67, 1, 0])])
    assert marked(path, cutoff=0.5) == [["loosu payale"]]
    with pytest.raises(OffspanError, match=r"row 1: .*--label_cutoff"):
        marked(path)


def test_a_mask_from_each_annotator_is_decided_word_by_word(caplog):
    masks = [[1, 1, 0, 0], [0, 1, 1, 0], [0, 1, 0, 0]]
    assert marked(write_table("a.jsonl", [("text", "rationales"), (TEXT, masks)])) == [["loosu"]]
    assert "disagree on 1 of 1 comments" in caplog.text


@pytest.mark.parametrize(
    ("text", "cell", "expected"),
    [
        ("Get  lost, you fool", ["get lost", "fool"], ["Get  lost", "fool"]),
        ("ass in a class, ass", ["ass"], ["ass", "ass"]),
        ("poda loosupayale", ["loosu"], ["loosu"]),
        ("மாடு மாடுகள்", ["மாடு"], ["மாடு"]),
        ("你是猪吗", ["猪"], ["猪"]),
        ("f*** (you)", ["f***", "(you)"], ["f***", "(you)"]),
        ("you fool, idiot", "fool, idiot", ["fool, idiot"]),
        ("fool and idiot", "idiot; fool", ["fool", "idiot"]),
        ("you fool", [{"text": "fool", "label": "insult"}], ["fool"]),
    ],
)
def test_a_phrase_is_marked_wherever_it_stands_as_whole_words(text, cell, expected):
    assert marked(write_table("a.jsonl", [("text", "spans"), (text, cell)])) == [expected]


def test_a_column_of_phrases_is_found_unless_it_may_be_hashtags_beside_labels():
    assert marked(write_table("a.jsonl", [("text", "bad"), (TEXT, ["loosu"])])) == [["loosu"]]
    path = write_table("b.jsonl", [("text", "label", "bad"), (TEXT, 1, ["loosu"])])
    assert marked(path, Layout(spans="bad")) == [["loosu"]]
    with pytest.raises(OffspanError, match="--span_column"):
        marked(path)


def test_a_phrase_that_the_text_lacks_names_its_row():
    with pytest.raises(OffspanError, match=r"row 2: 'naaye' is .* not a phrase of the text"):
        marked(write_table("a.csv", [("text", "spans"), (TEXT, "naaye")]))


@pytest.mark.parametrize(
    "cell",
    [
        [[0, 4, "Insult"], [18, 22, "praise"]],
        [{"start": 0, "end": 4, "label": "Insult"}, {"start": 18, "end": 22, "label": "praise"}],
        [
            {"start": 0, "end": 4, "labels": ["Insult"]},
            {"start": 18, "end": 22, "labels": ["praise"]},
        ],
        ["B-Insult", "O", "O", "B-praise"],
    ],
)
def test_span_types_are_listed_and_can_be_chosen(cell, caplog):
    path = write_table("a.jsonl", [("text", "label"), (TEXT, cell)])
    assert marked(path) == [["poda", "seri"]]
    assert "Insult (1), praise (1). To choose, pass --span_types" in caplog.text
    assert marked(path, span_types=["insult", "threat"]) == [["poda"]]
    assert "left out for their type: praise (1)" in caplog.text
    assert "--span_types names threat, but no span has that type" in caplog.text
    with pytest.raises(OffspanError, match=r"names insul, .* The types are: Insult, praise"):
        marked(path, span_types=["insul"])


@pytest.mark.parametrize(
    ("rules", "flag"),
    [
        ({"span_types": ["a"]}, "span_types"),
        ({"cutoff": 0.5}, "label_cutoff"),
        ({"annotators": "vote"}, "annotators"),
    ],
)
def test_a_flag_that_changes_nothing_says_so(rules, flag, caplog):
    path = write_table("a.jsonl", [("text", "spans"), (TEXT, [[0, 4]])])
    assert marked(path, **rules) == [["poda"]]
    assert f"--{flag}" in caplog.text
    assert "changes nothing" in caplog.text


def test_each_form_in_the_manual_marks_the_word_that_it_says():
    page = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    cells = re.findall(r"\| `(\[.*?\])`", page.partition("\n## Spans")[2].partition("\n###")[0])
    assert len(cells) == 8
    for cell in cells:
        assert marked(write_table("a.csv", [("text", "spans"), ("poda loosu da", cell)])) == [
            ["loosu"]
        ]

from pathlib import Path

import pytest

import offspan
from offspan.errors import OffspanError
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_input
from tests.support.annotations import labels_of, marked
from tests.support.tables import FORMATS, write_table

TEXTS = ['poda "loosu payale ,', "#nalla padam", "naaye"]
MARKED = [['"loosu payale'], [], ["naaye"]]
TAGS = ["O", "B-T", "I-T", "O", "O", "O", "B-T"]
WORDS = [(word, n) for n, text in enumerate(TEXTS) for word in text.split()]
ROWS = [(word, tag, n) for (word, n), tag in zip(WORDS, TAGS, strict=True)]


def check(path, layout=None):
    """`label` gets the same comments that training and `score` get."""
    assert [row.text for row in read_input(path, layout or Layout())] == TEXTS
    assert marked(path, layout) == MARKED


def blocks(separator, above=""):
    """A line for each word, and an empty line after each comment."""
    lines = [
        [f"{word}{separator}{tag}\n" for word, tag, n in ROWS if n == each] for each in range(3)
    ]
    return "\n".join(above + "".join(each) for each in lines)


@pytest.mark.parametrize("suffix", FORMATS)
def test_words_are_joined_by_the_number_of_their_comment(suffix, caplog):
    path = write_table(f"a.{suffix}", [("Word", "Tag", "sentence_id"), *ROWS])
    check(path)
    assert [row.id for row in read_input(path, Layout())] == ["0", "1", "2"]
    assert "7 words are joined into 3 comments" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(blocks("\t"), id="tabs"),
        pytest.param(blocks(" NN ").replace("\n", "\r\n"), id="spaces"),
        pytest.param("-DOCSTART- -X- O\n\n" + blocks(" NN "), id="2003"),
        pytest.param(blocks("\tta\t", above="# sent_id = 1\n"), id="remarks"),
        pytest.param("token\tlabel\n" + blocks("\t"), id="header"),
    ],
)
@pytest.mark.parametrize("name", ["a.conll", "a.txt", "a.tsv"])
def test_an_empty_line_ends_a_comment(content, name):
    Path(name).write_text(content, newline="")
    check(Path(name))


def test_other_layouts_give_the_same_comments():
    firsts = [(f"Sentence: {n}" if TEXTS[n].startswith(w) else "", w, "NN", t) for w, t, n in ROWS]
    check(write_table("a.csv", [("Sentence #", "Word", "POS", "Tag"), *firsts]))
    check(write_table("b.csv", [("text", "tag", "id"), *ROWS]))
    masks = [(word, int(tag != "O"), n) for word, tag, n in ROWS]
    check(write_table("c.csv", [("token", "label", "post_id"), *masks]))
    check(write_table("d.csv", [("Wort", "Art", "Satz"), *ROWS]), Layout(text="Wort", id="Satz"))
    check(write_table("e.csv", ROWS), Layout(text=1, id=3, spans=2, header=False))


def test_a_column_with_a_value_for_each_comment_is_kept():
    rows = [(*row, "ok" if row[2] == 1 else "rude") for row in ROWS]
    path = write_table("a.csv", [("word", "bio", "sentence_id", "label"), *rows])
    assert [each["label"] for each in labels_of(path).values()] == ["rude", "ok", "rude"]


def test_results_line_up_with_the_gold_file():
    gold = write_table("a.csv", [("word", "tag", "sentence_id"), *ROWS])
    spans = [[[5, 18]], [], [[0, 5]]]
    results = [
        {"text": row.text, "spans": spans[int(row.id)]} for row in read_input(gold, Layout())
    ]
    assert offspan.score(gold, results)["char_f1"] == 1


@pytest.mark.parametrize(
    ("rows", "layout"),
    [
        (
            [("id", "word", "label"), (1, "poda", 1), (2, "seri", 0), (3, "da", 0)],
            Layout(text="word"),
        ),
        ([("post_id", "token", "text"), *[(1, "x1", text) for text in TEXTS]], Layout()),
        ([("text", "label"), ("poda", "O"), ("seri", "N"), ("da", "O")], Layout()),
    ],
)
def test_comments_that_merely_resemble_words_are_not_joined(rows, layout):
    assert len(list(read_input(write_table("a.csv", rows), layout))) == 3


def test_words_without_the_ends_of_their_comments_are_refused():
    with pytest.raises(OffspanError, match=r"where a comment ends.*--id_column"):
        marked(write_table("a.csv", [("word", "tag", "part"), *ROWS]))


def test_a_word_without_its_tag_names_its_row():
    Path("a.conll").write_text("da\tO\n" * 30 + "da\n")
    with pytest.raises(OffspanError, match="row 31: expected 2 fields, found 1"):
        marked(Path("a.conll"))

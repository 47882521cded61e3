"""Files in which comments, labels or spans are easily lost or misread."""

import gzip
import json
import random
from pathlib import Path
from zipfile import ZipFile

import pytest

from offspan.errors import OffspanError
from offspan.output.label_studio import save_config_beside
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_comment_table, read_input
from offspan.schema import OFFENSIVE
from offspan.tables import open_table_file
from tests.support.annotations import cycling, labels_of, marked, trained_on
from tests.support.tables import write_table, write_workbook


def saved(name, content):
    text = content if isinstance(content, str) else json.dumps(content)
    Path(name).write_bytes(text.encode())
    return Path(name)


def streamed(path, **layout):
    return [(row.id, row.error or row.text) for row in read_input(path, Layout(**layout))]


def whole(path, **layout):
    table = read_comment_table(open_table_file(path), Layout(**layout), may_be_plain=True)
    return list(zip(table.ids(), table.texts(), strict=True))


@pytest.fixture(params=[streamed, whole])
def read(request):
    return request.param


@pytest.mark.parametrize("key", ["data", "payload"])
@pytest.mark.parametrize("rows", [[{"msg": "you fool"}], []])
def test_a_status_message_is_never_labelled(read, key, rows):
    path = saved("in.json", {"message": "success", key: rows})
    with pytest.raises(OffspanError, match=f"{key}.msg.*--text_column" if rows else "--text_col"):
        read(path)
    assert read(path, text="message") == [("0", "success")]
    if rows:
        assert read(path, text=f"{key}.msg") == [("0", "you fool")]


@pytest.mark.parametrize(
    "status",
    [{"id": "request-1", "message": "OK"}, {"Message": "OK"}, {"meta": {"message": "OK"}}],
)
def test_a_status_is_known_in_any_case_and_place(read, status):
    assert read(saved("in.json", status | {"Data": [{"id": 7, "text": "a"}]})) == [("7", "a")]
    with pytest.raises(OffspanError, match=r"rows\.said.*--text_column"):
        read(saved("in.json", status | {"rows": [{"said": "a"}]}))


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "answer",
    [
        lambda rows: {"status": 200, "body": "OK", "data": rows},
        lambda rows: {"statusCode": 200, "body": {"message": "OK", "data": rows}},
        lambda rows: {"headers": {}, "body": {"message": "OK", "items": rows}},
        lambda rows: {"response": {"message": "OK", "data": rows}},
        lambda rows: {"data": rows, "errors": [{"message": "Too many requests"}]},
        lambda rows: {"error": {"message": "Too many requests"}, "data": {"rows": rows}},
    ],
)
def test_neither_a_body_nor_an_error_stands_in_for_the_comments(read, answer, indent):
    def holding(row):
        return saved("in.json", json.dumps(answer([row]), indent=indent))

    assert read(holding({"id": 7, "text": "a"})) == [("7", "a")]
    with pytest.raises(OffspanError, match=r"\.said.*--text_column"):
        read(holding({"said": "a"}))


@pytest.mark.parametrize(
    ("key", "error"), [("error", {"message": "Quota"}), ("errors", [{"message": "Quota"}])]
)
def test_an_error_is_read_only_by_name(read, key, error):
    path = saved("in.json", {key: error})
    with pytest.raises(OffspanError, match=f"{key}.message.*--text_column"):
        read(path)
    assert read(path, text=f"{key}.message") == [("0", "Quota")]


@pytest.mark.parametrize("name", ["in.json", "in.jsonl"])
@pytest.mark.parametrize("keys", ["content", "message.runs", "body.content"])
def test_pieces_of_a_text_are_not_taken_for_comments(read, name, keys):
    def holding(value):
        for key in reversed(keys.split(".")):
            value = {key: value}
        return saved(name, [value] if name == "in.json" else value)

    path = holding([{"type": "text", "text": "you"}, {"emoji": {}}, {"text": " fool"}])
    with pytest.raises(OffspanError, match=f"in pieces.*'{keys}.text'"):
        read(path)
    assert [text for _, text in read(path, text=f"{keys}.text")] == ["you", " fool"]
    assert read(holding([{"id": 7, "text": "a"}])) == [("7", "a")]


@pytest.mark.parametrize("line", ["__label__1 you fool", "you fool __label__insult"])
def test_fasttext_labels_are_not_read_as_text(read, line, caplog):
    path = saved("in.txt", f"\n{line}\n__label__0 nice\n")
    with pytest.raises(OffspanError, match=r"row 2 has a fastText label.*--header false"):
        read(path)
    assert (read(path, header=False)[0], "fastText" in caplog.text) == (("0", line), True)


def test_a_row_of_a_table_is_no_wrapper(read):
    path = write_table("in.parquet", [("message", "tags"), ("you fool", ["a", "b"])])
    assert read(path) == [("0", "you fool")]


def test_texts_under_several_names_are_all_read_with_a_warning(read, caplog):
    path = saved("in.jsonl", '{"text": "a"}\n{"comment": "b"}\n')
    assert read(path) == [("0", "a"), ("1", "b")]
    assert "some comments are read from 'comment'" in caplog.text


def test_wrapped_strings_are_the_comments(read):
    path = saved("in.json", {"message": "success", "data": ["you fool", "nice"]})
    assert read(path) == [("0", "you fool"), ("1", "nice")]


def test_a_text_in_formatted_pieces_is_one_comment(read, caplog):
    pieces = [{"type": "mention", "text": "@ann"}, {"type": "plain", "text": " go away"}]
    messages = [
        {"id": 7, "text": [pieces[0], " go away"], "text_entities": pieces},
        {"id": 8, "text": "hello", "text_entities": [{"type": "plain", "text": "hello"}]},
    ]
    path = saved("in.json", {"name": "A group", "id": 1, "messages": messages})
    assert (read(path), caplog.text) == ([("7", "@ann go away"), ("8", "hello")], "")


@pytest.mark.parametrize(
    "content",
    [
        '<?xml version="1.0"?>\n<rss>\n</rss>\n',
        "\n<!DOCTYPE html>\n<p>nice</p>",
        "<comments>\n  <comment>nice</comment>\n</comments>",
        '<comments>\n  <row Text="nice" />\n',
        "%PDF-1.4\n1 0 obj\n",
        "{\\rtf1 nice\\par\n}",
    ],
)
def test_markup_is_refused_under_any_name(read, content):
    with pytest.raises(OffspanError, match="XML or HTML, which is not read"):
        read(saved("export.txt", content))


def test_a_comment_may_start_with_a_tag(read):
    lines = ["<user> <user> go away", "<3 this"]
    assert [text for _, text in read(saved("in.txt", "\n".join(lines)))] == lines


@pytest.mark.parametrize("mark", "\t,;|")
def test_lines_with_a_label_and_no_header_are_not_read_whole(read, mark, caplog):
    path = saved("in.txt", f"nice film{mark}OK\nyou fool{mark}INSULT\ngood song{mark}OK\n")
    with pytest.raises(OffspanError, match=r"--text_column .* --header false"):
        read(path)
    assert read(path, text=1, header=False)[1] == ("1", "you fool")
    assert read(path, header=False)[1] == ("1", f"you fool{mark}INSULT")
    assert "seems to have columns" in caplog.text


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_lone_carriage_return_stays_in_its_comment(read, ending):
    rng = random.Random(0)
    texts = ["a" + "".join(rng.choices(["\r", " ", "b", '"'], k=5)) + "z" for _ in range(50)]
    path = saved("in.csv", ending.join(["text,label", *(f"{text},0" for text in texts)]))
    assert [text for _, text in read(path)] == texts


def test_a_huge_row_of_separators_is_refused(read):
    Path("in.csv.gz").write_bytes(gzip.compress(b"text,label\n" + b"," * 2_000_000, 1))
    with pytest.raises(OffspanError, match="row 2: there are over 1,000,000 cells"):
        read(Path("in.csv.gz"))


def test_a_far_formatted_cell_adds_no_columns():
    with (
        ZipFile(write_workbook("a.xlsx", {"S": [["text"], ["nice"]]})) as given,
        ZipFile("b.xlsx", "w") as wide,
    ):
        for name in given.namelist():
            wide.writestr(
                name, given.read(name).replace(b"</row>", b'<c r="XFD1" s="0"/></row>', 1)
            )
    (grid,) = open_table_file(Path("b.xlsx")).grids
    assert [row.cells for row in grid.preview] == [("text",), ("nice",)]


@pytest.mark.parametrize(
    "spans",
    [
        {"label": [[9, 13, "insult"]]},
        {"entities": [{"start_offset": 9, "end_offset": 13, "label": "insult"}]},
        {"entities": [[9, 13, "insult"]], "cats": [], "Comments": []},
        {"entities": [[7, 11, "insult"]]},
        {"label": [{"start": 7, "end": 11, "labels": ["insult"]}]},
    ],
    ids=["doccano", "doccano's relations", "doccano's slots", "spaCy", "Label Studio"],
)
def test_each_tools_offsets_are_counted_in_its_own_units(spans):
    assert marked(saved("in.jsonl", {"text": "😂😂 you fool now"} | spans)) == [["fool"]]


def test_doccanos_empty_rows_draw_a_warning(caplog):
    rows = [{"text": "you fool", "label": [[4, 8, "insult"]]}, {"text": "unread", "label": []}]
    assert marked(saved("in.json", rows)) == [["fool"], []]
    assert '"approved only" export' in caplog.text


def test_phrases_may_be_in_several_columns_and_a_wrong_one_spoils_only_its_row(caplog):
    rows = [
        {"text": "a moron and a dolt", "q1": "moron", "q2": "dolt"},
        {"text": "bad", "q1": "x y"},
    ]
    assert marked(saved("in.json", rows), Layout(spans=("q1", "q2"))) == [["moron", "dolt"], None]
    assert "row 2: 'x y' is not a span" in caplog.text


@pytest.mark.parametrize("names", [("a1", "a2", "a3"), ("ann", "bob", "cy")])
def test_columns_of_annotators_vote_on_one_task(names):
    rows = [("a", 0, 0, ""), ("b", 1, 1, 0), ("c", "NL", "NL", 1), ("d", 1, "", 0), ("a", 0, 0, 0)]
    path = write_table("in.csv", [("text", *names), *rows])
    expected = {"a": {"label": "0"}, "b": {"label": "1"}, "c": {"label": "1"}, "d": {}}
    assert labels_of(path, annotators="vote") == expected


def test_where_rows_are_annotators_each_column_stays_a_task():
    rows = [("a", 0, 1), ("a", 0, 1), ("b", 1, 0), ("b", 1, 0)]
    path = write_table("in.csv", [("text", "toxic", "sexist"), *rows])
    assert labels_of(path, annotators="vote")["a"] == {"toxic": "0", "sexist": "1"}


@pytest.mark.parametrize(
    ("name", "is_shown"), [("healthy", True), ("not_toxic", True), ("is_toxic", False)]
)
def test_the_words_of_each_side_are_shown_unless_the_name_says_abuse(name, is_shown):
    rows = [(f"{('moron', 'lovely')[n % 2]} film {n}", n % 2) for n in range(60)]
    report = "\n".join(trained_on(write_table("in.csv", [("text", name), *rows])).report)
    shown = ["0 (clean): 'moron'", "1 (abusive): 'lovely'", f"clean_labels '{{{name}: [1]}}'"]
    assert [part in report for part in shown] == [is_shown] * 3


@pytest.mark.parametrize("typo", ["n", "on", "np", "y", "yse"])
def test_a_slip_in_a_short_label_draws_a_warning(typo, caplog):
    labels_of(write_table("in.csv", [*cycling("label", "no", "yes"), ("other", typo)]))
    assert f"'{typo}' and '{'yes' if 'y' in typo else 'no'}' are different" in caplog.text


def test_a_slip_is_shown_beside_the_label_that_it_is_nearest_to(caplog):
    rows = [*cycling("label", "not offensive", "offensive"), ("other", "ofensive")]
    labels_of(write_table("in.csv", rows))
    assert "'ofensive' and 'offensive' are different" in caplog.text


@pytest.mark.parametrize("other", ["0", "1"])
def test_minus_one_beside_one_other_value_is_a_question_or_a_label(other):
    path = write_table("in.csv", [("text", "label"), ("a", "-1"), ("b", other)])
    with pytest.raises(OffspanError, match=r"clean_labels '\[-1\]'.*label_map"):
        labels_of(path)
    assert labels_of(path, clean=["-1"])["a"] == {"label": "-1"}
    assert labels_of(path, renames={"-1": None})["a"] == {}


def test_an_edited_labelling_config_is_kept(caplog):
    config = saved("tasks.config.xml", "<View>mine</View>")
    save_config_beside(Path("tasks.json"), [OFFENSIVE], with_spans=True)
    assert (config.read_text(), "is kept" in caplog.text) == ("<View>mine</View>", True)

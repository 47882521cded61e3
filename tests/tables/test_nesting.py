"""Nested JSON gives the same comments to `label` as to training and scoring."""

import gzip
import json
from pathlib import Path

import pytest

from offspan.errors import OffspanError
from offspan.reading.columns import Layout
from offspan.reading.inputs import read_comment_table, read_input
from offspan.tables import open_table_file, records

PAIRS = [("a1", "nalla padam"), ("b2", "poda loosu")]
FLAT = [{"id": identifier, "text": text} for identifier, text in PAIRS]


def youtube_comment(identifier, text):
    snippet = {"textDisplay": f"<b>{text}</b>", "textOriginal": text, "channel": {"id": "UC"}}
    return {"kind": "youtube#comment", "id": identifier, "snippet": snippet}


def youtube_thread(first, *replies):
    thread = {"id": first[0], "snippet": {"topLevelComment": youtube_comment(*first)}}
    return thread | {"replies": {"comments": [youtube_comment(*reply) for reply in replies]}}


def listing(*children):
    return {"kind": "Listing", "data": {"after": None, "children": list(children)}}


def reddit_comment(identifier, body, replies=""):
    return {"kind": "t1", "data": {"id": identifier, "body": body, "ups": 3, "replies": replies}}


def save(*values, indent=None, name="in.json"):
    Path(name).write_text("\n".join(json.dumps(value, indent=indent) for value in values))
    return Path(name)


def labelled(path, **layout):
    return [(row.id, row.error or row.text) for row in read_input(path, Layout(**layout))]


def trained_on(path, **layout):
    table = read_comment_table(open_table_file(path), Layout(**layout))
    return list(zip(table.ids(), table.texts(), strict=True))


@pytest.fixture(params=[labelled, trained_on])
def read(request):
    return request.param


SHAPES = {
    "a wrapping object": [{"count": 2, "result": {"rows": FLAT}}],
    "a wrapper named like a text": [{"video": "v", "comments": FLAT}],
    "appended pages": [{"items": [row]} for row in FLAT],
    "keyed by id": [{identifier: {"text": text} for identifier, text in PAIRS}],
    "keyed, in a wrapper": [{"video": "v", "comments": {i: {"text": t} for i, t in PAIRS}}],
    "keyed by place": [{str(n): {"comment_id": i, "text": t} for n, (i, t) in enumerate(PAIRS)}],
    "tokens": [{"id": i, "text": t.split()} for i, t in PAIRS],
    "keyed tokens": [{i: {"post_tokens": t.split(), "rationales": []} for i, t in PAIRS}],
    "replies": [[FLAT[0] | {"replies": [FLAT[1]]}]],
    "a count of comments": [{"id": i, "comments": 2, "item": {"text": t}} for i, t in PAIRS],
    "another object's id": [{"user": {"id": 9}, "data": row} | {"n": 1} for row in FLAT],
    "YouTube threads": [youtube_thread(pair) for pair in PAIRS],
    "a YouTube page": [{"pageInfo": {"totalResults": 1}, "items": [youtube_thread(*PAIRS)]}],
    "YouTube comments": [{"items": [youtube_comment(*pair) for pair in PAIRS]}],
    "a Reddit listing": [listing(*(reddit_comment(*pair) for pair in PAIRS))],
    "Label Studio tasks": [{"annotations": [], "data": {"text": t}, "id": i} for i, t in PAIRS],
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_records_are_found_wherever_they_stand(read, shape, indent, caplog):
    assert read(save(*SHAPES[shape], indent=indent)) == PAIRS
    assert "skipped" not in caplog.text


@pytest.mark.parametrize("indent", [None, 2])
def test_one_object_is_one_record(read, indent):
    spans = [{"start": 0, "end": 5, "text": "nalla"}]
    assert read(save(FLAT[0] | {"spans": spans}, indent=indent)) == PAIRS[:1]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("value", [["you fool", "nice"], {"comments": ["you fool", "nice"]}])
def test_a_list_of_strings_has_a_comment_in_each(read, value, indent):
    assert read(save(value, indent=indent)) == [("0", "you fool"), ("1", "nice")]


def test_a_reddit_thread_gives_every_reply_and_counts_what_is_no_comment(read, caplog):
    post = {"kind": "t3", "data": {"id": "p", "title": "New trailer", "num_comments": 2}}
    more = {"kind": "more", "data": {"id": "m", "children": ["x", "y"]}}
    first = reddit_comment(*PAIRS[0], replies=listing(reddit_comment(*PAIRS[1]), more))
    assert read(save([listing(post), listing(first)])) == PAIRS
    assert "lack the text column, and were skipped: 2" in caplog.text


def test_a_list_of_texts_that_is_not_read_is_named_with_the_way_to_read_it(read, caplog):
    path = save({"text": "a post", "data": FLAT}, indent=1)
    assert read(path) == [("0", "a post")]
    assert "'data.text'" in caplog.text
    assert read(path, text="data.text") == PAIRS


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ({"rows": [{"id": i, "said": {"words": t}} for i, t in PAIRS]}, "rows.said.words"),
        ({i: {"utterance": t} for i, t in PAIRS}, "utterance"),
        ([{"id": i, "parent": {"text": "x"}, "own": {"text": t}} for i, t in PAIRS], "own.text"),
    ],
)
def test_a_refusal_lists_a_path_that_works(read, value, name):
    path = save(value, indent=1)
    with pytest.raises(OffspanError, match=f"{name}.*--text_column"):
        read(path)
    assert read(path, text=name) == PAIRS


def test_any_column_may_be_a_dotted_path_even_through_a_list():
    row = {"text": "a", "meta": {"Key": 7, "rude": 1}, "votes": [{"label": "x"}, {"label": "y"}]}
    layout = Layout(id="meta.key", labels=("meta.rude", "votes.label"))
    table = read_comment_table(open_table_file(save(row)), layout)
    assert table.ids() == ["7"]
    assert [table.cells(column) for column in table.label_columns().values()] == [
        ["1"],
        ['["x", "y"]'],
    ]


def test_keys_that_are_ids_add_only_so_many_columns(monkeypatch):
    monkeypatch.setattr(records, "MAX_NESTED_COLUMNS", 3)
    rows = [{"likes": {f"user{n}": 1}, "data": {"body": "a"}, "n": n} for n in range(9)]
    table = read_comment_table(open_table_file(save(*rows)), Layout())
    assert (len(table.table.names), table.texts()) == (4, ["a"] * 9)


def test_a_string_that_looks_like_tokens_is_a_comment():
    path = save({"text": ["a b", "c"]}, {"text": '["a", "b"]'})
    table = read_comment_table(open_table_file(path), Layout())
    assert table.texts() == ["a b c", '["a", "b"]']


def test_half_an_emoji_is_replaced_and_its_row_is_kept(read):
    assert read(save({"id": "s", "text": "poda \ud83d", "\udc00": 1})) == [("s", "poda \ufffd")]


def test_a_row_keeps_its_own_object():
    given = {"text": "a", "meta": {"likes": 3, "seen": True}}
    (row,) = read_input(save(given), Layout())
    assert row.record == given
    assert row.cells == {"text": "a", "meta.likes": "3", "meta.seen": "TRUE"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.jsonl.gz", "\n".join(map(json.dumps, FLAT))),
        ("in.json.gz", json.dumps({"items": FLAT}, indent=1)),
        ("in.csv.gz", "id,text\na1,nalla padam\nb2,poda loosu\n"),
    ],
    ids=["jsonl", "json", "csv"],
)
def test_a_gzip_file_is_unpacked_and_half_of_one_is_refused(read, name, content):
    packed = gzip.compress(content.encode())
    Path(name).write_bytes(packed)
    assert read(Path(name)) == PAIRS
    Path(name).write_bytes(packed[:-12])
    with pytest.raises(OffspanError, match=f"Cannot unpack {name}"):
        read(Path(name))


@pytest.mark.parametrize("data", [FLAT, {"items": FLAT}, {each["id"]: each for each in FLAT}])
def test_the_status_message_of_an_answer_is_no_comment(read, data):
    assert read(save({"message": "success", "data": data})) == PAIRS


def test_a_message_beside_other_data_is_a_comment(read):
    assert read(save({"message": "poda", "data": {"lang": "ta"}})) == [("0", "poda")]


def test_replies_without_the_text_column_are_counted(read, caplog):
    assert read(save([FLAT[0] | {"replies": [{"msg": "a"}, {"msg": "b"}]}])) == PAIRS[:1]
    assert "were skipped: 2" in caplog.text


@pytest.mark.parametrize(("items", "warned"), [(["a b", "c"], True), (["a", "b", "c"], False)])
def test_tokens_that_look_like_whole_comments_get_a_warning(read, items, warned, caplog):
    assert read(save({"text": items})) == [("0", "a b c")]
    assert ("joined into one comment" in caplog.text) == warned

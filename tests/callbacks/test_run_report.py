import re
import shutil
from pathlib import Path

import pytest

from offspan.callbacks.run_report import render_page
from offspan.schema import Comment, FoundSpan, Result, Span, Task
from tests.support.commands import light_fit, metrics, offspan, on_run

OFFENSIVE = Task("offensive", ("NOT", "OFF"), ("NOT",))


def result(text, **spans):
    found = [FoundSpan(task, *edges, text[slice(*edges)], 1.0) for task, edges in spans.items()]
    labels = dict.fromkeys(spans, "OFF")
    return Result("0", text, labels, {task: {"NOT": 0.06, "OFF": 0.94} for task in spans}, found)


def cards(comments, results, tasks=(OFFENSIVE,)):
    page = render_page("Run", [], tasks, comments, results, {})
    return re.findall(r"<article>.*?</article>", page, flags=re.DOTALL)


def plain(html):
    return " ".join(re.sub(r"<[^>]*>", "", html).split())


def test_hits_false_marks_and_misses_are_told_apart():
    comment = Comment("0", "aa bb cc", spans={"offensive": (Span(3, 8),)})
    [card] = cards([comment], {"ig": [result(comment.text, offensive=(0, 5))]})
    assert (
        '<mark class="false">aa </mark><mark class="hit">bb</mark><span class="missed"> cc</span>'
        in card
    )


def test_each_method_is_scored_against_unclipped_gold():
    comment = Comment("0", "abc", {"offensive": "NOT"}, {"offensive": (Span(0, 5),)})
    results = {"ig": [result("abc", offensive=(0, 3))], "lime": [result("abc", offensive=(0, 0))]}
    [card] = cards([comment], results)
    assert (
        plain(card) == "#0 offensive OFF 0.94 but gold is NOT ig · F1 0.75 abc lime · F1 0.00 abc"
    )


def test_a_mark_is_false_only_where_the_comment_was_annotated():
    comments = [Comment("0", "abc"), Comment("1", "abc", spans={"offensive": ()})]
    unannotated, clean = cards(comments, {"ig": [result("abc", offensive=(0, 3))] * 2})
    assert '<mark class="marked">abc</mark>' in unannotated
    assert "F1" not in unannotated
    assert '<mark class="false">abc</mark>' in clean


def test_each_task_has_its_own_named_spans():
    tasks = [Task(name, ("NOT", "OFF"), ("NOT",)) for name in ("aggression", "gender")]
    marked = result("a b c", aggression=(0, 3), gender=(2, 5))
    [card] = cards([Comment("0", "a b c")], {"ig": [marked]}, tasks)
    readings = re.findall(r'class="source.*?<b>(\w+)</b>.*?<mark.*?>(.*?)<', card, flags=re.DOTALL)
    assert readings == [("aggression", "a b"), ("gender", "b c")]


def test_a_comment_without_spans_is_still_shown():
    [card] = cards([Comment("0", "nalla padam")], {"ig": [result("nalla padam", offensive=(0, 0))]})
    assert "nalla padam" in card
    assert "<mark" not in card


def test_a_mark_takes_in_the_vowel_sign():
    [card] = cards([Comment("0", "மொக்கை")], {"ig": [result("மொக்கை", offensive=(0, 1))]})
    assert ">மொ</mark>க்கை" in card


def test_every_string_stays_text():
    text = "<script>{{ 7 * 7 }}\x1b\u202e\ud83d"
    comment = Comment(text, text, {text: text * 2})
    marked = Result(
        text, text, {text: text}, {text: {text: 1}}, [FoundSpan(text, 0, len(text), text, 1.0)]
    )
    scores = {text: {text: {text: 0.5}}}
    page = render_page(text, [text], [Task(text, (text,))], [comment], {text: [marked]}, scores)
    assert not any(raw in page for raw in ("<script", "\x1b", "\u202e", "\ud83d"))
    assert r"&lt;script&gt;{{ 7 * 7 }}\x1b\u202e\ud83d</mark>" in page


def test_the_page_has_its_scores_and_a_warning_and_loads_nothing():
    scores = {"Spans": {"ig": {"char_f1": 0.4567}, "random": {}}}
    page = render_page("Run", ["A note."], [OFFENSIVE], [], {}, scores)
    assert "<td>0.457</td><td>-</td>" in page
    assert all(part in page for part in ("Character F1", "A note.", "Content warning"))
    assert not re.search(r"src=|href=|url\(|@import", page)


def test_spans_on_comments_labelled_clean_are_named_and_scored_both_ways(toy_data, monkeypatch):
    shutil.copytree(toy_data, data := Path("data").resolve())
    rows = ["text\tspans", "zork bro\t[0, 1, 2, 3]", "nalla\t[0, 1, 2, 3, 4]"]
    (data / "dosa-tamil/test.tsv").write_text("\n".join(rows))
    monkeypatch.setenv("OFFSPAN_DATA", str(data))
    offspan(*light_fit("spans_zero_shot", run := Path("run"), {"spans.val_count": 0}))
    offspan(*on_run("test", run))
    scores, page = metrics(run), plain((run / "spans.html").read_text())
    drawn, in_use = scores["test/char_f1/token"], scores["test/char_f1_in_use/token"]
    assert in_use == pytest.approx(drawn - 0.5)
    assert "labels 1 of the 2 comments with gold spans clean" in page
    assert f"is {drawn:.3f}. In use they get no spans, and it is {in_use:.3f}." in page
    assert page.count("not marked in use") == 1


def test_a_light_run_is_validated_with_progress_lines(toy_data, monkeypatch, capsys):
    monkeypatch.setenv("OFFSPAN_DATA", str(toy_data))
    monkeypatch.setattr("offspan.output.progress.SECONDS_BETWEEN_LINES", 0)
    offspan(*light_fit("spans_zero_shot", run := Path("run")))
    fitted, _ = metrics(run)["val/macro_f1"], capsys.readouterr()
    offspan(*on_run("validate", run, {"trainer.enable_progress_bar": True}))
    printed = capsys.readouterr()
    assert re.search(r"^Labelling: 0 of \d+ batches", printed.err, re.M)
    assert "Comment labels, validation" in printed.out
    assert metrics(run)["val/macro_f1"] == pytest.approx(fitted)

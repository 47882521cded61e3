"""The page for moderators, in a real browser."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

from offspan import OffspanError
from offspan.output import review_page as review
from offspan.output.review_page import write_review_page
from offspan.reading.columns import Layout
from offspan.reading.corrections import with_corrections
from offspan.reading.labels import LabelRules
from offspan.reading.source import Source
from offspan.reading.splits import Splits
from offspan.reading.training_files import read_span_comments
from offspan.schema import FoundSpan, InputRow, Result, ScoredWord, Task
from offspan.tables import open_table_file
from tests.support.browser import chromium, download, needs_chromium, open_page

TASKS = [Task(name, ("no", "yes"), ("no",)) for name in ("insult", "threat")]
MODEL = "0123456789abcdef"
MARKUP = "<img src=x onerror=alert(1)> </script></noscript><b>"

pytestmark = needs_chromium


def outcome(number, text, insult, threat=0.0):
    scores = {"insult": insult, "threat": threat}
    result = Result(
        str(number),
        text,
        {task: "yes" if score >= 0.5 else "no" for task, score in scores.items()},
        {task: {"no": 1 - score, "yes": score} for task, score in scores.items()},
        [FoundSpan(task, 0, 4, text[:4], score) for task, score in scores.items() if score >= 0.5],
    )
    return InputRow(str(number), text), result


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser):
    errors, contexts = [], []

    def page_of(outcomes, method=None, keep_order=False, first_script="", **options):
        with Path("page.html").open("w", encoding="utf-8") as stream:
            write_review_page(outcomes, stream, TASKS, MODEL, MARKUP, method, keep_order)
        contexts.append(context := browser.new_context(**options))
        context.on("weberror", lambda error: errors.append(error.error))
        context.add_init_script(first_script)
        return open_page(context, "page.html")

    yield page_of
    for context in contexts:
        context.close()
    assert not errors


def rewritten(page, outcomes, model=MODEL, tasks=TASKS, name="page.html"):
    """Write another page, and open it in the same browser."""
    with Path(name).open("w", encoding="utf-8") as stream:
        write_review_page(outcomes, stream, tasks, model, "Another day")
    return open_page(page.context, name)


def shown(page):
    return page.locator("article .id > bdi").all_text_contents()


def card(page, number):
    return page.get_by_role("article", name=f"Comment {number}", exact=True)


def choose(page, number, task, label):
    row = card(page, number).get_by_role("group", name=task)
    row.get_by_role("button", name=label, exact=True).click()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def saved(page):
    """The labels and the marked texts that a download has for each comment."""
    return {
        row["id"]: (row["labels"], {t: [s["text"] for s in x] for t, x in row["spans"].items()})
        for row in ({"spans": {}} | row for row in download(page))
    }


FEW = [outcome(0, "fine words", 0.1), outcome(1, MARKUP, 0.6), outcome(2, "Rude one here", 1, 0.8)]


def test_the_worst_come_first_and_the_filters_narrow_them(show):
    page = show([*FEW, (InputRow("3", "", error=MARKUP), None)])
    assert shown(page) == ["2", "1", "0"]
    assert card(page, 1).locator(".text").text_content() == page.inner_text("h1") == MARKUP
    assert page.locator("img").count() == 0
    for choice, expected in [("flagged", ["2", "1"]), ("1", ["2"]), ("clean", ["0"])]:
        page.select_option("#show", choice)
        assert shown(page) == expected
    page.select_option("#show", "all")
    page.fill("#least", "0.5")
    assert shown(page) == ["2", "1"]
    page.fill("#search", "RUDE")
    assert (shown(page), page.inner_text("#count")) == (["2"], "1 of 3 match")


def test_an_order_that_was_chosen_is_kept(show, monkeypatch):
    monkeypatch.setattr(review, "MAX_COMMENTS", 2)
    page = show(FEW, keep_order=True)
    assert shown(page) == ["0", "1"]
    assert "3 comments, of which the model flags 2" in page.inner_text("body > header")


@pytest.mark.parametrize(
    ("method", "said"),
    [
        (None, "whole."),
        ("token", "may rest on other words."),
        ("lime", "relied on, as estimated by lime."),
        (MARKUP, f"the explainer {MARKUP}."),
    ],
)
def test_the_page_says_what_the_marks_of_its_method_mean(show, method, said):
    header = show(FEW, method).inner_text("body > header")
    assert f"{said}\n\nContent warning" in header
    assert ("relied" in header) == (method == "lime")


def test_the_key_word_stands_out_and_tasks_differ_without_colour(show):
    row, result = outcome(0, "you big oaf", 0.9, 0.9)
    scores = {(0, 3): 0.5, (4, 7): 0.7, (8, 11): 0.9}
    words = [ScoredWord(*at, {"insult": score, "threat": 0.9}) for at, score in scores.items()]
    spans = [FoundSpan("insult", 0, 11, row.text, 0.9), FoundSpan("threat", 0, 3, "you", 0.9)]
    styles = show([(row, replace(result, spans=spans, words=words))]).eval_on_selector_all(
        "[role=mark]",
        "marks => marks.map(getComputedStyle).map(s => `${s.textDecorationStyle} "
        "${s.textDecorationThickness} ${s.fontWeight}`)",
    )
    assert styles == ["solid 1px 400", "solid 2px 400", "solid 3px 800", "wavy 3px 800"]


def test_a_label_that_a_word_list_or_a_correction_decided_says_so(show):
    deciders = {"insult": "always_flag", "threat": "correction"}
    row, result = FEW[1]
    page = show([(row, replace(result, decided_by=deciders))])
    said = page.locator(".model .list").all_text_contents()
    assert said == ["by the always_flag list", "by a correction"]


def test_a_mouse_changes_labels_and_marks_and_undoes(show):
    page = show(FEW)
    choose(page, 2, "threat", "no")
    card(page, 2).locator(".text:visible").get_by_text("here").click()
    card(page, 0).get_by_text("fine").click()
    card(page, 0).get_by_text("words", exact=True).click(modifiers=["Shift"])
    card(page, 1).get_by_role("button", name="Confirm", exact=True).click()
    expected = {
        "2": ({"insult": "yes", "threat": "no"}, {"insult": ["Rude", "here"], "threat": []}),
        "0": ({"insult": "yes"}, {"insult": ["fine words"]}),
        # Confirming a label does not make gold spans of the model's marks.
        "1": ({"insult": "yes", "threat": "no"}, {"threat": []}),
    }
    assert saved(page) == expected
    for _ in range(3):
        page.get_by_role("button", name="Undo").click()
    assert saved(page) == {"2": expected["2"]}


def test_the_keyboard_does_the_same(show):
    page = show(FEW)
    press(page, "j ArrowRight Space ArrowRight Shift+ArrowRight t 1 j m Enter 2 x t 2 1 u")
    assert saved(page) == {
        "2": ({"insult": "yes", "threat": "no"}, {"insult": ["one here"], "threat": []}),
        "1": ({"insult": "yes", "threat": "no"}, {"insult": ["<img"], "threat": []}),
        "0": ({"threat": "yes"}, {}),
    }
    page.focus("#search")
    press(page, "u x 1")
    assert (page.input_value("#search"), page.inner_text("#done")) == ("ux1", "3 reviewed")


def test_a_comment_without_marks_gets_no_gold_spans_from_the_key_that_confirms_them(show):
    row, result = outcome(0, "you big oaf", 0.9)
    page = show([(row, replace(result, spans=None))])
    press(page, "j 2 m")
    assert saved(page) == {"0": ({"insult": "yes"}, {})}


def test_work_survives_a_reload_and_is_shared_by_tabs_but_not_by_other_pages(show):
    page = show(FEW)
    other_tab = open_page(page.context, "page.html")
    press(page, "j j ArrowRight Space")
    before = saved(page)
    expect(other_tab.locator("#done")).to_have_text("1 reviewed")
    page.reload()
    expect(card(page, 1)).to_be_focused()
    assert saved(page) == before
    page.select_option("#progress", "open")
    assert shown(page) == ["2", "0"]
    assert rewritten(page, FEW[:2], name="other.html").inner_text("#done") == "0 reviewed"
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#help summary")
    page.click("#erase")
    page.reload()
    assert page.inner_text("#done") == "0 reviewed"


def test_each_row_says_who_decided_and_when_and_for_which_model(show):
    page, start = show(FEW, timezone_id="Asia/Kolkata"), datetime.now(UTC).replace(microsecond=0)
    choose(page, 2, "insult", "no")
    page.fill("#moderator", " Meena ")
    assert [row["moderator"] for row in download(page)] == ["Meena"]
    page.reload()
    assert page.input_value("#moderator") == "Meena"
    page.fill("#moderator", "Ravi")
    choose(page, 1, "insult", "no")
    rows = download(page)
    assert [(row["moderator"], row["model"]) for row in rows] == [("Meena", MODEL), ("Ravi", MODEL)]
    assert [row["changed"] for row in rows] == [True, True]
    first, second = (datetime.fromisoformat(row["time"]) for row in rows)
    assert start <= first < second
    assert rows[0]["time"].endswith("Z")


def test_the_same_comments_from_another_model_have_their_own_decisions(show):
    page = show(FEW)
    press(page, "j Enter")
    tuned = rewritten(page, FEW, model="f" * 16, name="tuned.html")
    assert tuned.inner_text("#done") == "0 reviewed"
    choose(tuned, 0, "insult", "yes")
    tuned.on("dialog", lambda dialog: dialog.accept())
    tuned.click("#help summary")
    tuned.click("#erase")
    page.reload()
    assert list(saved(page)) == ["2"]


def test_a_later_page_offers_what_was_not_downloaded_and_then_no_text_is_kept(show):
    page = show(FEW)
    press(page, "j Enter")
    download(page)
    assert page.inner_text("#pending") == "all downloaded"
    press(page, "ArrowRight Space")
    assert page.inner_text("#pending") == "1 not downloaded"
    tomorrow = rewritten(page, [outcome(7, "new words", 0.2)], model="f" * 16)
    assert f"1 decision on “{MARKUP}”" in tomorrow.inner_text("#earlier")
    (row,) = download(tomorrow, "Save as a file")
    assert (row["text"], row["spans"], row["model"]) == (MARKUP, {"insult": []}, MODEL)
    assert row["changed"] is False
    expect(tomorrow.locator("#earlier")).to_be_hidden()
    kept = tomorrow.evaluate("JSON.stringify(localStorage)")
    assert "answers" in kept
    assert "onerror" not in kept
    assert "Rude" not in kept


def test_work_that_version_0_1_left_is_taken_in_and_never_removed_unasked(show):
    # These are the name and the values that the released page stored for these comments.
    answers = [{"label": 1, "marks": "011"}, None]
    stored = {
        key: json.dumps({"time": 1_700_000_000_000, "answers": answers})
        for key in ("offspan 9c62fd4e146d9e30 0", "offspan 0000000000000000 5")
    }
    page = show(FEW)
    page.evaluate("stored => Object.assign(localStorage, stored)", stored)
    page.reload()
    assert "1 decision on other comments" in page.inner_text("#earlier")
    page.get_by_role("button", name="Continue with them").click()
    assert saved(page) == {"2": ({"insult": "yes"}, {"insult": ["one here"]})}
    (row,) = download(page)
    assert (row["time"], row.get("model")) == ("2023-11-14T22:13:20.000Z", None)
    assert page.evaluate("({...localStorage})").items() >= stored.items()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#earlier")).to_be_hidden()


@pytest.mark.parametrize(
    ("labels", "keys"), [(("0", "1"), "01"), (("-1", "1"), "21"), (("ok", "2", "1.0"), "321")]
)
def test_each_label_shows_its_key_and_a_digit_has_its_own(show, labels, keys):
    scores = {"t": dict.fromkeys(labels, 1 / len(labels))}
    outcomes = [(InputRow("0", "a"), Result("0", "a", {"t": labels[0]}, scores))]
    page = rewritten(show([]), outcomes, tasks=[Task("t", labels, labels[:1])])
    assert page.locator(".labels kbd").all_inner_texts() == list(keys)
    press(page, "j")
    for label, key in zip(labels, keys, strict=True):
        press(page, key)
        assert saved(page)["0"][0] == {"t": label}


MANY = [outcome(n, f"comment number {n}", 1 - n / 100) for n in range(60)]


@pytest.mark.parametrize("key", ["1", "Enter", "x"])
def test_a_key_never_acts_on_a_comment_that_is_off_the_screen(show, key):
    page = show(MANY)
    choose(page, 30, "insult", "yes")
    page.evaluate("scrollTo(0, 0)")
    page.reload()
    expect(card(page, 30)).to_be_in_viewport()
    expect(card(page, 30)).to_be_focused()
    page.evaluate("scrollTo(0, 0)")
    press(page, key)
    expect(card(page, 0)).to_be_focused()
    assert saved(page) == {"30": ({"insult": "yes"}, {})}


def test_marks_return_when_a_comment_is_abusive_again(show):
    page = show(FEW)
    press(page, "j ArrowRight ArrowRight Space 1")
    assert saved(page)["2"] == ({"insult": "no"}, {"insult": []})
    press(page, "2")
    assert saved(page)["2"] == ({"insult": "yes"}, {"insult": ["Rude one"]})


def test_one_decision_covers_every_copy_of_a_text(show):
    texts = ["Rude one", "other text", "Rude one", "rude  ONE"]
    page = show([outcome(n, text, 0.9) for n, text in enumerate(texts)])
    assert shown(page) == ["0", "1"]
    assert "the same text as #2, #3" in card(page, 0).inner_text()
    press(page, "j m")
    marked = {"insult": "yes"}, {"insult": ["Rude"]}
    assert saved(page) == {"0": marked, "2": marked, "3": ({"insult": "yes"}, {})}
    page.fill("#search", "3")
    assert shown(page) == ["0"]


def test_a_download_keeps_the_place_and_a_held_key_decides_once(show):
    page = show(MANY)
    card(page, 20).focus()
    for _ in range(30):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    scrolled = page.evaluate("scrollY")
    with page.expect_download():
        press(page, "d")
    assert list(saved(page)) == ["20"]
    expect(card(page, 21)).to_be_focused()
    assert page.evaluate("scrollY") == scrolled


def test_a_browser_with_no_room_says_so_and_still_downloads(show):
    page = show(FEW, first_script="Storage.prototype.setItem = () => { throw new Error('full'); }")
    press(page, "j Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot keep your work")
    assert list(saved(page)) == ["2"]


def test_a_full_browser_makes_room_from_what_other_pages_have_downloaded(show):
    room_for_two = """const set = Storage.prototype.setItem;
    Storage.prototype.setItem = function (key, value) {
      if (this.length > 1 && !(key in this)) throw new Error("full");
      set.call(this, key, value);
    };"""
    page = show(FEW, first_script=room_for_two)
    press(page, "j Enter")
    download(page)
    press(page, "Enter")
    page = rewritten(page, [outcome(7, "Rude again", 0.9)])
    press(page, "j Enter")
    page.reload()
    assert list(saved(page)) == ["7"]
    assert [row["id"] for row in download(page, "Save as a file")] == ["1"]


def test_training_and_calibrating_read_the_download_as_it_is(show):
    text = '👩‍👩‍👧 nee\r\n\'a\u202e\x85b\u2028 😀 லூசு 𝐝𝐚 "x" '
    page = show([outcome(0, text, 0.1), outcome(1, "Rude one", 0.9, 0.9)])
    assert "'a\\u202e\\x85b\\u2028" in card(page, 0).locator(".text").text_content()
    for word in ("லூசு", "𝐝𝐚"):
        card(page, 0).get_by_text(word).click()
    choose(page, 1, "insult", "yes")
    download(page)
    empty = Splits(tuple(TASKS), {"train": [], "val": [], "test": []}, {}, [])
    files = Source(corrections=[path := Path("corrections.jsonl")])
    marked, labelled = with_corrections(empty, files).corrections
    assert (marked.text, marked.labels, labelled.spans) == (text, {"insult": "yes"}, {})
    assert [text[span.start : span.end] for span in marked.spans["insult"]] == ["லூசு 𝐝𝐚"]
    (read,) = read_span_comments(open_table_file(path), TASKS[0], Layout(), LabelRules())[0]
    assert (read.text, read.labels, read.spans) == (marked.text, marked.labels, marked.spans)
    choose(page, 1, "threat", "yes")
    download(page)
    with pytest.raises(OffspanError, match="spans for insult, but none for threat"):
        read_span_comments(open_table_file(path), TASKS[1], Layout(), LabelRules())


def test_right_to_left_text_is_marked_in_its_own_direction_on_a_phone(show):
    outcomes = [outcome(0, "أنت غبي جدا", 0.4), outcome("9" * 80, "a" * 300, 0.1)]
    page = show(outcomes, viewport={"width": 320, "height": 600}, has_touch=True, is_mobile=True)
    first, second, _ = (w.bounding_box() for w in card(page, 0).locator("[data-word]").all())
    assert first["x"] > second["x"]
    press(page, "j ArrowLeft ArrowLeft Space")
    card(page, 0).get_by_text("جدا").tap()
    assert saved(page)["0"][1] == {"insult": ["غبي جدا"]}
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_screen_reader_gets_the_text_whole_then_its_words_and_each_change(show):
    page = show(FEW)
    assert "paragraph: fine words" in card(page, 0).aria_snapshot()
    card(page, 0).get_by_role("group", name="threat").get_by_text("Mark words").click()
    expect(card(page, 0).get_by_role("button", name="fine", pressed=False)).to_be_focused()
    press(page, "Space")
    tree = card(page, 0).aria_snapshot()
    assert 'button "fine" [pressed]' in tree
    assert 'button "yes" [pressed]' in tree
    assert page.text_content("#said") == "insult: no by the model. threat: yes, marked: fine."


def test_many_comments_are_shown_a_page_at_a_time_and_all_are_searched(show):
    page = show(outcome(n, f"comment number {n}.", n / 2000) for n in range(2000))
    assert shown(page) == [str(n) for n in range(1999, 1949, -1)]
    card(page, 1950).focus()
    press(page, "Enter")
    assert shown(page)[0] == "1949"
    page.fill("#search", "number 7.")
    assert shown(page) == ["7"]
    page.click("#undo")
    expect(card(page, 1950)).to_be_focused()


def test_a_page_without_scripts_shows_all_that_it_holds_and_says_what_it_lacks(show, monkeypatch):
    monkeypatch.setattr(review, "MAX_COMMENTS", 250)
    page = show((outcome(n, "text here", n / 300) for n in range(300)), java_script_enabled=False)
    assert page.locator("article").last.is_visible()
    assert page.locator("article mark").all_text_contents() == ["text"] * 150
    assert "300 comments" in page.inner_text("body > header")
    assert "the worst 250" in page.inner_text("body > header")

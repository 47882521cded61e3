"""The page for moderators, in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from offspan.output import review
from offspan.output.review import write_review_page
from offspan.schema import FoundSpan, InputRow, Result, Task

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
TASKS = [Task(name, ("no", "yes"), ("no",)) for name in ("insult", "threat")]
MARKUP = "<img src=x onerror=alert(1)> </script><b>"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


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
def show():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)

        def page_of(outcomes, method=None, **options):
            path = Path("page.html").resolve()
            with path.open("w", encoding="utf-8") as stream:
                write_review_page(outcomes, stream, TASKS, MARKUP, method)
            page, requests = browser.new_page(**options), []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            assert requests == [path.as_uri()]
            return page

        yield page_of


def shown(page):
    return page.locator("article:not([hidden]) .id bdi").all_text_contents()


FEW = [outcome(0, "fine words", 0.1), outcome(1, MARKUP, 0.6), outcome(2, "Rude one", 1, 0.8)]


def test_the_worst_come_first_and_the_filters_narrow_them(show):
    page = show([*FEW, (InputRow("3", "", error=MARKUP), None)])
    assert shown(page) == ["2", "1", "0"]
    for choice, expected in [("flagged", ["2", "1"]), ("1", ["2"]), ("clean", ["0"])]:
        page.select_option("#show", choice)
        assert shown(page) == expected
    page.select_option("#show", "all")
    page.fill("#least", "0.5")
    assert shown(page) == ["2", "1"]
    page.fill("#search", "RUDE")
    assert (shown(page), page.inner_text("#count")) == (["2"], "1 of 3 match")
    assert page.locator("img").count() == 0
    assert page.locator("article .text").nth(2).text_content() == page.inner_text("h1") == MARKUP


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


def test_tasks_and_scores_differ_without_colour(show):
    styles = show(FEW).eval_on_selector_all(
        "article mark",
        "marks => marks.map(getComputedStyle).map(s => [s.textDecorationStyle, s.fontWeight])",
    )
    assert styles == [["solid", "800"], ["wavy", "800"], ["solid", "600"]]


def test_ten_thousand_comments_are_shown_in_steps_and_all_are_searched(show):
    page = show(outcome(n, f"comment number {n}.", n / 10_000) for n in range(10_000))
    assert shown(page) == [str(n) for n in range(9999, 9799, -1)]
    page.click("#more")
    assert len(shown(page)) == 400
    page.fill("#search", "number 7.")
    assert shown(page) == ["7"]


def test_a_page_without_scripts_shows_all_that_it_holds_and_says_what_it_lacks(show, monkeypatch):
    monkeypatch.setattr(review, "MAX_COMMENTS", 250)
    page = show((outcome(n, "text", n / 300) for n in range(300)), java_script_enabled=False)
    assert page.locator("article").last.is_visible()
    assert "300 comments" in page.inner_text("body > header")
    assert "the worst 250" in page.inner_text("body > header")

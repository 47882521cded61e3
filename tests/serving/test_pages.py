import html
import json
import re
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, needs_chromium
from tests.support.servers import metric, serving


@pytest.fixture
def page():
    with chromium() as browser:
        yield browser.new_page(viewport={"width": 360, "height": 800})


@needs_chromium
def test_the_pages_work_and_load_nothing_from_other_hosts(model, page):
    text, requests, complaints = "😀 <img src=x> semma nalla first day show zork", [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: complaints.append(error))
    with serving(model, key="s3cret") as client:
        page.goto(address := str(client.base_url))
        for comment, key, says in [
            ("", "", "Type a comment"),
            (text, "", "Enter the key"),
            (text, "other", "That key is wrong"),
            (text, "s3cret", "Flagged as abusive. offensive: OFF"),
        ]:
            page.get_by_label("Key").fill(key)
            page.get_by_label("Comment").fill(comment)
            page.get_by_role("button", name="Explain").click()
            expect(page.locator("#answer")).to_contain_text(says, timeout=30_000)
        marks = [span.text for span in model.explain(text)[0].spans]
        assert page.locator("mark").all_text_contents() == marks
        assert page.locator("section p").text_content() == text
        assert page.locator("img").count() == 0
        page.get_by_role("link", name="API", exact=True).click()
        page.get_by_role("link", name="ExplainRequest").click()
        assert "list of FoundSpan" in page.locator("main").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(url.startswith(address) for url in requests)
    assert not complaints


def test_each_example_works_on_the_served_model_and_leaves_no_trace(three_tasks):
    with serving(three_tasks, attributes={"INSULT": "gender"}, feedback="all.jsonl") as client:
        blocks = re.findall(r"<pre[^>]*>(.*?)</pre>", client.get("/docs").text, re.DOTALL)
        assert (Path("all.jsonl").read_text(), metric(client, "offspan_score_count")) == ("", 0)
        assert len(blocks) == 2 * 7
        for command, shown in zip(blocks[::2], blocks[1::2], strict=True):
            _, address, *_, body = shlex.split(html.unescape(command))
            reply, expected = (
                client.post(address, content=body).json(),
                json.loads(html.unescape(shown)),
            )
            new = {name: reply[name] for name in ("id", "time") if name in reply}
            assert reply == (expected | new if new else expected)

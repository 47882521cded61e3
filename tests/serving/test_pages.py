import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, needs_chromium
from tests.support.servers import serving

pytestmark = needs_chromium


@pytest.fixture
def page():
    with chromium() as browser:
        yield browser.new_page(viewport={"width": 360, "height": 800})


def test_the_pages_work_and_load_nothing_from_other_hosts(model, page):
    text, requests, complaints = "😀 <img src=x> semma nalla first day show zork", [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: complaints.append(error))
    with serving(model, key="s3cret") as client:
        page.goto(address := str(client.base_url))
        page.get_by_label("Comment").fill(text)
        expect(page.locator("#answer")).to_contain_text("key is missing", timeout=30_000)
        page.get_by_label("Key").fill("s3cret")
        page.get_by_role("button", name="Explain").click()
        expect(page.locator("section h2")).to_contain_text("offensive: OFF", timeout=30_000)
        marks = [span.text for span in model.explain(text)[0].spans]
        assert page.locator("mark").all_text_contents() == marks
        assert page.locator("section p").text_content() == text
        assert page.locator("img").count() == 0
        page.get_by_role("link", name="API", exact=True).click()
        page.get_by_role("link", name="ExplainRequest").click()
        assert "list of FoundSpan" in page.locator("main").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        for example in page.locator("pre").all_text_contents()[:2]:
            assert client.post("/v1/explain?key=s3cret", content=example).status_code == 200
    assert all(url.startswith(address) for url in requests)
    assert not complaints

"""The audit's page, in a real browser."""

import offspan
from tests.support.browser import chromium, needs_chromium, open_page
from tests.support.toy import own_rows

MARKUP = "<img src=x onerror=alert(1)> </svg><b>"


@needs_chromium
def test_the_page_stands_alone_fits_a_phone_and_keeps_text_as_text(light):
    folder = light("spans_zero_shot") / "model"
    rows = [{"id": row[0], "text": row[1], "label": row[2]} for row in own_rows(100, seed=3)[1:]]
    rows.append({"id": MARKUP, "text": f"zork zork hero \u202e{MARKUP}", "label": "ok"})
    old = offspan.load(folder, threshold=1)
    found = offspan.audit(folder, rows, terms=["hero", MARKUP], against=old, sample=30)
    found.save("audit.html")
    task = found.report["tasks"]["offensive"]
    with chromium() as browser:
        page = open_page(browser.new_context(viewport={"width": 360, "height": 800}), "audit.html")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("img, script").count() == 0
        assert f"zork zork hero \\u202e{MARKUP}" in page.locator("p.text").all_text_contents()
        assert page.locator("mark").first.text_content() == "zork"
        links = page.locator(".checks a").evaluate_all("links => links.map(link => link.hash)")
        assert [page.locator(link).count() for link in links] == [1] * 7
        precision = task["quality"]["scores"]["model"]["precision"]["value"]
        row = page.get_by_role("row", name="Precision flags that are right")
        assert row.get_by_role("cell").first.inner_text().startswith(f"{precision:.1%}")
        curve = page.get_by_role("img", name="Precision against recall").locator("polyline").last
        assert curve.evaluate("line => line.points.length") == len(
            task["quality"]["curves"]["model"]
        )

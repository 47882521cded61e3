"""How quickly a review page answers in Chromium, with a decision on every comment but the first.

python -m benchmarks.review_page review.html
"""

import shutil
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

_DRAWN = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
# A browser has no room for the texts of so many decisions, so they are handed over on the way.
_DECIDE = """distinct.slice(1).forEach((comment, count) => {
  confirmLabels(comment);
  if (count % 1000 === 0) decisions.handOver();
})"""


def main() -> None:
    """Print the time from each action to the next frame on the screen."""
    address = Path(sys.argv[1]).resolve().as_uri()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        _time(page, "open", lambda: page.goto(address), 3)
        page.evaluate(_DECIDE)
        _time(page, "open with all decisions", page.reload, 3)
        _time(page, "next page", lambda: page.evaluate("goTo((first + 50) % distinct.length)"), 9)
        _time(page, "confirm and go on", lambda: page.keyboard.press("Enter"), 9)
        page.keyboard.press("ArrowRight")
        _time(page, "mark a word", lambda: page.keyboard.press("Space"), 9)
        _time(page, "download", lambda: _download(page), 3)
        letters = iter("padam")
        page.focus("#search")
        _time(page, "a letter of a search", lambda: page.keyboard.press(next(letters)), 5)
        print(page.inner_text("#count"), "and", page.inner_text("#done"))


def _download(page: Page) -> None:
    with page.expect_download() as started:
        page.click("#download")
    started.value.path()


def _time(page: Page, name: str, action: Callable[[], object], repeats: int) -> None:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        page.evaluate(_DRAWN)
        seconds.append(time.perf_counter() - start)
    print(f"{name}: {1000 * statistics.median(seconds):,.0f} ms")


if __name__ == "__main__":
    main()

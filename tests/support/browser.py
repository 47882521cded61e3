"""Opening our pages in a real browser."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)


def open_page(context, path):
    """A new tab with this file, which must load nothing else."""
    page, requests, address = context.new_page(), [], Path(path).resolve().as_uri()
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert requests == [address]
    return page


def download(page, button="Download"):
    """Save the review page's file under its own name, and give its rows."""
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    started.value.save_as(path := Path(started.value.suggested_filename))
    return [json.loads(line) for line in path.read_bytes().splitlines()]

"""A moderator's two days with the review page in Firefox, which Playwright cannot drive."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from offspan.output.review_page import write_review_page
from tests.output.test_review import FEW, MANY, MODEL, TASKS

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
ENTER, RIGHT = "\ue006", "\ue014"

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FIREFOX, reason="needs Firefox")]


def content_of(path):
    """The text of a file that Firefox is about to write."""
    for _ in range(1200):
        if path.exists() and (text := path.read_text("utf-8")):
            return text
        time.sleep(0.1)
    pytest.fail(f"Firefox did not write {path}")


class Marionette:
    """Firefox's own remote protocol, in which a message is its length, a colon and JSON."""

    def __init__(self, stream):
        self.stream = stream
        self.receive()
        self("NewSession")

    def receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def __call__(self, command, **arguments):
        message = json.dumps([0, 0, f"WebDriver:{command}", arguments])
        self.stream.write(f"{len(message)}:{message}".encode())
        self.stream.flush()
        *_, error, result = self.receive()
        assert not error
        return (result or {}).get("value")

    def evaluate(self, expression):
        return self("ExecuteScript", script=f"return {expression}", args=[])

    def press(self, keys):
        steps = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self("PerformActions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    def click(self, selector):
        (element,) = self("FindElement", using="css selector", value=selector).values()
        self("ElementClick", id=element)

    def show(self, outcomes):
        with (page := Path("review.html").resolve()).open("w", encoding="utf-8") as stream:
            write_review_page(outcomes, stream, TASKS, MODEL, "Comments")
        self("Navigate", url="about:blank")
        self("Navigate", url=page.as_uri())


@pytest.fixture
def firefox(tmp_path):
    (profile := tmp_path / "profile").mkdir()
    settings = {
        "marionette.port": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path),
        "browser.download.alwaysOpenPanel": False,
    }
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in settings.items())
    (profile / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command) as process:
        try:
            address = "127.0.0.1", int(content_of(profile / "MarionetteActivePort"))
            with socket.create_connection(address, 120) as link, link.makefile("rwb") as stream:
                yield Marionette(stream)
        finally:
            process.terminate()


def downloaded():
    path = Path("corrections.jsonl")
    rows = [json.loads(line) for line in content_of(path).splitlines()]
    path.unlink()
    return rows


def test_keys_reloading_downloading_and_the_next_day(firefox):
    firefox.show(MANY)
    firefox.click("#moderator")
    firefox.press("Meena")
    firefox.click('[data-comment="30"] [data-label="1"]')
    firefox.press(f"{RIGHT}{RIGHT} 12")
    firefox.evaluate("scrollTo(0, 0)")
    firefox("Refresh")
    assert firefox.evaluate("scrollY") > 1000
    firefox.evaluate("scrollTo(0, 0)")
    firefox.press("1d")  # The first of these only moves to a comment that can be read.
    (row,) = downloaded()
    assert (row["id"], row["moderator"], row["model"]) == ("30", "Meena", MODEL)
    assert [span["text"] for span in row["spans"]["insult"]] == ["comment"]
    firefox.click("#download")
    downloaded()
    firefox.press(f"j{ENTER}")
    firefox.show(FEW)
    firefox.click("#offers button")
    assert [row["text"] for row in downloaded()] == ["comment number 1"]

"""CI skips a costly check only while the files that it depends on are those that passed."""

import runpy
import shutil
import subprocess

import pytest

from tests.support.commands import ROOT

SCRIPT = runpy.run_path(str(ROOT / ".ci" / "digest.py"))
BOTH = {"test-engines", "test-oldest"}


@pytest.fixture
def ci(tmp_path, monkeypatch):
    """Runs a copy of the script, and gives the targets of `make`, which only says its name."""
    shutil.copytree(ROOT / ".ci", ".ci", ignore=shutil.ignore_patterns("passed"))
    (tools := tmp_path / "tools").mkdir()
    for name in ("make", "java", "chromium", "firefox-esr", "apt-get"):
        (tools / name).write_text('#!/bin/sh\necho "made $1"\n[ "$1" != "$FAILING" ]\n')
        (tools / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tools), prepend=":")

    def run(failing=""):
        monkeypatch.setenv("FAILING", failing)
        done = subprocess.run(["sh", ".ci/run"], capture_output=True, text=True)
        assert bool(done.returncode) == bool(failing), done.stderr
        return {line[5:] for line in done.stdout.splitlines() if line.startswith("made ")}

    return run


@pytest.mark.parametrize(
    ("name", "text", "again"),
    [
        ("docs/guide.md", "Words.", set()),
        ("src/offspan/reading/new.py", "import json\nfrom offspan import a", set()),
        ("src/offspan/reading/new.py", "def f():\n    from numpy.random import a", {"test-oldest"}),
        ("examples/spark_job.py", "", {"test-engines"}),
        ("src/offspan/light/new.py", "import numpy", BOTH),
        ("constraints.txt", "", BOTH),
    ],
)
def test_a_change_runs_the_checks_that_it_may_break(ci, tmp_path, name, text, again):
    assert ci() == {"test", *BOTH}
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(text)
    assert ci() == {"test", *again}


def test_a_check_that_fails_runs_again(ci):
    ci(failing="test-oldest")
    assert ci() == {"test", "test-oldest"}


def test_no_pattern_has_lost_its_files():
    patterns = [*SCRIPT["_SET_UP"], *SCRIPT["_ENGINES"], *SCRIPT["_SOURCE"]]
    assert [pattern for pattern in patterns if not any(ROOT.glob(pattern))] == []

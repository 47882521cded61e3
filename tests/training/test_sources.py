"""Fits on several sources."""

import json
import random
from pathlib import Path

import pytest

from offspan import load
from tests.support.commands import light_fit, metrics, offspan, on_run, refusal, short_fit, spawn
from tests.support.tables import write_table


@pytest.fixture
def sources():
    """Two files that disagree about `zork`, and everyday text."""
    rng = random.Random(0)
    for name, rude, fine in (("a", "zork", "quux"), ("b", "quux", "zork")):
        rows = [(f"{(fine, rude)[n % 2]} scene {rng.randrange(10**6)}", n % 2) for n in range(200)]
        write_table(f"{name}.csv", [("text", name), *rows])
    Path("chat.txt").write_text("".join(f"nalla paatu {n}\n" for n in range(60)))
    return [
        {"train_file": "a.csv", "tasks": {"a": "toxic"}, "name": "heavy", "weight": 10},
        {"train_file": "b.csv", "tasks": {"b": "toxic"}, "name": "slight"},
        {"clean_file": "chat.txt"},
    ]


def test_the_heavier_source_wins_and_each_is_scored(sources, tmp_path, capsys, monkeypatch):
    run = tmp_path / "run"
    offspan(*light_fit("own_data", run, {"data.sources": sources, "model.part_penalty": None}))
    rude, fine = load(run / "model").label(["zork scene", "quux scene"])
    assert rude.scores["toxic"]["1"] > 0.7 > 0.3 > fine.scores["toxic"]["1"]
    found = metrics(run)
    assert found["val/source/chat_txt/false_alarm_rate/toxic"] == 0
    assert found["val/source/heavy/macro_f1/toxic"] > found["val/source/slight/macro_f1/toxic"]
    assert "Each source of toxic" in "".join(capsys.readouterr())
    monkeypatch.chdir(run)  # The saved config names the files by their full paths.
    offspan(*on_run("test", run))
    assert metrics(run)["test/source/heavy/comments/toxic"] > 0


def test_a_resume_notices_another_weight_in_the_file_of_sources(sources, tmp_path, capsys):
    (file := Path("sources.yaml")).write_text(json.dumps(sources))
    fit = light_fit("own_data", tmp_path / "run", {"data.sources": file, "ckpt_path": "last"})
    offspan(*fit)
    file.write_text(file.read_text().replace('"weight": 10', '"weight": 2'))
    assert "The training data has changed" in refusal(capsys, *fit)


@pytest.mark.slow
def test_two_processes_score_every_row_of_each_source(sources, encoder, tmp_path):
    settings = {"data.sources": sources, "trainer.devices": 2, "trainer.strategy": "ddp"}
    spawn(short_fit("own_data", encoder(), tmp_path / "run", settings))
    found = metrics(tmp_path / "run")
    counts = [
        found[f"val/source/{name}/comments/toxic"] for name in ("heavy", "slight", "chat_txt")
    ]
    assert sum(counts) == found["val/count/toxic/0"] + found["val/count/toxic/1"]

"""The model that the package holds, as a new user meets it."""

import json
import re
import shutil

import pytest

import offspan
from offspan.cli.main import main
from offspan.corpora.downloads import CORPORA
from offspan.inference.folder import model_path
from offspan.schema import Task
from tests.support.commands import ROOT
from tests.support.tables import write_table


@pytest.fixture(scope="module")
def base():
    return offspan.load()


def test_it_has_one_task_and_is_small(base):
    assert base.tasks == (Task("toxic", ("not_toxic", "toxic"), ("not_toxic",), 0.5),)
    assert sum(file.stat().st_size for file in model_path("base").iterdir()) < 10e6


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("Thanks for nothing, you idiot", "idiot"),
        ("Thanks for nothing, you 1d10t", "1d10t"),
        ("video accha hai par tu chutiya hai", "chutiya"),
        ("ये आदमी एकदम हरामी है", "हरामी"),
        ("indha aalu oru punda", "punda"),
        ("तो माणूस हरामखोर आहे", "हरामखोर"),
        ("Sao bạn ngu thế", "ngu"),
        ("Der Typ ist ein Arschloch", "Arschloch"),
        ("Ese tipo es un gilipollas", "gilipollas"),
        ("那个人是傻逼", "傻逼"),
        ("저 사람 진짜 병신", "병신"),
        ("Этот человек просто мудак", "мудак"),
    ],
)
def test_it_marks_the_abusive_word_and_little_else(base, text, word):
    (result,) = base.explain(text)
    marked = " ".join(span.text for span in result.spans)
    assert result.labels == {"toxic": "toxic"}
    assert word in marked
    assert len(marked) <= len(word) + 4


def test_it_tells_a_threat_from_the_same_words_in_another_use(base):
    threats = ["Mark my words, I'll murder you!", "I hope you die"]
    harmless = ["The murder mystery is for you", "I hope the roses do not die"]
    labels = [result.labels["toxic"] for result in base.label(threats + harmless)]
    assert labels == ["toxic"] * 2 + ["not_toxic"] * 2


def test_it_passes_harmless_comments(base):
    texts = ["Saaptiya da?", "Good night", "I am a Muslim woman", "115", "https://youtu.be/x", "😂"]
    texts += ["50cm", "I bought the Galaxy A55 yesterday"]
    assert [result.labels["toxic"] for result in base.label(texts)] == ["not_toxic"] * len(texts)


def test_no_output_calls_an_unknown_script_clean_in_silence(tmp_path, capsys):
    rows = [("text", "label"), ("তুই একটা গাধা", 1), ("what a moron", 1), ("nice song", 0)]
    write_table("rows.csv", rows)
    main(["explain", "base", "rows.csv", "--format=label-studio", "--output=tasks.json"])
    unknown, known, _ = json.loads((tmp_path / "tasks.json").read_text())
    assert (unknown["data"]["unknown_script"], unknown["predictions"][0]["score"]) == ("true", 0)
    assert "unknown_script" not in known["data"]
    assert known["predictions"][0]["score"] > 0.5
    for command in (["explain", "--format=semeval"], ["audit"]):
        capsys.readouterr()
        main([*command, "base", "rows.csv"])
        assert re.search(r"has not learnt.*: 1\b", " ".join(capsys.readouterr().err.split()))


def test_its_card_credits_only_corpora_that_allow_any_use(base):
    sources = {source.title: source for source in base.steering.card.sources}
    used = {name for name, corpus in CORPORA.items() if corpus.title in sources}
    assert used == CORPORA.keys() - {"comma", "dosa-tamil", "hatecheck"}
    assert sources[CORPORA["written"].title].model_labelled


def test_a_command_finds_it_by_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["explain", "base", "--text", "what a moron"])
    assert json.loads(capsys.readouterr().out)["spans"][0]["text"] == "moron"


def test_a_folder_of_that_name_comes_first(tmp_path, monkeypatch):
    shutil.copytree(model_path("base"), tmp_path / "base")
    monkeypatch.chdir(tmp_path)
    assert offspan.load("base").folder == (tmp_path / "base").resolve()
    assert offspan.load().folder != (tmp_path / "base").resolve()


def test_a_folder_of_that_name_with_no_model_hides_nothing(base, tmp_path, monkeypatch):
    (tmp_path / "base").mkdir()
    monkeypatch.chdir(tmp_path)
    assert offspan.load("base").folder == base.folder
    (tmp_path / "base" / "model").mkdir()
    with pytest.raises(offspan.OffspanError, match=r"Pass base.model"):
        offspan.load("base")


def test_the_readme_shows_what_its_first_command_marks(base):
    readme = (ROOT / "README.md").read_text("utf-8")
    results = base.explain(re.findall(r'--text "(.+?)"', readme)[:3])
    marked = [span.text for result in results for span in result.spans]
    assert marked == re.findall(r"<mark>\*\*(.+?)\*\*</mark>", readme)

import sys

import pytest

from offspan.output.terminal import messages, print_highlighted, print_scores
from offspan.schema import FoundSpan, InputRow, Result
from offspan.scoring.spans import SPAN_MEASURES

TRICKY = "[red]a[/b] :smile: \x1b[2J\x9b\u202e"
TRICKY_AS_SHOWN = r"[red]a[/b] :smile: \x1b[2J\x9b\u202e"


@pytest.fixture(autouse=True)
def plain_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TTY_COMPATIBLE", "0")


def highlight(results):
    print_highlighted([(InputRow(each.id, each.text), each) for each in results], sys.stdout)


def result(text, **phrases):
    spans = [
        FoundSpan(task, text.index(phrase), text.index(phrase) + len(phrase), phrase, 1.0)
        for task, phrase in phrases.items()
    ]
    labels = dict.fromkeys(phrases, "OFF")
    return Result("7", text, labels, {task: {"NOT": 0.06, "OFF": 0.94} for task in labels}, spans)


def test_four_systems_fit_80_columns_with_nothing_cut(capsys):
    systems = ["integrated gradients", "mark everything", "mark at random", "lexicon lookup"]
    print_scores("Spans", {system: dict.fromkeys(SPAN_MEASURES, 0.125) for system in systems})
    out, err = capsys.readouterr()
    assert max(map(len, out.splitlines())) <= 80
    assert out.count("0.125") == len(systems) * len(SPAN_MEASURES)
    assert all(word in out for system in systems for word in system.split())
    assert not any(measure in out for measure in SPAN_MEASURES)
    assert not err


def test_spans_can_be_read_without_colour(capsys):
    highlight([result("semma mokka movie", offensive="mokka")])
    assert capsys.readouterr() == ("#7  offensive: OFF 0.94\n  semma ⟦mokka⟧ movie\n\n", "")


def test_spans_are_coloured_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    highlight([result("semma mokka movie", offensive="mokka")])
    assert "semma \x1b[1;31m⟦mokka⟧\x1b[0m movie" in capsys.readouterr().out


def test_each_task_gets_a_named_line(capsys):
    highlight([result("a b c", aggression="a b", gender="b c")])
    lines = capsys.readouterr().out.splitlines()
    assert lines[1:3] == ["  aggression  ⟦a b⟧ c", "  gender      a ⟦b c⟧"]


def test_a_long_comment_is_printed_in_one_piece(capsys):
    text = "மொக்கை👩\u200d💻" * 40
    highlight([result(text)])
    assert text in capsys.readouterr().out


def test_markup_and_escape_codes_stay_text(capsys):
    span = FoundSpan(TRICKY, 0, len(TRICKY), TRICKY, 1.0)
    highlight([Result(TRICKY, TRICKY * 2, {TRICKY: TRICKY}, {}, [span])])
    assert capsys.readouterr().out.count(TRICKY_AS_SHOWN) == 5
    print_scores(TRICKY, {TRICKY: {"char_f1": 1.0}}, {"char_f1": TRICKY})
    assert capsys.readouterr().out.count(TRICKY_AS_SHOWN) == 3


def test_messages_go_to_standard_error_as_text(capsys):
    messages().print(TRICKY * 5)
    out, err = capsys.readouterr()
    assert not out
    assert TRICKY_AS_SHOWN * 5 in err

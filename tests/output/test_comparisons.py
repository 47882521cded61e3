import csv
import io
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from matplotlib.image import imread

from offspan.output.comparisons import (
    Comparison,
    Row,
    Score,
    as_markdown,
    print_comparisons,
    write_chart,
    write_comparisons_csv,
)

NAMES = ["a|b", "<b>x</b> &amp;", "[red]x[/red](y)", "_a_ *b* `c` ~~d~~", "a\\|", "=1+1", "$^$ மொ"]


def table(*names, percent=False):
    rows = [Row({"Run": n, "Source": "published"}, {"F1": Score.of([0.5, 0.7])}) for n in names]
    return Comparison("Spans", ["Run", "Unused"], ["F1", "Recall"], rows, percent)


def test_the_spread_is_the_samples_and_one_run_has_none():
    assert Score.of([0.5]) == Score(0.5, None)
    assert table("a").cells() == [["Run", "F1"], ["a", "0.600 ± 0.141"]]
    assert table("a", percent=True).cells()[1] == ["a", "60.00 ± 14.14"]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text(name, capsys):
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(as_markdown([table(name)], [f"Of {name}"]))
    texts = [[(c.type, c.content) for c in t.children] for t in tokens if t.type == "inline"]
    assert texts[3:] == [[("text", each)] for each in (name, "0.600 ± 0.141", f"Of {name}")]
    print_comparisons([table(name)])
    assert name in capsys.readouterr().out


def test_a_narrow_terminal_gets_parts_and_no_broken_cell(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "40")
    scores = dict.fromkeys("ABC", Score(0.5, 0.1))
    print_comparisons([Comparison("Spans", ["Run"], "ABC", [Row({"Run": "long-name"}, scores)])])
    output = capsys.readouterr().out
    assert (output.count("long-name"), output.count("0.500 ± 0.100")) == (2, 3)


def test_control_characters_are_spelt_out(capsys):
    print_comparisons([table("a\x1b[2J\nb")])
    assert r"a\x1b[2J\nb" in capsys.readouterr().out
    assert len(as_markdown([table("a\nb")], []).splitlines()) == 5


def test_csv_has_plain_numbers_and_no_formula():
    write_comparisons_csv([table("=1+1", percent=True)], stream := io.StringIO())
    assert list(csv.reader(stream.getvalue().removeprefix("\ufeff").splitlines())) == [
        ["Table", "Run", "F1", "F1 SD"],
        ["Spans", "'=1+1", "0.6", "0.141421"],
    ]


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_chart_draws_bars_whatever_their_names():
    write_chart(Path("chart.png"), table(*NAMES), ["Run"], "")
    pixels = (imread("chart.png")[..., :3] * 255).round()
    assert (pixels == (0xE6, 0x9F, 0x00)).all(axis=-1).mean() > 0.05

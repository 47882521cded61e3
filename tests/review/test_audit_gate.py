"""The gate: its statistics on made-up answers, and the command on a real model."""

import json
import re
from itertools import compress
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from offspan import Comment, OffspanError, audit, load
from offspan.review.audit_gate import _sign_test, changes
from offspan.review.audit_measures import Answers, Cases
from offspan.schema import OFFENSIVE
from tests.support.commands import offspan, refusal
from tests.support.tables import write_table
from tests.support.toy import own_rows
from tests.test_docs import blocks

ROWS = own_rows(400, seed=3)


def compared(truth, before, now, groups=()):
    cases = Cases([Comment("", "")] * len(truth), now * 1.0, now, truth, dict(groups))
    return changes(cases, Answers(before * 1.0, before), OFFENSIVE, [])


def simulated(seed, count, shift=0.0, in_group=0.0):
    """Two models that share most of their errors. `shift` moves the new one's abusive scores."""
    rng = np.random.default_rng(seed)
    truth, group = rng.random(count) < 0.3, rng.integers(4, size=count)
    shared = 2 * truth + rng.normal(size=count)
    old, new = (shared + 0.2 * rng.normal(size=count) for _ in range(2))
    new += truth * (shift + in_group * (group == 0))
    return compared(truth, old > 1.2, new > 1.2, {str(n): group == n for n in range(4)})


def test_the_sign_test_is_that_of_scipy():
    for worse, better in [(1, 0), (7, 0), (30, 12), (12, 30), (2600, 2400)]:
        expected = binomtest(worse, worse + better, alternative="greater").pvalue
        assert _sign_test(worse, better) == pytest.approx(expected)


@pytest.mark.parametrize("shift", [0, 0.4])
def test_an_equal_or_a_better_model_nearly_always_passes(shift):
    found = [simulated(seed, 3000, shift) for seed in range(20)]
    assert sum(not (each.worse or each.unknown) for each in found) >= 19


def test_a_loss_in_one_group_is_found_although_the_others_make_up_for_it():
    (reason,) = simulated(0, 3000, shift=0.3, in_group=-0.9).worse
    assert reason.startswith("Recall in the group 0 went from")


def test_a_sure_loss_is_tolerated_only_if_it_is_tiny_or_a_small_trade():
    rows = np.arange(20_000)
    assert not compared(rows < 10_000, rows < 7000, rows < 6950).worse
    assert compared(rows < 10_000, rows < 7000, rows < 6800).worse
    alarms = rows > 19_000
    assert not compared(rows < 10_000, (rows < 7000) | alarms, rows < 6800).worse
    assert compared(rows < 10_000, rows > 19_950, rows > 19_900).worse
    assert (
        "Recall went from 70.0% to 65.0%"
        in compared(rows < 10_000, rows < 7000, rows < 6500).worse[0]
    )


@pytest.mark.parametrize(("abusive", "clean", "lost"), [(0, 500, 0), (500, 49, 0), (60, 500, 5)])
def test_too_few_comments_never_pass(abusive, clean, lost):
    rows = np.arange(abusive + clean)
    found = compared(rows < abusive, rows < abusive, rows < abusive - lost)
    assert (found.worse, len(found.unknown)) == ([], 1)


def test_a_small_group_never_passes_and_one_that_lacks_a_kind_may():
    rows = np.arange(400)
    truth = rows < 200
    found = compared(truth, truth, truth, {"rude": truth, "rare": rows > 390})
    assert "too few comments to tell: rare." in "".join(found.unknown)


@pytest.fixture
def model(light):
    write_table("gold.csv", ROWS)
    return light("spans_zero_shot") / "model"


def gate(new, old, comments="gold.csv", **options):
    return audit(new, comments, against=old, gate=True, sample=30, **options).report["gate"]


def test_in_the_manuals_example_the_same_model_passes_with_figures_for_each_group(model, capsys):
    Path("runs").mkdir()
    for name in ("mine", "old"):
        Path("runs", name).symlink_to(model.parent)
    Path("gold.csv").rename("held_out.csv")
    write_table("cases.csv", [("text", "label"), ("zork", "OFF")])
    (command,) = blocks("tuning.md", "sh", "The gate")
    offspan(*command.split()[1:])
    printed = capsys.readouterr().out
    assert "The gate passes" in printed
    assert re.search(r"Group b: .*recall 100.0% of \d+, false alarms 0.0%", printed)
    assert "False alarms, b" in re.sub("<[^>]*>", "", Path("audit.html").read_text())
    found = audit(model, "held_out.csv", by="language", sample=30)
    recall = found.report["tasks"]["offensive"]["by"]["a"]["recall"]
    caught = [row for row in ROWS if row[2:] == ("insult", "a")]
    assert recall["count"] == recall["total"] == pytest.approx(len(caught), abs=3)
    with pytest.raises(OffspanError, match="no gate"):
        assert found.passed


def test_a_lost_slur_fails_although_it_hardly_moves_recall(model, capsys):
    rare = [row for row in ROWS if "yuck" in row[1]][:3]
    write_table(
        "gold.csv", [*(row for row in own_rows(900, seed=3) if "yuck" not in row[1]), *rare]
    )
    load(model, never_flag=["yuck"]).save("new")
    command = ("audit", "new", "gold.csv", f"--against={model}", "--sample=30")
    offspan(*command)
    assert "Warning  Against the old model. These words have" in capsys.readouterr().out
    with pytest.raises(SystemExit) as ending:
        offspan(*command, "--gate", "--json")
    printed = capsys.readouterr()
    reasons = ["These words have stopped counting: yuck."]
    assert json.loads(printed.out)["gate"] == {"passed": False, "reasons": reasons}
    assert ending.value.code == 1
    assert reasons[0] in printed.err
    assert gate("new", model, cases=[{"text": "Yuck", "label": "NOT"}])["passed"]


def test_a_harmless_word_may_be_unlearnt_and_a_forgotten_list_may_not(model):
    assert gate(model, load(model, threshold=0))["passed"]
    rows = [(*row[:2], "ok", row[3]) if "yuck" in row[1] else row for row in own_rows(700, seed=3)]
    assert gate(load(model, never_flag=["yuck"]), model, write_table("a.csv", rows))["passed"]
    (reason,) = gate(model, load(model, always_flag=["climax scene level"]))["reasons"]
    assert "old always_flag list have stopped counting: climax scene level" in reason


def test_training_rows_show_a_lost_word_but_cannot_vouch_for_a_group(model, toy_data):
    lines = (toy_data / "codemix-tamil/train_tamil_offensive_binary.tsv").read_text().splitlines()
    learnt = [("", line.split("\t")[0], "insult", "c") for line in lines if "yuck" in line][:20]
    rows = [row for row in own_rows(900, seed=3) if "yuck" not in row[1]]
    seen = load(model).has_trained_on([row[1] for row in learnt])
    write_table("gold.csv", [row[1:] for row in [*rows, *compress(learnt, seen)]])
    assert gate(load(model, never_flag=["yuck"]), model, by="language")["reasons"] == [
        "These words have stopped counting: yuck.",
        "These groups hold only training comments: c.",
    ]


def test_one_wrong_case_fails(model):
    cases = write_table("cases.csv", [("text", "label"), ("zork", "OFF"), ("nalla padam", "OFF")])
    found = gate(model, model, cases=cases, text_column="comment")
    assert found["reasons"] == ["Cases with the wrong label: 1 of 2. “nalla padam” is NOT."]


def test_a_task_without_labels_or_a_short_file_is_not_passed(model, light):
    assert "too few" in gate(model, model, write_table("few.csv", ROWS[:40]))["reasons"][0]
    comma = light("comma_best") / "model"
    rows = [{"text": f"{row[1]} quux", "gender": "GEN"} for row in ROWS[1:80]]
    rows += [{"text": row[1], "gender": "NGEN"} for row in ROWS[80:160]]
    assert "aggression, communal" in gate(comma, comma, rows)["reasons"][0]
    assert gate(comma, comma, rows, task="gender")["passed"]


def test_a_gate_needs_an_old_model_and_labels(model, capsys):
    assert "--against" in refusal(capsys, "audit", model, "gold.csv", "--gate")
    Path("new.txt").write_text("zork\nbro\n")
    assert "labels" in refusal(capsys, "audit", model, "new.txt", "--gate", f"--against={model}")


def test_the_page_names_both_models_and_blames_a_listed_word_on_its_list(model):
    load(model, threshold=0.75, always_flag=["hero"]).save("tuned")
    old = load(model, threshold=0.25)
    found = audit("tuned", "gold.csv", against=old, terms=["hero", "bro", "fans"], sample=30)
    found.save("audit.html")
    page = " ".join(re.sub("<[^>]*>", "", Path("audit.html").read_text()).split())
    assert re.search(r"This model is \S*tuned, \w+. It flags a comment at a score of 0.75 ", page)
    assert f"{model.resolve()}, {old.fingerprint}. It flags a comment at a score of 0.25 " in page
    assert "Its always_flag list has 1 term: hero." in page
    assert page.count("hero decided by the always_flag list") == 2
    assert "Flagged by the always_flag list, and not by the model: hero." in page
    swaps = found.report["tasks"]["offensive"]["terms"]["swaps"]
    assert {each["term"] for each in swaps["each"]} == {"bro", "fans"}


def test_a_case_that_cannot_be_checked_is_reported(model):
    write_table("cases.csv", [("text", "label"), ("zork", "OFF"), ("yuck", "")])
    lines = audit(model, "gold.csv", cases="cases.csv", sample=30).report["reading"]
    assert "  Left out for no label: 1, the first in row 3." in lines

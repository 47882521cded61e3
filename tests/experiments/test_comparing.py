import json
import shutil
from pathlib import Path

import pytest
import yaml

from offspan import OffspanError, compare
from offspan.scoring.baselines import SPAN_BASELINES
from offspan.training.settings import differences, settings_of
from tests.support.commands import ROOT, contents, metrics, offspan, on_run, refusal, short_fit
from tests.support.released import saved
from tests.support.tables import read_csv

CONFIG = (ROOT / "tests" / "released" / "version_1" / "config.yaml").read_text()


def write_run(name, f1=0.5, stage="test", comments=876, seed=1, **changes):
    config = yaml.safe_load(CONFIG) | {"seed_everything": seed, "run_dir": name}
    for section, settings in changes.items():
        config[section].get("init_args", config[section]).update(settings)
    scores = {
        **{"macro_f1": f1, "macro_f1/always_clean": 0.43},
        **{"count/offensive/NOT": 30, "count/offensive/OFF": 10, "comments/ig": comments},
        **{"char_f1/ig": f1, "char_f1/ig/mark_everything": 0.5085},
        **{"char_f1/ig/mark_flagged": f1 / 2, "gain_over_strongest/ig": f1 - 0.5085},
    }
    Path(name).mkdir(parents=True)
    Path(name, "config.yaml").write_text(yaml.dump(config))
    Path(name, "metrics.json").write_text(json.dumps({f"{stage}/{k}": scores[k] for k in scores}))
    return name


def compared(capsys, *runs, kind="spans"):
    capsys.readouterr()
    offspan("compare", *runs, "--json")
    report = json.loads(capsys.readouterr().out)
    return [row for row in report["rows"] if row["kind"] == kind], "\n".join(report["notes"])


def test_seeds_are_one_row_on_any_hardware_and_other_settings_are_not(capsys):
    hardware = {"trainer": {"devices": 2, "precision": "bf16-mixed"}, "wandb": {"group": "g"}}
    runs = [
        write_run("runs/a1", 0.5),
        write_run("runs/b", 0.9, model={"learning_rate": 1.0}),
        write_run("runs/a2", 0.7, seed=2, **hardware),
    ]
    (a, b), notes = compared(capsys, *runs, "runs/../runs/a1")
    assert (a["name"], a["seeds"], a["comments"]) == ("a{1,2}", [1, 2], 876)
    assert a["scores"]["char_f1"] == pytest.approx({"mean": 0.6, "sd": 0.02**0.5})
    assert b["scores"]["char_f1"] == {"mean": 0.9, "sd": None}
    assert "The configs differ in: model.learning_rate." in notes
    offspan("compare", *runs)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "a{1,2} ig 2 876 0.600 ± 0.141 0.092 ± 0.141" in lines
    flagged = [lines[n + 1] for n, line in enumerate(lines) if " ig " in line]
    assert flagged == ["(mark flagged) 876 0.300 ± 0.071", "(mark flagged) 876 0.450"]
    assert lines.count("(mark everything) 876 0.508") == 1
    assert lines.count("(always clean) 40 0.430") == 1


def test_scores_on_other_comments_are_never_averaged(capsys):
    runs = [write_run("a"), write_run("b", seed=2, comments=30), write_run("c", 0.9, "val", seed=3)]
    rows, notes = compared(capsys, *runs)
    found = [(row["name"], row["stage"], row["comments"]) for row in rows]
    assert found == [("a", "test", 876), ("b", "test", 30), ("c", "val", 876)]
    assert "Only validation scores, until `offspan test --config RUN/config.yaml`: c." in notes


def test_notes_name_the_runs_that_need_care(capsys):
    runs = [write_run(name) for name in ("a", "again", "new", "hindi")]
    Path("a/checkpoints").mkdir()
    Path("new/metrics.json").unlink()
    Path("hindi/config.yaml").unlink()
    rows, notes = compared(capsys, *runs)
    assert [row["runs"] for row in rows] == [["a", "again"], ["hindi"]]
    for note in ("no scores yet: new.", "not finished: a.", "config.yaml: hindi.", "occurs twice"):
        assert note in notes


def test_validation_on_training_comments_is_pointed_out(capsys):
    _, notes = compared(capsys, write_run("a", stage="val", data={"train_on_dev": True}))
    assert "Validated on comments that it trained on: a." in notes


def test_runs_of_one_name_are_told_apart(capsys):
    rows, _ = compared(capsys, write_run("old/a"), write_run("new/a", model={"dropout": 0}))
    assert [row["name"] for row in rows] == ["old/a", "new/a"]


def test_the_function_gives_what_the_command_prints(capsys):
    runs = [write_run("a"), write_run("light", model={"encoder": None})]
    offspan("compare", *runs, "--json")
    printed = json.loads(capsys.readouterr().out)
    assert compare(map(Path, runs), output="table.md") == printed
    assert "The configs differ in: model.encoder." in printed["notes"]
    assert "| light | ig |" in Path("table.md").read_text()
    assert len(compare("a")["rows"]) == 2


@pytest.mark.parametrize("arguments", [{"runs": []}, {"runs": 3}, {"runs": "a", "output": 3}])
def test_a_wrong_argument_is_an_offspan_error(arguments):
    write_run("a")
    with pytest.raises(OffspanError):
        compare(**arguments)


def test_a_run_that_lacks_the_newer_baselines_is_pointed_out():
    scores = Path(write_run("old"), "metrics.json")
    scores.write_text(json.dumps({"test/char_f1/ig": 0.5, "test/comments/ig": 9}))
    assert any("every baseline" in note and "old" in note for note in compare("old")["notes"])


def test_files(capsys):
    write_run("=a|b", 0.25)
    offspan("compare", "=a|b", "--output", "out/table.md")
    offspan("compare", "=a|b", "--output", "table.csv")
    assert not capsys.readouterr().out
    assert r"| =a\|b | ig | 1 | 876 | 0.250 |" in Path("out/table.md").read_text()
    row = read_csv("table.csv")[2]
    assert (row["Table"], row["Run"], row["Char F1"]) == ("Spans, test", "'=a|b", "0.25")


@pytest.mark.parametrize(
    ("arguments", "file", "text", "message"),
    [
        (["nowhere"], None, None, "There is no folder nowhere"),
        (["runs"], None, None, "such as runs/a."),
        (["runs/a/config.yaml"], None, None, "Did you mean runs/a?"),
        (["."], None, None, "is not a run's folder"),
        (["runs/a", "--output=runs/a/metrics.json"], None, None, "Name a .md or .csv file"),
        (["runs/a"], "metrics.json", "{}", "no scores in runs/a"),
        *((["runs/a"], "metrics.json", x, "json is damaged") for x in ("{", "[]", '{"a": "b"}')),
        *((["runs/a"], "config.yaml", x, "yaml is damaged") for x in ("", "a: [", "model: 1")),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(capsys, tmp_path, arguments, file, text, message):
    write_run("runs/a")
    Path("kept.md").write_text("kept")
    if file:
        Path("runs/a", file).write_text(text)
    before = contents(tmp_path)
    assert message in refusal(capsys, "compare", "--output=kept.md", *arguments)
    assert contents(tmp_path) == before


def test_real_runs(encoder, capsys):
    runs = [Path("seed1"), Path("seed2")]
    for seed, run in enumerate(runs, 1):
        offspan(*short_fit("xlmr_baseline", encoder(), run, {"seed_everything": seed}))
    (row,), notes = compared(capsys, *runs)
    assert row["stage"] == "val"
    assert "Only validation scores" in notes
    for run in runs:
        offspan(*on_run("test", run))
    for kind, measure, key, baselines in (
        ("spans", "char_f1", "test/char_f1/ig", list(SPAN_BASELINES)),
        ("labels", "macro_f1", "test/macro_f1", ["always_clean", "majority"]),
    ):
        (row,), _ = compared(capsys, *runs, kind=kind)
        mean = sum(metrics(run)[key] for run in runs) / 2
        assert row["scores"][measure]["mean"] == pytest.approx(mean)
        assert list(row["baselines"]) == baselines
    scores = metrics(runs[0])
    strongest = max(scores[f"test/char_f1/ig/{name}"] for name in SPAN_BASELINES)
    gain = scores["test/char_f1/ig"] - strongest
    assert scores["test/gain_over_strongest/ig"] == pytest.approx(gain, abs=1e-6)
    assert 0 <= scores["test/top_word_hit/ig"] <= 1
    assert 0 < scores["test/top_word_hit/ig/random"] < 1
    assert scores["test/clean_marked_share/ig/mark_everything"] == 1
    page = (runs[0] / "spans.html").read_text()
    assert all(name in page for name in ("mark nothing", "mark flagged", "Top word"))


@pytest.mark.parametrize("version", [1, 2, 3, "3/light"])
def test_a_config_from_before_a_setting_existed_is_the_same_experiment(capsys, version):
    old = saved(version) / "config.yaml"
    with pytest.raises(SystemExit):
        offspan("fit", f"--config={shutil.copy(old, 'old.yaml')}", "--print_config")
    today = yaml.safe_load(capsys.readouterr().out)
    assert differences(settings_of(yaml.safe_load(old.read_text())), settings_of(today)) == []

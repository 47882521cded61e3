import shlex
import shutil
import signal
import sys
import time
from pathlib import Path
from statistics import fmean, stdev

import pytest
from filelock import FileLock

from offspan import OffspanError, reproduce
from offspan.experiments import published, reproducing
from offspan.experiments.grids import GRIDS
from offspan.scoring.baselines import SPAN_BASELINES
from tests.support.commands import (
    ROOT,
    TIME_LIMIT,
    contents,
    finished,
    flags,
    metrics,
    offspan,
    refusal,
    started,
)
from tests.support.tables import read_csv
from tests.support.warm_python import warm_python

OUT = Path("out")


@pytest.fixture
def quickly(encoder):
    """Gives the arguments of a grid in which each run takes about a second."""

    def arguments(paper, *only, seeds=1, settings=()):
        defaults = {
            "model.encoder": encoder(),
            "data.epoch_rows": 32,
            "trainer.max_epochs": 1,
            "trainer.accelerator": "cpu",
            "trainer.precision": "32-true",
            "trainer.enable_progress_bar": False,
            "spans.val_count": 0,
            "spans.test_count": 3 if paper == "spans" else 0,
            "spans.ig.steps": 2,
            "spans.lime.samples": 10,
            "wandb.mode": "disabled",
        }
        own = ["--config=overlays/sample", f"--seeds={seeds}", f"--output={OUT}"]
        chosen = ["--only", *only] if only else []
        return ["reproduce", paper, *own, *chosen, *flags(defaults | dict(settings))]

    return arguments


@pytest.fixture
def commands(monkeypatch):
    """The commands that ran. They run in this process, which spares each one torch's import."""
    ran = []

    def execute(arguments):
        ran.append(arguments)
        try:
            offspan(*arguments)
        except SystemExit as ending:
            raise OffspanError(f"This ended with status {ending.code}") from ending

    monkeypatch.setattr(reproducing, "run_in_child", execute)
    return ran


def rows(table, **labels):
    return [row for row in read_csv(OUT / f"{table}.csv") if labels.items() <= row.items()]


def planned(capsys, *arguments):
    offspan("reproduce", *arguments, "--dry_run")
    return [shlex.split(line)[1:] for line in capsys.readouterr().out.splitlines()]


def test_published_figures_agree_with_each_other():
    for grid, tables in (
        ("spans", (published.SPANS_OVERALL, published.SPANS_BY_LENGTH)),
        ("comma", (published.COMMA_DEV, published.COMMA_TEST)),
    ):
        for table in tables:
            assert list(table) == [cell.config for cell in GRIDS[grid] if not cell.is_recipe]
    # The paper's own overall figures are within this of their tasks' mean.
    for *tasks, overall in published.COMMA_DEV.values():
        assert fmean(tasks) == pytest.approx(overall, abs=0.016)


def test_a_dry_run_lists_the_commands_and_writes_nothing(capsys, tmp_path):
    plan = planned(capsys, "--spans.lime.samples", "9", "spans", "--seeds=2", "--only", "xlmr_*")
    folder = "runs/reproduce-spans/xlmr_baseline-seed1"
    assert len(plan) == 3 * 2 * 2
    assert list(map(" ".join, plan[:2])) == [
        "fit --config xlmr_baseline --spans.lime.samples 9 --seed_everything 1 "
        f"--run_dir {folder} --ckpt_path last",
        f"test --config {folder}/config.yaml --spans.methods [ig, lime]",
    ]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("override", "name"),
    [
        ("--config=overlays/cpu", "baseline"),
        ("--model.encoder=FacebookAI/roberta-base", "roberta_baseline"),
    ],
)
def test_configs_that_become_the_same_run_once(capsys, override, name):
    fit, _ = planned(capsys, "spans", "--seeds=1", "--only", "*_baseline", override)
    assert f"runs/reproduce-spans/{name}-seed1" in fit


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seeds=0"], "at least 1"),
        (["--only", "xlmr"], "Choose from comma_meitei_attention"),
        (["--config", "overlay/cpu"], "Did you mean overlays/cpu?"),
        (["--run_dir", "a"], "Pass --output"),
        (["--seed_everything=3"], "Pass --seeds"),
        (["--model.encoder"], "has no value"),
        (["--model.encodr", "a"], "encodr"),
        (["--data.language", "hindi"], "data.language must stay meitei"),
        (["--output", __file__], "Pass a folder"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(capsys, tmp_path, commands, arguments, message):
    assert message in refusal(capsys, "reproduce", "comma", *arguments)
    assert not commands
    assert not list(tmp_path.iterdir())


def test_the_example_in_the_manual(capsys):
    for name in "ab":
        Path("runs", name).mkdir(parents=True)
        Path("runs", name, "metrics.json").write_text('{"test/macro_f1": 0.5}')
    page = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    names = {}
    exec(page.partition("```python\n")[2].partition("```")[0], names)
    assert "b labels {'macro_f1': {'mean': 0.5, 'sd': None}}" in capsys.readouterr().out
    assert "--config xlmr_baseline --spans.test_count=60" in names["plan"].commands[0]


@pytest.mark.parametrize(
    "arguments",
    [
        *({"paper": "tamil"}, {"seeds": "2"}, {"only": 3}, {"config": 3}, {"output": 3}),
        *({"settings": ["a"]}, {"settings": {"seed_everything": 3}}),
    ],
)
def test_a_wrong_argument_is_an_offspan_error(arguments):
    with pytest.raises(OffspanError):
        reproduce(**{"paper": "spans", "dry_run": True} | arguments)


@pytest.mark.slow
def test_the_function_writes_the_tables_before_it_reports_a_failure(monkeypatch):
    monkeypatch.setattr(sys, "executable", warm_python())
    settings = {"model.encoder": "./missing", "data.sample": True, "wandb.mode": "disabled"}
    with pytest.raises(OffspanError, match=r"(?s)1 of 1 runs failed.*comma_best-seed1: .*missing"):
        reproduce("comma", only="comma_best", seeds=1, output=OUT, settings=settings)
    assert rows("table5", Source="published")


def test_a_grid_carries_on_past_a_failure_and_later_does_only_what_is_left(
    quickly, commands, capsys
):
    first, second = (OUT / f"baseline-seed{seed}" for seed in (1, 2))
    (first / "checkpoints").mkdir(parents=True)
    (first / "checkpoints" / "last.ckpt").write_text("damaged")
    arguments = quickly("spans", "xlmr_baseline", seeds=2)
    message = refusal(capsys, *arguments)
    assert "1 of 2 runs failed" in message
    assert "baseline-seed1: This ended with status 1" in message
    assert [row["Seeds"] for row in rows("table5", Source="this grid")] == ["1"]
    assert "other settings: baseline-seed1" in (OUT / "table5.md").read_text()

    shutil.rmtree(first)
    untouched = contents(second)
    offspan(*arguments)
    assert contents(second) == untouched
    (row,) = rows("table5", Source="this grid")
    scores = [metrics(run)["test/char_f1/lime"] for run in (first, second)]
    assert (row["Seeds"], row["Comments"], row["Tier"]) == ("2", "3", "zero-shot")
    assert row["Encoder"].endswith("(not the paper's)")
    found = [float(row["LIME"]), float(row["LIME SD"])]
    assert found == pytest.approx([fmean(scores), stdev(scores)], abs=1e-6)

    def mean(key):
        return fmean(metrics(run)[f"test/{key}"] for run in (first, second))

    baselines = {name: mean(f"char_f1/ig/{name}") for name in SPAN_BASELINES}
    found = [float(row["Mark flagged"]), float(row["Strongest baseline"])]
    assert found == pytest.approx([baselines["mark_flagged"], max(baselines.values())], abs=1e-6)
    assert [row["Own method"] for row in rows("table5", System="mark nothing")] == ["0.0"]
    ours, chance = rows("top_word")
    found = [float(ours["IG"]), float(chance["Own method"])]
    expected = [mean("top_word_hit/ig"), mean("top_word_hit/ig/random")]
    assert found == pytest.approx(expected, abs=1e-6)

    commands.clear()
    (second / "metrics.json").write_text("{}")
    with FileLock(OUT / ".baseline-seed2.lock"):
        assert "Another `offspan reproduce`" in refusal(capsys, *arguments)
    offspan(*arguments)
    assert [command[0] for command in commands] == ["test"]

    untouched = contents(OUT)
    message = refusal(capsys, *arguments, "--trainer.max_epochs=2")
    assert "baseline-seed1 holds a run with trainer.max_epochs 1, not 2" in message
    assert contents(OUT) == untouched
    offspan(*arguments, "--trainer.devices=1")
    assert len(commands) == 1

    offspan(*quickly("spans", "xlmr_augmented", settings={"data.batch_size": 8}))
    assert [row["System"] for row in rows("table5", Source="this grid")] == ["augmented"]


@pytest.mark.slow
@pytest.mark.usefixtures("commands")
def test_the_whole_span_grid(quickly, encoder):
    # Under the paper's names, so that the nine configs stay nine runs.
    for name, family in (
        ("google-bert/bert-base-multilingual-cased", "bert"),
        ("FacebookAI/roberta-base", "roberta"),
        ("FacebookAI/xlm-roberta-base", "xlmr"),
    ):
        shutil.copytree(encoder(family), name)
    offspan(*quickly("spans", "spans_*"))
    recipes = rows("table5", Source="our recipe")
    assert [row["Tier"] for row in recipes] == ["zero-shot", "supervised"]
    for row in recipes:
        name, method = row["System"].rstrip(")").split(" (")
        score = metrics(OUT / f"{name}-seed1")[f"test/char_f1/{method}"]
        assert float(row["Own method"]) == pytest.approx(score, abs=1e-6)

    own_encoders = [x for x in quickly("spans", "*bert*", "xlmr_*") if "model.encoder" not in x]
    offspan(*own_encoders)
    assert len(rows("table5", Source="this grid")) == 9
    paper, ours = rows("table5", System="augmented", Encoder="XLM-R")
    scores = metrics(OUT / "xlmr_augmented-seed1")
    assert (paper["LIME"], paper["IG"], paper["Tier"]) == ("0.2193", "0.5023", "lexicon-assisted")
    assert float(ours["IG"]) == pytest.approx(scores["test/char_f1/ig"], abs=1e-6)
    (everything,) = rows("table5", System="mark everything")
    expected = scores["test/char_f1/ig/mark_everything"]
    assert float(everything["Own method"]) == pytest.approx(expected, abs=1e-6)
    paper, ours = rows("table6", System="augmented", Encoder="XLM-R")
    assert (paper["LIME, under 30"], paper["IG, over 50"]) == ("0.3119", "0.4719")
    expected = scores["test/char_f1_over_50/lime"]
    assert float(ours["LIME, over 50"]) == pytest.approx(expected, abs=1e-6)
    assert "| 21.93 | 50.23 |" in (OUT / "table5.md").read_text()
    assert "not a result" in (OUT / "table6.md").read_text()
    assert (OUT / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_whole_comma_grid(quickly, commands):
    offspan(*quickly("comma"))
    assert len(commands) == 9 * 2 + 3
    paper, ours = rows("table4", Language="Hindi", System="mean pooler")
    assert (paper["Encoder"], paper["Communal bias"]) == ("MuRIL", "0.902")
    assert ours["Encoder"].endswith("(not the paper's)")
    expected = metrics(OUT / "comma_hindi_mean-seed1")["val/micro_f1/communal"]
    assert float(ours["Communal bias"]) == pytest.approx(expected, abs=1e-6)
    assert len(rows("table5", Source="our recipe")) == 4
    assert not rows("table4", Source="our recipe")  # it trains on the dev set
    scores = metrics(OUT / "comma_best-seed1" / "bangla")
    for system, key in (("comma_best", ""), ("always clean", "/always_clean")):
        (row,) = rows("table5", Language="Bangla", System=system)
        expected = scores[f"test/instance_f1{key}"]
        assert float(row["Instance F1"]) == pytest.approx(expected, abs=1e-6)
    offspan(*quickly("comma"))
    assert len(commands) == 9 * 2 + 3


@pytest.mark.slow
def test_real_processes_stop_on_a_signal_and_resume(quickly):
    run = OUT / "comma_hindi_mean-seed1"
    arguments = quickly("comma", "comma_hindi_mean", settings={"trainer.max_epochs": 20})
    with started(arguments) as process:
        deadline = time.monotonic() + TIME_LIMIT
        while not (run / "checkpoints" / "last.ckpt").exists():
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        process.terminate()
        assert "goes on from here" in finished(process, 128 + signal.SIGTERM)
    assert not (run / "model").exists()
    with started(arguments) as process:
        output, errors = process.communicate(timeout=TIME_LIMIT)
    assert process.returncode == 0, errors
    assert f"Resuming {run}" in errors
    assert output.startswith("Table 5")
    assert len(rows("table5", Source="this grid")) == 1

"""The benchmarks run, and their peers do the same job. Nothing here judges a time."""

import subprocess

import pytest
from benchmarks.teaching import trial

from tests.support.commands import ROOT, TIME_LIMIT
from tests.support.toy import own_rows
from tests.support.warm_python import warm_python

pytestmark = pytest.mark.slow


def printed_by(benchmark, *arguments):
    command = [warm_python(), "-m", f"benchmarks.{benchmark}", *arguments]
    return subprocess.check_output(command, cwd=ROOT, text=True, timeout=TIME_LIMIT)


def test_every_job_runs_against_its_peers(recipe, encoder):
    model = recipe("spans_zero_shot") / "model"
    output = printed_by("speed", model, f"--encoder={encoder()}", "--comments=3", "--rounds=2")
    rows = [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("| ")]
    first = {row[0]: row for row in reversed(rows)}
    assert {"`Trainer`, padded to 150", "stock `captum`, 50 steps", "`pipeline`"} < first.keys()
    assert first["`label`, the encoder alone"][3] == "100.00%"
    assert first["ONNX, float32"][5] == "100.00%"
    assert float(first["`lime`, the paper's"][5]) < 1e-4
    assert float(first["`ig`, fast"][5]) < 0.3


@pytest.mark.parametrize("job", ["set_up", "explain", "long"])
def test_scaling_runs(recipe, encoder, job):
    model = recipe("spans_zero_shot") / "model"
    options = [f"--model={model}", f"--encoder={encoder()}", "--rows=100", "--runs=1"]
    assert "× the time" in printed_by("scaling", job, *options)


def test_the_light_model_and_its_peers_learn_the_same_labels(light):
    pytest.importorskip("fasttext")
    model = light("spans_zero_shot") / "model"
    output = printed_by("light", f"--model={model}", "--lines=100", "--rounds=1")
    rows = [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("| ")]
    f1 = [float(row[4]) for row in rows[2:7]]
    assert min(f1) > 0.9
    assert {"`offspan label --text`", "Light"} < {row[0] for row in rows}


def test_the_disguises_that_folding_undoes_cost_no_recall(light):
    output = printed_by("disguises", light("spans_zero_shot") / "model")
    assert "| Kept: styled | 100% |" in output
    assert "| Flagged: 20 unflagged comments joined | 0% |" in output


def test_suggested_and_random_labels_both_teach_the_toy_corpus():
    output = printed_by("suggesting", "--seeds=1", "--step=32")
    rows = [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("| ")]
    assert [row[0] for row in rows[2:5]] == ["192 suggested", "192 at random", "320 at random"]
    assert min(float(row[1].split()[0]) for row in rows[2:5]) > 0.9


def test_a_stand_in_teacher_teaches_unless_half_of_its_answers_are_wrong():
    truth = {row[1]: row[2] != "ok" for row in own_rows(500)[1:]}
    (right, *_), (wrong, *_, constant) = (trial(truth, share, 0, 100, None) for share in (0, 0.5))
    assert right > 0.95
    assert abs(wrong - constant) < 0.25


def test_the_gpu_check_runs():
    # Other tests resume and train with several processes, as its other steps do.
    steps = ["fit, bf16-mixed", "test", "explain, ig"]
    rows = [line.split("|") for line in printed_by("gpu_check", *steps).splitlines() if "|" in line]
    assert {row[1].strip(): row[2].strip() for row in rows[2:]} == dict.fromkeys(steps, "pass")

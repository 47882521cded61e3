"""The slim distribution, which uses light and ONNX models without the training libraries."""

import json
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from offspan import export, load
from tests.released.test_versions import write_model_folder
from tests.support.commands import ROOT
from tests.support.servers import command
from tests.support.toy import write_span_file


def requirements(folder):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    return {*project["dependencies"], *project["optional-dependencies"].get("parquet", ())}


def test_slim_allows_the_same_versions_as_the_full_install():
    assert requirements(ROOT / "slim") < requirements(ROOT)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slim")
    venv.create(folder)
    pip = [sys.executable, "-m", "pip", "--python", folder, "install", "--quiet"]
    subprocess.run([*pip, ROOT / "slim"], check=True, capture_output=True)
    return folder


def program_of(environment):
    return environment / ("Scripts" if os.name == "nt" else "bin") / "offspan"


@pytest.fixture
def slim(environment):
    def run(*arguments, status=0):
        done = subprocess.run([program_of(environment), *arguments], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


@pytest.mark.slow
def test_it_takes_under_400_megabytes(environment):
    assert sum(file.lstat().st_size for file in environment.rglob("*")) < 400e6


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["light", "onnx"])
def test_it_explains_scores_and_serves_as_the_full_install_does(slim, environment, light, kind):
    model = light("spans_zero_shot") / "model" if kind == "light" else Path("onnx")
    if kind == "onnx":
        export(write_model_folder(2, Path("torch")), model)
    write_span_file(Path("gold.csv"), 8)
    for output in ("found.jsonl", "found.html"):
        slim("explain", model, "gold.csv", "--all", "--output", output)
    found = [json.loads(line) for line in Path("found.jsonl").read_text().splitlines()]
    expected = load(model).explain([each["text"] for each in found], all_spans=True)
    assert [each["labels"] for each in found] == [each.labels for each in expected]
    assert [len(each["spans"]) for each in found] == [len(each.spans) for each in expected]
    task = load(model).tasks[0].name
    scores = json.loads(slim("score", "gold.csv", "found.jsonl", "--task", task, "--json"))
    assert scores["comments"] == 8
    assert json.loads(slim("explain", model, "--text=a b zork", "--method=lime", "--fast"))
    with command(model, program=[program_of(environment)]) as (_, client):
        request = {"texts": [each["text"] for each in found], "all_spans": True}
        served = client.post("/v1/explain", json=request).json()["results"]
        assert [len(each["spans"]) for each in served] == [len(each.spans) for each in expected]
        assert [client.get(page).status_code for page in ("/", "/docs", "/metrics")] == [200] * 3


@pytest.mark.slow
def test_asked_for_more_it_names_what_to_install(slim, light):
    model = light("spans_zero_shot") / "model"
    write_span_file(Path("gold.csv"), 60)
    Path("comments.parquet").write_bytes(b"PAR1\x15")
    for arguments in (
        ["fit", "--config=quickstart"],
        ["label", write_model_folder(2, Path("torch")), "--text=a"],
        ["calibrate", model, "gold.csv", "--output=new"],
    ):
        assert "pip uninstall offspan-slim" in slim(*arguments, status=1)
    assert "pip install pyarrow" in slim("label", model, "comments.parquet", status=1)

"""The slim distribution, which uses light and ONNX models without the training libraries."""

import json
import os
import runpy
import subprocess
import sys
import tomllib
import venv
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from packaging.requirements import Requirement

from offspan import OffspanError, export, load
from tests.released.test_versions import write_model_folder
from tests.support.commands import ROOT
from tests.support.servers import command, serving
from tests.support.toy import write_span_file


def slim_requirements():
    metadata = ProjectMetadata(str(ROOT / "slim"), PluginManager())
    return [*metadata.core.dependencies, *metadata.core.optional_dependencies["parquet"]]


def test_slim_allows_the_same_versions_as_the_full_install():
    full = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(map(Requirement, slim_requirements())) < set(map(Requirement, full))


@pytest.mark.parametrize(
    ("system", "machine", "libc", "has_wheel"),
    [
        ("linux", "x86_64", "glibc", True),
        ("linux", "x86_64", "", False),
        ("darwin", "arm64", "", True),
        ("darwin", "x86_64", "", False),
    ],
)
def test_onnxruntime_is_asked_for_only_where_it_has_a_wheel(system, machine, libc, has_wheel):
    with patch("sys.platform", system), patch("platform.libc_ver", lambda: (libc, "")):
        wanted = [Requirement(each) for each in slim_requirements() if "onnxruntime" in each]
    where = {"sys_platform": system, "platform_machine": machine}
    assert any(each.marker.evaluate(where) for each in wanted) == has_wheel


def test_without_onnxruntime_an_exported_model_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, "offspan.encoder.onnx_backend", raising=False)
    with pytest.raises(OffspanError, match=r"needs onnxruntime.*light model"):
        import_module("offspan.encoder.onnx_backend")


def test_the_images_health_check_asks_at_the_port_of_the_command(light):
    check = runpy.run_path(str(ROOT / "slim" / "health_check.py"))["check"]
    with serving(load(light("spans_zero_shot") / "model"), key="s3cret") as client:
        port = str(client.base_url.port)
        for flags in (["--port", port], ["--port=1", f"--port={port}", "--precision", "auto"]):
            assert check(["python", "offspan", "serve", "/model", "--host", "0.0.0.0", *flags])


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

"""Each command imports only the heavy libraries that it needs."""

import subprocess
import sys

import pytest

from tests.support.commands import ROOT
from tests.support.toy import write_span_file


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", ROOT / "train.py", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "offspan.cli.main" in modules
    return modules


@pytest.mark.parametrize("command", ["--help", "configs", "data", "score a.csv a.csv"])
def test_commands_without_a_model_import_no_torch(tmp_path, command):
    write_span_file(tmp_path / "a.csv", 5)
    assert "torch" not in imported_by(*command.split())


def test_compare_imports_no_torch(trained):
    assert "torch" not in imported_by("compare", trained("xlmr_baseline"))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["label", "explain --all", "explain --all --method ig"])
def test_predicting_imports_no_trainer_or_explainer_library(recipe, command):
    modules = imported_by(*command.split(), recipe("spans_zero_shot") / "model", "--text", "a b")
    assert "torch" in modules
    assert {"pytorch_lightning", "wandb", "captum", "lime"}.isdisjoint(modules)


def test_label_and_explain_import_no_library_that_json_lines_does_not_need():
    code = "import sys, offspan.cli.main, offspan.cli.label, offspan.cli.explain, offspan.predictor"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    heavy = "torch rich jinja2 yaml pyarrow openpyxl charset_normalizer importlib.metadata"
    assert set(heavy.split()) & set(loaded.decode().split()) == set()

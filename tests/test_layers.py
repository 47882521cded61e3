"""Imports run one way, and only training and the torch backend need torch."""

import ast
import subprocess
import sys
import tomllib

import pytest

from tests.support.commands import ROOT

PACKAGE = ROOT / "src" / "offspan"
LIGHTNING_FOLDERS = {"callbacks", "datamodules", "lightning_modules"}
# The table in docs/architecture.md. A part imports only from its own row and the rows above it.
ROWS = [
    {"errors", "schema", "plugins", "text", "configs"},
    {"tables"},
    {"scoring"},
    {"corpora", "output", "runs"},
    {"explain"},
    {"backends", "models"},
    {"predictor"},
    {"review", "serving"},
    {"metrics", *LIGHTNING_FOLDERS},
    {"training", "experiments"},
    {"cli"},
]
ROW_OF = {part: row for row, parts in enumerate(ROWS) for part in parts}
MAY_NEED_TORCH = {"models", "metrics", "training", *LIGHTNING_FOLDERS}
TORCH = {"torch", "torchmetrics", "transformers", "pytorch_lightning"}
ONLY_WHERE_USED = {"wandb", "captum", "lime", "matplotlib"}


def files_of(part):
    files = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    return files or list(ROOT.glob(f"{part}/**/*.py"))


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_part_has_a_row():
    assert {path.stem for path in PACKAGE.glob("[a-z]*")} - {"py"} <= ROW_OF.keys()


def test_the_wheel_lists_every_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join((package, *file.parent.relative_to(ROOT / folder).parts))
        for package, folder in settings["package-dir"].items()
        for file in (ROOT / folder).rglob("*.py")
    }
    assert settings["packages"] == sorted(found)


@pytest.mark.parametrize("part", sorted(ROW_OF))
def test_a_part_imports_nothing_from_a_later_row(part):
    trees = [ast.parse(path.read_bytes()) for path in files_of(part)]
    assert trees
    names = [name for tree in trees for name in imported(ast.walk(tree))]
    ours = {name[1] for name in names if name[0] == "offspan" and name[1:]} - {"__version__"}
    assert {other for other in ours if ROW_OF[other] > ROW_OF[part]} == set()
    libraries = {name[0] for name in names}
    if part in LIGHTNING_FOLDERS:
        assert ours.isdisjoint(LIGHTNING_FOLDERS)
    elif part != "training":
        assert "pytorch_lightning" not in libraries
    if part not in {"backends", *MAY_NEED_TORCH}:
        assert libraries.isdisjoint(TORCH)
    assert ONLY_WHERE_USED.isdisjoint(name[0] for tree in trees for name in imported(tree.body))


def test_the_other_parts_import_without_torch():
    files = [
        file for part in ROW_OF.keys() - {"configs", *MAY_NEED_TORCH} for file in files_of(part)
    ]
    modules = {".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts) for file in files}
    modules = {name.removesuffix(".__init__") for name in modules}
    modules -= {"offspan.backends.torch", "offspan.cli.training"}
    program = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert TORCH.isdisjoint(loaded)

"""Imports run one way, and only training and the torch backend need torch."""

import ast
import graphlib
import subprocess
import sys
import tomllib
from functools import cache
from importlib.util import resolve_name

import pytest

from tests.support.commands import ROOT

PACKAGE = ROOT / "src" / "offspan"
LIGHTNING_FOLDERS = {"callbacks", "datamodules", "lightning_modules"}
# The table in docs/architecture.md. A part imports only from its own row and the rows above it.
ROWS = [
    {"errors", "schema", "plugins", "text", "configs"},
    {"tables"},
    {"scoring"},
    {"reading"},
    {"corpora"},
    {"explain"},
    {"light"},
    {"encoder"},
    {"inference", "predictor"},
    {"output", "review", "serving"},
    {"metrics", "datamodules", "lightning_modules"},
    {"callbacks"},
    {"training", "experiments", "cli"},
]
ROW_OF = {part: row for row, parts in enumerate(ROWS) for part in parts}
MAY_NEED_TORCH = {"encoder", "metrics", "training", *LIGHTNING_FOLDERS}
TORCH = {"torch", "torchmetrics", "transformers", "pytorch_lightning"}
ONLY_WHERE_USED = {"wandb", "captum", "lime", "matplotlib"}


def files_of(part):
    files = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    return files or list(ROOT.glob(f"{part}/**/*.py"))


@cache
def modules():
    """Each module's name, with its package and its syntax tree."""
    found = {}
    for file in (file for part in ROW_OF for file in files_of(part)):
        place = file.relative_to(PACKAGE if file.is_relative_to(PACKAGE) else ROOT).with_suffix("")
        name = ".".join(["offspan", *place.parts])
        tree = ast.parse(file.read_bytes())
        found[name.removesuffix(".__init__")] = (name.rpartition(".")[0], tree)
    return found


def imported(nodes, package):
    """The full names that these nodes import, each in its parts."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*source.split("."), alias.name] for alias in node.names)


def cycle_in(sources):
    """Modules that import each other in a ring, if only inside a function or for their types."""
    graph = {}
    for module, (package, tree) in sources.items():
        names = [".".join(name) for name in imported(ast.walk(tree), package)]
        graph[module] = {name if name in sources else name.rpartition(".")[0] for name in names}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_modules_import_each_other():
    assert cycle_in(modules()) == []


def test_a_hidden_cycle_is_found():
    texts = {"p.a": "from . import b", "p.b": "from .c import C", "p.c": "def f(): import p.a"}
    ring = cycle_in({name: ("p", ast.parse(text)) for name, text in texts.items()})
    assert set(ring) == texts.keys()


def test_every_part_has_a_row():
    assert {path.stem for path in PACKAGE.glob("[a-z]*")} - {"py", "base"} <= ROW_OF.keys()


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
    trees = [each for name, each in modules().items() if name.split(".")[1] == part]
    assert trees
    names = [name for package, tree in trees for name in imported(ast.walk(tree), package)]
    ours = {name[1] for name in names if name[0] == "offspan" and name[1:]} - {"__version__"}
    assert {other for other in ours if ROW_OF[other] > ROW_OF[part]} == set()
    libraries = {name[0] for name in names}
    if part in LIGHTNING_FOLDERS:
        assert part == "callbacks" or ours.isdisjoint(LIGHTNING_FOLDERS - {part})
    elif part != "training":
        assert "pytorch_lightning" not in libraries
    if part not in MAY_NEED_TORCH:
        assert libraries.isdisjoint(TORCH)
    at_the_top = (name[0] for package, tree in trees for name in imported(tree.body, package))
    assert ONLY_WHERE_USED.isdisjoint(at_the_top)


def test_the_other_parts_import_without_torch():
    names = {name for name in modules() if name.split(".")[1] not in MAY_NEED_TORCH}
    names = names - {"offspan.cli.training"} | {"offspan.encoder.onnx_backend"}
    program = f"import sys, {', '.join(names)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert TORCH.isdisjoint(loaded)

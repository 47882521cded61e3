"""Imports run one way, and the lower layers stay free of the heavy libraries."""

import ast
import tomllib

import pytest

from tests.support.commands import ROOT

LIGHTNING_FOLDERS = {"callbacks", "datamodules", "lightning_modules"}
# A part may import only from earlier layers.
LAYERS = [
    {"errors", "configs"},
    {"schema", "plugins"},
    {"text"},
    {"tables"},
    {"scoring"},
    {"corpora", "output"},
    {"runs"},
    {"explain"},
    {"backends", "models"},
    {"predictor"},
    {"review"},
    {"metrics"},
    LIGHTNING_FOLDERS,
    {"training"},
    {"experiments"},
    {"cli"},
]
LAYER_OF = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
MAY_IMPORT_EACH_OTHER = {"backends": {"models"}, "models": {"backends"}}
ONLY_WHERE_USED = {"wandb", "captum", "lime", "matplotlib"}


def sources(part):
    package = ROOT / "src" / "offspan"
    files = [*package.glob(f"{part}.py"), *package.glob(f"{part}/**/*.py")]
    return [ast.parse(path.read_bytes()) for path in files or ROOT.glob(f"{part}/**/*.py")]


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_part_has_a_layer():
    parts = {path.stem for path in (ROOT / "src" / "offspan").glob("[a-z]*")}
    assert parts - {"py"} <= LAYER_OF.keys()


def test_the_wheel_lists_every_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join((package, *file.parent.relative_to(ROOT / folder).parts))
        for package, folder in settings["package-dir"].items()
        for file in (ROOT / folder).rglob("*.py")
    }
    assert settings["packages"] == sorted(found)


@pytest.mark.parametrize("part", sorted(LAYER_OF))
def test_a_part_imports_only_what_lies_below_it(part):
    trees = sources(part)
    assert trees
    names = [name for tree in trees for name in imported(ast.walk(tree))]
    ours = {name[1] for name in names if name[0] == "offspan" and name[1:]} - {part}
    assert {
        other
        for other in ours - MAY_IMPORT_EACH_OTHER.get(part, set())
        if LAYER_OF[other] >= LAYER_OF[part]
    } == set()
    libraries = {name[0] for name in names}
    if LAYER_OF[part] < LAYER_OF["backends"]:
        assert libraries.isdisjoint({"torch", "torchmetrics", "transformers"})
    if part not in {"cli", "training", *LIGHTNING_FOLDERS}:
        assert libraries.isdisjoint({"pytorch_lightning", "lightning"})
    assert ONLY_WHERE_USED.isdisjoint(name[0] for tree in trees for name in imported(tree.body))

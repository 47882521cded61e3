import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def versions(requirements, operator):
    return {
        requirement.name: Version(bound.version)
        for requirement in map(Requirement, requirements)
        for bound in requirement.specifier
        if bound.operator == operator
    }


def test_every_dependency_has_a_lower_bound_and_the_oldest_constraints_pin_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    optional = [each for extra in project["optional-dependencies"].values() for each in extra]
    floors = versions(project["dependencies"] + optional, ">=")
    assert {Requirement(each).name for each in project["dependencies"]} <= floors.keys()
    lines = (ROOT / "constraints-oldest.txt").read_text().splitlines()
    assert versions([line for line in lines if not line.startswith("#")], "==") == floors

"""Prints a hash of the files that a costly check, `engines` or `oldest`, depends on.

`.ci/run` skips the check only if `.ci/passed/CHECK` holds that hash, and writes it there after a
pass. Commit that file. It needs no history, so it holds in any clone, on any machine.
"""

import hashlib
import re
import sys
from pathlib import Path

_SET_UP = ("pyproject.toml", "constraints*.txt", "Makefile", ".ci/run", "tests/conftest.py")
# The examples, and all that a worker runs to unpickle a light model and explain a table with it.
_ENGINES = (
    *("examples/*", "tests/test_examples.py", "tests/support/engines.py"),
    *("benchmarks/local_engines.py", "src/offspan/*.py", "src/offspan/inference/*.py"),
    *("src/offspan/light/*.py", "src/offspan/explain/*.py", "src/offspan/text/*.py"),
)
_SOURCE = ("src/**/*.py", "callbacks/*.py", "datamodules/*.py", "lightning_modules/*.py")
_IMPORTED = re.compile(rb"^ *(?:from (\w+)\S* import|import (\w+))", re.MULTILINE)


def digest(check: str, root: Path) -> str:
    """A hash of the names and contents of the files that `engines` or `oldest` depends on."""
    own = {
        "engines": _files(root, _ENGINES),
        "oldest": {file for file in _files(root, _SOURCE) if _uses_a_library(file)},
    }[check]
    result = hashlib.sha256()
    for file in sorted(own | _files(root, _SET_UP)):
        result.update(file.relative_to(root).as_posix().encode())
        result.update(hashlib.sha256(file.read_bytes()).digest())
    return result.hexdigest()


def _files(root: Path, patterns: tuple[str, ...]) -> set[Path]:
    return {file for pattern in patterns for file in root.glob(pattern) if file.is_file()}


def _uses_a_library(file: Path) -> bool:
    names = {b"".join(match).decode() for match in _IMPORTED.findall(file.read_bytes())}
    return bool(names - sys.stdlib_module_names - {"offspan"})


if __name__ == "__main__":
    print(digest(sys.argv[1], Path(__file__).resolve().parents[1]))

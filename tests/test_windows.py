"""No Windows machine runs the tests, so these look for what would fail there."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE_FOLDERS = ("src", "callbacks", "datamodules", "lightning_modules")
POSIX_ONLY = re.compile(
    r"signal\.(SIG(KILL|USR\d|HUP|QUIT|PIPE|ALRM|STOP|CONT|CHLD|XFSZ)|alarm|setitimer|pthread_\w+)"
    r"|os\.(killpg|fork|register_at_fork|setsid|get(e?[ug]id|pgid)|f?chown|fchmod|mkfifo|nice"
    r"|sched_\w+|sysconf|uname|wait[34]|posix_\w+|O_(NONBLOCK|NOFOLLOW|DIRECTORY))"
    r"|import (fcntl|resource|pwd|grp|termios)"
)
# Without an encoding, these use the system's code page.
DEFAULT_ENCODING = re.compile(r"\S+\.(read_text\(\)|open\('[rwax]'\))")
GUARD = re.compile(r"sys\.platform|hasattr\(|os\.name")


def unguarded(source):
    """The faults in functions and top-level statements that never ask which system this is."""
    found = []
    for statement in ast.parse(source).body:
        for part in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
            kinds = (ast.Attribute, ast.Import, ast.Call)
            uses = [ast.unparse(node) for node in ast.walk(part) if isinstance(node, kinds)]
            found += filter(DEFAULT_ENCODING.fullmatch, uses)
            if not GUARD.search(ast.unparse(part)):
                found += filter(POSIX_ONLY.fullmatch, uses)
    return found


def test_the_search_finds_what_it_should():
    source = "import fcntl\ndef a(): kill(signal.SIGKILL); path.read_text()\n"
    source += "if sys.platform != 'win32': os.killpg(0, 9)"
    assert sorted(unguarded(source)) == ["import fcntl", "path.read_text()", "signal.SIGKILL"]


@pytest.mark.parametrize("folder", PACKAGE_FOLDERS)
def test_the_package_assumes_no_posix_system(folder):
    found = {path: unguarded(path.read_bytes()) for path in (ROOT / folder).rglob("*.py")}
    assert {path: uses for path, uses in found.items() if uses} == {}

"""Whatever goes wrong in a public function is an `OffspanError`, which can cross processes."""

import copy
import pickle

import numpy as np
import pytest

import offspan
from offspan import OffspanError
from offspan.errors import require_number
from offspan.output.files import WriteError
from offspan.tables import RowError


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
@pytest.mark.parametrize(
    "error",
    [
        OffspanError("Mend it."),
        RowError("a.csv", 3, "mend it."),
        WriteError("Mend it."),
    ],
)
def test_a_copy_of_an_error_says_the_same(error, clone):
    copied = clone(error)
    assert (type(copied), str(copied), vars(copied)) == (type(error), str(error), vars(error))


@pytest.mark.parametrize("path", ["x" * 400, "~no-such-user/a", "a\0b"], ids=["long", "~", "NUL"])
@pytest.mark.parametrize(
    "call",
    [
        lambda path: offspan.load(path),
        lambda path: offspan.score(path, path),
        lambda path: offspan.calibrate(path, path),
        lambda path: offspan.export(path, path),
        lambda path: offspan.compare(path),
        lambda path: offspan.fit(path),
        lambda path: offspan.TrainingRun(path),
    ],
)
def test_a_path_that_the_system_refuses_is_our_error(call, path):
    with pytest.raises(OffspanError):
        call(path)


@pytest.mark.parametrize(
    "value",
    [10**400, float("inf"), np.float32("inf"), float("nan"), True, "1"],
    ids=lambda value: f"{value!r:.5}",
)
def test_only_a_finite_number_is_a_number(value):
    with pytest.raises(OffspanError, match="must be a number"):
        require_number("The threshold", value)


def test_the_lazy_names_are_listed():
    assert set(offspan.__all__) <= set(dir(offspan))

import os

import pytest

from offspan import load
from tests.support.servers import serving


@pytest.fixture(scope="module", autouse=True)
def _no_key_and_no_proxy():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name.startswith(("OFFSPAN_API", "OPENAI_")):
                patch.delenv(name)
        yield


@pytest.fixture(scope="module")
def folder(light):
    return light("spans_zero_shot") / "model"


@pytest.fixture(scope="module")
def model(folder):
    return load(folder)


@pytest.fixture(scope="module")
def three_tasks(light):
    return load(light("comma_multi_mean") / "model")


@pytest.fixture(scope="module")
def client(model, _no_key_and_no_proxy):
    with serving(model) as started:
        yield started

import gc
import io
import os
import shutil
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache

import pytest
from filelock import FileLock
from hypothesis import settings

from offspan.schema import Task
from offspan.text.cleaning import Cleaning
from tests.support.commands import ROOT, light_fit, offspan, short_fit
from tests.support.recipes import fit_recipe
from tests.support.toy import write_toy_corpora

# torch takes seconds to import, so only the fixtures that need it do. It reads this variable then.
os.environ["OMP_NUM_THREADS"] = "1"  # tiny models gain nothing from more
# Container images often turn bytecode off. Every process would then compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Each full collection walks the million objects of torch and transformers, in half a second.
gc.set_threshold(100_000)

settings.register_profile("offspan", derandomize=True, deadline=None, database=None)
settings.load_profile("offspan")

_REAL_CORPORA = os.environ.get("OFFSPAN_DATA") and os.path.realpath(os.environ["OFFSPAN_DATA"])


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that start processes")


def pytest_make_parametrize_id(val, argname):
    # An archive's bytes hold the time, and every worker must collect the same names.
    return argname if isinstance(val, bytes) else None


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()  # Python would collect several times on its way out.


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("needs --slow")
    if item.get_closest_marker("corpora") and not _REAL_CORPORA:
        pytest.skip("needs OFFSPAN_DATA")
    if gpus := item.get_closest_marker("gpu"):
        import torch

        if torch.cuda.device_count() < gpus.args[0]:
            pytest.skip(f"needs {gpus.args[0]} CUDA GPUs")


@pytest.fixture(scope="session", autouse=True)
def toy_data(tmp_path_factory):
    """The toy corpora, in surroundings that neither use nor touch the user's own."""
    folder, home = tmp_path_factory.mktemp("toy"), tmp_path_factory.mktemp("wandb")
    write_toy_corpora(folder)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("WANDB_", "SLURM_"))]:
            patch.delenv(name)
        for name in ("CACHE", "CONFIG", "DATA"):
            patch.setenv(f"WANDB_{name}_DIR", str(home))
        patch.setenv("OFFSPAN_DATA", str(folder))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        # Gloo hangs where the host name does not resolve.
        patch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        patch.setattr(sys, "argv", ["offspan"])
        yield folder


@pytest.fixture(autouse=True)
def _own_folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.node.get_closest_marker("corpora"):
        monkeypatch.setenv("OFFSPAN_DATA", _REAL_CORPORA)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, toy_data):
    """Gives the folder that `make(folder)` fills. The first worker to ask makes it for all."""
    root = tmp_path_factory.getbasetemp()
    root = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "shared"

    def made(name, make):
        folder, done = root / name, root / f"{name}.done"
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(root / f"{name}.lock"), pytest.MonkeyPatch.context() as patch:
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                # Neither the folder nor a test's output may depend on which test comes first.
                patch.setenv("OFFSPAN_DATA", str(toy_data))
                with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
                    try:
                        make(folder)
                    except SystemExit:
                        pytest.fail(errors.getvalue())
                done.touch()
        return folder

    return made


@pytest.fixture(scope="session")
def encoder(made_once):
    """Gives the folder of a family's tiny encoder."""
    from tests.support.encoders import save_encoder

    def folder(family="xlmr", dropout=0.1):
        name = f"encoders-{dropout}/{family}"
        return str(made_once(name, lambda new: save_encoder(family, new, dropout)))

    return folder


@pytest.fixture(scope="session")
def untrained(encoder):
    """Gives a classifier with random weights, for one task."""
    import torch

    from offspan.encoder.classifier import Architecture, EncoderClassifier

    @cache
    def classifier(family="xlmr", head="softmax", pooler="mean", max_tokens=32):
        tasks = (Task("offensive", ("NOT", "OFF"), ("NOT",)),)
        folder = encoder(family)
        torch.manual_seed(0)
        architecture = Architecture(tasks, head, pooler, 0.1, max_tokens, Cleaning())
        return EncoderClassifier(folder, architecture).eval()

    return classifier


@pytest.fixture(scope="session")
def trained(encoder, made_once):
    """Gives the folder of a config's run that has learnt the toy corpus. Do not write to it."""

    def fit(config, folder):
        settings = {
            "model.pooler": "attention" if "attention" in config else "mean",
            "model.learning_rate": 1e-2,
            "data.epoch_rows": 1200,
            "data.batch_size": 32,
            "trainer.max_epochs": 15,
            "trainer.check_val_every_n_epoch": 5,
            "checkpoints.monitor": "val/loss",
            "spans.methods": ["ig", "lime"],
            "spans.ig.steps": 20,
            "spans.lime.samples": 200,
            "spans.val_count": 5,
            "spans.test_count": None if "xlmr" in config else 5,
            "spans.decoder.threshold": 0.4,
        }
        if "xlmr_baseline" in config:
            # Harder training gives a step function, which IG's few points cannot integrate.
            settings |= {"model.learning_rate": 2e-3, "trainer.max_epochs": 10}
        if "xlmr_multilabel" in config:
            settings |= {"trainer.max_epochs": 5}
        offspan(*short_fit(config, encoder(), folder, settings))

    return lambda config: made_once(f"trained/{config}", lambda new: fit(config, new))


@pytest.fixture(scope="session")
def recipe(encoder, made_once):
    """Gives the folder of a recipe's run that has learnt the toy corpus. Do not write to it."""

    def run(config):
        return made_once(f"recipe/{config}", lambda new: fit_recipe(config, encoder(), new))

    return run


@pytest.fixture(scope="session")
def light(made_once):
    """Gives the folder of a recipe's run with no encoder. Do not write to it."""

    def run(config):
        return made_once(f"light/{config}", lambda new: offspan(*light_fit(config, new)))

    return run

"""Running offspan as a user does: in this process, or as real processes."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from offspan.cli.main import main
from tests.support.warm_python import warm_python

ROOT = Path(__file__).parents[2]
# A config for each LightningModule.
MODULES = ("xlmr_baseline", "xlmr_multilabel", "comma_multi_attention")
TIME_LIMIT = 400


def flags(settings):
    """`{"data.batch_size": 8}` as command-line flags."""
    return [
        f"--{key}={json.dumps(value) if isinstance(value, bool | list | dict | None) else value}"
        for key, value in settings.items()
    ]


def short_fit(config, encoder, run_dir, settings=()):
    """The arguments of a fit that takes about a second."""
    defaults = {
        "model.encoder": encoder,
        "model.learning_rate": 3e-3,
        "data.batch_size": 16,
        "data.epoch_rows": 96,
        "trainer.max_epochs": 1,
        "trainer.accelerator": "cpu",
        "trainer.precision": "32-true",
        "trainer.enable_progress_bar": False,
        "spans.val_count": 2,
        "spans.test_count": 2,
        "spans.ig.steps": 4,
        "wandb.mode": "disabled",
        "run_dir": run_dir,
    }
    return ["fit", f"--config={config}", *flags(defaults | _alone(config) | dict(settings))]


def light_fit(config, run_dir, settings=()):
    """The arguments of a fit with no encoder."""
    defaults = {"trainer.enable_progress_bar": False, "wandb.mode": "disabled", "run_dir": run_dir}
    configs = [f"--config={config}", "--config=overlays/light"]
    return ["fit", *configs, *flags(defaults | _alone(config) | dict(settings))]


def _alone(config):
    """`base` knows nothing of the tests' toy words, and trying it takes a second."""
    return {"model.start_from": None} if config == "own_data" else {}


def on_run(command, run_dir, settings=()):
    """The arguments of a command on a saved run."""
    return [command, f"--config={run_dir / 'config.yaml'}", *flags(dict(settings))]


def offspan(*arguments):
    main([str(argument) for argument in arguments])


def refusal(capsys, *arguments):
    """The message of a command that must fail, and briefly."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as ending:
        offspan(*arguments)
    _, marker, message = capsys.readouterr().err.rpartition("error: ")
    assert (ending.value.code, marker) == (1, "error: ")
    assert len(message) < 600, message
    return message


@contextmanager
def started(arguments, launcher=()):
    """The command as a process. Whatever it starts ends with the block.

    Under a launcher, such as torchrun, each process has an interpreter and a hash seed of its own.
    """
    process = subprocess.Popen(
        [sys.executable if launcher else warm_python(), *launcher, ROOT / "train.py", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    )
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finished(process, status=0):
    """Wait for a process and all that share its output, and give what they said."""
    _, errors = process.communicate(timeout=TIME_LIMIT)
    assert process.returncode == status, errors
    return errors


def spawn(arguments, status=0):
    with started(arguments) as process:
        return finished(process, status)


def metrics(run_dir):
    return json.loads((run_dir / "metrics.json").read_text())


def scores(run_dir):
    """The metrics without those that say how the command ran."""
    return {key: value for key, value in metrics(run_dir).items() if not key.startswith("run/")}


def checkpoint(run_dir, name="last"):
    import torch

    return torch.load(run_dir / "checkpoints" / f"{name}.ckpt", weights_only=True)


def exported(run_dir):
    from safetensors.torch import load_file

    files = sorted((run_dir / "model").glob("*.safetensors"))
    return {name: tensor for file in files for name, tensor in load_file(file).items()}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

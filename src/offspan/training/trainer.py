"""Lightning's Trainer, with the precision and devices that suit the machine."""

from typing import Any, Literal

import pytorch_lightning as pl
import torch
from omegaconf import OmegaConf
from omegaconf import __version__ as omegaconf_version
from pytorch_lightning.accelerators import CPUAccelerator, CUDAAccelerator, MPSAccelerator
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from offspan.encoder.devices import has_bfloat16, require_usable_gpu
from offspan.errors import OffspanError, first_line, require
from offspan.training.processes import launched_layout, starts_own_processes

Precision = Literal["auto", "32-true", "bf16-mixed", "16-mixed", "64-true", "32", 32]
_SETTING_ERRORS = (MisconfigurationException, ValueError, TypeError, ImportError, RuntimeError)


class Trainer(pl.Trainer):
    """Lightning's Trainer.

    Args:
        precision: Of training. `auto` is bf16 mixed where the hardware has it, else fp16 mixed
            on a CUDA GPU, else float32.
    """

    def __init__(self, precision: Precision = "auto", **kwargs: Any) -> None:
        device = _device_type(kwargs.get("accelerator", "auto"))
        if device == "cuda":
            require_usable_gpu()
            # `without_cudnn_attention` says why. Lightning sets its switches here too.
            torch.backends.cuda.enable_cudnn_sdp(False)
        precision = best_precision(device) if precision == "auto" else precision
        # Lightning would only warn, and train in bf16.
        require(
            precision != "16-mixed" or device != "cpu",
            "A CPU has no 16-mixed. Pass --trainer.precision auto, bf16-mixed or 32-true.",
        )
        require(
            precision != "bf16-mixed" or device != "cuda" or best_precision(device) == precision,
            "This GPU has no bf16. Pass --trainer.precision auto, 16-mixed or 32-true.",
        )
        if kwargs.get("devices", "auto") == "auto":
            kwargs |= launched_layout()
        plugins = kwargs.get("plugins") or []
        plugins = plugins if isinstance(plugins, list) else [plugins]
        chosen = [*plugins, getattr(kwargs.get("strategy"), "cluster_environment", None)]
        if starts_own_processes() and not any(isinstance(c, ClusterEnvironment) for c in chosen):
            # In a SLURM job, Lightning would otherwise wait for srun to start the others.
            kwargs["plugins"] = [*plugins, LightningEnvironment()]
        try:
            super().__init__(precision=precision, **kwargs)
        except _SETTING_ERRORS as error:
            raise OffspanError(
                f"Cannot set up the trainer: {first_line(error)}\n"
                f"This machine has {torch.cuda.device_count()} CUDA GPUs. Check the --trainer.* "
                "settings; accelerator, devices and precision may be `auto`."
            ) from error


def best_precision(device: str) -> Literal["32-true", "bf16-mixed", "16-mixed"]:
    """The fastest precision that is native to a type of device."""
    if has_bfloat16(device):
        return "bf16-mixed"
    return "16-mixed" if device == "cuda" else "32-true"


def accelerator_for(processes: int) -> str:
    """`auto`, or `cpu` where `auto` would pick GPUs of which there are too few."""
    device = _device_type("auto")
    return "auto" if device == "cpu" or torch.cuda.device_count() >= processes else "cpu"


def register_accelerator_resolver() -> None:
    """Let a config say `${accelerator_for:2}`."""
    # omegaconf 2.4 renamed the method, and warns about the old name.
    name = "register_new_resolver" if omegaconf_version.startswith("2.3.") else "register_resolver"
    getattr(OmegaConf, name)("accelerator_for", accelerator_for, replace=True)


def _device_type(accelerator: object) -> str:
    if accelerator == "cpu" or isinstance(accelerator, CPUAccelerator):
        return "cpu"
    if CUDAAccelerator.is_available():
        return "cuda"
    return "mps" if MPSAccelerator.is_available() else "cpu"

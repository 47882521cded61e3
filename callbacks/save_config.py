"""Saving the config that a fit runs with."""

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.output.files import write_text
from offspan.runs.folder import CONFIG_HEADER, RunFolder


class SaveConfig(Callback):
    """Writes `config.yaml` once any checkpoint has loaded, so a refused resume changes nothing."""

    def __init__(self, run: RunFolder, text: str) -> None:
        self.run = run
        self.text = text

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            write_text(self.run.config, CONFIG_HEADER + self.text)

"""Saving the config that a fit runs with."""

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.output.files import write_text
from offspan.runs.folder import CONFIG_HEADER, RunFolder
from offspan.runs.inputs import RunInputs


class SaveConfig(Callback):
    """Writes `config.yaml` and `inputs.json`.

    A resume writes them only once its checkpoint has loaded, so a refused one changes nothing.
    """

    def __init__(self, run: RunFolder, text: str, inputs: RunInputs | None = None) -> None:
        self.run = run
        self.text = text
        self.inputs = inputs
        self._written = False

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.ckpt_path is None:
            self._write(trainer)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._write(trainer)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._write(trainer)  # A finished run does not start training again.

    def _write(self, trainer: Trainer) -> None:
        if trainer.is_global_zero and not self._written:
            if self.inputs:
                self.inputs.write(self.run)
            write_text(self.run.config, CONFIG_HEADER + self.text)
        self._written = True

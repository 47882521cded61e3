"""Saving the model folder when a fit ends."""

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.backends.folder import save_folder
from offspan.explain.methods import TOKEN, Methods
from offspan.runs.folder import RunFolder

from .context import classifier_of


class ModelExport(Callback):
    """Exports the best checkpoint's weights, or the last weights if there is none."""

    def __init__(self, run: RunFolder, methods: Methods) -> None:
        self.run = run
        self.methods = methods

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        if self.run.best.exists():
            best = trainer.strategy.checkpoint_io.load_checkpoint(self.run.best)
            pl_module.load_state_dict(best["state_dict"])
            classifier_of(trainer).set_thresholds(best["offspan"].get("thresholds", {}))
        classifier = classifier_of(trainer)
        methods = (
            self.methods
            if classifier.learns_from or self.methods.default == TOKEN
            else self.methods.without(TOKEN)
        )
        save_folder(self.run.model, classifier, methods)

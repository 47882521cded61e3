"""Refusing the settings that a checkpoint would make pointless."""

from collections.abc import Sequence

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.errors import listing, require


class ResumeCheck(Callback):
    """Stops a fit that would ignore one of its settings, before anything is written.

    Args:
        needing_steps: The changed settings that can matter only if there are steps left.
    """

    def __init__(self, needing_steps: Sequence[str] = ()) -> None:
        self.needing_steps = needing_steps
        self._wanted: list[tuple[object, object]] = []
        self._trained = False

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._wanted = _rates(trainer)  # Lightning restores the optimisers after this hook.

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._trained = True
        require(
            _rates(trainer) == self._wanted,
            "The checkpoint has another learning rate or weight decay than this command, and "
            "would override them. Resume with its own values, or start a fit without --ckpt_path.",
        )

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        flags = listing(f"--{name}" for name in self.needing_steps)
        require(
            self._trained or not flags,
            f"The run has no steps left, so {flags} would have no effect. To train on, raise "
            "--trainer.max_epochs, and any --trainer.max_steps.",
        )


def _rates(trainer: Trainer) -> list[tuple[object, object]]:
    groups = (group for optimizer in trainer.optimizers for group in optimizer.param_groups)
    return [(group.get("initial_lr"), group.get("weight_decay")) for group in groups]

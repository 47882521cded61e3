"""Saying whether the trained model has learnt the user's corrections."""

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.errors import excerpt
from offspan.explain.readings import read
from offspan.output.terminal import messages
from offspan.runs.folder import RunFolder

from .context import classifier_of, data_of

_MOST_CHECKED = 1000  # An encoder is back on the CPU by now.


class CorrectionCheck(Callback):
    """Labels the corrected comments with the exported weights, and counts those that are right."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        corrections = data_of(trainer).corrected_comments()
        if not (trainer.is_global_zero and corrections):
            return
        checked, classifier = corrections[-_MOST_CHECKED:], classifier_of(trainer)
        pl_module.eval()
        with classifier.running():
            readings = read(classifier, checked, classifier.tasks)
        missed = [
            each.comment.text
            for each in readings
            if not each.comment.labels.items() <= each.result().labels.items()
        ]
        learnt = len(checked) - len(missed)
        self.run.update_metrics({"run/corrections_learnt": learnt / len(checked)})
        which = "the last " if len(checked) < len(corrections) else ""
        line = f"The model agrees with {learnt:,} of {which}{len(checked):,} corrections."
        if missed:
            line += (
                f" The training data outweighs the rest, such as {excerpt(missed[0])}. Correct "
                "more comments like those, or give `offspan tune` a word list."
            )
        messages().print(line)

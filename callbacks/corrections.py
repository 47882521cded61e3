"""Saying how far the weights have learnt the user's corrections, apart from the table."""

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.errors import excerpt
from offspan.explain.readings import read
from offspan.output.run_folder import RunFolder
from offspan.output.terminal import messages

from .context import classifier_of, data_of

_MOST_CHECKED = 1000  # An encoder is back on the CPU by now.


class CorrectionCheck(Callback):
    """Labels corrected texts by the weights alone. Those that confirm an answer do not count."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        corrections = data_of(trainer).corrected_comments()
        if not (trainer.is_global_zero and corrections):
            return
        line = f"Texts that the model now answers as corrected: {len(corrections):,}."
        changes = [each for each in corrections if each.labels and each.changed is not False]
        if checked := changes[-_MOST_CHECKED:]:
            classifier = classifier_of(trainer)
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
            which = "the last " if len(checked) < len(changes) else "the "
            if all(each.changed for each in checked):
                line += f" Its weights have learnt {learnt:,} of {which}{len(checked):,} changes."
            else:  # Some may only confirm the old model, so the rest are the ones to count.
                among = f" of the last {len(checked):,}" if len(checked) < len(changes) else ""
                line += f" Its weights alone would get {len(missed):,}{among} wrong."
            if missed:
                line += (
                    f" To change its answer for comments like {excerpt(missed[0])}, correct more "
                    "of them, or give `offspan tune` a word list."
                )
        messages().print(line)

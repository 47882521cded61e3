"""Writing the predictions for a test set as its shared task takes them."""

from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.explain.extraction import explain
from offspan.explain.methods import Method
from offspan.explain.readings import Probabilities, labelled, read
from offspan.runs.folder import RunFolder
from offspan.schema import Comment, Result

from .context import classifier_of, data_of, gather_rows, shared_map


class Submission(Callback):
    """Gathers every process's predictions, and writes them once, in input order."""

    def __init__(self, run: RunFolder, method: Method) -> None:
        self.run = run
        self.method = method
        self._by_row: dict[int, Probabilities] = {}
        self._written: Path | None = None

    def on_predict_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._by_row = {}

    def on_predict_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *args: Any
    ) -> None:
        self._by_row.update(outputs)

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data, classifier = data_of(trainer), classifier_of(trainer)
        comments = data.comments("predict")
        by_row = gather_rows(trainer, self._by_row)
        # Where the test set has clean comments too, the model's label decides which get spans.
        all_spans = not any(c.labels.get(t.name) in t.clean for c in comments for t in data.tasks)

        def with_spans(comment: Comment) -> Result:
            (reading,) = read(classifier, [comment], token_scores=self.method.uses_token_head)
            return explain(classifier, self.method, reading, all_spans=all_spans).result

        if data.predicts_spans:
            results = shared_map(
                trainer, with_spans, [comments[row] for row in by_row], "Explaining"
            )
        else:
            results = [labelled(comments[row], classifier.tasks, p) for row, p in by_row.items()]
        if trainer.is_global_zero:
            self._written = data.write_submission(self.run.root, results)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # While the progress bar is open, it would send this line to standard error.
        if self._written:
            print(self._written)

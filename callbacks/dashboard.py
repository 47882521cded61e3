"""The charts and tables of a W&B run, beyond the numbers that any logger gets."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import WandbLogger

from offspan.output.highlights import bracketed
from offspan.output.run_folder import RunFolder
from offspan.schema import Task
from offspan.scoring.spans import SPAN_MEASURES, char_f1

from .context import Stage, data_of, logged_scores
from .span_extraction import SpanExtraction, SpanReport

_CHARTED_MEASURES = [measure for measure in SPAN_MEASURES if measure.startswith("char_f1")]
_TABLE_ROWS = 200


class Dashboard(Callback):
    """Logs confusion matrices, span charts and highlighted comments to W&B, if it is a logger.

    Args:
        comments: Log the table of comments, which sends their text to W&B.
        artifact: Log the model folder when the fit ends.
    """

    def __init__(
        self, run: RunFolder, spans: SpanExtraction, comments: bool, artifact: bool
    ) -> None:
        self.run = run
        self.spans = spans
        self.comments = comments
        self.artifact = artifact
        # For each measure, rows of (step, system, score).
        self._history: dict[str, list[tuple[int, str, float]]] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"history": self._history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._history = state_dict["history"]

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._log(trainer, "val")

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(trainer, "test")

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not (logger := _wandb_logger(trainer)):
            return
        scores = self.run.read_metrics().items()
        with suppress(ConnectionError):  # W&B's helper process has ended; closing the run says so
            logger.experiment.summary.update(
                {f"best/{key}": score for key, score in scores if key.startswith("val/")}
            )
            if self.artifact:
                name = f"model-{logger.experiment.id}"
                logger.experiment.log_artifact(self.run.model, name=name, type="model")

    def _log(self, trainer: Trainer, stage: Stage) -> None:
        if not (logger := _wandb_logger(trainer)):
            return
        tasks, scores = data_of(trainer).tasks, logged_scores(trainer, stage)
        scored = (task for task in tasks if f"{stage}/macro_f1/{task.name}" in scores)
        panels = {f"confusion_{task.name}": _confusion(task, scores, stage) for task in scored}
        if report := self.spans.report:
            panels |= self._span_charts(report, stage, trainer.global_step)
            if self.comments:
                panels["comments"] = _comment_table(report, tasks, trainer)
        named = {f"{stage}_charts/{name}": panel for name, panel in panels.items()}
        logger.log_metrics(named, step=trainer.global_step)

    def _span_charts(self, report: SpanReport, stage: Stage, step: int) -> dict[str, Any]:
        """For each bucket, every method and its baselines: lines over a fit, bars for a test."""
        import wandb

        charts = {}
        for measure in _CHARTED_MEASURES:
            prefix = f"{stage}/{measure}/"
            rows = self._history.setdefault(prefix, [])
            rows += [
                (step, key.removeprefix(prefix), score)
                for key, score in report.scores.items()
                if key.startswith(prefix)
            ]
            if rows:
                table = wandb.Table(["step", "system", measure], [list(row) for row in rows])
                charts[measure] = (
                    wandb.plot.line(table, "step", measure, stroke="system", title=measure)
                    if stage == "val"
                    else wandb.plot.bar(table, "system", measure, title=measure)
                )
        return charts


def _wandb_logger(trainer: Trainer) -> WandbLogger | None:
    loggers = trainer.loggers if trainer.is_global_zero else []
    return next((logger for logger in loggers if isinstance(logger, WandbLogger)), None)


def _confusion(task: Task, scores: Mapping[str, float], stage: Stage) -> Any:
    import wandb

    cells = [
        [gold, predicted, scores[f"{stage}/confusion/{task.name}/{gold}/{predicted}"]]
        for gold in task.labels
        for predicted in task.labels
    ]
    columns = ["Actual", "Predicted", "nPredictions"]
    return wandb.plot_table(
        "wandb/confusion_matrix/v1",
        wandb.Table(list(columns), cells),
        fields={column: column for column in columns},
        string_fields={"title": f"{task.name}: share of comments"},
    )


def _comment_table(report: SpanReport, tasks: Sequence[Task], trainer: Trainer) -> Any:
    import wandb

    table = wandb.Table(["epoch", "id", "method", "task", "label", "predicted", "gold", "char_f1"])
    for method, results in report.results.items():
        for comment, result in zip(report.comments[:_TABLE_ROWS], results, strict=False):
            for task in tasks:
                predicted, gold = result.spans_of(task.name), comment.spans.get(task.name)
                table.add_data(
                    trainer.current_epoch + 1,
                    comment.id,
                    method,
                    task.name,
                    result.labels[task.name],
                    bracketed(comment.text, predicted),
                    None if gold is None else bracketed(comment.text, gold),
                    None if gold is None else char_f1(predicted, gold),
                )
    return table

"""Writing `metrics.json` and `spans.html`, and showing the scores when a command ends."""

import sys
import time
from collections.abc import Callable

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.output.files import write_text
from offspan.output.page import render_page
from offspan.output.tables import SAMPLE_NOTE, Columns
from offspan.output.terminal import messages, print_scores
from offspan.runs.folder import RunFolder
from offspan.scoring.labels import LABEL_MEASURES

from .checkpoints import BestCheckpoint
from .context import Stage, classifier_of, data_of, is_fitting, logged_scores
from .score_tables import score_tables
from .span_extraction import SpanExtraction

_FITTED_NOTE = "The thresholds were fitted on these comments, so `test` gives fairer scores."


class RunReport(Callback):
    """Keeps a run's scores and its page of spans.

    During a fit, they are those of the best validation, whose weights are exported. If no
    comment was explained in that validation, the latest spans are kept. The keys `run/best_step`
    and `run/span_step` give the step of each.
    """

    def __init__(self, run: RunFolder, spans: SpanExtraction, best: BestCheckpoint | None) -> None:
        self.run = run
        self.spans = spans
        self.best = best
        self._started = time.perf_counter()
        self._start_recorded = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._record_start(trainer)
        if trainer.is_global_zero and (count := data_of(trainer).count_long_comments("train")):
            print(
                f"{count:,} training comments are longer than --model.max_tokens. Training and its "
                "label scores read their start; label and explain read all of a comment.",
                file=sys.stderr,
            )

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._start_recorded:  # The run had already finished.
            self._record_start(trainer)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not is_fitting(trainer):
            self._record_start(trainer)

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._record_start(trainer)

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._record_start(trainer)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not is_fitting(trainer):
            self._record_evaluation(trainer, "val")
        elif not trainer.sanity_checking:
            self._record_during_fit(trainer)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._record_evaluation(trainer, "test")

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if not trainer.is_global_zero:
            return
        seconds = time.perf_counter() - self._started
        self.run.update_metrics({"run/seconds": seconds, "run/span_seconds": self.spans.seconds})
        if stage == "predict":
            return
        scored: Stage = "test" if stage == "test" else "val"
        for title, columns in self._tables(trainer, scored).items():
            print_scores(title, columns)
        for note in self._notes(trainer, scored):
            messages().print(note)

    def _record_start(self, trainer: Trainer) -> None:
        self._start_recorded = True
        if trainer.is_global_zero:
            self.run.update_metrics(
                {"run/processes": trainer.world_size, "run/first_step": trainer.global_step}
            )

    def _record_evaluation(self, trainer: Trainer, stage: Stage) -> None:
        if trainer.is_global_zero:
            self.run.update_metrics(self._label_scores(trainer, stage), _is_label_score(stage))
            self._record_spans(trainer, stage)

    def _record_during_fit(self, trainer: Trainer) -> None:
        improved = self.best is None or self.best.would_save(trainer)
        if not trainer.is_global_zero:
            return
        step, scores = trainer.global_step, self._label_scores(trainer, "val")
        if improved:
            self.run.update_metrics(
                {**scores, "run/best_step": step},
                outdated=lambda key: key.startswith("test/") or _is_label_score("val")(key),
            )
        saved = self.run.read_metrics()
        if self.spans.report and (
            improved or saved.get("run/span_step") != saved.get("run/best_step")
        ):
            self.run.update_metrics({"run/span_step": step})
            self._record_spans(trainer, "val")
        # A plain `print` appears above the progress bar, and does not break it.
        print(
            f"Epoch {trainer.current_epoch + 1}, step {step}: validation loss "
            f"{scores['val/loss']:.3f}, micro F1 {scores['val/micro_f1']:.3f}, "
            f"macro F1 {scores['val/macro_f1']:.3f}{' (best so far)' if improved else ''}",
            file=sys.stderr,
        )

    def _label_scores(self, trainer: Trainer, stage: Stage) -> dict[str, float]:
        scores = logged_scores(trainer, stage)
        return {key: score for key, score in scores.items() if key not in self.spans.logged_keys}

    def _record_spans(self, trainer: Trainer, stage: Stage) -> None:
        if not (report := self.spans.report):
            return
        self.run.update_metrics(
            report.scores,
            outdated=lambda key: (
                key.startswith(f"{stage}/") and not report.results.keys().isdisjoint(key.split("/"))
            ),
        )
        page = render_page(
            f"Spans of the run {self.run.root.resolve().name}",
            self._notes(trainer, stage),
            data_of(trainer).tasks,
            report.comments,
            report.results,
            self._tables(trainer, stage),
        )
        write_text(self.run.page, page)

    def _tables(self, trainer: Trainer, stage: Stage) -> dict[str, Columns]:
        methods = self.spans.scored_methods if self.spans.counts[stage] != 0 else ()
        return score_tables(self.run.read_metrics(), stage, data_of(trainer).tasks, methods)

    def _notes(self, trainer: Trainer, stage: Stage) -> list[str]:
        data = data_of(trainer)
        notes = [f"{SAMPLE_NOTE}." if data.sample else data.describe()]
        if stage == "val" and any(t.threshold is not None for t in classifier_of(trainer).tasks):
            notes.append(_FITTED_NOTE)
        return notes


def _is_label_score(stage: Stage) -> Callable[[str], bool]:
    return lambda key: key.startswith(tuple(f"{stage}/{measure}" for measure in LABEL_MEASURES))

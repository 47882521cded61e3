"""The files that a run leaves: its model folder, config, predictions and mistakes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.explain.extraction import explain
from offspan.explain.methods import TOKEN, Method, Methods
from offspan.explain.readings import labelled, read
from offspan.inference.ancestry import ancestor_of
from offspan.inference.folder import save_folder
from offspan.inference.known_texts import CorrectionTable, TrainingTexts
from offspan.inference.model_card import ModelCard, Scores
from offspan.inference.steering import Steering
from offspan.output.files import write_text
from offspan.output.run_folder import CONFIG_HEADER, RunFolder, RunInputs
from offspan.output.spreadsheet import write_mistakes
from offspan.schema import Comment, Result, Task
from offspan.scoring.baselines import SPAN_BASELINES
from offspan.scoring.labels import LABEL_BASELINES
from offspan.text.scripts import learnt_scripts

from .checkpoints import BestCheckpoint
from .context import Stage, classifier_of, data_of, is_fitting, module_of, shared_map

_LABEL_MEASURES = {
    "Macro F1": "macro_f1",
    "Detection rate": "detection_rate",
    "False alarm rate": "false_alarm_rate",
}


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
        data = data_of(trainer)
        corrections = data.corrected_comments()
        known = TrainingTexts.of(c.text for c in (*data.comments("train"), *corrections))
        # Scores on comments that it has trained on would flatter a model that is shared.
        is_fair = known.holds(comment.text for comment in data.comments("val")).mean() < 0.5
        metrics = self.run.read_metrics() if is_fair else {}
        card = ModelCard(
            scripts=learnt_scripts(_abusive_texts(data.comments("train"), data.tasks)),
            sources=tuple(data.credits()),
            training=data.describe().replace("`", ""),
            scores=_card_scores(metrics, data.tasks, methods.default),
        )
        table = CorrectionTable.of(corrections)
        steering = Steering(corrections=table, training_texts=known, card=card)
        steering = ancestor_of(trainer.lightning_module).handed_on(
            steering, [*data.comments("val"), *data.comments("test")]
        )
        save_folder(self.run.model, classifier, methods, steering=steering)


def _abusive_texts(comments: Sequence[Comment], tasks: Sequence[Task]) -> list[str]:
    """A model that has seen only clean text in a script cannot tell abuse in it."""
    abusive = [
        comment.text
        for comment in comments
        if any(comment.spans.values()) or any(t.flags(comment.labels.get(t.name)) for t in tasks)
    ]
    return abusive or [comment.text for comment in comments]


def _card_scores(metrics: Mapping[str, float], tasks: Sequence[Task], method: str) -> Scores:
    """The main scores of the best validation, by table, system and measure."""

    def table(measures: Mapping[str, str], baselines: Iterable[str]) -> dict[str, dict[str, float]]:
        ends = {"Model": ""} | {name.replace("_", " "): f"/{name}" for name in baselines}
        found = {
            system: {
                name: round(score, 4)
                for name, key in measures.items()
                if math.isfinite(score := metrics.get(f"val/{key}{end}", math.nan))
            }
            for system, end in ends.items()
        }
        return {system: scores for system, scores in found.items() if scores}

    tables = {
        f"Labels of {task.name}": table(
            {name: f"{key}/{task.name}" for name, key in _LABEL_MEASURES.items()}, LABEL_BASELINES
        )
        for task in tasks
    }
    tables[f"Spans by {method}"] = table({"Character F1": f"char_f1/{method}"}, SPAN_BASELINES)
    return {title: systems for title, systems in tables.items() if systems}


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
            self.on_train_start(trainer, pl_module)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not self._written:
            if self.inputs:
                self.inputs.write(self.run)
            write_text(self.run.config, CONFIG_HEADER + self.text)
        self._written = True

    on_fit_end = on_train_start  # A finished run does not start training again.


class Submission(Callback):
    """Gathers every process's predictions, and writes them once, in input order."""

    def __init__(self, run: RunFolder, method: Method) -> None:
        self.run = run
        self.method = method
        self._written: Path | None = None

    def on_predict_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        data, classifier = data_of(trainer), classifier_of(trainer)
        comments = data.comments("predict")
        answers = module_of(trainer).answers("predict")
        # Where the test set has clean comments too, the model's label decides which get spans.
        all_spans = not any(c.labels.get(t.name) in t.clean for c in comments for t in data.tasks)

        def with_spans(comment: Comment) -> Result:
            (reading,) = read(classifier, [comment], token_scores=self.method.uses_token_head)
            return explain(classifier, self.method, reading, all_spans=all_spans).result

        if data.predicts_spans:
            results = shared_map(trainer, with_spans, [c for c, _ in answers], "Explaining")
        else:
            results = [labelled(comment, classifier.tasks, p) for comment, p in answers]
        if trainer.is_global_zero:
            self._written = data.write_submission(self.run.root, results)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        # While the progress bar is open, it would send this line to standard error.
        if self._written:
            print(self._written)


class Mistakes(Callback):
    """Writes the mistakes of a test or a validation. During a fit, that is the best validation."""

    def __init__(self, run: RunFolder, best: BestCheckpoint | None) -> None:
        self.run = run
        self.best = best

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking and (
            not is_fitting(trainer) or self.best is None or self.best.would_save(trainer)
        ):
            self._write(trainer, "val")

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._write(trainer, "test")

    def _write(self, trainer: Trainer, stage: Stage) -> None:
        answers, tasks = module_of(trainer).answers(stage), classifier_of(trainer).tasks
        if trainer.is_global_zero:
            pairs = ((comment, labelled(comment, tasks, p)) for comment, p in answers)
            write_mistakes(self.run.mistakes(stage), tasks, pairs)

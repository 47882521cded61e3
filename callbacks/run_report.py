"""Writing `metrics.json` and `spans.html`, and showing the scores when a command ends."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan.inference.ancestry import ancestor_of
from offspan.output.files import write_text
from offspan.output.highlights import split_at_spans
from offspan.output.html import template
from offspan.output.run_folder import RunFolder
from offspan.output.score_tables import SAMPLE_NOTE, Columns, label_tables, score_rows
from offspan.output.terminal import messages, print_scores
from offspan.schema import Comment, Result, Task
from offspan.scoring.baselines import SPAN_BASELINES
from offspan.scoring.labels import LABEL_BASELINES, LABEL_MEASURES
from offspan.scoring.spans import SPAN_MEASURES, char_f1

from .checkpoints import BestCheckpoint
from .context import Stage, classifier_of, data_of, is_fitting, logged_scores
from .span_extraction import SpanExtraction

_SPAN_MEASURES = (
    *SPAN_MEASURES,
    "char_f1_in_use",
    *("gain_over_strongest", "clean_marked_share", "comprehensiveness", "completeness_error"),
)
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
        return _score_tables(self.run.read_metrics(), stage, data_of(trainer).tasks, methods)

    def _notes(self, trainer: Trainer, stage: Stage) -> list[str]:
        data = data_of(trainer)
        own = f"{SAMPLE_NOTE}." if data.sample else data.describe()
        notes = [ancestor_of(trainer.lightning_module).describe(own)]
        if stage == "val" and any(t.threshold is not None for t in classifier_of(trainer).tasks):
            notes.append(_FITTED_NOTE)
        return [*notes, *self._notes_on_use(stage, data.tasks)]

    def _notes_on_use(self, stage: Stage, tasks: Sequence[Task]) -> Iterator[str]:
        scores = self.run.read_metrics()
        for method in self.spans.scored_methods if self.spans.counts[stage] != 0 else ():
            for task in tasks:
                system = f"{task.name}/{method}" if tasks[1:] else method
                if count := scores.get(f"{stage}/marked_though_clean/{system}"):
                    yield (
                        f"The model labels {count:,.0f} of the "
                        f"{scores[f'{stage}/comments/{method}']:,.0f} comments with gold spans "
                        "clean. Their spans are drawn and scored all the same, as in published "
                        f"work, and the character F1 of {system} is "
                        f"{scores[f'{stage}/char_f1/{system}']:.3f}. In use they get no spans, "
                        f"and it is {scores[f'{stage}/char_f1_in_use/{system}']:.3f}."
                    )


def _is_label_score(stage: Stage) -> Callable[[str], bool]:
    return lambda key: key.startswith(tuple(f"{stage}/{measure}" for measure in LABEL_MEASURES))


def _score_tables(
    scores: Mapping[str, float], stage: str, tasks: Sequence[Task], methods: Sequence[str]
) -> dict[str, Columns]:
    """Each table under its title: some for the labels, and one for each method's spans."""
    per_task = ["", *(f"/{task.name}" for task in tasks)] if len(tasks) > 1 else [""]

    def columns(measures: Sequence[str], systems: Mapping[str, str]) -> Columns:
        rows = [measure + task for measure in measures for task in per_task]
        found = {
            name: {row: scores[key] for row in rows if (key := f"{stage}/{row}{end}") in scores}
            for name, end in systems.items()
        }
        return {name: column for name, column in found.items() if column}

    name = "validation" if stage == "val" else stage
    own = {key.removeprefix(f"{stage}/"): s for key, s in scores.items() if key.startswith(stage)}
    by_system = {"model": own}
    for baseline in LABEL_BASELINES:
        by_system[baseline.replace("_", " ")] = {
            key.rpartition("/")[0]: score
            for key, score in own.items()
            if key.endswith(f"/{baseline}")
        }
    tables = label_tables(f"Comment labels, {name}", by_system, tasks)
    for method in methods:
        systems = {method: f"/{method}"}
        systems |= {each.replace("_", " "): f"/{method}/{each}" for each in SPAN_BASELINES}
        count = int(scores.get(f"{stage}/comments/{method}", 0))
        tables[f"Spans by {method}, {count} {name} comments"] = columns(_SPAN_MEASURES, systems)
    return {title: table for title, table in tables.items() if table}


def render_page(
    title: str,
    notes: Sequence[str],
    tasks: Sequence[Task],
    comments: Sequence[Comment],
    results: Mapping[str, Sequence[Result]],
    scores: Mapping[str, Mapping[str, Mapping[str, float]]],
) -> str:
    """The HTML of `spans.html`. Every string is shown as text, never read as markup.

    Args:
        results: Each method's results, in the order of `comments`.
        scores: For each table's title, the measures of each system.
    """
    cards = []
    for comment, *found in zip(comments, *results.values(), strict=True):
        readings = [
            _Reading.of(method, task, comment, result)
            for task in tasks
            if task.name in comment.spans or any(each.spans_of(task.name) for each in found)
            for method, result in zip(results, found, strict=True)
        ]
        cards.append((comment, found[0], readings))  # Methods differ only in their spans.
    return template("run.html.jinja").render(
        title=title,
        notes=notes,
        tables=[(name, list(columns), score_rows(columns)) for name, columns in scores.items()],
        tasks=tasks,
        cards=cards,
        has_gold={each.char_f1 is not None for *_, readings in cards for each in readings},
    )


@dataclass(frozen=True)
class _Reading:
    """A comment as one method marked it for one task.

    Attributes:
        pieces: The text in order, each piece with whether it is predicted and whether it is gold.
        char_f1: `None` where the comment has no gold spans for the task.
        is_unused: Whether it has spans although it is labelled clean.
    """

    method: str
    task: str
    pieces: Sequence[tuple[str, tuple[bool, ...]]]
    char_f1: float | None
    is_unused: bool

    @classmethod
    def of(cls, method: str, task: Task, comment: Comment, result: Result) -> "_Reading":
        predicted, gold = result.spans_of(task.name), comment.spans.get(task.name)
        pieces = split_at_spans(comment.text, predicted, gold or ())
        is_unused = bool(predicted) and not task.flags(result.labels[task.name])
        score = None if gold is None else char_f1(predicted, gold)
        return cls(method, task.name, pieces, score, is_unused)

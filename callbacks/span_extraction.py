"""Extracting and scoring spans at the end of validation and of the test."""

import json
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan import plugins
from offspan.errors import OffspanError, require, warn
from offspan.explain.alone import Alone
from offspan.explain.decoders import ExpectedF1Decoder, PhraseDecoder, ThresholdDecoder
from offspan.explain.extraction import explain
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.explain.lime import Lime
from offspan.explain.methods import ALONE, ALONE_DECODER, TOKEN, Method, Methods, Part
from offspan.explain.occlusion import Occlusion
from offspan.explain.protocols import Backend, abuse_of
from offspan.explain.readings import Reading, read
from offspan.explain.token_scores import TokenScores
from offspan.schema import Comment, Result, Span, Task
from offspan.scoring.reports import score_spans
from offspan.scoring.spans import SpanPair, char_f1
from offspan.text.fingerprints import stable_random
from offspan.text.offsets import words_inside

from .context import Stage, classifier_of, data_of, is_fitting, shared_map

_RANDOM_DRAWS = 5


@dataclass(frozen=True)
class DecoderSettings(ThresholdDecoder):
    """The threshold decoder's settings, or another decoder.

    Args:
        name: In place of the threshold, and for every method: phrase, expected_f1, or the class
            path of your own decoder.
        settings: That decoder's arguments, as plain values.
    """

    # If these were named `class_path` and `init_args`, the config parser would build the class.
    name: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    def part(self) -> Part:
        if self.name:
            return own_part("spans.decoder", asdict(self))
        return Part("threshold", asdict(ThresholdDecoder(self.threshold, self.relative)))


def own_part(setting: str, given: Mapping[str, Any]) -> Part:
    """The part that a class path under `name` and its `settings` describe."""
    path, arguments = given.get("name"), given.get("settings") or {}
    require(
        isinstance(path, str) and isinstance(arguments, dict),
        f"{setting} needs a class path under `name`, and may have `settings`.",
    )
    try:
        # Passing through JSON makes the values equal to those that a model folder gives back.
        return Part(str(path), json.loads(json.dumps(arguments)))
    except TypeError as error:
        raise OffspanError(f"{setting}.settings must be plain values: {error}.") from error


@dataclass(frozen=True)
class SpanReport:
    """One round of explaining: the comments, each method's results, and the logged scores."""

    comments: Sequence[Comment]
    results: dict[str, list[Result]]
    scores: dict[str, float]


class SpanExtraction(Callback):
    """Explains held-out comments, and logs their span scores beside the trivial baselines.

    Args:
        methods: The explainers to score: token, alone, ig, lime, occlusion, a name in
            `explainers`, or a class path. The first is the saved model's default.
        interval: During a fit, explain at every this many validations, and in the last epoch.
        val_count: Comments to explain in a validation; null for all, 0 for none.
        test_count: Comments to explain in the test; null for all, 0 for none.
        ig: The settings of Integrated Gradients.
        lime: The settings of LIME.
        occlusion: The settings of occlusion.
        explainers: Your own, each under a short name, as `{name: CLASS_PATH, settings: {…}}`.
        decoder: How word scores become spans. A threshold is not applied to token or alone.
        phrase: The settings of the decoder of token and alone.
        alone: The settings of the method alone.
    """

    def __init__(
        self,
        methods: Sequence[str] = ("ig",),
        interval: int = 1,
        val_count: int | None = 64,
        test_count: int | None = None,
        ig: IntegratedGradients = IntegratedGradients(),
        lime: Lime = Lime(),
        occlusion: Occlusion = Occlusion(),
        explainers: dict[str, dict[str, Any]] | None = None,
        decoder: DecoderSettings = DecoderSettings(),
        phrase: PhraseDecoder = PhraseDecoder(),  # noqa: B008 (frozen)
        alone: Alone = Alone(),
    ) -> None:
        require(bool(methods), "spans.methods is empty. For no spans, pass --spans.val_count 0.")
        require(interval > 0, f"spans.interval is {interval}. It must be at least 1.")
        self.counts = {"val": val_count, "test": test_count}
        for stage, count in self.counts.items():
            require((count or 0) >= 0, f"spans.{stage}_count is {count}. It cannot be negative.")
        self.scored_methods = tuple(dict.fromkeys(methods))
        self.interval = interval
        ours: dict[str, Any] = {
            "ig": ig,
            "lime": lime,
            "occlusion": occlusion,
            TOKEN: TokenScores(),
            ALONE: alone,
        }
        parts = {name: Part(name, asdict(explainer)) for name, explainer in ours.items()}
        parts |= {name: Part(name) for name in methods if plugins.is_class_path(name)}
        for name, given in (explainers or {}).items():
            parts[name] = own_part(f"spans.explainers.{name}", given)
        shared = decoder.part()
        if shared.name == "phrase":
            shared = Part("phrase", asdict(phrase) | shared.settings)
        by_name = {name: (part, shared) for name, part in parts.items()}
        if not decoder.name:
            by_name |= {n: (parts[n], Part("phrase", asdict(phrase))) for n in (TOKEN, ALONE)}
            if phrase == PhraseDecoder():  # These settings were not chosen for this method.
                by_name[ALONE] = (parts[ALONE], ALONE_DECODER)
        if phrase.span_words is not None and phrase.margin != PhraseDecoder.margin:
            warn("spans.phrase.margin has no effect unless spans.phrase.span_words is null.")
        allowed = [part.name for method in by_name.values() for part in method]
        self.methods = Methods(by_name, methods[0], allowed)
        for name in (*methods, *parts):
            self.methods.choose(name)  # A wrong method is refused now, and not after an epoch.
        self.report: SpanReport | None = None
        """Of the latest validation or test; `None` if that explained nothing."""
        self.logged_keys: set[str] = set()
        self.seconds = 0.0
        self._validations = 0

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        classifier = classifier_of(trainer)
        for method in map(self.methods.choose, self.scored_methods):
            if method.uses_token_head and any(task.clean for task in classifier.tasks):
                require(
                    bool(classifier.learns_from),
                    "spans.methods has token, but the model has no token head. "
                    "Pass --spans.methods '[ig]', or fit with --model.token_head true.",
                )
            if type(method.decoder) is ExpectedF1Decoder:
                # This decoder needs probabilities. Trying it now avoids a failure after the fit.
                readings = read(classifier, [Comment("", "a")])
                explain(classifier, method, readings[0], all_spans=True)

    def state_dict(self) -> dict[str, Any]:
        return {"validations": self._validations}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._validations = state_dict["validations"]

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.report = None
        if trainer.sanity_checking:
            return
        self._validations += 1
        at_the_end = (
            trainer.current_epoch + 1 == trainer.max_epochs
            or trainer.global_step == trainer.max_steps
        )
        if not is_fitting(trainer) or at_the_end or self._validations % self.interval == 0:
            self._extract(trainer, "val")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.report = None
        self._extract(trainer, "test")

    def _extract(self, trainer: Trainer, stage: Stage) -> None:
        started = time.perf_counter()
        data = data_of(trainer)
        count = 1 if trainer.fast_dev_run else self.counts[stage]  # type: ignore[attr-defined]
        comments = _pick(data.span_comments(stage), count)
        if not comments:
            return
        all_clean = [
            comment
            for comment in data.comments(stage)
            if not any(task.flags(comment.labels.get(task.name)) for task in data.tasks)
        ]
        clean = _pick(all_clean, len(comments))
        # If some have no gold span, telling the model which do would give the answer away.
        all_abusive = all(any(each.spans.values()) for each in data.span_comments(stage))
        results: dict[str, list[Result]] = {}
        scores: dict[str, float] = {}
        for name in self.scored_methods:
            work = partial(_examine, classifier_of(trainer), self.methods.choose(name), all_abusive)
            findings = shared_map(trainer, work, [*comments, *clean], f"Explaining with {name}")
            judged, on_clean = findings[: len(comments)], findings[len(comments) :]
            results[name] = [finding.result for finding in judged]
            scores |= _span_scores(name, judged, on_clean, data.tasks, data.baseline_lexicon())
        scores = {f"{stage}/{key}": score for key, score in scores.items()}
        trainer.lightning_module.log_dict(scores)
        self.logged_keys.update(scores)
        self.report = SpanReport(comments, results, scores)
        self.seconds += time.perf_counter() - started


def _pick(comments: Sequence[Comment], count: int | None) -> list[Comment]:
    """A random choice that is the same in every run, in the order given."""
    shuffled = sorted(
        range(len(comments)), key=lambda row: stable_random(comments[row].text, "explain")
    )
    return [comments[row] for row in sorted(shuffled[:count])]


def _falls(
    classifier: Backend, reading: Reading, task: Task, spans: Sequence[Span]
) -> tuple[float, float]:
    """How far abuse falls in the worst window without the spans, and without random words."""
    window = reading.worst(task)
    marked = words_inside(window.passage.words, spans)
    rng = random.Random(reading.comment.text)
    masks = [marked, *(rng.sample(marked, len(marked)) for _ in range(_RANDOM_DRAWS))]
    masked = classifier.predict([window.passage.hide(mask) for mask in masks])
    falls = (window.abuse(task) - abuse_of(task, masked.probabilities[task.name])).tolist()
    return falls[0], fmean(falls[1:])


@dataclass(frozen=True)
class _Finding:
    """A comment's explanation, and its `_falls` for each task that was explained."""

    comment: Comment
    result: Result
    completeness_errors: Mapping[str, Sequence[float]]
    falls: Mapping[str, tuple[float, float]]


def _examine(classifier: Backend, method: Method, trust_gold: bool, comment: Comment) -> _Finding:
    """Explain a comment.

    With `trust_gold`, a comment that has gold spans is explained even if it is predicted clean.
    """
    (reading,) = read(classifier, [comment], token_scores=method.uses_token_head)
    known = trust_gold and any(comment.spans.values())
    explanation = explain(
        classifier, method, reading, all_spans=known, words=any(comment.spans.values())
    )
    result = explanation.result
    falls = {
        task.name: _falls(classifier, reading, task, result.spans_of(task.name))
        for task in classifier.tasks
        if (known and task.name in comment.spans) or task.flags(result.labels[task.name])
    }
    return _Finding(comment, result, explanation.completeness_errors, falls)


def _span_scores(
    method: str,
    findings: Sequence[_Finding],
    clean: Sequence[_Finding],
    tasks: Sequence[Task],
    lexicon: frozenset[str],
) -> dict[str, float]:
    """Scores under `MEASURE[/TASK]/METHOD[/BASELINE]`. The task is named if there are several.

    Args:
        clean: Findings on clean comments, which should have no span.
    """
    scores = {f"comments/{method}": float(len(findings))}
    for task in (task for task in tasks if task.clean):
        system = f"{task.name}/{method}" if len(tasks) > 1 else method
        for baseline, measures in _task_scores(task, findings, clean, lexicon).items():
            end = f"{system}/{baseline}" if baseline else system
            scores |= {f"{measure}/{end}": score for measure, score in measures.items()}
    return scores


def _task_scores(
    task: Task, findings: Sequence[_Finding], clean: Sequence[_Finding], lexicon: frozenset[str]
) -> dict[str | None, dict[str, float]]:
    """The scores of the model, under `None`, and of each baseline."""
    scores: dict[str | None, dict[str, float]] = {None: {}}
    pairs = [
        SpanPair.of(x.comment, x.result, task) for x in findings if task.name in x.comment.spans
    ]
    if pairs:
        scores = _report_scores(pairs, lexicon)
    # Only trusted gold gives spans to a comment that is labelled clean. In use it would get none.
    if unused := sum(bool(pair.predicted) and not pair.flagged for pair in pairs):
        in_use = (char_f1(pair.predicted if pair.flagged else (), pair.gold) for pair in pairs)
        scores[None] |= {"char_f1_in_use": fmean(in_use), "marked_though_clean": unused}
    # This measure is taken on the comments with a clean label, which every corpus has.
    unmarked = [
        SpanPair.of(replace(x.comment, spans={task.name: ()}), x.result, task) for x in clean
    ]
    on_clean = _report_scores(unmarked, lexicon) if unmarked else {}
    for system, own in scores.items():
        own.pop("clean_marked_share", None)
        if on_clean:
            own["clean_marked_share"] = on_clean[system]["clean_marked_share"]
    if falls := [x.falls[task.name] for x in findings if task.name in x.falls]:
        scores[None]["explained"] = len(falls) / len(findings)
        for system, each in zip((None, "random"), zip(*falls, strict=True), strict=True):
            scores.setdefault(system, {})["comprehensiveness"] = fmean(each)
    errors = [e for x in findings for e in x.completeness_errors.get(task.name, ())]
    if errors:
        scores[None]["completeness_error"] = fmean(errors)
    return scores


def _report_scores(
    pairs: Sequence[SpanPair], lexicon: frozenset[str]
) -> dict[str | None, dict[str, float]]:
    report = score_spans({"model": pairs}, resamples=0, lexicon=lexicon)
    gain = {"gain_over_strongest": report.gain_over_strongest("model")}
    systems = [(None, {**report.systems["model"].scores, **gain}), *report.baselines.items()]
    return {name: dict(scores) for name, scores in systems}

"""Extracting and scoring spans at the end of validation and of the test."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from offspan import plugins
from offspan.errors import require, warn
from offspan.explain.alone import Alone
from offspan.explain.decoders import ExpectedF1Decoder, PhraseDecoder
from offspan.explain.extraction import explain
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.explain.lime import Lime
from offspan.explain.methods import ALONE, ALONE_DECODER, TOKEN, Methods, Part
from offspan.explain.occlusion import Occlusion
from offspan.explain.readings import read
from offspan.explain.token_scores import TokenScores
from offspan.schema import Comment, Result
from offspan.text.fingerprints import stable_random

from .context import Stage, classifier_of, data_of, is_fitting, shared_map
from .span_scores import examine, span_scores
from .span_settings import DecoderSettings, own_part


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
        decoder: DecoderSettings = DecoderSettings(),  # noqa: B008 (frozen)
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
            work = partial(examine, classifier_of(trainer), self.methods.choose(name), all_abusive)
            findings = shared_map(trainer, work, [*comments, *clean], f"Explaining with {name}")
            judged, on_clean = findings[: len(comments)], findings[len(comments) :]
            results[name] = [finding.result for finding in judged]
            scores |= span_scores(name, judged, on_clean, data.tasks, data.baseline_lexicon())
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

"""A method is an explainer with its decoder. A model folder stores one for each name, as data."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, cast

from offspan import plugins
from offspan.errors import OffspanError, first_line, require, warn
from offspan.explain.alone import Alone
from offspan.explain.decoders import ExpectedF1Decoder, PhraseDecoder, ThresholdDecoder
from offspan.explain.integrated_gradients import IntegratedGradients, differentiable
from offspan.explain.learned_decoder import LearnedDecoder
from offspan.explain.lime import Lime
from offspan.explain.occlusion import Occlusion
from offspan.explain.protocols import Backend, Decoder, Explainer
from offspan.explain.token_scores import NO_TOKEN_HEAD, TokenScores
from offspan.schema import Task

TOKEN, ALONE = "token", "alone"
EXPLAINERS: dict[str, type[Any]] = {
    "ig": IntegratedGradients,
    "lime": Lime,
    "occlusion": Occlusion,
    TOKEN: TokenScores,
    ALONE: Alone,
}
DECODERS: dict[str, type[Any]] = {
    "threshold": ThresholdDecoder,
    "phrase": PhraseDecoder,
    "expected_f1": ExpectedF1Decoder,
    "learned": LearnedDecoder,
}


@dataclass(frozen=True)
class Part:
    """An explainer or a decoder, as data.

    Args:
        name: One of offspan's, or the class path of your own.
        settings: The arguments of its class, as plain values.
    """

    name: str
    settings: dict[str, Any] = field(default_factory=dict)

    def explainer(self) -> Explainer:
        return cast(Explainer, self._build(EXPLAINERS, "explainer", "explain"))

    def decoder(self) -> Decoder:
        return cast(Decoder, self._build(DECODERS, "decoder", "decode"))

    def _build(self, ours: Mapping[str, type[Any]], kind: str, method: str) -> Any:
        if self.name in ours:
            try:
                return ours[self.name](**self.settings)
            except (TypeError, ValueError) as error:
                raise OffspanError(
                    f"Cannot make the {kind} {self.name}: {first_line(error)}. Check its settings."
                ) from error
        require(
            plugins.is_class_path(self.name),
            f"There is no {kind} {self.name!r}. Choose from {', '.join(ours)}, "
            "or give a class path.",
        )
        return plugins.build(self.name, method, **self.settings)


ALONE_DECODER = Part("phrase", asdict(PhraseDecoder(span_words=None, trim=True)))


@dataclass(frozen=True)
class Method:
    """One way from a classifier to spans.

    Attributes:
        calibrated: Under a task's name, a decoder that was fitted for it and takes over there.
    """

    explainer: Explainer
    decoder: Decoder
    calibrated: Mapping[str, Decoder] = field(default_factory=dict, hash=False)

    @property
    def uses_token_head(self) -> bool:
        return type(self.explainer) is TokenScores

    @property
    def batches_comments(self) -> bool:
        """Whether the explainer gains from being given many comments at once."""
        if isinstance(self.explainer, IntegratedGradients | Lime):
            return self.explainer.tolerance is not None
        return isinstance(self.explainer, Occlusion | Alone)

    def check(self, classifier: Backend) -> None:
        """Refuse a model that this method cannot explain, before any comment is read."""
        if isinstance(self.explainer, IntegratedGradients):
            differentiable(classifier)

    def faster(self) -> "Method":
        """The same, in its explainer's fast setting if there is one."""
        if isinstance(self.explainer, IntegratedGradients | Lime):
            return replace(self, explainer=self.explainer.faster())
        warn("Only the methods ig and lime have a fast setting, so fast changes nothing here.")
        return self

    def decoder_for(self, task: Task) -> Decoder:
        return self.calibrated.get(task.name, self.decoder)

    def with_recall_weight(self, recall_weight: float, tasks: Iterable[Task]) -> "Method":
        """The same, but trading precision for recall at this rate in these tasks."""
        decoders = {}
        for task in tasks:
            if not isinstance(decoder := self.decoder_for(task), ExpectedF1Decoder):
                raise OffspanError(
                    f"This method's decoder for {task.name} has no recall weight. "
                    "Choose the decoder phrase too."
                )
            decoders[task.name] = replace(decoder, recall_weight=recall_weight)
        return replace(self, calibrated=decoders)


@dataclass(frozen=True)
class Methods:
    """The methods that a model offers, and the one that it uses unless told otherwise.

    Attributes:
        by_name: Each method's explainer and decoder.
        allowed: The outside classes and packages that these may name.
        calibrated: Under a method's name and a task's, the decoder that was fitted for them.
    """

    by_name: Mapping[str, tuple[Part, Part]]
    default: str
    allowed: Collection[str] = ()
    calibrated: Mapping[str, Mapping[str, Part]] = field(default_factory=dict)

    def choose(
        self, explainer: str | Explainer | None = None, decoder: str | Decoder | None = None
    ) -> Method:
        """A stored method by its name, or with parts that the caller names or brings."""
        parts = (("method", explainer, "explain"), ("decoder", decoder, "decode"))
        for kind, given, action in parts:
            is_an_instance = hasattr(given, action) and not isinstance(given, type | bytes)
            require(
                isinstance(given, str | None) or is_an_instance,
                f"The {kind} is {given!r:.60}. Give a name, or an object with `{action}`.",
            )
        name = self.default if explainer is None else explainer
        stored = self.by_name.get(name) if isinstance(name, str) else None
        fitted = self.calibrated.get(name, {}) if isinstance(name, str) else {}
        fitted = {task: part for task, part in fitted.items() if decoder in (None, part.name)}
        if decoder == "learned":
            require(
                bool(fitted),
                "This method has no learned decoder. `offspan calibrate` keeps one if it gains.",
            )
            decoder = None
        if stored:
            # A class that the caller names needs no further permission.
            name = self._checked(stored[0], explainer).explainer()
        elif isinstance(name, str):
            require(name != TOKEN, NO_TOKEN_HEAD)
            require(
                plugins.is_class_path(name),
                f"This model has no method {name!r}. Choose from {', '.join(self.by_name)}, "
                "or give a class path.",
            )
            name = Part(name).explainer()
        own = (stored or self.by_name[self.default])[1]
        if decoder is None or decoder == own.name:
            decoder = self._checked(own, decoder).decoder()
        elif isinstance(decoder, str):
            decoder = Part(decoder).decoder()
        by_task = {task: self._checked(part, None).decoder() for task, part in fitted.items()}
        return Method(name, decoder, by_task)

    def without(self, name: str) -> "Methods":
        return replace(self, by_name={key: m for key, m in self.by_name.items() if key != name})

    def with_calibrated(self, name: str, task: Task, decoder: Part) -> "Methods":
        """These methods, one of which takes this decoder for the task."""
        by_task = {**self.calibrated.get(name, {}), task.name: decoder}
        return replace(self, calibrated={**self.calibrated, name: by_task})

    def to_dict(self) -> dict[str, Any]:
        return {
            "default": self.default,
            "methods": {
                name: {"explainer": asdict(explainer), "decoder": asdict(decoder)}
                for name, (explainer, decoder) in self.by_name.items()
            },
            "calibrated": {
                name: {task: asdict(decoder) for task, decoder in by_task.items()}
                for name, by_task in self.calibrated.items()
            },
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], allowed: Collection[str] = ()) -> "Methods":
        """The stored methods. Only offspan's own parts are tried out, so nothing is imported."""
        by_name = {
            name: (Part(**method["explainer"]), Part(**method["decoder"]))
            for name, method in stored["methods"].items()
        }
        by_name.setdefault(ALONE, (Part(ALONE), ALONE_DECODER))  # Older folders do not name it.
        for explainer, decoder in (by_name[stored["default"]], *by_name.values()):
            for part, ours in ((explainer, EXPLAINERS), (decoder, DECODERS)):
                if not plugins.is_class_path(part.name):
                    ours[part.name](**part.settings)
        calibrated = {
            name: {task: Part(**decoder) for task, decoder in by_task.items()}
            for name, by_task in stored.get("calibrated", {}).items()
        }
        for part in (part for by_task in calibrated.values() for part in by_task.values()):
            DECODERS[part.name](**part.settings)
        return cls(by_name, stored["default"], allowed, calibrated)

    def _checked(self, part: Part, named: object) -> Part:
        if plugins.is_class_path(part.name) and part.name != named:
            plugins.require_allowed(part.name, self.allowed)
        return part


def default_methods() -> Methods:
    """For a classifier that brings none: every explainer, and the words that stand out."""
    decoder = Part("threshold", asdict(ThresholdDecoder(0.5, relative=True)))
    by_name = {name: (Part(name), decoder) for name in EXPLAINERS if name != TOKEN}
    return Methods(by_name | {ALONE: (Part(ALONE), ALONE_DECODER)}, "ig")

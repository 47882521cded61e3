"""A method is an explainer with its decoder. A model folder stores one for each name, as data."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from offspan import plugins
from offspan.errors import require
from offspan.explain.decoders import ThresholdDecoder
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.explain.lime import Lime
from offspan.explain.occlusion import Occlusion
from offspan.explain.protocols import Decoder, Explainer

EXPLAINERS: dict[str, type[Any]] = {"ig": IntegratedGradients, "lime": Lime, "occlusion": Occlusion}
DECODERS: dict[str, type[Any]] = {"threshold": ThresholdDecoder}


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
        explainer: Explainer = self._build(EXPLAINERS, "explainer", "explain")
        return explainer

    def decoder(self) -> Decoder:
        decoder: Decoder = self._build(DECODERS, "decoder", "decode")
        return decoder

    def _build(self, ours: Mapping[str, type[Any]], kind: str, method: str) -> Any:
        if self.name in ours:
            return ours[self.name](**self.settings)
        require(
            plugins.is_class_path(self.name),
            f"There is no {kind} {self.name!r}. Choose from {', '.join(ours)}, "
            "or give a class path.",
        )
        return plugins.build(self.name, method, **self.settings)


@dataclass(frozen=True)
class Method:
    """One way from a classifier to spans."""

    explainer: Explainer
    decoder: Decoder


@dataclass(frozen=True)
class Methods:
    """The methods that a model offers, and the one that it uses unless told otherwise.

    Attributes:
        by_name: Each method's explainer and decoder.
        allowed: The outside classes and packages that these may name.
    """

    by_name: Mapping[str, tuple[Part, Part]]
    default: str
    allowed: Collection[str] = ()

    def choose(
        self, explainer: str | Explainer | None = None, decoder: str | Decoder | None = None
    ) -> Method:
        """A stored method by its name, or with parts that the caller names or brings."""
        name = self.default if explainer is None else explainer
        stored = self.by_name.get(name) if isinstance(name, str) else None
        if stored:
            # Naming a class oneself allows it.
            name = self._checked(stored[0], explainer).explainer()
        elif isinstance(name, str):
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
        return Method(name, decoder)

    def to_dict(self) -> dict[str, Any]:
        return {
            "default": self.default,
            "methods": {
                name: {"explainer": asdict(explainer), "decoder": asdict(decoder)}
                for name, (explainer, decoder) in self.by_name.items()
            },
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], allowed: Collection[str] = ()) -> "Methods":
        """The stored methods. Only offspan's own parts are tried out, so nothing is imported."""
        by_name = {
            name: (Part(**method["explainer"]), Part(**method["decoder"]))
            for name, method in stored["methods"].items()
        }
        for explainer, decoder in (by_name[stored["default"]], *by_name.values()):
            for part, ours in ((explainer, EXPLAINERS), (decoder, DECODERS)):
                if not plugins.is_class_path(part.name):
                    ours[part.name](**part.settings)
        return cls(by_name, stored["default"], allowed)

    def _checked(self, part: Part, named: object) -> Part:
        if plugins.is_class_path(part.name) and part.name != named:
            plugins.require_allowed(part.name, self.allowed)
        return part


def default_methods() -> Methods:
    """For a classifier that brings none: every explainer, and the words that stand out."""
    decoder = Part("threshold", asdict(ThresholdDecoder(0.5, relative=True)))
    return Methods({name: (Part(name), decoder) for name in EXPLAINERS}, "ig")

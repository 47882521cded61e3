"""A method is an explainer with its decoder. A model folder stores one for each name."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from offspan.errors import require
from offspan.explain.decoders import ThresholdDecoder
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.explain.lime import Lime
from offspan.explain.protocols import Decoder, Explainer

# A stored model names its parts from this table, so loading one imports nothing.
_PARTS: dict[str, type[Any]] = {
    "ig": IntegratedGradients,
    "lime": Lime,
    "threshold": ThresholdDecoder,
}


@dataclass(frozen=True)
class Method:
    """One way from a classifier to spans."""

    explainer: Explainer
    decoder: Decoder


@dataclass(frozen=True)
class Methods:
    """The methods that a model offers, and the one that it uses unless told otherwise."""

    by_name: Mapping[str, Method]
    default: str

    def choose(self, name: str | None = None) -> Method:
        name = self.default if name is None else name
        require(
            name in self.by_name,
            f"This model has no method {name!r}. Choose from {', '.join(self.by_name)}.",
        )
        return self.by_name[name]

    def to_dict(self) -> dict[str, Any]:
        return {
            "default": self.default,
            "methods": {
                name: {"explainer": _store(method.explainer), "decoder": _store(method.decoder)}
                for name, method in self.by_name.items()
            },
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Methods":
        by_name = {
            name: Method(_restore(**method["explainer"]), _restore(**method["decoder"]))
            for name, method in stored["methods"].items()
        }
        return cls(by_name, stored["default"])


def _store(part: Any) -> dict[str, Any]:
    name = next(name for name, kind in _PARTS.items() if type(part) is kind)
    return {"name": name, "settings": asdict(part)}


def _restore(name: str, settings: Mapping[str, Any]) -> Any:
    return _PARTS[name](**settings)

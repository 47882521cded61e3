"""Turning a config's explainers and decoder into the data that a model folder stores."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from offspan.errors import OffspanError, require
from offspan.explain.decoders import ThresholdDecoder
from offspan.explain.methods import Part


@dataclass(frozen=True)
class DecoderSettings(ThresholdDecoder):
    """The threshold decoder's settings, or a decoder of your own.

    Args:
        class_path: Your own decoder, in place of the threshold.
        init_args: The arguments of your own decoder, as plain values.
    """

    class_path: str | None = None
    init_args: dict[str, Any] = field(default_factory=dict)

    def part(self) -> Part:
        if self.class_path:
            return own_part("spans.decoder", asdict(self))
        return Part("threshold", asdict(ThresholdDecoder(self.threshold, self.relative)))


def own_part(setting: str, given: Mapping[str, Any]) -> Part:
    """The part that a `class_path` and its `init_args` describe."""
    path, arguments = given.get("class_path"), given.get("init_args") or {}
    require(
        isinstance(path, str) and isinstance(arguments, dict),
        f"{setting} needs a class_path, and may have init_args.",
    )
    try:
        # As a model folder will give them back.
        return Part(str(path), json.loads(json.dumps(arguments)))
    except TypeError as error:
        raise OffspanError(f"{setting}.init_args must be plain values: {error}.") from error

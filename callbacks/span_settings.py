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

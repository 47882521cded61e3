"""The settings that a fit would have, without starting it."""

from collections.abc import Sequence

from offspan.runs.settings import Settings, settings_of
from offspan.training.parsing import resolve_config


def resolve(arguments: Sequence[str]) -> Settings:
    """The settings of `offspan fit` with these arguments."""
    return settings_of(resolve_config(arguments))

"""The settings that a fit would have, without starting it."""

from collections.abc import Sequence

from offspan.runs.settings import Settings, settings_of
from offspan.training.assembly import RunCLI


class _SettingsCLI(RunCLI):
    """Stops once it has the config that the fit would save."""

    def _set_seed(self) -> None:
        pass  # it would be left in the environment, for every run to inherit

    def instantiate_classes(self) -> None:
        self.settings = settings_of(self._plain_config())


def resolve(arguments: Sequence[str]) -> Settings:
    """The settings of `offspan fit` with these arguments."""
    return _SettingsCLI("fit", arguments).settings

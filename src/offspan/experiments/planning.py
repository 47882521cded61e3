"""From a grid and the user's overlays to the distinct experiments that they make."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from offspan.errors import OffspanError, require
from offspan.experiments.grids import Cell
from offspan.runs.settings import Settings, settings_of
from offspan.training.configs import find_config


@dataclass(frozen=True)
class Experiment:
    """A cell with the overlays applied. Cells that become the same are one experiment.

    Attributes:
        arguments: The arguments of its fits, except for the seed and the folder.
        keeps_encoder: Whether the encoder is still the one in the cell's config.
        chosen: Whether to run it. If not, the tables still take the runs that it has.
    """

    cell: Cell
    arguments: Sequence[str]
    settings: Settings
    keeps_encoder: bool
    chosen: bool

    @property
    def name(self) -> str:
        return self.cell.config if self.keeps_encoder else self.cell.name_without_encoder

    @property
    def encoder(self) -> str:
        """The encoder's name in the tables."""
        short = Path(str(self.settings.get("model.encoder", "no encoder"))).name
        if self.cell.encoder is None:
            return short
        return self.cell.encoder if self.keeps_encoder else f"{short} (not the paper's)"

    @property
    def tier(self) -> str:
        return "supervised" if self.settings.get("data.train_on_spans") else self.cell.tier

    @property
    def methods(self) -> Sequence[str]:
        """The explainers that its test scores."""
        own = self.settings["spans.methods"]
        assert isinstance(own, list)
        return self.cell.methods or own


def experiments_of(
    grid: Sequence[Cell], chosen: Collection[Cell], overrides: Sequence[str]
) -> list[Experiment]:
    """The grid's experiments, in its order. A bad override is refused before anything runs."""
    found: dict[Cell, Settings] = {}
    for cell in grid:
        try:
            found[cell] = _settings(cell, overrides)
        except OffspanError as error:
            # A flag has to suit only the configs that will run.
            if cell in chosen:
                raise OffspanError(f"{cell.config}: {error}") from error
    alike: dict[Cell, list[Cell]] = {}
    for cell, settings in found.items():
        first = next(
            each for each in found if (each.system, found[each]) == (cell.system, settings)
        )
        alike.setdefault(first, []).append(cell)
    experiments = []
    for first, cells in alike.items():
        encoder = found[first].get("model.encoder")
        own = next((cell for cell in cells if _shipped(cell).get("model.encoder") == encoder), None)
        cell = own or first
        arguments = ["--config", cell.config, *overrides]
        wanted = any(each in chosen for each in cells)
        experiments.append(Experiment(cell, arguments, found[cell], own is not None, wanted))
    return experiments


def _settings(cell: Cell, overrides: Sequence[str]) -> Settings:
    # This is imported late, so that --help and a mistyped name need no torch.
    from offspan.training.parsing import resolve_config

    settings = settings_of(resolve_config(["--config", cell.config, *overrides]))
    shipped = _shipped(cell)
    for name in cell.fixed:
        require(
            shipped.get(name, settings.get(name)) == settings.get(name),
            f"{name} must stay {shipped.get(name)}, or the tables would misname the run. "
            "Choose configs with --only, or use `offspan fit`.",
        )
    return settings


def _shipped(cell: Cell) -> Settings:
    return settings_of(yaml.safe_load(find_config(cell.config).read_bytes()))

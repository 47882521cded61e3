"""A paper's grid: its configs, the experiments that overlays make of them, and their jobs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from offspan.errors import OffspanError, require
from offspan.experiments.comparing import Run
from offspan.output.run_folder import CONFIG_FILE, RunFolder
from offspan.training.configs import find_config
from offspan.training.settings import Settings, differences, settings_of

# The keys are the first words of the configs' names. The order is the span paper's.
_ENCODERS = {"mbert": "mBERT", "roberta": "RoBERTa", "xlmr": "XLM-R"}
_VARIANT_TIERS = {
    "baseline": "zero-shot",
    "augmented": "lexicon-assisted",
    "multilabel": "lexicon-assisted",
}
_SPAN_METHODS = ("ig", "lime")
LANGUAGES = {"meitei": "Meitei", "bangla": "Bangla", "hindi": "Hindi", "multi": "Multilingual"}
_POOLERS = ("attention", "mean")


@dataclass(frozen=True)
class Cell:
    """A shipped config's place in a grid.

    Attributes:
        system: Its name in the tables.
        encoder: The paper's name for its encoder. A recipe has none.
        language: The ComMA set that it trains on.
        methods: The explainers to test, in place of the config's own.
        also_on: Other ComMA sets to test it on.
        fixed: The settings that no override may change, since its name in the tables implies them.
    """

    config: str
    system: str
    tier: str = "zero-shot"
    encoder: str | None = None
    language: str | None = None
    methods: tuple[str, ...] = ()
    also_on: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ("model.class_path", "data.class_path")

    @property
    def is_recipe(self) -> bool:
        return self.encoder is None

    @property
    def name_without_encoder(self) -> str:
        start, _, rest = self.config.partition("_")
        return rest if start in _ENCODERS else self.config


GRIDS = {
    "spans": (
        *(
            Cell(f"{start}_{variant}", variant, tier, encoder, methods=_SPAN_METHODS)
            for variant, tier in _VARIANT_TIERS.items()
            for start, encoder in _ENCODERS.items()
        ),
        Cell("spans_zero_shot", "spans_zero_shot"),
        Cell("spans_supervised", "spans_supervised", "supervised"),
    ),
    "comma": (
        *(
            Cell(
                f"comma_{language}_{pooler}",
                f"{pooler} pooler",
                encoder="BanglaBERT" if language == "bangla" else "MuRIL",
                language=language,
                fixed=(*Cell.fixed, "data.language", "model.pooler"),
            )
            for language in LANGUAGES
            for pooler in _POOLERS
        ),
        Cell(
            "comma_best",
            "comma_best",
            language="multi",
            also_on=("meitei", "bangla", "hindi"),
            fixed=(*Cell.fixed, "data.language"),
        ),
    ),
}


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


@dataclass(frozen=True)
class Job:
    """A fit and its tests. Its state is whatever its folder holds."""

    experiment: Experiment
    seed: int
    output: Path

    @property
    def name(self) -> str:
        return f"{self.experiment.name}-seed{self.seed}"

    @property
    def folder(self) -> Path:
        return self.output / self.name

    def run(self, language: str | None = None) -> Run:
        """The run so far, or its test on one of the cell's other languages."""
        return Run.read(self._folder_of(language))

    def conflict(self) -> str | None:
        """How the run in the folder differs from this one, if it does."""
        run = self.run()
        if run.settings is None:
            return f"scores, but no {CONFIG_FILE}" if run.metrics else None
        saved = {**run.settings, "seed_everything": run.seed}
        wanted = {**self.experiment.settings, "seed_everything": self.seed}
        for name in differences(saved, wanted):
            return f"{name} {saved.get(name, 'null')}, not {wanted.get(name, 'null')}"
        return None

    def commands(self) -> list[list[str]]:
        """The arguments of each `offspan` command that is left, in order."""
        cell = self.experiment.cell
        files = RunFolder(self.folder)
        fitted = files.is_finished() and files.config.is_file()
        place = ["--seed_everything", str(self.seed), "--run_dir", str(self.folder)]
        fit = ["fit", *self.experiment.arguments, *place, "--ckpt_path", "last"]
        test = ["test", "--config", str(files.config)]
        commands = [] if fitted else [fit]
        if not (fitted and self._is_tested()):
            # The methods are set only for the test, since LIME would slow every validation.
            methods = ["--spans.methods", f"[{', '.join(cell.methods)}]"] if cell.methods else []
            commands.append([*test, *methods] if self._explains() else test)
        for language in cell.also_on:
            if not (fitted and "test/micro_f1" in self.run(language).metrics):
                other = ["--data.language", language, "--run_dir", str(self._folder_of(language))]
                commands.append([*test, *other, "--spans.test_count", "0"])
        return commands

    def _folder_of(self, language: str | None) -> Path:
        # These scores lie inside the run, so that they are deleted together with its model.
        is_other = language in self.experiment.cell.also_on
        return self.folder / str(language) if is_other else self.folder

    def _explains(self) -> bool:
        return self.experiment.settings.get("spans.test_count") != 0

    def _is_tested(self) -> bool:
        keys = [f"test/comments/{method}" for method in self.experiment.methods if self._explains()]
        return {"test/micro_f1", *keys} <= self.run().metrics.keys()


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

"""Reading a run's scores and settings from its folder."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from offspan.errors import OffspanError, require
from offspan.output.comparisons import Score
from offspan.runs.folder import RunFolder
from offspan.runs.settings import Settings, settings_of


@dataclass(frozen=True)
class Run:
    """What a folder says about its run.

    Attributes:
        settings: `None` if there is no config, as when `test` was given a `--run_dir` of its own.
    """

    folder: Path
    metrics: Mapping[str, float]
    settings: Settings | None
    seed: int | None

    @classmethod
    def read(cls, folder: Path) -> "Run":
        """The run in a folder. What is missing is left empty, and what is damaged is an error."""
        files = RunFolder(folder)
        metrics = files.read_metrics()
        if not files.config.exists():
            return cls(folder, metrics, None, None)
        config = files.read_config()
        return cls(folder, metrics, settings_of(config), config["seed_everything"])

    @property
    def is_unfinished(self) -> bool:
        files = RunFolder(self.folder)
        return files.checkpoints.is_dir() and not files.is_finished()

    def label_counts(self, stage: str) -> Counter[str]:
        """How many comments each task's labels were scored on."""
        counts: Counter[str] = Counter()
        for key, count in self._under(f"{stage}/count/").items():
            counts[key.partition("/")[0]] += round(count)
        return counts

    def span_counts(self, stage: str) -> dict[str, int]:
        """How many comments each `[TASK/]METHOD` with a character F1 was scored on."""
        return {
            system: round(count)
            for method, count in self._under(f"{stage}/comments/").items()
            for system in self._under(f"{stage}/char_f1/")
            if f"/{system}".endswith(f"/{method}")
        }

    def _under(self, prefix: str) -> dict[str, float]:
        return {k.removeprefix(prefix): v for k, v in self.metrics.items() if k.startswith(prefix)}


def read_runs(folders: Iterable[Path]) -> list[Run]:
    """The run in each folder. A folder that is named twice counts once."""
    runs: dict[Path, Run] = {}
    for folder in folders:
        require(folder.exists(), f"There is no folder {folder}. Pass the --run_dir of a run.")
        if not _is_run(folder):
            raise OffspanError(f"{folder} is not a run's folder. {_fix(folder)}")
        runs.setdefault(folder.resolve(), Run.read(folder))
    return list(runs.values())


def mean_scores(runs: Sequence[Run], keys: Mapping[str, str]) -> dict[str, Score]:
    """For each name, the mean and spread of its metric. One that some run lacks is left out."""
    return {
        name: Score.of([run.metrics[key] for run in runs])
        for name, key in keys.items()
        if runs and all(key in run.metrics for run in runs)
    }


def _is_run(folder: Path) -> bool:
    files = RunFolder(folder)
    return files.config.is_file() or files.metrics.is_file()


def _fix(folder: Path) -> str:
    if folder.is_dir() and (inner := sorted(filter(_is_run, folder.iterdir()))):
        return f"Name the runs inside it, such as {inner[0]}."
    if _is_run(folder.parent):
        return f"Did you mean {folder.parent}?"
    files = RunFolder(folder)
    return f"Pass a --run_dir, which holds {files.config.name} and {files.metrics.name}."

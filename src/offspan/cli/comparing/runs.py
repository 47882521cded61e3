"""Reading a run's scores and settings from its folder."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from offspan.errors import OffspanError, require
from offspan.output.comparisons import Score
from offspan.runs.settings import Settings, settings_of

# As in `RunFolder`, which cannot be imported without torch.
CONFIG, METRICS, MODEL, CHECKPOINTS = "config.yaml", "metrics.json", "model", "checkpoints"

LABEL_BASELINES = ("always_clean", "majority")
SPAN_BASELINES = ("mark_everything", "random", "lexicon")
SAMPLE_NOTE = "On the embedded, model-labelled sample: a check that it runs, not a result"


@dataclass(frozen=True)
class Run:
    """What a folder says about its run.

    Args:
        settings: `None` without a config, as where `test` was given a `--run_dir` of its own.
    """

    folder: Path
    metrics: Mapping[str, float]
    settings: Settings | None
    seed: int | None

    @classmethod
    def read(cls, folder: Path) -> "Run":
        """The run in a folder. What is missing is left empty, and what is damaged is an error."""
        metrics = _read_metrics(folder / METRICS) if (folder / METRICS).exists() else {}
        if not (folder / CONFIG).exists():
            return cls(folder, metrics, None, None)
        config = _read_config(folder / CONFIG)
        return cls(folder, metrics, settings_of(config), config["seed_everything"])

    @property
    def is_unfinished(self) -> bool:
        return (self.folder / CHECKPOINTS).is_dir() and not (self.folder / MODEL).is_dir()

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
    """The run in each folder, once however often it is named."""
    runs: dict[Path, Run] = {}
    for folder in folders:
        require(folder.exists(), f"There is no folder {folder}. Pass the --run_dir of a run.")
        if not _is_run(folder):
            raise OffspanError(f"{folder} is not a run's folder. {_fix(folder)}")
        runs.setdefault(folder.resolve(), Run.read(folder))
    return list(runs.values())


def mean_scores(runs: Sequence[Run], keys: Mapping[str, str]) -> dict[str, Score]:
    """Under each name, the score of its key over the runs, if every run has it."""
    return {
        name: Score.of([run.metrics[key] for run in runs])
        for name, key in keys.items()
        if runs and all(key in run.metrics for run in runs)
    }


def _is_run(folder: Path) -> bool:
    return (folder / CONFIG).is_file() or (folder / METRICS).is_file()


def _fix(folder: Path) -> str:
    if folder.is_dir() and (inner := sorted(filter(_is_run, folder.iterdir()))):
        return f"Name the runs inside it, such as {inner[0]}."
    if _is_run(folder.parent):
        return f"Did you mean {folder.parent}?"
    return f"Pass a --run_dir, which holds {CONFIG} and {METRICS}."


def _read_metrics(path: Path) -> dict[str, float]:
    try:
        metrics = json.loads(path.read_bytes())
        return {key: float(value) for key, value in metrics.items() if math.isfinite(value)}
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise OffspanError(
            f"{path} is damaged. Restore it, or move it away and run `offspan test` again."
        ) from error


def _read_config(path: Path) -> Mapping[str, Any]:
    problem = f"{path} is damaged, or not the config of an offspan run. Restore it."
    try:
        config = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise OffspanError(problem) from error
    match config:
        case {"model": {}, "data": {}, "seed_everything": int()}:
            return dict(config)
    raise OffspanError(problem)

"""The layout of a run folder. This is the one place that names its files."""

import json
import math
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offspan.errors import OffspanError
from offspan.output.files import write_text

CONFIG_FILE = "config.yaml"
CONFIG_HEADER = "# The config of the offspan run in this folder.\n"


@dataclass(frozen=True)
class RunFolder:
    """Where a run keeps each of its files."""

    root: Path

    @property
    def config(self) -> Path:
        return self.root / CONFIG_FILE

    @property
    def inputs(self) -> Path:
        return self.root / "inputs.json"

    @property
    def data(self) -> Path:
        """The folder for the comments that were given in memory."""
        return self.root / "data"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def best(self) -> Path:
        return self.checkpoints / "best.ckpt"

    @property
    def last(self) -> Path:
        return self.checkpoints / "last.ckpt"

    @property
    def model(self) -> Path:
        return self.root / "model"

    @property
    def metrics(self) -> Path:
        return self.root / "metrics.json"

    @property
    def page(self) -> Path:
        return self.root / "spans.html"

    @property
    def wandb_id(self) -> Path:
        return self.root / "wandb" / "run-id"

    def mistakes(self, stage: str) -> Path:
        """The most confident mistakes on `val` or `test`."""
        return self.root / ("mistakes.csv" if stage == "val" else f"{stage}_mistakes.csv")

    def predictions(self) -> list[Path]:
        """The files that `predict` has written. Each shared task has its own name for one."""
        return sorted(self.root.glob("pred_*"))

    def command(self, name: str) -> str:
        """The shell command that runs `fit`, `test` or the like on this run."""
        return f"offspan {name} --config {shlex.quote(str(self.config))}"

    def is_finished(self) -> bool:
        """Whether a fit has ended here. The model folder is the last thing that it writes."""
        return self.model.is_dir()

    def holds_a_run(self) -> bool:
        """Whether a fit here would replace anything."""
        own_files = (self.config, self.checkpoints, self.model, self.metrics, self.page)
        return any(path.exists() for path in (*own_files, self.mistakes("val")))

    def read_config(self) -> dict[str, Any]:
        """The content of `config.yaml`."""
        import yaml  # Labelling does not need it, and must start quickly.

        problem = f"{self.config} is damaged, or not the config of an offspan run. Restore it."
        try:
            config = yaml.safe_load(self.config.read_bytes())
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise OffspanError(problem) from error
        match config:
            case {"model": {}, "data": {}, "seed_everything": int()}:
                return dict(config)
        raise OffspanError(problem)

    def read_metrics(self) -> dict[str, float]:
        """The finite values in `metrics.json`, or nothing if there is no such file."""
        if not self.metrics.exists():
            return {}
        try:
            metrics = json.loads(self.metrics.read_bytes())
            return {key: value for key, value in metrics.items() if math.isfinite(value)}
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise OffspanError(
                f"{self.metrics} is damaged. Restore it, or move it away and run "
                "`offspan test` again."
            ) from error

    def update_metrics(
        self, metrics: Mapping[str, float], outdated: Callable[[str], bool] = lambda key: False
    ) -> None:
        """Add to `metrics.json`, keeping what other commands wrote unless it is outdated."""
        kept = {key: value for key, value in self.read_metrics().items() if not outdated(key)}
        write_text(self.metrics, json.dumps({**kept, **metrics}, indent=2, sort_keys=True) + "\n")

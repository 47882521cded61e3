"""A run folder: the names of its files, the record of its inputs, and its lock."""

import errno
import hashlib
import json
import math
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from offspan.errors import OffspanError, warn
from offspan.output.files import write_text
from offspan.schema import Comment

CONFIG_FILE = "config.yaml"
CONFIG_HEADER = "# The config of the offspan run in this folder.\n"
# NFS without its lock service answers with the first, and some mounts with the second.
_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP)


class RunFolder:
    """Where a run keeps each of its files.

    Attributes:
        data: The folder for the comments that were given in memory.
        teaching: The folder in which `teach` keeps its answers, and the fits that it has replaced.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.config = root / CONFIG_FILE
        self.inputs = root / "inputs.json"
        self.data = root / "data"
        self.teaching = root / "teaching"
        self.lock = root / ".lock"
        self.checkpoints = root / "checkpoints"
        self.best = self.checkpoints / "best.ckpt"
        self.last = self.checkpoints / "last.ckpt"
        self.model = root / "model"
        self.metrics = root / "metrics.json"
        self.page = root / "spans.html"
        self.wandb_id = root / "wandb" / "run-id"

    def mistakes(self, stage: str) -> Path:
        """The most confident mistakes on `val` or `test`."""
        return self.root / ("mistakes.csv" if stage == "val" else f"{stage}_mistakes.csv")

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


@dataclass(frozen=True)
class RunInputs:
    """The content of a run's `inputs.json`. Runs of format versions 1 and 2 have no such file.

    Attributes:
        configs: The names of the shipped configs, or `None` if they are not known.
        digests: The digest of the comments under `train`, `val` and `test`.
    """

    configs: list[str] | None = None
    digests: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, run: RunFolder) -> "RunInputs":
        if not run.inputs.exists():
            return cls()
        try:
            match json.loads(run.inputs.read_bytes()):
                case {"configs": list() | None as configs, "digests": dict(digests)}:
                    return cls(configs, digests)
        except ValueError:
            pass
        raise OffspanError(f"{run.inputs} is damaged. Restore it, or delete it.")

    def write(self, run: RunFolder) -> None:
        write_text(run.inputs, json.dumps(asdict(self), indent=2) + "\n")


def digest(comments: Iterable[Comment]) -> str:
    """A hash of the texts, labels and spans, in their order. IDs do not affect a model."""
    result = hashlib.sha256()
    for comment in comments:
        spans = {task: [(s.start, s.end) for s in each] for task, each in comment.spans.items()}
        content = [comment.text, sorted(comment.labels.items()), sorted(spans.items())]
        result.update(json.dumps(content).encode())
    return result.hexdigest()


class RunInUseError(OffspanError):
    """Another command holds the folder."""


@contextmanager
def locked(run: RunFolder) -> Iterator[None]:
    """Hold the folder. The operating system frees it when the process ends, even by SIGKILL."""
    run.root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(run.lock, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise RunInUseError(
            f"Another offspan command is writing to {run.root}. Wait until it ends, or choose "
            f"another --run_dir. If none is running on any machine, delete {run.lock}."
        ) from error
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
            raise
        warn(f"The file system of {run.root} has no locks. Start no second command in that folder.")
    try:
        yield
    finally:
        lock.release()

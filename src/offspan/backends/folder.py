"""The model folder: its settings as JSON, beside the files of the backend that runs it."""

import json
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from safetensors import SafetensorError

from offspan.errors import OffspanError, first_line, require
from offspan.explain.methods import Methods
from offspan.explain.protocols import Backend, LearnsFrom
from offspan.explain.steering import Steering
from offspan.schema import Task

FORMAT_VERSION = 3
SETTINGS_FILE = "offspan.json"
HEADS_FILE = "heads.safetensors"

# Each of these modules has a function `load(SavedModel)`.
_LOADERS = {
    "ngrams": "offspan.backends.ngrams.backend",
    "onnx": "offspan.backends.onnx.backend",
    "torch": "offspan.models.folder",
    "transformers": "offspan.models.pretrained",
}
_ADDED_IN_VERSION: dict[int, dict[str, Any]] = {
    2: {"token_head": {}, "ngram_weight": 0.0},
    3: {"backend": "torch", "span_certainty": 1.0},
}
_SIGNS_OF_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError)


class SavableBackend(Backend, Protocol):
    """A backend that a model folder can hold."""

    def write(self, folder: Path) -> dict[str, Any]:
        """Write the backend's files, and return its settings, with its name under `backend`."""

    def content(self) -> Iterator[object]:
        """Its weights and settings, but not its tasks, as the parts of a `digest`."""


class TrainedBackend(SavableBackend, Protocol):
    """A backend that a fit makes."""

    @property
    def learns_from(self) -> Mapping[str, LearnsFrom]:
        """The tasks for which the model has word scores of its own, and what taught it each."""

    def set_thresholds(self, thresholds: Mapping[str, float | None]) -> None:
        """Flag at these probabilities from now on. Other tasks take the likeliest label."""


@dataclass(frozen=True)
class SavedModel:
    """What a backend is loaded from.

    Attributes:
        settings: The content of `offspan.json`, as the current format version has it.
        device: Where the user wants the model to run.
        allowed: The outside classes or packages that the model may import.
    """

    folder: Path
    settings: Mapping[str, Any]
    tasks: tuple[Task, ...]
    device: object = None
    allowed: Collection[str] = ()


def save_folder(
    folder: Path,
    backend: SavableBackend,
    methods: Methods,
    tasks: Sequence[Task] = (),
    steering: Steering | None = None,
) -> None:
    """Write a model folder. An earlier one is replaced only once the new one is whole.

    Args:
        tasks: The backend's tasks, with other thresholds.
    """
    draft = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.draft")
    former = draft.with_suffix(".former")
    draft.mkdir(parents=True)
    try:
        settings = {
            "format_version": FORMAT_VERSION,
            **backend.write(draft),
            "tasks": [asdict(task) for task in tasks or backend.tasks],
            "spans": methods.to_dict(),
            "steering": (steering or Steering()).to_dict(),
        }
        text = json.dumps(settings, indent=2, ensure_ascii=False)
        (draft / SETTINGS_FILE).write_text(f"{text}\n", encoding="utf-8")
        for weights in draft.glob("*.safetensors"):
            shutil.copymode(draft / SETTINGS_FILE, weights)  # safetensors writes for its owner only
        if folder.exists():
            folder.rename(former)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(former, ignore_errors=True)


def check_new_folder(folder: Path) -> None:
    """Refuse to save a model where it would replace anything, or inside another model."""
    real = folder.resolve()
    require(
        (not real.exists() or (real.is_dir() and not any(real.iterdir())))
        and not any((parent / SETTINGS_FILE).exists() for parent in real.parents),
        f"{folder} exists or lies inside a model. Name a new folder.",
    )


def is_foreign(folder: Path) -> bool:
    """Whether a folder holds a Hugging Face model that offspan did not write."""
    ours = any((folder / name).exists() for name in (SETTINGS_FILE, HEADS_FILE))
    return not ours and (folder / "config.json").is_file()


def load_folder(
    folder: Path, allowed: Collection[str] = (), device: object = None
) -> tuple[SavableBackend, Methods, Steering]:
    """The backend, ready to predict, its ways to extract spans, and what tuning has added."""
    require(folder.exists(), f"There is no folder {folder}. Pass the model/ folder of a run.")
    if not (folder / SETTINGS_FILE).is_file():
        inner = folder / "model"
        fix = f"Pass {inner}." if inner.is_dir() else "Pass the model/ folder of a finished run."
        raise OffspanError(f"{folder} is not a model folder: it has no {SETTINGS_FILE}. {fix}")
    with _reporting_damage(folder):
        settings = _migrated(json.loads((folder / SETTINGS_FILE).read_bytes()), folder)
    with checking_settings(folder):
        tasks = _tasks(settings["tasks"])
        methods = Methods.from_dict(settings["spans"], allowed)
        stored = settings.get("steering")
        steering = Steering() if stored is None else Steering.from_dict(stored, tasks)
        loader = _LOADERS[settings["backend"]]
    load = import_module(loader).load
    with _reporting_damage(folder):
        return load(SavedModel(folder, settings, tasks, device, allowed)), methods, steering


@contextmanager
def checking_settings(folder: Path) -> Iterator[None]:
    """Report whatever is wrong with a folder's settings as an error that names their file."""
    try:
        yield
    except (OffspanError, *_SIGNS_OF_DAMAGE) as error:
        raise OffspanError(
            f"{folder / SETTINGS_FILE} is damaged: {_cause(error).rstrip('.')}. "
            "Correct it, or copy the model again."
        ) from error


def damaged(folder: Path, error: BaseException) -> OffspanError:
    """The error for a model folder whose files cannot be used."""
    return OffspanError(f"The model folder {folder} is damaged ({_cause(error)}). Copy it again.")


@contextmanager
def _reporting_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, *_SIGNS_OF_DAMAGE) as error:
        raise damaged(folder, error) from error


def _cause(error: BaseException) -> str:
    return f"{error} is missing or unknown" if isinstance(error, KeyError) else first_line(error)


def _migrated(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    version = stored["format_version"]
    require(
        version <= FORMAT_VERSION,
        f"{folder} has format version {version}, and this offspan reads up to "
        f"{FORMAT_VERSION}. Upgrade offspan.",
    )
    for later, added in _ADDED_IN_VERSION.items():
        stored = added | stored if version < later else stored
    return stored


def _tasks(stored: Sequence[Mapping[str, Any]]) -> tuple[Task, ...]:
    tasks = tuple(
        Task(each["name"], tuple(each["labels"]), tuple(each["clean"]), each["threshold"])
        for each in stored
    )
    for names in ([task.name for task in tasks], *(task.labels for task in tasks)):
        require(
            all(isinstance(name, str) for name in names) and 0 < len(names) == len(set(names)),
            "Its tasks, and each task's labels, must have names that differ",
        )
    for task in tasks:
        require(
            set(task.clean) < set(task.labels),
            f"The clean labels of {task.name} must be some of its labels",
        )
    return tasks

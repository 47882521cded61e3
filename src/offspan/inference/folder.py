"""The model folder: its settings as JSON, beside the files of the backend that runs it."""

import json
import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from offspan.errors import OffspanError, as_names, as_path, first_line, require
from offspan.explain.methods import Methods
from offspan.explain.storage import (
    HEADS_FILE,
    SETTINGS_FILE,
    SIGNS_OF_DAMAGE,
    SavableBackend,
    SavedModel,
    checking_settings,
    damaged,
    writing,
)
from offspan.inference.known_texts import TrainingTexts
from offspan.inference.model_card import CARD_FILE, ModelCard
from offspan.inference.steering import Steering
from offspan.schema import Task
from offspan.text.word_lists import with_folded_terms

FORMAT_VERSION = 4
BASE = "base"
"""The name of the model that the package holds."""
BASE_FOLDER = Path(__file__).parents[1] / BASE
TRAINING_TEXTS_FILE = "training_texts.bin"

# Each of these modules has a function `load(SavedModel)`.
_LOADERS = {
    "ngrams": "offspan.light.model",
    "onnx": "offspan.encoder.onnx_backend",
    "torch": "offspan.encoder.classifier",
    "transformers": "offspan.encoder.pretrained",
}
_ADDED_IN_VERSION: dict[int, dict[str, Any]] = {
    2: {"token_head": {}, "ngram_weight": 0.0},
    3: {"backend": "torch", "span_certainty": 1.0},
    4: {"encoder_votes": 1},
}
# Only data is downloaded from the Hub: no code and no pickle.
_HUB_FILES = [
    "*.json",
    "*.safetensors",
    "*.onnx",
    "*.txt",
    "*.model",
    "*.codes",
    TRAINING_TEXTS_FILE,
]
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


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
    steering = steering or Steering()
    with writing(folder), ExitStack() as undo:
        draft.mkdir(parents=True)
        undo.callback(shutil.rmtree, draft, ignore_errors=True)
        settings = {
            "format_version": FORMAT_VERSION,
            **backend.write(draft),
            "tasks": [asdict(task) for task in tasks or backend.tasks],
            "spans": methods.to_dict(),
            "steering": steering.to_dict(),
            "training_texts": len(steering.training_texts),
            "card": asdict(steering.card),
        }
        card = steering.card.markdown(
            tasks or backend.tasks, settings["backend"], _changes_since_fit(methods, steering)
        )
        (draft / CARD_FILE).write_text(card, encoding="utf-8")
        if steering.training_texts:
            (draft / TRAINING_TEXTS_FILE).write_bytes(steering.training_texts.to_bytes())
        text = json.dumps(settings, indent=2, ensure_ascii=False)
        (draft / SETTINGS_FILE).write_text(f"{text}\n", encoding="utf-8")
        for weights in draft.glob("*.safetensors"):
            shutil.copymode(draft / SETTINGS_FILE, weights)  # safetensors writes for its owner only
        if folder.exists():
            folder.rename(former)
        draft.rename(folder)
    shutil.rmtree(former, ignore_errors=True)


def _changes_since_fit(methods: Methods, steering: Steering) -> list[str]:
    changes = {
        "calibrated probabilities": steering.scalings,
        "word lists": steering.terms,
        "a fitted span decoder": methods.calibrated,
    }
    return [change for change, made in changes.items() if made]


def check_new_folder(folder: Path) -> None:
    """Refuse to save a model where it would replace anything, or inside another model."""
    real = folder.resolve()
    require(
        (not real.exists() or (real.is_dir() and not any(real.iterdir())))
        and not any((parent / SETTINGS_FILE).exists() for parent in real.parents),
        f"{folder} exists or lies inside a model. Name a new folder.",
    )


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
        steering = replace(steering, card=ModelCard.from_dict(settings.get("card", {})))
        loader = _LOADERS[settings["backend"]]
    load = import_module(loader).load
    with _reporting_damage(folder):
        if settings.get("training_texts"):
            known = TrainingTexts.from_bytes((folder / TRAINING_TEXTS_FILE).read_bytes())
            steering = replace(steering, training_texts=known)
        return load(SavedModel(folder, settings, tasks, device, allowed)), methods, steering


@contextmanager
def _reporting_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, *SIGNS_OF_DAMAGE) as error:
        raise damaged(folder, error) from error


def _migrated(stored: dict[str, Any], folder: Path) -> dict[str, Any]:
    version = stored["format_version"]
    require(
        version <= FORMAT_VERSION,
        f"{folder} has format version {version}, and this offspan reads up to "
        f"{FORMAT_VERSION}. Upgrade offspan.",
    )
    for later, added in _ADDED_IN_VERSION.items():
        stored = added | stored if version < later else stored
    if version == 3 and stored.get("steering"):
        lists = stored["steering"]["always_flag"]
        lists |= {task: with_folded_terms(x) for task, x in lists.items() if isinstance(x, list)}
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


@dataclass(frozen=True)
class OpenedModel:
    """A classifier. Only one from a folder of ours has the other parts."""

    classifier: SavableBackend
    methods: Methods | None = None
    steering: Steering | None = None
    folder: Path | None = None


def model_path(name: str | os.PathLike[str]) -> Path:
    """Where a model's folder lies. `base` is the package's, unless a model or run is so named.

    Example:
        model_path("base") / "README.md"  # its model card
    """
    path = as_path(name)
    is_own = any((path / x).exists() for x in (SETTINGS_FILE, HEADS_FILE, "config.json", "model"))
    return BASE_FOLDER if str(name) == BASE and not is_own else path


def start_path(name: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """What to open for a fit to start from. `base` is a default here, which no run may hide."""
    return BASE_FOLDER if str(name) == BASE and not Path(BASE, SETTINGS_FILE).exists() else name


def open_model(
    name: str | os.PathLike[str],
    device: object,
    allow: str | Collection[str],
    clean_labels: str | Collection[str] | None,
    sigmoid: bool,
) -> OpenedModel:
    """The arguments are those of `offspan.load`."""
    path, allowed = model_path(name), as_names("allow", allow)
    # As typed, because a Windows path would turn the slash of `owner/name` around.
    hub_name = _HUB_NAME.fullmatch(str(name)) if not path.parent.exists() else None
    require(
        bool(hub_name) or path.exists() or not _HUB_NAME.fullmatch(str(name)),
        f"There is no folder {path}. Pass the model/ folder of a run. For a model on the Hugging "
        f"Face Hub, work in a folder that has no {path.parent}/.",
    )
    if hub_name and (downloaded := _from_hub(hub_name[0])):
        path, hub_name = downloaded, None
    is_ours = any((path / file).exists() for file in (SETTINGS_FILE, HEADS_FILE))
    if hub_name or ((path / "config.json").is_file() and not is_ours):
        from offspan.encoder.pretrained import load_classifier

        clean = None if clean_labels is None else as_names("clean_labels", clean_labels)
        source = hub_name[0] if hub_name else str(path)
        return OpenedModel(load_classifier(source, clean, sigmoid, device))
    opened = OpenedModel(*load_folder(path, allowed, device), path.resolve())
    require(
        clean_labels is None and not sigmoid,
        f"{path} knows what its labels mean. Leave out clean_labels and sigmoid.",
    )
    return opened


def _from_hub(name: str) -> Path | None:
    """The cached copy of a model folder on the Hub, or `None` if offspan did not write that."""
    import huggingface_hub as hub
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def is_cached(file: str) -> bool:
        return isinstance(hub.try_to_load_from_cache(name, file), str)

    is_ours = is_cached(SETTINGS_FILE)
    try:
        # With no network, this question fails at once, where a download would try for long.
        is_ours = is_ours or bool(hub.get_hf_file_metadata(hub.hf_hub_url(name, SETTINGS_FILE)))
        return Path(hub.snapshot_download(name, allow_patterns=_HUB_FILES, ignore_patterns="*/*"))
    except Exception as error:  # the errors of its HTTP client differ from version to version
        if not is_ours and (
            isinstance(error, RemoteEntryNotFoundError) or is_cached("config.json")
        ):
            return None
        raise OffspanError(
            f"There is no folder {name}, and the Hugging Face Hub gave no such model "
            f"({first_line(error).split('. ')[0]:.200}). Check the path, or the name and the "
            "network. A private model needs `hf auth login`."
        ) from error

"""The model folder: weights as safetensors, the tokenizer, and settings as JSON."""

import json
import secrets
import shutil
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from offspan import plugins
from offspan.errors import OffspanError, first_line, require
from offspan.models.classifier import Architecture, EncoderClassifier
from offspan.models.encoder import LoadError
from offspan.models.token_head import LearnsFrom
from offspan.schema import Task
from offspan.text.cleaning import Cleaning

FORMAT_VERSION = 2
SETTINGS_FILE = "offspan.json"
HEADS_FILE = "heads.safetensors"
ENCODER_FILE = "model.safetensors"
_ADDED_IN_VERSION_2 = {"token_head": {}, "ngram_weight": 0.0}


def save_folder(folder: Path, classifier: EncoderClassifier, spans: Mapping[str, Any]) -> None:
    """Write a model folder, replacing an earlier one only once the new one is whole.

    Args:
        spans: How spans are extracted, as plain data.
    """
    draft, former = (folder.with_name(f".{folder.name}.{end}") for end in ("draft", "former"))
    for leftover in (draft, former):
        shutil.rmtree(leftover, ignore_errors=True)
    classifier.encoder.save_pretrained(draft)
    classifier.tokenizer.pretrained.save_pretrained(draft)
    for name, part in _own_parts(classifier).items():
        # Copies, since on a GPU an LSTM's weights share one block, which safetensors refuses.
        save_file({key: each.clone() for key, each in part.state_dict().items()}, draft / name)
    _write_settings(draft, classifier.architecture, spans)
    for weights in draft.glob("*.safetensors"):
        shutil.copymode(draft / SETTINGS_FILE, weights)  # safetensors writes for its owner only
    if folder.exists():
        folder.rename(former)
    draft.rename(folder)
    shutil.rmtree(former, ignore_errors=True)


def copy_folder(
    source: Path, target: Path, architecture: Architecture, spans: Mapping[str, Any]
) -> None:
    """Copy a model folder to a new one that extracts spans another way. It appears whole."""
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.draft")
    draft.mkdir(parents=True)
    try:
        for file in (path for path in source.iterdir() if path.is_file()):
            shutil.copyfile(file, draft / file.name)  # not its mode, which may be read-only
        _write_settings(draft, architecture, spans)
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def is_foreign(folder: Path) -> bool:
    """Whether a folder holds a Hugging Face model that offspan did not write."""
    ours = any((folder / name).exists() for name in (SETTINGS_FILE, HEADS_FILE))
    return not ours and (folder / "config.json").is_file()


def load_folder(
    folder: Path, allowed: Collection[str] = ()
) -> tuple[EncoderClassifier, dict[str, Any]]:
    """The classifier, ready for inference, and the `spans` that were saved with it.

    Args:
        allowed: The outside classes or packages that its pooler may come from.
    """
    require(folder.exists(), f"There is no folder {folder}. Pass the model/ folder of a run.")
    if not (folder / SETTINGS_FILE).is_file():
        inner = folder / "model"
        fix = f"Pass {inner}." if inner.is_dir() else "Pass the model/ folder of a finished run."
        raise OffspanError(f"{folder} is not a model folder: it has no {SETTINGS_FILE}. {fix}")
    try:
        settings = json.loads((folder / SETTINGS_FILE).read_bytes())
        version = settings["format_version"]
        require(
            version <= FORMAT_VERSION,
            f"{folder} has format version {version}, and this offspan reads up to "
            f"{FORMAT_VERSION}. Upgrade offspan.",
        )
        (folder / ENCODER_FILE).stat()  # without it transformers would look for a pickle
        architecture = _architecture(settings)
        if plugins.is_class_path(architecture.pooler):
            plugins.require_allowed(architecture.pooler, allowed)
        classifier = EncoderClassifier(str(folder), architecture)
        for name, part in _own_parts(classifier).items():
            part.load_state_dict(load_file(folder / name))
        return classifier.eval(), settings["spans"]
    except LoadError as error:
        raise damaged(folder, error.__cause__ or error) from error
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
        SafetensorError,
    ) as error:
        raise damaged(folder, error) from error


def damaged(folder: Path, error: BaseException) -> OffspanError:
    """The error for a model folder whose files cannot be used."""
    cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else first_line(error)
    return OffspanError(f"The model folder {folder} is damaged ({cause}). Copy it again.")


def _own_parts(classifier: EncoderClassifier) -> dict[str, nn.Module]:
    """What is not the encoder's, under the name of its file."""
    parts = {
        HEADS_FILE: classifier.heads,
        "token_head.safetensors": classifier.token_head,
        "ngrams.safetensors": classifier.ngrams,
    }
    return {name: part for name, part in parts.items() if part is not None}


def _write_settings(folder: Path, architecture: Architecture, spans: Mapping[str, Any]) -> None:
    settings = {"format_version": FORMAT_VERSION, **asdict(architecture), "spans": spans}
    text = json.dumps(settings, indent=2, ensure_ascii=False)
    (folder / SETTINGS_FILE).write_text(f"{text}\n", encoding="utf-8")


def _architecture(stored: Mapping[str, Any]) -> Architecture:
    settings = {**_ADDED_IN_VERSION_2, **stored} if stored["format_version"] < 2 else stored
    tasks, token_head = tuple(map(_task, settings["tasks"])), settings["token_head"]
    if token_head and (
        list(token_head) != [task.name for task in tasks if task.clean]
        or not set(token_head.values()) <= set(get_args(LearnsFrom))
    ):
        raise ValueError("its token_head does not fit its tasks")
    if not 0 <= settings["ngram_weight"] <= 1:
        raise ValueError("its ngram_weight is not between 0 and 1")
    return Architecture(
        tasks=tasks,
        head=settings["head"],
        pooler=settings["pooler"],
        dropout=settings["dropout"],
        max_tokens=settings["max_tokens"],
        cleaning=Cleaning(**settings["cleaning"]),
        token_head=dict(token_head),
        ngram_weight=settings["ngram_weight"],
    )


def _task(stored: Mapping[str, Any]) -> Task:
    labels, clean, threshold = tuple(stored["labels"]), tuple(stored["clean"]), stored["threshold"]
    if not set(clean) < set(labels):
        raise ValueError(f"the clean labels of {stored['name']} are not some of its labels")
    return Task(stored["name"], labels, clean, None if threshold is None else float(threshold))

"""The model folder: weights as safetensors, the tokenizer, and settings as JSON."""

import json
import shutil
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from offspan import plugins
from offspan.errors import OffspanError, first_line, require
from offspan.models.classifier import Architecture, EncoderClassifier
from offspan.models.encoder import LoadError
from offspan.schema import Task
from offspan.text.cleaning import Cleaning

FORMAT_VERSION = 1
SETTINGS_FILE = "offspan.json"
HEADS_FILE = "heads.safetensors"
ENCODER_FILE = "model.safetensors"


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
    save_file(classifier.heads.state_dict(), draft / HEADS_FILE)
    settings = {"format_version": FORMAT_VERSION, **asdict(classifier.architecture), "spans": spans}
    text = json.dumps(settings, indent=2, ensure_ascii=False)
    (draft / SETTINGS_FILE).write_text(f"{text}\n", encoding="utf-8")
    for weights in draft.glob("*.safetensors"):
        shutil.copymode(draft / SETTINGS_FILE, weights)  # safetensors writes for its owner only
    if folder.exists():
        folder.rename(former)
    draft.rename(folder)
    shutil.rmtree(former, ignore_errors=True)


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
        classifier.heads.load_state_dict(load_file(folder / HEADS_FILE))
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


def _architecture(settings: Mapping[str, Any]) -> Architecture:
    return Architecture(
        tasks=tuple(map(_task, settings["tasks"])),
        head=settings["head"],
        pooler=settings["pooler"],
        dropout=settings["dropout"],
        max_tokens=settings["max_tokens"],
        cleaning=Cleaning(**settings["cleaning"]),
    )


def _task(stored: Mapping[str, Any]) -> Task:
    labels, clean, threshold = tuple(stored["labels"]), tuple(stored["clean"]), stored["threshold"]
    if not set(clean) < set(labels):
        raise ValueError(f"the clean labels of {stored['name']} are not some of its labels")
    return Task(stored["name"], labels, clean, None if threshold is None else float(threshold))

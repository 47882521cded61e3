"""Opening what a user names as a model: a folder of ours, or a Hugging Face classifier."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from offspan.backends.folder import SavableBackend, is_foreign, load_folder
from offspan.errors import as_names, as_path, require
from offspan.explain.methods import Methods
from offspan.explain.steering import Steering

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class OpenedModel:
    """A classifier. Only one from a folder of ours has the other parts."""

    classifier: SavableBackend
    methods: Methods | None = None
    steering: Steering | None = None
    folder: Path | None = None


def open_model(
    name: str | os.PathLike[str],
    device: object,
    allow: str | Collection[str],
    clean_labels: str | Collection[str] | None,
    sigmoid: bool,
) -> OpenedModel:
    """The arguments are those of `offspan.load`."""
    path, allowed = as_path(name), as_names("allow", allow)
    # As typed, because a Windows path would turn the slash of `owner/name` around.
    hub_name = _HUB_NAME.fullmatch(str(name)) if not path.parent.exists() else None
    if hub_name or is_foreign(path):
        from offspan.models.pretrained import load_classifier

        clean = None if clean_labels is None else as_names("clean_labels", clean_labels)
        source = hub_name[0] if hub_name else str(path)
        return OpenedModel(load_classifier(source, clean, sigmoid, device))
    opened = OpenedModel(*load_folder(path, allowed, device), path.resolve())
    require(
        clean_labels is None and not sigmoid,
        f"{path} knows what its labels mean. Leave out clean_labels and sigmoid.",
    )
    return opened

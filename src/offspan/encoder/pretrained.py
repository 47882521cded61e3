"""Someone else's Hugging Face sequence classifier, as a backend."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoModelForSequenceClassification

from offspan.encoder.loading import ENCODER_FILE, load_pretrained, longest_input, save_pretrained
from offspan.encoder.tensors import TokenBatch, WordBatch, WordTokenizer
from offspan.encoder.torch_backend import ByTask, TorchBackend, usable_device
from offspan.errors import listing, require, warn
from offspan.explain.storage import SavedModel
from offspan.reading.labels import usual_clean_label
from offspan.schema import Task
from offspan.text.cleaning import Cleaning

_MOST_TOKENS = 512
# Models of Jigsaw's Civil Comments also say whom a comment names, which is no abuse.
_IDENTITIES = {
    *("male", "female", "transgender", "other_gender"),
    *("heterosexual", "homosexual_gay_or_lesbian", "bisexual", "other_sexual_orientation"),
    *("christian", "jewish", "muslim", "hindu", "buddhist", "atheist", "other_religion"),
    *("black", "white", "asian", "latino", "other_race_or_ethnicity"),
    *("physical_disability", "intellectual_or_learning_disability"),
    *("psychiatric_or_mental_illness", "other_disability"),
}


class SequenceClassifier(TorchBackend):
    """A softmax over labels is one task, named `label`. Each sigmoid is a task of its own.

    Args:
        name: A folder, or a name on the hub.
        clean_labels: The labels that mean a clean comment. By default, the one with a usual name.
        sigmoid: Take each output as a sigmoid, whatever the model's `problem_type` says.
    """

    def __init__(
        self, name: str, clean_labels: Collection[str] | None = None, sigmoid: bool = False
    ) -> None:
        super().__init__()
        self.model, tokenizer = load_pretrained(AutoModelForSequenceClassification, name, "model")
        config = self.model.config
        # A decoder reads its answer at the last real token, which it cannot find in embeddings.
        require(
            type(config) in MODEL_FOR_MASKED_LM_MAPPING,
            f"{name} is not built on an encoder. Use a classifier such as BERT or XLM-R.",
        )
        require(
            config.problem_type != "regression",
            f"{name} gives a number, not probabilities. Use a softmax or sigmoid classifier.",
        )
        labels = [str(label) for _, label in sorted((config.id2label or {}).items())]
        require(len(set(labels)) == len(labels), f"{name} repeats a label. Mend its id2label.")
        clean = _clean_labels(labels, clean_labels, name)
        self.sigmoid = (
            sigmoid or config.problem_type == "multi_label_classification" or len(labels) == 1
        )
        if self.sigmoid:
            self.tasks = tuple(_sigmoid_task(label, label in clean) for label in labels)
        else:
            require(len(clean) < len(labels), f"Every label of {name} is clean. Name fewer.")
            self.tasks = (Task("label", tuple(labels), clean),)
        limits = (longest_input(self.model.base_model), tokenizer.model_max_length, _MOST_TOKENS)
        self.tokenizer = WordTokenizer(
            tokenizer, min(filter(None, limits)), Cleaning(), space_first=False
        )
        self.eval()

    def outputs(
        self, tokens: TokenBatch, words: WordBatch | None = None
    ) -> tuple[ByTask, ByTask, ByTask]:
        logits = self.model(input_ids=tokens.ids, attention_mask=tokens.mask).logits
        return self._by_task(logits), {}, {}

    def embed(self, ids: Tensor) -> Tensor:
        embeddings: Tensor = self.model.get_input_embeddings()(ids)
        return embeddings

    def targets(self, embeddings: Tensor, mask: Tensor, task: Task) -> Tensor:
        logits = self.model(inputs_embeds=embeddings, attention_mask=mask).logits
        return self._by_task(logits)[task.name][:, task.flagging].sum(dim=1, keepdim=True)

    def write(self, folder: Path) -> dict[str, Any]:
        save_pretrained(self.model, self.tokenizer.pretrained, folder)
        return {"backend": "transformers", "sigmoid": self.sigmoid}

    def _by_task(self, logits: Tensor) -> dict[str, Tensor]:
        logits = logits.float()
        if not self.sigmoid:
            return {self.tasks[0].name: logits.softmax(dim=1)}
        pairs = torch.stack([-logits, logits], dim=2).sigmoid()
        return {task.name: pairs[:, index] for index, task in enumerate(self.tasks)}


def load_classifier(
    name: str, clean_labels: Collection[str] | None, sigmoid: bool, device: object
) -> SequenceClassifier:
    """A classifier as its author published it, with a warning if its outputs may be misread."""
    place, classifier = usable_device(device), SequenceClassifier(name, clean_labels, sigmoid)
    (task, *_), is_stated = classifier.tasks, classifier.model.config.problem_type
    if not (classifier.sigmoid or is_stated or task.clean):
        warn(
            f"{name} names no problem_type and no clean label, so every comment gets one of "
            f"{listing(task.labels)}. If each is a yes-or-no question, pass --sigmoid. If one "
            "means a clean comment, name it with --clean_labels."
        )
    return classifier.to(place)


def load(saved: SavedModel) -> SequenceClassifier:
    """A classifier that offspan has saved, with its tasks as they were then."""
    (saved.folder / ENCODER_FILE).stat()  # without it, transformers would look for a pickle
    classifier = SequenceClassifier(str(saved.folder), (), saved.settings["sigmoid"])
    if [len(task.labels) for task in saved.tasks] != [len(t.labels) for t in classifier.tasks]:
        raise ValueError("its tasks do not fit its weights")
    classifier.tasks = saved.tasks
    return classifier.to(usable_device(saved.device))


def _sigmoid_task(label: str, means_clean: bool) -> Task:
    """An output such as `neutral` or `muslim` gets no clean label, so it never flags."""
    flags = not means_clean and re.sub(r"\W+", "_", label.casefold()) not in _IDENTITIES
    return Task(label, (f"not_{label}", label), (f"not_{label}",) if flags else ())


def _clean_labels(
    labels: Sequence[str], given: Collection[str] | None, name: str
) -> tuple[str, ...]:
    if given is None:
        usual = usual_clean_label(labels) if len(labels) > 1 else None
        return () if usual is None else (usual,)
    wanted = {label.casefold() for label in given}
    require(
        wanted <= {label.casefold() for label in labels},
        f"The clean labels must be among those of {name}: {listing(labels)}.",
    )
    return tuple(label for label in labels if label.casefold() in wanted)

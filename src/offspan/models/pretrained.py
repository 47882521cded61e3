"""Someone else's Hugging Face sequence classifier, as a `Classifier`."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoModelForSequenceClassification

from offspan.corpora.labels import usual_clean_label
from offspan.errors import listing, require
from offspan.models.batches import TokenBatch
from offspan.models.encoder import load_pretrained, longest_input
from offspan.models.tokenizer import WordTokenizer
from offspan.schema import Task
from offspan.text.cleaning import Cleaning

_MOST_TOKENS = 512


class SequenceClassifier(nn.Module):
    """A softmax over labels is one task, named `label`. Each sigmoid is a task of its own.

    Args:
        name: A folder, or a name on the hub.
        clean_labels: The labels that mean a clean comment. By default, the one with a usual name.
    """

    def __init__(self, name: str, clean_labels: Collection[str] | None = None) -> None:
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
        self.sigmoid = config.problem_type == "multi_label_classification" or len(labels) == 1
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

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def probabilities(self, batch: TokenBatch) -> dict[str, Tensor]:
        return self._by_task(self.model(input_ids=batch.ids, attention_mask=batch.mask).logits)

    def embed(self, ids: Tensor) -> Tensor:
        embeddings: Tensor = self.model.get_input_embeddings()(ids)
        return embeddings

    def targets(self, embeddings: Tensor, mask: Tensor, task: Task) -> Tensor:
        logits = self.model(inputs_embeds=embeddings, attention_mask=mask).logits
        flagged = [task.flags(label) for label in task.labels]
        return self._by_task(logits)[task.name][:, flagged].sum(dim=1, keepdim=True)

    def _by_task(self, logits: Tensor) -> dict[str, Tensor]:
        logits = logits.float()
        if not self.sigmoid:
            return {self.tasks[0].name: logits.softmax(dim=1)}
        pairs = torch.stack([-logits, logits], dim=2).sigmoid()
        return {task.name: pairs[:, index] for index, task in enumerate(self.tasks)}


def _sigmoid_task(label: str, means_clean: bool) -> Task:
    # An output such as `neutral` has nothing to mark either way.
    return Task(label, (f"not_{label}", label), () if means_clean else (f"not_{label}",))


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

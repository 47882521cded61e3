"""offspan's weights as a plain transformers model, and the stock explainers on top of it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from captum.attr import LayerIntegratedGradients
from lime.lime_text import LimeTextExplainer
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedModel
from transformers.modeling_outputs import SequenceClassifierOutput

from offspan.encoder.classifier import EncoderClassifier
from offspan.explain.protocols import Backend, Floats, WordScores
from offspan.schema import Task
from offspan.text.passages import Passage

_LIME_BATCH = {"cpu": 64, "cuda": 1024}


class StockModel(PreTrainedModel):  # type: ignore[no-untyped-call]
    """The encoder and head of a classifier with one task, without n-grams or a token head."""

    _supports_sdpa = True

    def __init__(self, classifier: EncoderClassifier) -> None:
        (task,) = classifier.tasks
        config = deepcopy(classifier.encoder.config)
        config.id2label = dict(enumerate(task.labels))
        super().__init__(config)
        self.encoder, self.head = classifier.encoder, classifier.head(task)
        self.tokenizer, self.max_tokens = (
            classifier.tokenizer.pretrained,
            classifier.tokenizer.max_tokens,
        )
        self.train(classifier.training)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> SequenceClassifierOutput:
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        logits = self.head(states, attention_mask)
        loss: Any = None if labels is None else functional.cross_entropy(logits, labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)

    def abuse(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """(rows, 1) probabilities of not being clean."""
        return self.head.targets(self(input_ids, attention_mask).logits)

    def encode(self, texts: Sequence[str], **options: Any) -> Any:
        settings = {"padding": True, "truncation": True, "max_length": self.max_tokens} | options
        return self.tokenizer(list(texts), return_tensors="pt", **settings).to(self.device)


class StockExplainer(ABC):
    """Gives a stock library's scores to offspan's decoder, and times the library alone."""

    def __init__(self, model: StockModel) -> None:
        self.model = model
        self.seconds = 0.0

    def explain(
        self, classifier: Backend, passages: Sequence[Passage], task: Task
    ) -> list[WordScores]:
        started = time.perf_counter()
        scores = [WordScores(tuple(self.scores([w.text for w in p.words]))) for p in passages]
        self.seconds += time.perf_counter() - started
        return scores

    @abstractmethod
    def scores(self, words: list[str]) -> list[float]:
        """One for each word."""


class StockLime(StockExplainer):
    """The paper's 5,000 samples, sorted by length and scored in batches."""

    def scores(self, words: list[str]) -> list[float]:
        explainer = LimeTextExplainer(
            split_expression=str.split,
            bow=False,
            mask_string=self.model.tokenizer.mask_token,
            feature_selection="none",
            random_state=0,
        )
        found = explainer.explain_instance(" ".join(words), self._probabilities, labels=[0])
        return [weight for _, weight in sorted(found.local_exp[0])]

    @torch.inference_mode()
    def _probabilities(self, texts: list[str]) -> Floats:
        encoded = self.model.encode(texts)
        ids, mask = encoded.input_ids, encoded.attention_mask
        lengths, answers = mask.sum(dim=1), torch.empty(len(texts), 1, device=ids.device)
        for rows in lengths.argsort().split(_LIME_BATCH[ids.device.type]):
            width = lengths[rows[-1]]
            answers[rows] = self.model.abuse(ids[rows, :width], mask[rows, :width])
        return answers.cpu().double().numpy()


class StockCaptum(StockExplainer):
    """50 steps in one batch, from padding, on the word embeddings."""

    def scores(self, words: list[str]) -> list[float]:
        model = self.model
        batch = model.encode(words, is_split_into_words=True)
        owners = torch.tensor([-1 if word is None else word for word in batch.word_ids()])
        is_text = owners >= 0
        attributions = LayerIntegratedGradients(
            model.abuse, model.encoder.get_input_embeddings()
        ).attribute(
            batch.input_ids,
            batch.input_ids.masked_fill(is_text.to(model.device), model.tokenizer.pad_token_id),
            target=0,
            additional_forward_args=batch.attention_mask,
            n_steps=50,
        )
        by_token = functional.normalize(attributions[0].sum(dim=1).float().cpu()[is_text], dim=0)
        return torch.zeros(len(words)).index_add(0, owners[is_text], by_token).tolist()

"""The backend of an exported model, and its files in a model folder."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from offspan.encoder.backend import EncoderBackend, EncoderInput, EncoderOutput, stored_ngrams
from offspan.encoder.threads import thread_count
from offspan.encoder.tokenizing import BaseTokenizer, BatchLimits, SpecialTokens
from offspan.errors import (
    OffspanError,
    first_line,
    naming_missing_libraries,
    require,
    require_number,
)
from offspan.explain.protocols import Floats, LearnsFrom
from offspan.explain.storage import CpuOnly, SavedModel, checking_settings, damaged, require_cpu
from offspan.light.label_model import Ngrams
from offspan.schema import Task
from offspan.text.cleaning import Cleaning

with naming_missing_libraries(
    "Exported models run on it, and pip has no current one for Intel Macs or Alpine. There, use a "
    "light model or the Docker image. Elsewhere, run `pip install onnxruntime`."
):
    import onnxruntime

_TOKENIZER_FILE = "tokenizer.json"
# transformers may remove the spaces from these when it decodes, and old n-grams learnt such text.
_JOINED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")
Arrays = Mapping[str, NDArray[Any]]
_FATAL_ERRORS_ONLY = 4
onnxruntime.disable_telemetry_events()  # in case the caller imported it first
ENCODER_FILE, TOKEN_HEAD_FILE = "encoder.onnx", "token_head.onnx"
# One thread runs a batch, so it should fit the cache of one core.
_LIMITS = BatchLimits(tokens=256, padding=16)


class JsonTokenizer(BaseTokenizer):
    """Gives the same tokens and decoded text as the transformers tokenizer that it comes from.

    Args:
        settings: What `tokenizer_settings` returns.
    """

    def __init__(self, vocabulary: Tokenizer, settings: Mapping[str, Any]) -> None:
        stored = settings["special_tokens"]
        special = SpecialTokens(
            **stored | {end: tuple(stored[end]) for end in ("prefix", "suffix")}
        )
        for token in (*special.prefix, *special.suffix, special.pad_id, special.mask_id):
            require_number("A special token", token, 0, vocabulary.get_vocab_size() - 1, whole=True)
        for name in ("space_first", "joins_punctuation"):
            require(isinstance(settings[name], bool), f"{name} must be true or false.")
        cleaning = Cleaning(**settings["cleaning"])
        super().__init__(special, settings["max_tokens"], cleaning, settings["space_first"])
        self.joins_punctuation: bool = settings["joins_punctuation"]
        self.vocabulary = vocabulary
        vocabulary.no_padding()
        vocabulary.no_truncation()

    def encode(self, texts: list[str]) -> list[list[int]]:
        # The batch methods start threads, which ignore OMP_NUM_THREADS and are lost in a fork.
        return [self.vocabulary.encode(text, add_special_tokens=False).ids for text in texts]

    def spell(self, rows: Iterable[Sequence[int]]) -> list[str]:
        texts = [self.vocabulary.decode(row, skip_special_tokens=True) for row in rows]
        for spaced in _JOINED if self.joins_punctuation else ():
            texts = [text.replace(spaced, spaced.strip()) for text in texts]
        return texts


class Graph:
    """One ONNX file, held in memory. It runs in the thread that calls it, and several may do so.

    Args:
        name: That of its file.
        folder: The model folder that it was read from, if any, for messages.
    """

    def __init__(self, content: bytes, name: str, folder: Path | None = None) -> None:
        self.content, self.name, self.folder = content, name, folder
        with self._reporting_errors():
            self._session = onnxruntime.InferenceSession(
                content,
                _options(),
                ["CPUExecutionProvider"],
                enable_fallback=False,
                # On a CPU that fused operator takes three times as long as its two parts.
                disabled_optimizers=["SkipLayerNormFusion"],
            )
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    @classmethod
    def read(cls, path: Path) -> "Graph":
        return cls(path.read_bytes(), path.name, path.parent)

    def __call__(self, inputs: Arrays) -> Arrays:
        """Every output by its name. An input that the graph does not take is left out."""
        with self._reporting_errors():
            outputs = self._session.run(None, {name: inputs[name] for name in self._inputs})
        return dict(zip(self._outputs, outputs, strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.content, self.name, self.folder)

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors have no common base class
            cause = f"{self.name}: {first_line(error):.200}"
            if self.folder:
                raise damaged(self.folder, ValueError(cause)) from error
            raise OffspanError(
                f"onnxruntime cannot run {cause}\nUse the model without exporting it."
            ) from error


class OnnxBackend(CpuOnly, EncoderBackend):
    """An encoder with its heads as one graph, and a token head as another.

    Args:
        encoder: From `ids` and `mask` to `probabilities_N` for each task N, counted from 0. It
            may also give `thirds_N`, and the `states` that the token head reads.
        token_head: From `states` and the `WordArrays` to `word_logits_N`.
    """

    tokenizer: JsonTokenizer

    def __init__(
        self,
        tasks: tuple[Task, ...],
        tokenizer: JsonTokenizer,
        encoder: Graph,
        token_head: Graph | None,
        learns_from: Mapping[str, LearnsFrom],
        ngrams: Ngrams | None,
        ngram_weight: float,
        span_certainty: float,
        encoder_votes: int,
    ) -> None:
        self.tasks, self.tokenizer, self.encoder = tasks, tokenizer, encoder
        self.token_head, self.learns_from = token_head, learns_from
        self.ngrams, self.ngram_weight = ngrams, ngram_weight
        self.span_certainty, self.encoder_votes = span_certainty, encoder_votes

    @property
    def batch_limits(self) -> BatchLimits:
        return _LIMITS

    def run(self, batches: Iterable[EncoderInput]) -> list[EncoderOutput]:
        inputs = list(batches)
        if len(inputs) == 1 or (threads := thread_count()) == 1:
            return list(map(self._run_batch, inputs))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(self._run_batch, inputs))

    def write(self, folder: Path) -> dict[str, Any]:
        for graph in filter(None, (self.encoder, self.token_head)):
            (folder / graph.name).write_bytes(graph.content)
        self.write_ngrams(folder)
        (folder / _TOKENIZER_FILE).write_text(self.tokenizer.vocabulary.to_str(), encoding="utf-8")
        return {
            "backend": "onnx",
            **tokenizer_settings(self.tokenizer, self.tokenizer.joins_punctuation),
            "token_head": dict(self.learns_from),
            "ngram_weight": self.ngram_weight,
            "span_certainty": self.span_certainty,
            "encoder_votes": self.encoder_votes,
        }

    def content(self) -> Iterator[object]:
        yield from super().content()
        yield [self.tokenizer.vocabulary.get_vocab(), self.tokenizer.joins_punctuation]
        yield from (graph.content for graph in (self.encoder, self.token_head) if graph)

    def _run_batch(self, batch: EncoderInput) -> EncoderOutput:
        tokens, words = batch
        outputs = self.encoder(tokens._asdict())
        if self.token_head and words:
            outputs = {**outputs, **self.token_head({**outputs, **words._asdict()})}
        return EncoderOutput(*(self._by_task(outputs, kind) for kind in EncoderOutput._fields))

    def _by_task(self, outputs: Arrays, kind: str) -> dict[str, Floats]:
        names = {task.name: output_name(kind, index) for index, task in enumerate(self.tasks)}
        return {t: outputs[name].astype(np.float64) for t, name in names.items() if name in outputs}


def load(saved: SavedModel) -> OnnxBackend:
    """The backend, ready to predict."""
    require_cpu(saved.device)
    folder, settings, ngrams = saved.folder, saved.settings, stored_ngrams(saved)
    try:
        vocabulary = Tokenizer.from_buffer((folder / _TOKENIZER_FILE).read_bytes())
    except ValueError as error:
        raise ValueError(f"{_TOKENIZER_FILE}: {first_line(error)}") from error
    with checking_settings(folder):
        tokenizer = JsonTokenizer(vocabulary, settings)
    backend = OnnxBackend(
        saved.tasks,
        tokenizer,
        Graph.read(folder / ENCODER_FILE),
        Graph.read(folder / TOKEN_HEAD_FILE) if settings["token_head"] else None,
        settings["token_head"],
        ngrams,
        settings["ngram_weight"],
        settings["span_certainty"],
        settings["encoder_votes"],
    )
    # Find files that do not belong together now, rather than at the first comment.
    found = backend.predict(list(backend.passages(["a"])), bool(backend.learns_from))
    shapes = {task: each.shape for task, each in found.probabilities.items()}
    wanted = {task.name: (1, len(task.labels)) for task in backend.tasks}
    if shapes != wanted or found.word_scores.keys() != backend.learns_from.keys():
        raise ValueError("its tasks do not fit its weights")
    return backend


def output_name(kind: str, task_index: int) -> str:
    """A graph's name for one task's part in a field of `EncoderOutput`."""
    return f"{kind}_{task_index}"


def tokenizer_settings(tokenizer: BaseTokenizer, joins_punctuation: bool) -> dict[str, Any]:
    """All that a `JsonTokenizer` needs beside its vocabulary, to read text as this one does."""
    return {
        "max_tokens": tokenizer.max_tokens,
        "cleaning": asdict(tokenizer.cleaning),
        "special_tokens": asdict(tokenizer.special),
        "space_first": tokenizer.space_first,
        "joins_punctuation": joins_punctuation,
    }


def _options() -> Any:
    options = onnxruntime.SessionOptions()
    # A session that has no threads of its own still works in a forked child.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
    options.log_severity_level = _FATAL_ERRORS_ONLY  # the others are raised as well
    # A graph may name other files that hold its weights. No file lies under this path.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    return options

"""A trained model, ready to label and explain comments."""

import os
import pickle
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from offspan.encoder.threads import follow_cpu_quota
from offspan.errors import (
    as_path,
    listing,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_one_of,
)
from offspan.explain.alone import Alone
from offspan.explain.methods import Methods, default_methods
from offspan.explain.protocols import Decoder, Explainer, Floats, Precision
from offspan.explain.storage import SavableBackend, digest, writing
from offspan.inference.folder import BASE_FOLDER, check_new_folder, open_model, save_folder
from offspan.inference.pipeline import Pipeline, SpanRequest, chosen_tasks, with_threshold
from offspan.inference.steering import Steering
from offspan.reading.term_files import TermSource
from offspan.schema import Result
from offspan.text.limits import Errors, Texts, in_order, text_chunks


class Predictor:
    """A classifier with its ways to extract spans. Make one with `offspan.load`.

    Each method takes one text, or any iterable of texts or `Comment`s, and keeps their order.
    A plain text's id is its place, counted from 0. Threads that share a predictor take turns.
    It can be pickled and copied, so other processes can use it too.

    Args:
        threshold: The probability at which to flag, for all tasks, in place of the stored ones.
        precision: As in `load`.
        steering: Its calibration, word lists and corrections.
    """

    def __init__(
        self,
        classifier: SavableBackend,
        methods: Methods | None = None,
        threshold: float | None = None,
        precision: Precision = "float32",
        steering: Steering | None = None,
    ) -> None:
        require_one_of("precision", precision, get_args(Precision))
        self.classifier = classifier
        self.methods = methods or default_methods()
        self.tasks = with_threshold(classifier.tasks, threshold)
        self.precision = precision
        self.steering = steering or Steering()
        self.folder: Path | None = None  # Where it was loaded from.
        # One for each process, since a fork may copy a lock that another thread holds.
        self._locks: dict[int, Lock] = {}
        self._alone: dict[Alone, Alone] = {}  # These remember their answers from call to call.
        with self.turn():
            pass  # A backend refuses a precision that it lacks.

    @property
    def fingerprint(self) -> str:
        """16 hexadecimal digits that depend on the weights, settings, lists and corrections."""
        settings = [list(map(asdict, self.tasks)), self.methods.to_dict(), self.steering.digest]
        return digest([self._classifier_digest, *settings])[:16]

    @cached_property
    def _classifier_digest(self) -> str:
        with self.turn():
            return digest(self.classifier.content())

    def has_trained_on(self, texts: Texts) -> NDArray[np.bool_]:
        """For each text, whether the model has it on record as a training text or a correction.

        Example:
            >>> new = comments[~model.has_trained_on(comments["text"])]
        """
        every = (text for chunk in text_chunks(texts, "raise") for text in chunk.texts)
        return self.steering.training_texts.holds(every)

    def predict_proba(self, texts: Texts) -> dict[str, Floats]:
        """Score comments, without making a result for each.

        Returns:
            For each task, a (texts, labels) array of probabilities, in the order of its `labels`.

        Example:
            >>> model.predict_proba(["poda loosu", "semma padam"])["offensive"].shape
            (2, 2)
        """
        parts = {task.name: [np.empty((0, len(task.labels)))] for task in self.tasks}
        pipeline = self._pipeline(None, None, None)
        for chunk in text_chunks(texts, "raise"):
            for task, rows in pipeline.probabilities(chunk.texts).items():
                parts[task].append(rows)
        return {task: np.concatenate(arrays) for task, arrays in parts.items()}

    def label(
        self,
        texts: Texts,
        threshold: float | None = None,
        errors: Errors = "raise",
        *,
        always_flag: TermSource | None = None,
        never_flag: TermSource | None = None,
    ) -> list[Result]:
        """Label comments.

        Args:
            threshold: The probability at which to flag, for this call.
            errors: With `return`, a text that cannot be read gives a result with an `error`.
            always_flag: As in `load`, for this call. So is `never_flag`.

        Returns:
            One result for each comment, with each task's label and its labels' probabilities.

        Example:
            >>> model.label(["poda loosu"])[0].labels
            {'offensive': 'OFF'}
        """
        return list(
            self.iter_label(
                texts, threshold, errors, always_flag=always_flag, never_flag=never_flag
            )
        )

    def explain(
        self,
        texts: Texts,
        method: str | Explainer | None = None,
        all_spans: bool = False,
        words: bool = False,
        threshold: float | None = None,
        decoder: str | Decoder | None = None,
        recall_weight: float | None = None,
        fast: bool = False,
        errors: Errors = "raise",
        task: str | Collection[str] | None = None,
        *,
        always_flag: TermSource | None = None,
        never_flag: TermSource | None = None,
    ) -> list[Result]:
        """Label comments and mark their abusive words.

        Args:
            method: `token`, `alone`, `ig`, `lime`, `occlusion`, or your own explainer or its
                class path. The default is the model's own.
            all_spans: Give spans also for a task that is predicted clean.
            words: Also give every word's scores.
            decoder: In place of the method's: `threshold`, `phrase`, `expected_f1`, or your own
                decoder or its class path.
            recall_weight: Below 1 for tighter spans, and above 1 for wider ones.
            fast: Use the fast setting of `ig` or `lime`, where the model stores the paper's.
            task: Find spans only for this task, or for these. The labels still cover all tasks.

        Returns:
            One result for each comment, as from `label`, with `spans` whose offsets point into the
            text as given. The other arguments are those of `label` too.

        Example:
            >>> model.explain(["poda loosu"])[0].masked()
            'poda *****'
        """
        options = (method, all_spans, words, threshold, decoder, recall_weight, fast, errors, task)
        return list(
            self.iter_explain(texts, *options, always_flag=always_flag, never_flag=never_flag)
        )

    def iter_label(
        self,
        texts: Texts,
        threshold: float | None = None,
        errors: Errors = "raise",
        *,
        always_flag: TermSource | None = None,
        never_flag: TermSource | None = None,
    ) -> Iterator[Result]:
        """`label`, yielding results as they are ready."""
        pipeline = self._pipeline(threshold, always_flag, never_flag)
        return in_order(text_chunks(texts, errors), pipeline.label)

    def iter_explain(
        self,
        texts: Texts,
        method: str | Explainer | None = None,
        all_spans: bool = False,
        words: bool = False,
        threshold: float | None = None,
        decoder: str | Decoder | None = None,
        recall_weight: float | None = None,
        fast: bool = False,
        errors: Errors = "raise",
        task: str | Collection[str] | None = None,
        *,
        always_flag: TermSource | None = None,
        never_flag: TermSource | None = None,
    ) -> Iterator[Result]:
        """`explain`, yielding results as they are ready."""
        chosen = self.methods.choose(method, decoder)
        pipeline = self._pipeline(threshold, always_flag, never_flag)
        wanted = chosen_tasks(pipeline.tasks, task, "explain", "--clean_labels")
        chosen.check(self.classifier)
        if isinstance(alone := chosen.explainer, Alone):
            chosen = replace(chosen, explainer=self._alone.setdefault(alone, replace(alone)))
        if recall_weight is not None:
            chosen = chosen.with_recall_weight(recall_weight, wanted)
        if fast:
            chosen = chosen.faster()
        request = SpanRequest(chosen, wanted, all_spans, words)
        return in_order(text_chunks(texts, errors), partial(pipeline.explain, request))

    def explain_table(self, table: Any, text_column: str = "text", **options: Any) -> Any:
        """Explain the comments of an Arrow table or record batch.

        Args:
            text_column: A column's name, or a dotted path into a struct column.
            options: Those of `explain`, except `words` and `errors`.

        Returns:
            The same rows, with `predicted_TASK`, `score_TASK`, `decided_by_TASK`, `found_spans`,
            `unknown_script` and `error` added. Where a text cannot be read, only `error` is set.
        """
        from offspan.inference.arrow import explain_table

        unsupported = options.keys() & {"words", "errors"}
        require(not unsupported, f"explain_table does not take {listing(sorted(unsupported))}.")
        return explain_table(self.tasks, partial(self.iter_explain, **options), table, text_column)

    def table_schema(self, input_schema: Any) -> Any:
        """The Arrow schema that `explain_table` gives for a table with this one."""
        from offspan.inference.arrow import table_schema

        return table_schema(self.tasks, input_schema)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model, with all its settings and lists, to a new folder that `load` opens."""
        with writing(path := as_path(folder)), self.turn():
            check_new_folder(path)
            save_folder(path.resolve(), self.classifier, self.methods, self.tasks, self.steering)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until no other thread uses the classifier, and use it in the chosen precision."""
        # Neither a tokenizer nor an outside explainer promises to be safe across threads.
        with self._locks.setdefault(os.getpid(), Lock()), self.classifier.running(self.precision):
            yield

    def _pipeline(
        self, threshold: float | None, always_flag: TermSource | None, never_flag: TermSource | None
    ) -> Pipeline:
        tasks = with_threshold(self.tasks, threshold)
        steering = self.steering.with_terms(tasks, always_flag, never_flag)
        return Pipeline(self.classifier, self.turn, tasks, steering)

    def __getstate__(self) -> dict[str, Any]:
        # As bytes, or `multiprocessing` would move each tensor into scarce shared memory.
        with self.turn():
            return vars(self) | {
                "classifier": pickle.dumps(self.classifier),
                "_locks": {},
                "_alone": {},
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, classifier=pickle.loads(state["classifier"]))


@naming_missing_libraries()
@reporting_file_errors()
def load(
    folder: str | os.PathLike[str] = BASE_FOLDER,
    device: object = None,
    threshold: float | None = None,
    allow: str | Collection[str] = (),
    clean_labels: str | Collection[str] | None = None,
    precision: Precision = "float32",
    sigmoid: bool = False,
    *,
    always_flag: TermSource | None = None,
    never_flag: TermSource | None = None,
) -> Predictor:
    """Open `base`, a run's `model/` folder or a Hugging Face classifier. No code in it is run.

    Args:
        folder: `base` or a folder, which need no network. Or a model's `owner/name` on the Hub.
        device: Where to run. The default is a CUDA GPU if there is one, else the CPU.
        threshold: The probability at which to flag, for all tasks, in place of the stored ones.
        allow: The outside classes or packages that the model's own parts may be imported from.
        clean_labels: Which labels of a Hugging Face classifier mean a clean comment.
        precision: `bfloat16` is faster where the hardware has it, and moves probabilities a little.
            `auto` takes it only there. Integrated Gradients stays in float32.
        sigmoid: Read each output of a Hugging Face classifier as a yes-or-no task of its own.
        always_flag: Terms that flag a comment, beside the stored ones: a file, a list of words and
            phrases, or such a list under each task's name.
        never_flag: Terms that are hidden from the model, beside the stored ones: a file or a list.

    Returns:
        The model, ready to `label` and `explain`.

    Example:
        >>> model = offspan.load("runs/mine/model", never_flag=["Scunthorpe"])
    """
    follow_cpu_quota()
    opened = open_model(folder, device, allow, clean_labels, sigmoid)
    model = Predictor(opened.classifier, opened.methods, threshold, precision, opened.steering)
    model.folder = opened.folder
    model.steering = model.steering.with_terms(model.tasks, always_flag, never_flag)
    return model

"""Which settings a command on a trained run would ignore. They are refused."""

import inspect
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from offspan.errors import OffspanError
from offspan.training.settings import Settings, is_incidental


def _under(group: str, names: str) -> list[str]:
    return [f"{group}.{name}" for name in names.split()]


_FOR_TRAINING = {
    "seed_everything",
    "spans.interval",
    "wandb.artifact",
    *_under("checkpoints", "monitor minutes steps settle"),
    *_under("data", "epoch_rows min_epoch_rows balance train_on_spans train_on_dev copies"),
    *_under("data", "mask_probability lexicon_file lexicon_ratio drop_real_offensive"),
    *_under("data", "fold only_words disguised_share"),
    *_under("trainer", "max_epochs min_epochs max_steps min_steps max_time limit_train_batches"),
    *_under("trainer", "val_check_interval check_val_every_n_epoch num_sanity_val_steps"),
    *_under("trainer", "accumulate_grad_batches gradient_clip_val gradient_clip_algorithm"),
    *_under("trainer", "enable_checkpointing enable_model_summary log_every_n_steps"),
    *_under("trainer", "sync_batchnorm reload_dataloaders_every_n_epochs model_registry"),
}
# Every other setting of our models is fixed by training.
_OF_A_TRAINED_MODEL = _under("model", "max_tokens ngram_weight encoder_votes loss_weights")
# A checkpoint outside a run folder has no config, so the user must describe its model.
_DESCRIBE_A_CHECKPOINT = {
    *_under("model", "encoder pooler token_head"),
    *_under("data", "train_on_spans fold only_words"),
}
_FOR_SOME_COMMANDS = {
    "trainer.limit_val_batches": ["validate"],
    "trainer.limit_test_batches": ["test"],
    "trainer.limit_predict_batches": ["predict"],
    "spans.val_count": ["validate"],
    "spans.test_count": ["test"],
    "model.loss_weights": ["validate", "test"],
    "wandb.comments": ["validate", "test"],
}
_SCORED_FILES = {
    "data.val_file": ["validate"],
    "data.val_span_file": ["validate"],
    "data.test_file": ["test", "predict"],
    "data.test_span_file": ["test"],
}


@dataclass(frozen=True)
class EvaluationFlags:
    """The settings of a `validate`, `test` or `predict` that is about to run.

    Attributes:
        saved: The settings of the run, or `None` for a checkpoint outside a run folder.
        methods: The explainers that it will run.
    """

    command: str
    settings: Settings
    saved: Settings | None
    methods: Sequence[str]

    def refuse_ignored(self, passed: Iterable[str]) -> None:
        """Raise for the first of these settings that would have no effect."""
        for name in passed:
            if reason := self._why_ignored(name):
                raise OffspanError(f"--{name} would have no effect on `{self.command}`. {reason}")

    def _why_ignored(self, name: str) -> str | None:
        if self.saved is None and name in _DESCRIBE_A_CHECKPOINT:
            return None
        if self._is_for_training(name):
            fix = "Leave it out, or start a new fit with it."
            if name in ("model.threshold", "model.false_alarm_rate"):
                fix += " `offspan label` and `offspan explain` take a --threshold."
            return f"It is used only in training. {fix}"
        commands = _FOR_SOME_COMMANDS.get(name)
        # All of a run's files are read, so the new path of one that has moved is always needed.
        if self.saved is not None and not self.saved.get(name):
            commands = commands or _SCORED_FILES.get(name)
        if commands and self.command not in commands:
            return f"It is for {' and '.join(f'`{each}`' for each in commands)}."
        if name == "trainer.precision" and "mixed" in str(self.settings[name]):
            return "Scores are always computed in full precision. Leave it out."
        return self._why_not_explained(name) if name.startswith("spans.") else None

    def _is_for_training(self, name: str) -> bool:
        if name == "model.encoder":
            return not self._is_encoder_moved()
        if name.startswith("model.") and name not in _OF_A_TRAINED_MODEL:
            return name not in _own_arguments(str(self.settings["model.class_path"]))
        # A setting that the run lacks has come with another class of data.
        return name in _FOR_TRAINING and (self.saved is None or name in self.saved)

    def _is_encoder_moved(self) -> bool:
        """The weights come from the checkpoint, so only a new place of the same encoder helps."""
        old, new = (Path(str((s or {}).get("model.encoder"))) for s in (self.saved, self.settings))
        return new.is_dir() and (not old.is_dir() or old.samefile(new))

    def _why_not_explained(self, name: str) -> str | None:
        part, *rest = name.split(".")[1:]
        if part.endswith("_count"):
            return None
        if not self.methods:
            return "It explains no comments here. Leave the flag out."
        decoder = self.settings.get("spans.decoder.name")
        by_phrase = [method in ("token", "alone") for method in self.methods]
        if part == "phrase":
            used = decoder == "phrase" if decoder else any(by_phrase)
        elif part == "decoder" and decoder:
            used = rest[0] in ("name", "settings")
        elif part == "decoder":
            used = rest[0] == "name" or (rest[0] != "settings" and not all(by_phrase))
        elif part == "explainers":
            used = not rest or rest[0] in self.methods
        else:
            used = part == "methods" or part in self.methods
        if used:
            return None
        return (
            f"It explains with {', '.join(self.methods)}, where that setting is not used. "
            "Check --spans.methods and --spans.decoder.name."
        )


def needing_more_steps(passed: Collection[str]) -> list[str]:
    """Those of the settings that a resume can use only if the run has steps left."""
    during_steps = ("trainer.", "checkpoints.", "spans.interval", "spans.val_count")
    return [
        name
        for name in passed
        if name.startswith(during_steps) and not is_incidental(name) and name != "trainer.callbacks"
    ]


def _own_arguments(class_path: str) -> set[str]:
    """The settings that a researcher's subclass adds. Only its author knows what they affect."""
    arguments: dict[bool, set[str]] = {True: set(), False: set()}
    for kind in resolve_name(class_path).__mro__:
        if "__init__" in vars(kind):
            names = inspect.signature(kind.__init__).parameters
            arguments[kind.__module__.startswith("offspan.")].update(f"model.{n}" for n in names)
    return arguments[False] - arguments[True]

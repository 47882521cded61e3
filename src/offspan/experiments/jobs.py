"""One seed of one experiment: its folder, and the commands that are left to run there."""

from dataclasses import dataclass
from pathlib import Path

from offspan.experiments.planning import Experiment
from offspan.experiments.runs import Run
from offspan.runs.folder import CONFIG_FILE, RunFolder
from offspan.runs.settings import differences


@dataclass(frozen=True)
class Job:
    """A fit and its tests. Its state is whatever its folder holds."""

    experiment: Experiment
    seed: int
    output: Path

    @property
    def name(self) -> str:
        return f"{self.experiment.name}-seed{self.seed}"

    @property
    def folder(self) -> Path:
        return self.output / self.name

    def run(self, language: str | None = None) -> Run:
        """The run so far, or its test on one of the cell's other languages."""
        return Run.read(self._folder_of(language))

    def conflict(self) -> str | None:
        """How the run in the folder differs from this one, if it does."""
        run = self.run()
        if run.settings is None:
            return f"scores, but no {CONFIG_FILE}" if run.metrics else None
        saved = {**run.settings, "seed_everything": run.seed}
        wanted = {**self.experiment.settings, "seed_everything": self.seed}
        for name in differences(saved, wanted):
            return f"{name} {saved.get(name, 'null')}, not {wanted.get(name, 'null')}"
        return None

    def commands(self) -> list[list[str]]:
        """The arguments of each `offspan` command that is left, in order."""
        cell = self.experiment.cell
        files = RunFolder(self.folder)
        fitted = files.is_finished() and files.config.is_file()
        place = ["--seed_everything", str(self.seed), "--run_dir", str(self.folder)]
        fit = ["fit", *self.experiment.arguments, *place, "--ckpt_path", "last"]
        test = ["test", "--config", str(files.config)]
        commands = [] if fitted else [fit]
        if not (fitted and self._is_tested()):
            # The methods are set only for the test, since LIME would slow every validation.
            methods = ["--spans.methods", f"[{', '.join(cell.methods)}]"] if cell.methods else []
            commands.append([*test, *methods] if self._explains() else test)
        for language in cell.also_on:
            if not (fitted and "test/micro_f1" in self.run(language).metrics):
                other = ["--data.language", language, "--run_dir", str(self._folder_of(language))]
                commands.append([*test, *other, "--spans.test_count", "0"])
        return commands

    def _folder_of(self, language: str | None) -> Path:
        # These scores lie inside the run, so that they are deleted together with its model.
        is_other = language in self.experiment.cell.also_on
        return self.folder / str(language) if is_other else self.folder

    def _explains(self) -> bool:
        return self.experiment.settings.get("spans.test_count") != 0

    def _is_tested(self) -> bool:
        keys = [f"test/comments/{method}" for method in self.experiment.methods if self._explains()]
        return {"test/micro_f1", *keys} <= self.run().metrics.keys()

"""Running a paper's grid of configs over seeds, and writing its tables: `offspan.reproduce`."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from filelock import FileLock, Timeout

from offspan.errors import (
    OffspanError,
    as_names,
    as_path,
    listing,
    naming_missing_libraries,
    reporting_file_errors,
    require,
    require_number,
    require_one_of,
)
from offspan.experiments.grids import GRIDS, Cell, Job, experiments_of
from offspan.experiments.paper_tables import write_report
from offspan.output.comparisons import Comparison
from offspan.output.run_folder import RunFolder
from offspan.output.terminal import messages
from offspan.training.api import PathLike, run_in_child
from offspan.training.configs import as_flags, find_config
from offspan.training.runs import RunStoppedError

SEEDS = 5
SET_FOR_EACH_RUN = {
    "--seed_everything": "Pass --seeds N for the seeds 1 to N.",
    "--run_dir": "Pass --output DIR for the folder that holds the runs.",
    "--ckpt_path": "An interrupted run resumes by itself.",
}


@dataclass(frozen=True)
class Reproduction:
    """What `reproduce` did, or in a dry run what it would do.

    Attributes:
        output: The folder that holds the runs and the tables.
        commands: The commands that were left to run at the start, as a user would type them.
        tables: Each table that was written, under its file's name, such as `table5`.
        caveats: What a reader of the tables should know.
        failures: A line for each run that failed.
        run_count: How many runs were asked for.
    """

    output: Path
    commands: Sequence[str]
    tables: Mapping[str, Comparison] = field(default_factory=dict)
    caveats: Sequence[str] = ()
    failures: Sequence[str] = ()
    run_count: int = 0

    def require_success(self) -> None:
        """Raise an `OffspanError` that lists the runs which failed, if any did."""
        summary = (
            f"{len(self.failures)} of {self.run_count} runs failed. "
            "The same command tries them again."
        )
        require(not self.failures, "\n  ".join([summary, *self.failures]))


def reproduce(
    paper: str,
    *,
    config: PathLike | Sequence[PathLike] = (),
    settings: Mapping[str, object] | None = None,
    seeds: int = SEEDS,
    only: str | Sequence[str] = (),
    output: PathLike | None = None,
    dry_run: bool = False,
) -> Reproduction:
    """Fit and test a paper's configs and our recipes, and write the paper's tables.

    Finished runs are skipped, and interrupted ones resume. Each run is a process of its own.

    Args:
        paper: `spans` or `comma`.
        config: One or more overlays for every fit, such as `overlays/cpu`.
        settings: Values for every fit, such as `{"model.encoder": NAME}`.
        seeds: Run the seeds from 1 to this number.
        only: Run only the configs with these names, or patterns such as `xlmr_*`.
        output: The folder for the runs and the tables. By default `runs/reproduce-PAPER`.
        dry_run: Only find the commands that are left to run, and write nothing.

    Returns:
        The folder, the commands that were left to run, and the tables that were written.

    Raises:
        OffspanError: If an argument is wrong, or, after the tables are written, if a run failed.

    Example:
        >>> done = offspan.reproduce("comma", config="overlays/cpu", only="comma_best", seeds=1)
        >>> str(done.output), list(done.tables)
        ('runs/reproduce-comma', ['table4', 'table5'])
    """
    require(isinstance(settings, Mapping | None), "settings must be a dictionary.")
    given = config if isinstance(config, list | tuple) else [config]
    overlays = [str(as_path(each)) for each in given]
    done = run_grid(paper, overlays, as_flags(settings or {}), seeds, only, output, dry_run)
    done.require_success()
    return done


@naming_missing_libraries()
@reporting_file_errors()
def run_grid(
    paper: str,
    overlays: Sequence[str],
    flags: Sequence[str],
    seeds: int,
    only: str | Sequence[str],
    output: PathLike | None,
    dry_run: bool,
) -> Reproduction:
    """`reproduce`, with the settings as flags of `offspan fit`. It returns even if runs fail."""
    require_one_of("paper", paper, GRIDS)
    require_number("--seeds", seeds, least=1, whole=True)
    folder = Path("runs", f"reproduce-{paper}") if output is None else as_path(output)
    require(
        not folder.is_file() and not RunFolder(folder).config.exists(),
        f"{folder} is a file or a run. Pass a folder for all the runs as --output.",
    )
    for flag in (each.partition("=")[0] for each in flags):
        fix = SET_FOR_EACH_RUN.get(flag)
        require(fix is None, f"`offspan reproduce` sets {flag} for each run. {fix}")
    for name in overlays:
        find_config(name)  # This refuses an unknown one.
    overrides = [*(part for name in overlays for part in ("--config", name)), *flags]
    cells = _chosen_cells(GRIDS[paper], as_names("only", only) or ["*"])
    experiments = experiments_of(_cells_to_parse(GRIDS[paper], cells, folder), cells, overrides)
    # Seed by seed, so that a grid which is cut short still has every row.
    jobs = [Job(each, seed, folder) for seed in range(1, seeds + 1) for each in experiments]
    chosen = [job for job in jobs if job.experiment.chosen]
    _refuse_other_runs(chosen)
    if renamed := [e.name for e in experiments if e.chosen and e.name != e.cell.config]:
        messages().print(
            "The encoder is replaced, so the configs that differ only in it run once, as "
            f"{listing(renamed)}."
        )
    commands, failures = _run_jobs(chosen, dry_run)
    tables, caveats = ({}, []) if dry_run else write_report(paper, overrides, folder, jobs)
    return Reproduction(folder, commands, tables, caveats, failures, len(chosen))


def _chosen_cells(grid: Sequence[Cell], patterns: Sequence[str]) -> list[Cell]:
    for pattern in patterns:
        require(
            any(fnmatchcase(cell.config, pattern) for cell in grid),
            f"--only {pattern} matches no config of this grid. "
            f"Choose from {listing(cell.config for cell in grid)}.",
        )
    return [cell for cell in grid if any(fnmatchcase(cell.config, each) for each in patterns)]


def _cells_to_parse(grid: Sequence[Cell], chosen: Sequence[Cell], output: Path) -> list[Cell]:
    """The cells that are chosen or have runs, and those that differ from one only in the encoder.

    The others are left out, because parsing a config is slow.
    """
    names = {cell.name_without_encoder for cell in chosen}
    return [
        cell
        for cell in grid
        if cell.name_without_encoder in names
        or any(output.glob(f"*{cell.name_without_encoder}-seed*"))
    ]


def _refuse_other_runs(jobs: Sequence[Job]) -> None:
    """This is checked before anything runs, so that neither those runs nor their tables change."""
    for job in jobs:
        try:
            conflict = job.conflict()
        except (OffspanError, OSError):
            continue  # A damaged run fails when its turn comes.
        require(
            conflict is None,
            f"{job.folder} holds a run with {conflict}. Pass the overlays and flags that made it, "
            "choose another --output, or delete that folder.",
        )


def _run_jobs(jobs: Sequence[Job], dry_run: bool) -> tuple[list[str], list[str]]:
    """Finish each job in turn. Return the commands that were left, and the failures."""
    commands, failures = [], []
    for number, job in enumerate(jobs, 1):
        try:
            left = list(map(_shown, job.commands()))
            commands += left
            state = "finished" if not left else "resume" if job.folder.exists() else "start"
            messages().print(f"[{number}/{len(jobs)}] {job.name}: {state}", style="bold")
            if left and not dry_run:
                _finish(job)
        except (RunStoppedError, KeyboardInterrupt):
            messages().print("Stopped. The same `offspan reproduce` goes on from here.")
            raise
        except (OffspanError, OSError) as error:
            failures.append(f"{job.name}: {error}")
            messages().print(f"{job.name} failed. {error}", style="yellow")
    return commands, failures


def _finish(job: Job) -> None:
    """Run what is left of a job. A process for each command frees its memory, and may crash."""
    job.output.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(job.output / f".{job.name}.lock", blocking=False):
            # Hours may have passed since the plan was checked.
            if conflict := job.conflict():
                raise OffspanError(f"Its folder now holds a run with {conflict}.")
            for arguments in job.commands():
                messages().print(_shown(arguments), style="dim")
                run_in_child(arguments)
    except Timeout as error:
        raise OffspanError("Another `offspan reproduce` is running it.") from error


def _shown(arguments: Sequence[str]) -> str:
    return shlex.join(["offspan", *arguments])

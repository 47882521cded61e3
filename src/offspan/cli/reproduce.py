"""`offspan reproduce`: run a paper's grid over seeds, and write its tables."""

from collections.abc import Sequence

from offspan.cli.reproducing import running
from offspan.cli.reproducing.experiments import experiments_of
from offspan.cli.reproducing.grids import GRIDS, Cell
from offspan.cli.reproducing.jobs import Job
from offspan.cli.reproducing.options import Options, parse_options
from offspan.cli.reproducing.reporting import write_report
from offspan.errors import OffspanError, listing, require
from offspan.output.terminal import messages


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = parse_options(arguments)
    experiments = experiments_of(_cells_in_play(options), options.chosen, options.overrides)
    # Seed by seed, so that a grid which is cut short has every row.
    seeds = range(1, options.seeds + 1)
    jobs = [Job(experiment, seed, options.output) for seed in seeds for experiment in experiments]
    chosen = [job for job in jobs if job.experiment.chosen]
    _refuse_other_runs(chosen)
    if renamed := [e.name for e in experiments if e.chosen and e.name != e.cell.config]:
        messages().print(
            f"The encoder is replaced, so the configs that differ only in it run once, as "
            f"{listing(renamed)}."
        )
    failures = []
    for number, job in enumerate(chosen, 1):
        try:
            _advance(job, f"[{number}/{len(chosen)}] {job.name}", options.dry_run)
        except (OffspanError, OSError) as error:
            failures.append(f"  {job.name}: {error}")
            messages().print(f"{job.name} failed. {error}", style="yellow")
    if not options.dry_run:
        write_report(options, jobs)
    summary = f"{len(failures)} of {len(chosen)} runs failed. The same command tries them again."
    require(not failures, "\n".join([summary, *failures]))


def _cells_in_play(options: Options) -> list[Cell]:
    """Those that are chosen or have runs, and any that may be the same. Each is slow to parse."""
    grid = GRIDS[options.paper]
    names = {cell.name_without_encoder for cell in options.chosen}
    return [
        cell
        for cell in grid
        if cell.name_without_encoder in names
        or any(options.output.glob(f"*{cell.name_without_encoder}-seed*"))
    ]


def _refuse_other_runs(jobs: Sequence[Job]) -> None:
    """Before anything runs, so that neither those runs nor their tables change."""
    for job in jobs:
        try:
            conflict = job.conflict()
        except (OffspanError, OSError):
            continue  # a damaged run fails in its turn
        require(
            conflict is None,
            f"{job.folder} holds a run with {conflict}. Pass the overlays and flags that made it, "
            "choose another --output, or delete that folder.",
        )


def _advance(job: Job, heading: str, dry_run: bool) -> None:
    commands = job.commands()
    state = "finished" if not commands else "resume" if job.folder.exists() else "start"
    messages().print(f"{heading}: {state}", style="bold")
    if dry_run:
        for arguments in commands:
            print(running.shown(arguments))
    elif commands:
        running.finish(job)

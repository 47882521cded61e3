"""Writing a paper's tables and chart from the runs that have finished."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from offspan.errors import OffspanError, listing
from offspan.experiments.comma_tables import comma_tables
from offspan.experiments.jobs import Job
from offspan.experiments.span_tables import span_tables
from offspan.output.chart import write_chart
from offspan.output.comparisons import Comparison, as_markdown, write_comparisons_csv
from offspan.output.files import replacing_text, write_text
from offspan.output.tables import SAMPLE_NOTE

MAIN_TABLE, CHART = "table5", "chart.png"
"""In both papers, Table 5 holds the main results."""
_TABLES_OF = {"spans": span_tables, "comma": comma_tables}


def write_report(
    paper: str, overrides: Sequence[str], output: Path, jobs: Sequence[Job]
) -> tuple[Mapping[str, Comparison], list[str]]:
    """Write the tables of every finished job, chosen or not. Return them, and their caveats."""
    finished = [job for job in jobs if _is_finished(job)]
    report = _TABLES_OF[paper](finished)
    on_sample = any(job.experiment.settings.get("data.sample") for job in finished)
    caption = f"{SAMPLE_NOTE}." if on_sample else report.caveat
    caveats = list(filter(None, [caption, *_caveats(overrides, jobs, finished)]))
    notes = [*caveats, "± is the standard deviation over the seeds.", *report.notes]
    for name, table in report.tables.items():
        write_text(output / f"{name}.md", as_markdown([table], notes))
        with replacing_text(output / f"{name}.csv") as stream:
            write_comparisons_csv([table], stream)
    charted = replace(report.tables[MAIN_TABLE], measures=report.charted)
    write_chart(output / CHART, charted, report.bar_names, caption)
    return report.tables, caveats


def _is_finished(job: Job) -> bool:
    try:
        return not job.conflict() and not job.commands()
    except (OffspanError, OSError):
        return False


def _caveats(overrides: Sequence[str], jobs: Sequence[Job], finished: Sequence[Job]) -> list[str]:
    left_out = [
        job.name
        for job in jobs
        if job not in finished and (job.experiment.chosen or job.folder.exists())
    ]
    caveats = {
        "Our runs depart from the shipped configs by": shlex.join(overrides),
        "Left out, as failed, unfinished or made with other settings": listing(left_out),
    }
    return [f"{caveat}: {what}" for caveat, what in caveats.items() if what]

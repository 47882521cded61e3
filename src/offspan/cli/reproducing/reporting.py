"""Writing a paper's tables and chart from the runs that have finished."""

import shlex
from collections.abc import Sequence

from offspan.cli.comparing.runs import SAMPLE_NOTE
from offspan.cli.reproducing.comma_tables import comma_report
from offspan.cli.reproducing.jobs import Job
from offspan.cli.reproducing.options import Options
from offspan.cli.reproducing.span_tables import span_report
from offspan.errors import OffspanError, listing
from offspan.output.chart import write_chart
from offspan.output.comparisons import as_markdown, print_comparisons, write_comparisons_csv
from offspan.output.files import replacing_text, write_text
from offspan.output.terminal import messages

_REPORTS = {"spans": span_report, "comma": comma_report}
_CHART = "chart.png"


def write_report(options: Options, jobs: Sequence[Job]) -> None:
    """Write the tables, and print Table 5. They take every finished job, chosen or not."""
    finished = [job for job in jobs if _is_finished(job)]
    report = _REPORTS[options.paper](finished)
    on_sample = any(job.experiment.settings.get("data.sample") for job in finished)
    caption = f"{SAMPLE_NOTE}." if on_sample else report.caveat
    caveats = list(filter(None, [caption, *_caveats(options, jobs, finished)]))
    notes = [*caveats, "± is the standard deviation over the seeds.", *report.notes]
    for name, table in report.tables.items():
        write_text(options.output / f"{name}.md", as_markdown([table], notes))
        with replacing_text(options.output / f"{name}.csv") as stream:
            write_comparisons_csv([table], stream)
    write_chart(options.output / _CHART, report.tables["table5"], report.bar_names, caption)
    print_comparisons([report.tables["table5"]])
    files = [f"{name}.{end}" for name in report.tables for end in ("md", "csv")]
    for line in (*caveats, f"In {options.output}: {', '.join(files)}, {_CHART}"):
        messages().print(line)


def _is_finished(job: Job) -> bool:
    try:
        return not job.conflict() and not job.commands()
    except (OffspanError, OSError):
        return False


def _caveats(options: Options, jobs: Sequence[Job], finished: Sequence[Job]) -> list[str]:
    left_out = [
        job.name
        for job in jobs
        if job not in finished and (job.experiment.chosen or job.folder.exists())
    ]
    caveats = {
        "Our runs depart from the shipped configs by": shlex.join(options.overrides),
        "Left out, as failed, unfinished or made with other settings": listing(left_out),
    }
    return [f"{caveat}: {what}" for caveat, what in caveats.items() if what]

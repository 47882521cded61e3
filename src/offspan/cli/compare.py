"""`offspan compare`: tabulate run folders, with the mean and the spread over seeds."""

import argparse
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from offspan.cli.comparing.groups import MEASURES, STAGES, Group, group_runs, notes_on
from offspan.cli.comparing.runs import read_runs
from offspan.errors import listing, require
from offspan.output.comparisons import (
    Comparison,
    Row,
    Score,
    as_markdown,
    print_comparisons,
    write_comparisons_csv,
)
from offspan.output.files import replacing_text
from offspan.output.terminal import messages

_TITLES = {"labels": "Comment labels", "spans": "Spans"}
_LABELS = ("Run", "Method", "Runs", "Comments")


def main(arguments: list[str]) -> None:
    """Run the command."""
    options = _parser().parse_args(arguments)
    output: Path | None = options.output
    require(
        output is None or (output.suffix.lower() in (".md", ".csv") and not output.is_dir()),
        f"`offspan compare` cannot write {output}. Name a .md or .csv file, or pass --json.",
    )
    runs = read_runs(options.runs)
    groups = group_runs(runs)
    require(
        bool(groups),
        f"There are no scores in {listing(str(run.folder) for run in runs)}. "
        "A run has some after its first validation.",
    )
    tables, notes = list(_tables(groups)), notes_on(runs, groups)
    if options.json:
        print(json.dumps({"rows": list(map(asdict, groups)), "notes": notes}))
    elif output:
        with replacing_text(output) as stream:
            if output.suffix.lower() == ".md":
                stream.write(as_markdown(tables, notes))
            else:
                write_comparisons_csv(tables, stream)
    else:
        print_comparisons(tables)
    for note in notes:
        messages().print(note)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="offspan compare",
        description="Tabulate runs beside trivial baselines. Runs that differ only in their seed, "
        "logging or hardware are one row, with the mean and the standard deviation.",
    )
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object, not tables")
    form.add_argument("--output", type=Path, metavar="FILE", help="write a .md or .csv file")
    return parser


def _tables(groups: Sequence[Group]) -> Iterator[Comparison]:
    """Test and validation scores never share a table."""
    for stage, stage_name in STAGES.items():
        for kind, title in _TITLES.items():
            if rows := list(_rows([g for g in groups if (g.stage, g.kind) == (stage, kind)])):
                measures = list(MEASURES[kind].values())
                yield Comparison(f"{title}, {stage_name}", _LABELS, measures, rows)


def _rows(groups: Sequence[Group]) -> Iterator[Row]:
    """The groups that were scored on the same comments, and under them their baselines."""
    blocks: dict[object, list[Group]] = {}
    for group in groups:
        means = (round(s.mean, 5) for scores in group.baselines.values() for s in scores.values())
        blocks.setdefault((group.comments, *means), []).append(group)
    for block in blocks.values():
        for group in block:
            labels = {"Run": group.name, "Method": group.method, "Runs": len(group.runs)}
            yield _row(group, labels, group.scores)
        for name, scores in block[0].baselines.items():
            # A baseline has no seed, so a spread of 0 would say nothing.
            steady = {key: Score(score.mean, score.sd or None) for key, score in scores.items()}
            yield _row(block[0], {"Run": f"({name.replace('_', ' ')})"}, steady)


def _row(group: Group, labels: Mapping[str, str | int | None], scores: Mapping[str, Score]) -> Row:
    named = {MEASURES[group.kind][key]: score for key, score in scores.items()}
    return Row({**labels, "Comments": group.comments}, named)

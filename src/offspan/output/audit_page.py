"""An audit as a page, and its checks as lines for a terminal. Both show only what its JSON has."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from offspan.output.highlights import split_at_spans, visible
from offspan.output.html import template
from offspan.schema import Span
from offspan.scoring.intervals import ENOUGH_COMMENTS

_CHECKS = {
    "baseline": "Better than no model",
    "calibration": "Calibration",
    "disguises": "Disguises",
    "padding": "Friendly padding",
    "length": "False alarms by length",
    "terms": "Names and identity terms",
    "against": "Against the old model",
}
_OUTCOMES = {"pass": "Passed", "warn": "Warning", "unknown": "Unknown"}


def audit_page(report: Mapping[str, Any]) -> str:
    """The whole page. It has no script, and its plots are inline SVG."""
    old = f", against {report['old_model']}" if report["old_model"] else ""
    source = "" if report["source"] == "comments" else f" of {report['source']}"  # as from Python
    return template("audit.html.jinja").render(
        title="May I ship this model?",
        notes=[
            f"An audit of the model {report['model']}{old}, "
            f"on {_comments(report['comments'])}{source}."
        ],
        report=report,
        verdict=_verdict(report),
        check_names=_CHECKS,
        outcome_names=_OUTCOMES,
        pieces=_pieces,
        enough_comments=ENOUGH_COMMENTS,
    )


def print_checks(report: Mapping[str, Any]) -> None:
    """Print each task's checks, and the verdict."""
    for task, found in report["tasks"].items():
        print(visible(f"Task {task}, on {_comments(found['comments'])}"))
        for check in found["checks"]:
            outcome, name = _OUTCOMES[check["outcome"]], _CHECKS[check["name"]]
            print(visible(f"  {outcome:8} {name}. {check['finding']}"))
    print(_verdict(report))


def _outcomes(report: Mapping[str, Any]) -> Counter[str]:
    return Counter(
        check["outcome"] for task in report["tasks"].values() for check in task["checks"]
    )


def _verdict(report: Mapping[str, Any]) -> str:
    if report["training_rows"]:
        return "Audit on other comments: the model may have trained on these."
    counts = _outcomes(report)
    if warnings := counts["warn"]:
        return f"Look before you ship: warnings in {warnings} of {counts.total()} checks."
    if unknown := counts["unknown"]:
        return f"These comments cannot tell: no answer to {unknown} of {counts.total()} checks."
    if not any(task["quality"] for task in report["tasks"].values()):
        return "No warning, but most checks need labelled comments."
    return "No check found a reason to wait."


def _comments(count: int) -> str:
    return f"{count:,} comment{'s' * (count != 1)}"


def _pieces(example: Mapping[str, Any]) -> list[tuple[str, tuple[bool, ...]]]:
    return split_at_spans(example["text"], [Span(**mark) for mark in example["marks"]])

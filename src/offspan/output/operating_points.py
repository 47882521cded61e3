"""What `offspan tune` prints: each task's calibration and its table of operating points."""

from collections.abc import Mapping
from typing import Any

from offspan.output.highlights import visible
from offspan.output.terminal import print_table

_COLUMNS = {
    "precision": "Precision",
    "recall": "Recall",
    "false_alarm_rate": "False alarms",
    "flagged": "Flagged",
}


def print_tuning(report: Mapping[str, Any]) -> None:
    """Print a table for each task that was tuned, and the size of the lists."""
    for name, task in report["tasks"].items():
        points = {point["threshold"]: ("", point) for point in task["operating_points"]}
        points |= {task[key]["threshold"]: (key, task[key]) for key in ("before", "chosen")}
        if not report["target"]:
            points[task["threshold"]] = ("kept", task["chosen"])
        rows = [
            [f"{threshold:.4f}", *(_percent(point[key]) for key in _COLUMNS), mark]
            for threshold, (mark, point) in sorted(points.items())
        ]
        error = task["calibration_error"]
        print_table(
            f"Task {name}: {task['comments']:,} comments, of which {task['abusive']:,} are abusive",
            ["Threshold", *_COLUMNS.values(), ""],
            rows,
            f"In percent, with 95% intervals, where {100 * task['base_rate']:.3g}% of the traffic "
            f"is abusive.\nCalibration error: {error['before']:.3f} before, and "
            f"{error['after']:.3f} after in cross-validation.",
        )
    for name, count in report["always_flag"].items():
        print(f"Terms that always flag {visible(name)}: {count:,}")
    if report["never_flag"]:
        print(f"Terms that never flag: {report['never_flag']:,}")


def _percent(estimate: Mapping[str, float] | None) -> str:
    if estimate is None:
        return "-"
    value, low, high = (100 * estimate[key] for key in ("value", "low", "high"))
    digits = int(high < 10 or low > 95)  # so that the table fits in 80 columns
    return f"{value:.1f} ({low:.{digits}f}-{high:.{digits}f})"

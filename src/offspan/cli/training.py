"""`offspan fit`, `validate`, `test` and `predict`. LightningCLI parses their arguments."""

import shlex
import sys

from offspan.output.terminal import messages
from offspan.training.command import RunCLI, run_command
from offspan.training.runs import RunStoppedError


def main(command: str, arguments: list[str]) -> None:
    """Run the command."""
    try:
        finished = run_command(command, arguments)
    except RunStoppedError as stop:
        messages().print(str(stop))
        sys.exit(128 + stop.signal)
    if finished and command != "predict":
        _suggest_next_steps(command, finished)


def _suggest_next_steps(command: str, finished: RunCLI) -> None:
    run, data = finished.run, finished.datamodule
    mistakes = run.mistakes("test" if command == "test" else "val")
    files = [path for path in (run.model, run.metrics, run.page, mistakes) if path.exists()]
    steps = [run.command("test")] if command != "test" and run.last.exists() else []
    if run.model.exists():
        verb = "explain" if any(task.clean for task in data.tasks) else "label"
        text = "A comment" if data.report() else "semma mokka padam da loosu"
        steps.append(shlex.join(["offspan", verb, str(run.model), "--text", text]))
    messages().print(f"In {run.root}: {', '.join(path.name for path in files)}")
    if steps:
        messages().print("\n  ".join(["Next:", *steps]))

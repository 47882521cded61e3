"""Standing in for the people who work in Label Studio."""

import json
from pathlib import Path


def write_export(tasks, reviewed):
    """As Label Studio exports a project in which the first predictions were submitted."""
    exported = [
        {
            "id": number + 1,
            "annotations": [{"result": task["predictions"][0]["result"], "was_cancelled": False}]
            * (number < reviewed),
            "drafts": [],
            **task,
        }
        for number, task in enumerate(tasks)
    ]
    Path("export.json").write_text(json.dumps(exported))
    return Path("export.json")

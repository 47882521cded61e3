"""`offspan.fit`, as a script or a notebook calls it."""

import logging
import os
import random
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pyarrow
import pytest
import rich

import offspan
from offspan import Comment, OffspanError
from offspan.output.run_folder import RunFolder
from offspan.schema import Span
from offspan.training.api import data_settings
from tests.support.commands import TIME_LIMIT, contents
from tests.support.faults import at_step
from tests.support.toy import own_rows
from tests.support.warm_python import warm_python


def comments(count=120, seed=0):
    return [
        Comment(id_, text, {"abuse": label}, {"abuse": (Span(0, 3),) * (label == "insult")})
        for id_, text, label, _ in own_rows(count, seed=seed)[1:]
    ]


@pytest.fixture
def quickly(encoder):
    return {
        "model.encoder": encoder(),
        "model.ngram_weight": 0,
        "data.epoch_rows": 96,
        "data.batch_size": 16,
        "trainer.max_epochs": 1,
        "trainer.accelerator": "cpu",
        "trainer.precision": "32-true",
        "spans.methods": ("token",),
        "spans.val_count": 2,
        "spans.test_count": 2,
        "wandb.mode": "disabled",
    }


def process_state():
    return (
        dict(os.environ),
        [signal.getsignal(number) for number in signal.valid_signals()],
        list(warnings.filters),
        logging.getLogger("pytorch_lightning").level,
        rich.get_console().stderr,
        random.getstate(),
    )


def test_comments_in_memory_train_and_stay_with_the_run(quickly):
    settings = quickly | {"data.train_on_spans": True}
    run = offspan.fit("own_data", comments(), run_dir="first", settings=settings)
    assert run.model.tasks[0].labels == ("ok", "insult")
    assert "val/char_f1/token" in run.metrics

    moved = offspan.TrainingRun(run.folder.rename("moved"))
    assert moved.test().items() <= moved.metrics.items()
    assert moved.predict().name == "pred_test.jsonl"
    scores = moved.validate(comments(20, seed=1), run_dir="other")
    assert scores["val/count/abuse/ok"] + scores["val/count/abuse/insult"] == 20

    before = contents(moved.folder)
    with pytest.raises(OffspanError, match="data has changed"):
        offspan.fit("own_data", comments()[1:], run_dir="moved", resume=True)
    assert contents(moved.folder) == before
    longer = offspan.fit(
        "own_data", run_dir="moved", settings={"trainer.max_epochs": 2}, resume=True
    )
    assert longer.metrics["run/first_step"] == 6


def test_fits_leave_the_process_as_it_was_and_work_in_a_thread(quickly, monkeypatch):
    import wandb

    monkeypatch.setattr(sys, "argv", ["ipykernel_launcher.py", "-f", "kernel.json"])
    header, *rows = own_rows(120)
    records = [dict(zip(header, row, strict=True)) for row in rows]
    with ThreadPoolExecutor() as threads:
        first = threads.submit(offspan.fit, ["own_data"], records, settings=quickly).result()
    before = process_state()
    second = offspan.fit("own_data", records, settings=quickly | {"wandb.mode": "offline"})
    assert process_state() == before
    assert wandb.run is None
    assert second.folder != first.folder
    assert second.metrics["val/loss"] == first.metrics["val/loss"]


@pytest.mark.parametrize(
    ("name", "raised"), [("SIGINT", KeyboardInterrupt), ("SIGTERM", OffspanError)]
)
def test_a_signal_saves_and_raises(quickly, name, raised):
    with pytest.raises(raised, match="To resume"):
        offspan.fit("own_data", comments(), run_dir="run", settings=quickly | at_step(2, name))
    assert RunFolder(Path("run")).last.exists()


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_data_frame_is_read_as_its_file_would_be(library):
    from offspan.datamodules import OwnDataModule

    given, module = comments(), import_module(library)
    columns = {
        "text": [each.text for each in given],
        "label": [None, *(int(each.labels["abuse"] == "insult") for each in given[1:])],
        "spans": [[[s.start, s.end] for s in each.spans["abuse"]] for each in given],
    }
    table = module.table(columns) if library == "pyarrow" else module.DataFrame(columns)
    with data_settings(RunFolder(Path("run")), {"train": table}, {}) as settings:
        splits = OwnDataModule(**{k.removeprefix("data."): v for k, v in settings.items()}).splits
    assert splits.tasks[0].labels == ("0", "1")
    texts = {each.text for part in splits.labelled.values() for each in part}
    assert texts == {each.text for each in given}  # The first gets its label from its spans.
    marked = {each.text: each.spans["abuse"] for each in given}
    assert splits.training_spans
    assert all(each.spans["label"] == marked[each.text] for each in splits.training_spans)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"config": None}, "`config` must be"),
        ({"config": []}, "`config` is empty"),
        ({"config": "own_dat"}, "Did you mean own_data"),
        ({"train": 5}, "`train` must be"),
        ({"train": {"text": ["a"], "label": [1]}}, "`train` must be"),
        ({"train": ["a comment", "another"]}, "`train` must be"),
        ({"train": []}, "no rows"),
        ({"train": pyarrow.table([["a"], ["b"]], names=["text", "text"])}, "two columns"),
        ({"train": [Comment("1", "a")]}, "no Comment has a label"),
        ({"train": [Comment("1", "a", "ok")]}, "are dictionaries"),
        ({"train": [Comment("1", "a", spans={"x": (), "y": ()})]}, "data.span_task"),
        ({"train": [replace(c, labels={"abuse": "ok"}) for c in comments()]}, "^`train`.*only"),
        ({"train": "absent.csv"}, "absent.csv"),
        ({"run_dir": 5}, "`run_dir` must be"),
        ({"run_dir": None, "resume": True}, "pass the `run_dir`"),
        ({"settings": ["model.pooler"]}, "must be a dictionary"),
        ({"settings": {"help": True}}, "not the name of a setting"),
        ({"settings": {"model.poler": "mean"}}, "poler"),
        ({"settings": {"model.pooler": object()}}, "import path"),
        ({"settings": {"data.train_file": "a.csv"}}, "Leave one out"),
    ],
)
def test_a_wrong_argument_is_an_offspan_error_and_leaves_nothing(arguments, cause):
    with pytest.raises(OffspanError, match=cause):
        offspan.fit(**{"config": "own_data", "train": comments(), "run_dir": "a/b"} | arguments)
    assert list(Path().iterdir()) == []


def test_torch_is_not_imported_before_a_run_starts():
    check = (
        "import offspan, sys; offspan.fit, offspan.TrainingRun; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def program(settings):
    return (
        "import offspan\n"
        "from offspan.schema import Comment, Span\n"
        "print('started', file=open('starts', 'a'))\n"
        f"run = offspan.fit(CONFIGS, {comments()!r}, settings={settings!r})\n"
        "print(run.metrics['run/processes'], len(run.model.label('a')), file=open('ended', 'a'))\n"
    )


@pytest.mark.slow
def test_two_processes_do_not_start_the_script_again(quickly):
    text = program(quickly | {"model.encoder": str(quickly["model.encoder"])})
    Path("script.py").write_text(text.replace("CONFIGS", "['own_data', 'overlays/ddp']"))
    subprocess.run([warm_python(), "script.py"], check=True, timeout=TIME_LIMIT)
    assert (Path("starts").read_text(), Path("ended").read_text()) == ("started\n", "2 1\n")


@pytest.mark.slow
def test_a_notebook_fits_twice(quickly):
    from jupyter_client.manager import run_kernel

    cell = program(quickly | {"model.encoder": str(quickly["model.encoder"])})
    shown = []
    with run_kernel(startup_timeout=TIME_LIMIT) as kernel:
        for _ in range(2):
            reply = kernel.execute_interactive(
                cell.replace("CONFIGS", "'own_data'"), timeout=TIME_LIMIT, output_hook=shown.append
            )
            assert reply["content"]["status"] == "ok", reply["content"]
    assert Path("ended").read_text() == "1 1\n" * 2
    text = "".join(
        content.get("text") or content.get("data", {}).get("text/plain", "")
        for content in (message["content"] for message in shown)
    )
    assert text.count("validation loss") == 2
    assert "UserWarning" not in text, text

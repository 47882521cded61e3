"""The Spark and Ray examples, on the real engines with two local workers."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from importlib.util import find_spec

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import offspan
from tests.support.commands import finished
from tests.support.engines import WORKERS, noted
from tests.support.toy import own_rows

FILES, ROWS = 8, 15_000  # Both engines make several tasks for each worker of these.


def write_comments(folder):
    texts = [f"😀 {row[1]}" for row in own_rows(ROWS)[1:]]
    texts[:4] = [None, "", "தமிழ் zork", "a" * 100_001]
    folder.mkdir()
    for file in range(FILES):
        columns = {
            "id": range(file * ROWS, (file + 1) * ROWS),
            "text": texts,
            "seen": [datetime(2020, 1, 1, file)] * ROWS,
            "Error": [file] * ROWS,
            "post": [{"at": datetime(2020, 1, 1, file, tzinfo=UTC), "tags": ["a"]}] * ROWS,
        }
        pq.write_table(pa.table(columns), folder / f"{file}.parquet", row_group_size=ROWS // 2)


def run_job(*arguments):
    command = [sys.executable, "-c", "from tests.support.engines import main; main()", *arguments]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            finished(process)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.pid


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "package"), [("spark", "pyspark"), ("spark_connect", "pyspark"), ("ray", "ray")]
)
def test_a_job_loses_a_worker_and_still_matches_one_process(light, tmp_path, engine, package):
    if not (find_spec(package) or os.environ.get("OFFSPAN_REQUIRE_ENGINES")):
        pytest.skip(f"needs {package}")
    model, source, target, notes = (tmp_path / name for name in ("model", "in", "out", "notes"))
    shutil.copytree(light("spans_supervised") / "model", model)
    write_comments(source)
    notes.mkdir()
    expected = offspan.load(model).explain_table(pq.read_table(source)).sort_by("id")

    driver = run_job(engine, model, source, target, notes)

    found = pq.read_table(target).sort_by("id")
    assert found.column_names == expected.column_names
    assert found.cast(expected.schema).equals(expected)
    assert len(found) - found["error"].null_count == 2 * FILES
    assert set(found["predicted_offensive"].to_pylist()) == {"NOT", "OFF", None}

    loads, batches = noted(notes, "loaded"), noted(notes, "explaining")
    (killed,) = noted(notes, "killed")
    assert not model.exists()
    assert driver not in batches
    assert killed in batches
    assert WORKERS <= len(set(batches)) <= WORKERS + 1
    if engine == "ray":  # Spark's workers read their machine's copy again for each task.
        assert {loads.count(worker) for worker in batches} == {1}

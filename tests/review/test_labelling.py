import json
import time
from itertools import count, islice
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pytest

from offspan import OffspanError, Result
from offspan.output.results import ResultWriter
from offspan.reading.inputs import as_they_arrive
from offspan.review.labelling import label_rows
from offspan.schema import InputRow

WAIT = 60
MODEL = SimpleNamespace(tasks=[], fingerprint="0" * 16)


def predict(comments):
    return (Result(comment.id, comment.text, {}, {}) for comment in comments)


def written_so_far():
    (draft,) = Path().glob(".*.draft")
    return [json.loads(line)["id"] for line in draft.read_text().splitlines()]


def test_results_are_written_while_the_input_pauses():
    flushed, seen = Event(), []

    def rows():
        yield InputRow("first", "a")
        assert flushed.wait(WAIT)
        seen.extend(written_so_far())
        yield InputRow("second", "b")

    writer = ResultWriter(Path("out.jsonl"))
    label_rows(rows(), predict, MODEL, writer, on_progress=lambda done: flushed.set())
    assert seen == ["first"]


def test_a_slow_result_is_written_before_its_batch_ends():
    seen = []

    def slowly(comments):
        for result in predict(comments):
            seen.append(written_so_far())
            time.sleep(0.11)
            yield result

    label_rows([InputRow("0", "a"), InputRow("1", "b")], slowly, MODEL, ResultWriter(Path("out")))
    assert seen == [[], ["0"]]


def test_an_input_that_fails_midway_leaves_no_output():
    def rows():
        yield InputRow("0", "a")
        raise OffspanError("cut short")

    with pytest.raises(OffspanError, match="cut short"):
        label_rows(rows(), predict, MODEL, ResultWriter(Path("out.jsonl")))
    assert list(Path().iterdir()) == []


def test_batches_keep_the_order_and_the_reader_stays_close():
    numbers, taken = count(), []
    endless = (InputRow(str(number), "") for number in numbers)
    for batch in islice(as_they_arrive(endless, 10), 30):
        assert 0 < len(batch) <= 10
        taken += [int(row.id) for row in batch]
    assert taken == list(range(len(taken)))
    time.sleep(0.05)
    assert next(numbers) <= len(taken) + 20

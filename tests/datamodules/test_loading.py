import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.datamodules.batches import CommentBatches
from offspan.encoder.tensors import MISSING
from offspan.schema import OFFENSIVE, Comment

COMMENTS = [Comment(str(row), "padam " * row, {"offensive": "OFF"}) for row in range(9)]


@given(st.lists(st.integers(0, 8), min_size=1, unique=True), st.integers(1, 5))
def test_the_processes_share_a_batch_without_overlap(untrained, rows, processes):
    tokenizer = untrained().tokenizer
    parts = [
        CommentBatches(COMMENTS, [OFFENSIVE], tokenizer, None, rank, processes)[np.array(rows)]
        for rank in range(processes)
    ]
    assert sorted(row for p in parts for row in p.rows.tolist() if row != MISSING) == sorted(rows)
    assert sum(part.weight for part in parts) == pytest.approx(processes)
    for part in parts:
        assert part.tokens.ids.shape == (len(part.rows), max(0, part.rows.max()) + 2)
        assert (part.labels["offensive"] == MISSING).equal(part.rows == MISSING)

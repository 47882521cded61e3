"""Reading back what wandb wrote offline. The package itself has no reader in Python."""

import json
import struct
from collections import defaultdict

import wandb
from wandb.proto.wandb_internal_pb2 import Record

# A LevelDB log: blocks of chunks, each with a checksum, a length and a kind.
_FILE_HEADER, _BLOCK, _CHUNK_HEADER = 7, 32768, struct.Struct("<IHB")
_ENDS_A_RECORD = (1, 4)


def offline_runs(run_dir):
    """One `OfflineRun` for each command that ran in a run folder, oldest first."""
    wandb.teardown()  # its helper process may still be writing a finished run
    runs = [OfflineRun(path) for path in sorted(run_dir.glob("wandb/offline-run-*/*.wandb"))]
    # A folder's name gives only the second, and then a random ID.
    return sorted(runs, key=lambda each: each.run.start_time.ToNanoseconds())


class OfflineRun:
    def __init__(self, path):
        self.path = path
        self.records = list(_records(path.read_bytes()))
        self.run = self.of_kind("run")[-1]
        self.config = _values(self.run.config.update)
        self.history = [_values(record.item) for record in self.of_kind("history")]
        self.summary = _values(item for each in self.of_kind("summary") for item in each.update)

    def of_kind(self, kind):
        return [getattr(record, kind) for record in self.records if record.HasField(kind)]

    def steps(self):
        """For each key, the training steps at which it was logged."""
        steps = defaultdict(list)
        for row in self.history:
            for key in row:
                steps[key].append(row["trainer/global_step"])
        return steps

    def tables(self, key):
        """Each table that was logged under a key, as rows by column name."""
        paths = [row[f"{key}.path"] for row in self.history if f"{key}.path" in row]
        tables = [json.loads((self.path.parent / "files" / path).read_bytes()) for path in paths]
        return [[dict(zip(t["columns"], row, strict=True)) for row in t["data"]] for t in tables]


def _records(data):
    position, pending = _FILE_HEADER, b""
    while position + _CHUNK_HEADER.size <= len(data):
        if (left := -position % _BLOCK) and left < _CHUNK_HEADER.size:
            position += left
            continue
        _, length, kind = _CHUNK_HEADER.unpack_from(data, position)
        position += _CHUNK_HEADER.size + length
        pending += data[position - length : position]
        if kind in _ENDS_A_RECORD:
            yield Record.FromString(pending)
            pending = b""


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

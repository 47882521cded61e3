"""Explain the `text` column of Parquet files on Ray.

python examples/ray_job.py MODEL INPUT OUTPUT WORKERS
"""

import sys

import pyarrow as pa
import ray

import offspan


class Explain:
    """Ray makes one of these in each worker, so each fetches the model once."""

    def __init__(self, sent: ray.ObjectRef) -> None:
        self.model = ray.get(sent)

    def __call__(self, batch: pa.Table) -> pa.Table:
        return self.model.explain_table(batch)


folder, source, target, workers = sys.argv[1:]
# Ray's own blocks hold about a million comments, which is too much work to lose or to wait for.
comments = ray.data.read_parquet(source).repartition(target_num_rows_per_block=20_000)
explained = comments.map_batches(
    Explain,
    fn_constructor_args=[ray.put(offspan.load(folder, device="cpu"))],
    compute=ray.data.ActorPoolStrategy(size=int(workers)),
    batch_format="pyarrow",
    batch_size=None,
)
explained.write_parquet(target, mode=ray.data.SaveMode.ERROR, min_rows_per_file=500_000)

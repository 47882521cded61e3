"""Explain the `text` column of Parquet files on Spark 4, also through Spark Connect.

spark-submit examples/spark_job.py MODEL INPUT OUTPUT
"""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

import offspan

folder, source, target = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
model = offspan.load(folder, device="cpu")
name = f"offspan-{model.fingerprint}.pickle"


def explain(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Runs in a worker, once for each task."""
    from pyspark import SparkFiles  # A client of Spark Connect may not have it.

    return map(pickle.loads(Path(SparkFiles.get(name)).read_bytes()).explain_table, batches)


comments = spark.read.parquet(source)
columns = model.table_schema(comments.limit(0).toArrow().schema)
schema = from_arrow_schema(columns, prefer_timestamp_ntz=True)
with TemporaryDirectory() as outbox:
    Path(outbox, name).write_bytes(pickle.dumps(model))
    spark.addArtifact(str(Path(outbox, name)), file=True)  # Spark Connect has no broadcasts.
    comments.mapInArrow(explain, schema).write.parquet(target)

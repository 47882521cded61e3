"""Explain the `text` column of Parquet files on Spark 4.

spark-submit examples/spark_job.py MODEL INPUT OUTPUT
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

import offspan

folder, source, target = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
model = offspan.load(folder, device="cpu")
sent = spark.sparkContext.broadcast(model)  # Each worker fetches it once, and keeps it.

comments = spark.read.parquet(source)
columns = model.table_schema(comments.limit(0).toArrow().schema)
schema = from_arrow_schema(columns, prefer_timestamp_ntz=True)
explained = comments.mapInArrow(lambda batches: map(sent.value.explain_table, batches), schema)
explained.write.parquet(target)

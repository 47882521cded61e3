"""Spark and Ray with local workers that talk only over loopback, to run the examples on."""

import os
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

Job = Callable[[Path, Path, Path], None]
"""Runs an engine's example on a model, an input and an output."""

_EXAMPLES = Path(__file__).parents[1] / "examples"


@contextmanager
def local_spark(workers: int, connect: bool = False) -> Iterator[Job]:
    """A session with this many Python workers. It changes this process's environment."""
    os.environ.update(
        SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="127.0.0.1", PYSPARK_PYTHON=sys.executable
    )
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": f"local[{workers},4]",  # A task gets four attempts, as on a cluster.
        "spark.sql.files.minPartitionNum": 4 * workers,  # A large job has many tasks a worker.
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    if connect:
        settings |= {
            "spark.remote": settings.pop("spark.master"),
            "spark.connect.grpc.binding.address": "127.0.0.1",
        }
    with SparkSession.builder.config(map=settings).getOrCreate():
        yield partial(_run, "spark_job.py")


@contextmanager
def local_ray(workers: int) -> Iterator[Job]:
    """A node with one more CPU, to read and write. It changes this process's environment."""
    with TemporaryDirectory() as home:
        # Without this file Ray asks the clouds' metadata servers where it runs, even if it reports
        # no usage. Without clusters it stays on loopback, and looks for no route to the internet.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(
            HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
        )
        import ray  # It reads those variables now.

        with ray.init(
            "local",
            num_cpus=workers + 1,
            resources={"TPU": 0},  # Ray would ask Google's metadata server about one.
            object_store_memory=2**29,
            include_dashboard=False,
            _temp_dir=home,
        ):
            yield lambda *paths: _run("ray_job.py", *paths, workers)


ENGINES: dict[str, Callable[[int], AbstractContextManager[Job]]] = {
    "spark": local_spark,
    "spark_connect": partial(local_spark, connect=True),
    "ray": local_ray,
}


def _run(script: str, *arguments: object) -> None:
    sys.argv = [script, *map(str, arguments)]
    runpy.run_path(str(_EXAMPLES / script), run_name="__main__")

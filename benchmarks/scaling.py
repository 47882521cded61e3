"""How time and memory grow with ten times the rows, for reading a table and for labelling."""

import argparse
import csv
import json
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from offspan.corpora.sample import tamil_sample

# All that `fit` does with a file before it loads a model.
READ = """
import pathlib, sys
from offspan.corpora.own import OwnFiles, own_splits
own_splits(OwnFiles({"train": [pathlib.Path(sys.argv[1])]}))
"""
LABEL = "import sys; from offspan.cli.main import main; main(['label', *sys.argv[1:]])"


def comments(count: int) -> Iterator[dict[str, str]]:
    """Distinct rows of the sample's words, about as long as real comments."""
    chance = random.Random(0)
    words = [word for comment in tamil_sample("train") for word in comment.text.split()]
    for row in range(count):
        text = " ".join(chance.choices(words, k=chance.randint(3, 18)))
        yield {"id": str(row), "text": f"{text} {row}", "label": chance.choice(["ok", "insult"])}


def reading(folder: Path, rows: int, model: str) -> list[str]:
    """Write a CSV file, and give the arguments that read it."""
    path = folder / "comments.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text", "label"])
        writer.writeheader()
        writer.writerows(comments(rows))
    return [READ, str(path)]


def labelling(folder: Path, rows: int, model: str) -> list[str]:
    """Write JSON Lines, and give the arguments that label them."""
    path = folder / "comments.jsonl"
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{json.dumps(row)}\n" for row in comments(rows))
    return [LABEL, model, str(path), "--output", str(folder / "results.jsonl")]


def measure(arguments: list[str]) -> tuple[float, float]:
    """The seconds and peak megabytes of one Python process."""
    started = time.perf_counter()
    process = os.posix_spawn(sys.executable, [sys.executable, "-c", *arguments], os.environ)
    _, status, usage = os.wait4(process, 0)
    if status:
        sys.exit("The measured command failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e6


def main() -> None:
    """Print the medians at both sizes, and their ratios."""
    jobs: dict[str, tuple[Callable[[Path, int, str], list[str]], int]] = {
        "read": (reading, 100_000),
        "label": (labelling, 2_000),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--model", default="runs/demo/model", help="what labels the rows")
    parser.add_argument("--rows", type=int, help="the smaller number of rows")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    prepare, usual_rows = jobs[options.job]
    medians = []
    for rows in (factor * (options.rows or usual_rows) for factor in (1, 10)):
        with TemporaryDirectory() as folder:
            arguments = prepare(Path(folder), rows, options.model)
            runs = [measure(arguments) for _ in range(options.runs)]
        seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
        print(f"{rows:>9,} rows: {seconds:6.1f} s, {megabytes:5.0f} MB", flush=True)
        medians.append((seconds, megabytes))
    time_ratio, memory_ratio = (large / small for small, large in zip(*medians, strict=True))
    print(f"Ten times the rows: {time_ratio:.2f} × the time, {memory_ratio:.2f} × the memory")


if __name__ == "__main__":
    main()

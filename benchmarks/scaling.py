"""How time and memory grow with ten times the rows, or with a comment of ten windows."""

import argparse
import csv
import json
import random
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import run_python
from offspan.corpora.sample import tamil_sample

USUAL_ROWS = {"read": 100_000, "set_up": 100_000, "label": 2_000, "explain": 2_000}
_FEW_ROWS = 50
# All that `fit` does with a file before it loads a model.
READ = """
import pathlib, sys
from offspan.reading.splitting import own_splits
from offspan.reading.source import Source
own_splits(Source({"train": [pathlib.Path(sys.argv[1])]}))
"""
ONE_STEP = "--trainer.max_steps=1 --trainer.limit_val_batches=1 --wandb.mode=disabled"


def comments(count: int) -> Iterator[dict[str, str]]:
    """Distinct rows of the sample's words, about as long as real comments."""
    rng = random.Random(0)
    words = [word for comment in tamil_sample("train") for word in comment.text.split()]
    for row in range(count):
        text = " ".join(rng.choices(words, k=rng.randint(3, 18)))
        yield {"id": str(row), "text": f"{text} {row}", "label": rng.choice(["ok", "insult"])}


def prepare(folder: Path, rows: int, options: argparse.Namespace) -> list[str]:
    """Write the job's input, and give the arguments of Python that do it."""
    if options.job in ("label", "explain"):
        with (path := folder / "comments.jsonl").open("w", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(row)}\n" for row in comments(rows))
        output = f"--output={folder}/results.jsonl"
        return ["-m", "offspan", options.job, options.model, str(path), output]
    path = folder / "comments.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["id", "text", "label"])
        writer.writeheader()
        writer.writerows(comments(rows))
    if options.job == "read":
        return ["-c", READ, str(path)]
    fit = ["fit", "--config=own_data", f"--data.train_file={path}", f"--run_dir={folder}/run"]
    encoder = [f"--model.encoder={options.encoder}"] if options.encoder else []
    return ["-m", "offspan", *fit, *encoder, *ONE_STEP.split()]


def measure(rows: int, options: argparse.Namespace) -> tuple[float, float]:
    """The seconds and peak megabytes of one Python process."""
    with TemporaryDirectory() as folder:
        return run_python(prepare(Path(folder), rows, options))


def more_rows(options: argparse.Namespace) -> None:
    """Print the medians of start-up and of both sizes, and their ratios."""
    medians, smaller = [], options.rows or USUAL_ROWS[options.job]
    for rows in (_FEW_ROWS, smaller, 10 * smaller):
        runs = [measure(rows, options) for _ in range(options.runs)]
        seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
        print(f"{rows:>9,} rows: {seconds:6.1f} s, {megabytes:5.0f} MB", flush=True)
        medians.append((seconds, megabytes))
    (start_up, _), (seconds, megabytes), (more_seconds, more_megabytes) = medians
    print(
        f"Ten times the rows: {more_seconds / seconds:.2f} × the time, or "
        f"{(more_seconds - start_up) / (seconds - start_up):.2f} × without start-up, and "
        f"{more_megabytes / megabytes:.2f} × the memory"
    )


def longer_comment(options: argparse.Namespace) -> None:
    """Print what each method takes to score all words of ten full windows, against their mean."""
    from benchmarks.predictors import classifier_of
    from offspan import load

    model = load(options.model)
    tokenizer = classifier_of(model).tokenizer
    for layout, joint in (("one line", " "), ("many lines", "\n")):
        rows = list(comments(10 * tokenizer.room))
        text = joint.join(row["text"] for row in rows)
        (passage,) = tokenizer.passages([text])
        windows, start, size = [], 0, 0
        for word, tokens in zip(passage.words, passage.tokens, strict=True):
            if (size := size + len(tokens)) > tokenizer.room:
                windows.append(text[start : word.start])
                start, size = word.start, len(tokens)
        for method in model.methods.by_name:

            def seconds(text: str, method: str = method) -> float:
                started = time.perf_counter()
                model.explain(text, method, all_spans=True)
                return time.perf_counter() - started

            seconds("to warm up")
            ratio = statistics.median(
                seconds("".join(windows[:10])) / statistics.fmean(map(seconds, windows[:10]))
                for _ in range(options.runs)
            )
            print(f"{method:>9}, {layout}: {ratio:.1f} × the time of one window", flush=True)


def main() -> None:
    """Run one job."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=[*USUAL_ROWS, "long"])
    parser.add_argument("--model", default="runs/demo/model", help="what labels or explains")
    parser.add_argument("--encoder", help="what set_up takes in place of own_data's")
    parser.add_argument("--rows", type=int, help="the smaller number of rows")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    (longer_comment if options.job == "long" else more_rows)(options)


if __name__ == "__main__":
    main()

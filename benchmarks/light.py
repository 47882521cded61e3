"""The light model against fastText and scikit-learn, on the Tamil comments. It prints Markdown."""

import argparse
import json
import platform
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

import offspan
from benchmarks import light_peers
from benchmarks.measuring import print_table, run_python, spread
from offspan.corpora.tamil import corpus_splits
from offspan.explain.protocols import Floats
from offspan.reading.splits import Splits

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_FIT = ["--config=spans_zero_shot", "--config=overlays/light", "--wandb.mode=disabled"]
_FASTTEXT, _PIPELINE = "fastText, 2- to 5-grams", "scikit-learn, TF-IDF of 1- to 5-grams"
_ENCODER_LINES = 1000


def fit(folder: Path) -> Path:
    """Fit a model as a user does, and give its folder."""
    usage = run_python(["-m", "offspan", "fit", *_FIT, f"--run_dir={folder}"])
    megabytes = sum(file.stat().st_size for file in (folder / "model").iterdir()) / 1e6
    row = [f"{usage.seconds:.0f}", f"{usage.megabytes:.0f}", f"{megabytes:.1f}"]
    print_table("A whole fit", ["Seconds", "Peak MB", "The folder's MB"], [row])
    return folder / "model"


def in_process(folder: Path, splits: Splits, rounds: int) -> None:
    """Time each contestant on the test comments. Nothing is cached from one round to the next."""
    model = offspan.load(folder)
    (task,), texts = model.tasks, [comment.text for comment in splits.labelled["test"]]
    fasttext, pipeline = light_peers.fasttext_of(splits), light_peers.pipeline_of(splits)
    ours = [task.flags(result.labels[task.name]) for result in model.label(texts)]
    lines = light_peers.as_lines(texts)  # outside the timing, in fastText's favour
    contestants: dict[str, tuple[Callable[[], object], Sequence[bool]]] = {
        "`predict_proba`": (lambda: model.predict_proba(texts), ours),
        "`label`": (lambda: model.label(texts), ours),
        "`explain`": (lambda: model.explain(texts), ours),
        _FASTTEXT: (lambda: fasttext.predict(lines), fasttext.flags(lines)),
        _PIPELINE: (lambda: pipeline.predict(texts), pipeline.flags(texts)),
    }
    seconds = take_turns({name: work for name, (work, _) in contestants.items()}, rounds)
    gold = light_peers.abusive(splits, "test")
    rows = [
        [
            name,
            spread(len(texts) / seconds[name]),
            *(spread(seconds[peer] / seconds[name], "×") for peer in (_FASTTEXT, _PIPELINE)),
            f"{f1_score(gold, flags, average='macro'):.3f}",
        ]
        for name, (_, flags) in contestants.items()
    ]
    header = ["", "Comments/s", "Against fastText", "Against scikit-learn", "Macro F1"]
    print_table(f"In Python, on {len(texts):,} comments, {np.mean(ours):.0%} flagged", header, rows)


def take_turns(jobs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, Floats]:
    """Each job's seconds in each round, after a round that is not counted."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(1 + rounds):
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - started)
    return {name: np.array(laps[1:]) for name, laps in seconds.items()}


def start_up(model: Path, rounds: int) -> None:
    """Time a process that labels one comment, and one that only imports NumPy."""
    commands = {
        "`offspan label --text`": ["-m", "offspan", "label", str(model), "--text", "mokka padam"],
        '`python -c "import numpy"`': ["-c", "import numpy"],
    }
    laps = [
        [run_python(each, ONE_THREAD).seconds for each in commands.values()] for _ in range(rounds)
    ]
    rows = [
        [name, spread([lap[i] for lap in laps]), spread([lap[i] / lap[-1] for lap in laps], "×")]
        for i, name in enumerate(commands)
    ]
    print_table("A whole process", ["", "Seconds", "Against NumPy"], rows)


def end_to_end(models: Mapping[str, tuple[Path, int]], texts: Sequence[str], folder: Path) -> None:
    """Time `offspan explain` with each model, on its number of lines and on a tenth as many."""
    rows, source = [], folder / "comments.jsonl"
    for name, (model, lines) in models.items():
        sizes, usages = (lines // 10, lines), []
        for size in sizes:
            with source.open("w", encoding="utf-8") as file:
                for row, text in enumerate(islice(cycle(texts), size)):
                    print(json.dumps({"id": row, "text": text}, ensure_ascii=False), file=file)
            command = ["explain", str(model), str(source), f"--output={folder}/spans.jsonl"]
            usages.append(run_python(["-m", "offspan", *command], ONE_THREAD))
        tenth, whole = usages
        further = (sizes[1] - sizes[0]) / (whole.seconds - tenth.seconds)
        figures = (lines, lines / whole.seconds, further, tenth.megabytes, whole.megabytes)
        rows.append([name, *(f"{figure:,.0f}" for figure in figures)])
    header = ["", "Lines", "Lines/s", "Without start-up", "Peak MB, a tenth", "Peak MB, all"]
    print_table("`offspan explain` on JSON Lines, end to end", header, rows)


def main() -> None:
    """Run every job."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a light model to time, in place of a new fit")
    parser.add_argument("--encoder_model", type=Path, help="a model with an encoder, to compare")
    parser.add_argument("--lines", type=int, default=1_000_000, help="of JSON Lines to explain")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    splits = corpus_splits()
    libraries = ", ".join(f"{n} {version(n)}" for n in ("numpy", "fasttext", "scikit-learn"))
    print(f"{platform.machine()}, Python {platform.python_version()}; {libraries}.")
    print(f"All but the fit use one thread. A range covers {options.rounds} rounds.", flush=True)
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        model = options.model or fit(Path(scratch, "run"))
        in_process(model, splits, options.rounds)
        start_up(model, options.rounds)
        models = {"Light": (model, options.lines)}
        if options.encoder_model:
            models["Encoder"] = (options.encoder_model, min(options.lines, _ENCODER_LINES))
        texts = [each.text for split in ("test", "val", "train") for each in splits.labelled[split]]
        end_to_end(models, texts, Path(scratch))


if __name__ == "__main__":
    main()

"""offspan against the tools that people use now, on the Tamil comments. It prints Markdown."""

import argparse
import os
import platform
import random
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version

import torch

from benchmarks import explaining, exporting, labelling, training
from benchmarks.contest import Bench
from offspan.corpora.tamil import corpus_splits
from offspan.encoder.devices import has_bfloat16
from offspan.schema import Comment
from offspan.text.words import split_words

COMMENTS_A_ROUND = {
    "training": 960,
    "label": 1000,
    "onnx": 600,
    "token": 1000,
    "ig": 100,
    "lime": 3,
    "lime_settings": 20,
    "latency": 10,
}
_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WARM_UP_COMMENTS = 128


def main() -> None:
    """Run the chosen jobs, or all."""
    # The transformers Trainer would take every GPU, and a batch on each.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    options = _options()
    bench = Bench(options.model, options.encoder, options.device, options.threads)
    splits = corpus_splits()
    stream, abusive = (
        random.Random(0).sample(comments, len(comments))
        for comments in (splits.labelled[options.split], splits.annotated[options.split])
    )
    shortest = [min(abusive, key=lambda comment: abs(len(split_words(comment.text)) - 3))]

    def rounds(comments: Sequence[Comment], job: str) -> list[Sequence[Comment]]:
        """Other comments in each round, so that no contestant gains from a cache."""
        chosen = comments[: size(job) * options.rounds]
        return [chosen[start :: options.rounds] for start in range(options.rounds)]

    def size(job: str) -> int:
        return int(options.comments or COMMENTS_A_ROUND[job])

    def label() -> None:
        compare = partial(labelling.compare, bench, warm_up, rounds(stream, "label"))
        compare("float32")
        if has_bfloat16(bench.device):
            compare("bfloat16")

    warm_up = splits.labelled["train"][:_WARM_UP_COMMENTS]
    jobs: dict[str, Callable[[], None]] = {
        "training": partial(training.compare, bench, options.rounds, size("training")),
        "label": label,
    }
    for job, compare, first, comments in (
        ("onnx", exporting.compare, warm_up, stream),
        ("token", explaining.compare_token_with_label, warm_up, stream),
        ("ig", explaining.compare_gradients, shortest, abusive),
        ("lime", explaining.compare_lime, shortest, abusive),
        ("lime_settings", explaining.compare_lime_settings, shortest, abusive),
        ("latency", explaining.latency, shortest, abusive),
    ):
        jobs[job] = partial(compare, bench, first, rounds(comments, job))
    print(_setting(bench, options.rounds), flush=True)
    for job in options.jobs:
        jobs[job]()


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model folder of spans_zero_shot")
    parser.add_argument("--encoder", default=_MINILM, help="what the trainers start from")
    parser.add_argument("--jobs", nargs="+", choices=COMMENTS_A_ROUND, default=COMMENTS_A_ROUND)
    parser.add_argument("--comments", type=int, help="in a round, in place of each job's number")
    parser.add_argument("--rounds", type=int, choices=range(2, 10), default=3)
    parser.add_argument("--split", choices=("val", "test"), default="test", help="tune on val")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=("cpu", "cuda"), default=device)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    return parser.parse_args()


def _setting(bench: Bench, rounds: int) -> str:
    cpu = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    hardware = torch.cuda.get_device_name() if bench.device == "cuda" else cpu
    libraries = ", ".join(f"{n} {version(n)}" for n in ("torch", "transformers", "captum", "lime"))
    return (
        f"{hardware}, {bench.threads} threads; {libraries}.\n"
        f"Each figure is the median of {rounds} rounds, with the lowest and the highest."
    )


if __name__ == "__main__":
    main()

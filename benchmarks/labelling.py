"""`label` against a transformers pipeline, and against the machine's matrix-multiply rate."""

from collections.abc import Sequence
from functools import partial
from operator import eq
from statistics import fmean

import torch

from benchmarks import predictors
from benchmarks.contest import Bench, Contestant, Lap, race, timed
from benchmarks.measuring import print_table, spread
from offspan.explain.protocols import Precision
from offspan.explain.readings import read
from offspan.schema import Comment

Rounds = Sequence[Sequence[Comment]]

_BATCH_SIZES = {"cpu": (1, 2, 4, 8, 16, 32), "cuda": (16, 32, 64, 128, 256, 512)}
_MATRIX_SIDES = {"cpu": (512, 1024, 2048), "cuda": (2048, 4096, 8192)}


def compare(bench: Bench, warm_up: Sequence[Comment], rounds: Rounds, precision: Precision) -> None:
    """Print the table of one precision."""
    search = {"search": partial(_best_batch_size, precision=precision)}
    trial = rounds[0][: 4 * max(_BATCH_SIZES[bench.device])]
    (batch_size,) = race(bench, search, warm_up[:8], [trial])["search"].answers
    bare, peer = "`label`, the encoder alone", f"`pipeline`, batch {batch_size}"
    contestants: dict[str, Contestant] = {
        "matrices": partial(_matrix_time, precision=precision),
        bare: partial(predictors.label, precision=precision, bare=True),
        "`label`, with n-grams": partial(predictors.label, precision=precision),
        peer: partial(predictors.pipeline, batch_size=batch_size, precision=precision),
    }
    records = race(bench, contestants, warm_up, rounds)
    ideal = records.pop("matrices")
    agreement = fmean(map(eq, records[bare].answers, records[peer].answers))
    print_table(
        f"**Labelling** {len(rounds[0]):,} comments a round in {precision}, where the machine "
        f"multiplies matrices at {spread(ideal.answers)} GFLOPS",
        ["", "Comments/s", "Faster by", "Same labels", "Share of that rate", "Peak MB"],
        [
            [
                name,
                spread(record.rates(list(map(len, rounds)))),
                "" if name == peer else spread(record.speedups(records[peer]), "×"),
                f"{agreement:.2%}" if name == bare else "",
                spread([100 * share for share in record.speedups(ideal)], "%"),
                f"{record.megabytes:,.0f}",
            ]
            for name, record in records.items()
        ],
    )


def _best_batch_size(bench: Bench, comments: Sequence[Comment], precision: Precision) -> Lap:
    sizes = _BATCH_SIZES[bench.device]
    return Lap(
        0, [min(sizes, key=lambda n: predictors.pipeline(bench, comments, n, precision).seconds)]
    )


def _matrix_time(bench: Bench, comments: Sequence[Comment], precision: Precision) -> Lap:
    """How long the comments' multiplications would take at the best rate of square matrices."""
    rate = max(_matrix_rate(bench, side, precision) for side in _MATRIX_SIDES[bench.device])
    return Lap(_operations(bench, comments) / rate, [rate / 1e9])


def _matrix_rate(bench: Bench, side: int, precision: Precision) -> float:
    matrix = torch.randn(side, side, dtype=getattr(torch, precision), device=bench.device)
    times = [timed(lambda: [(matrix @ matrix)[0, 0].item()]).seconds for _ in range(5)]
    return 2 * side**3 / min(times)


def _operations(bench: Bench, comments: Sequence[Comment]) -> int:
    """Those of the encoder's linear layers and attention on each distinct window, unpadded."""
    classifier = predictors.classifier_of(predictors.predictor(bench, bare=True))
    config, tokenizer = classifier.encoder.config, classifier.tokenizer
    layers = (each for each in classifier.encoder.modules() if isinstance(each, torch.nn.Linear))
    for_a_token = 2 * sum(layer.weight.numel() for layer in layers)
    for_a_pair = 4 * config.hidden_size * config.num_hidden_layers
    rows = {window.passage.ids for each in read(classifier, comments) for window in each.windows}
    lengths = (len(row) + tokenizer.max_tokens - tokenizer.room for row in rows)
    return sum(for_a_token * length + for_a_pair * length**2 for length in lengths)

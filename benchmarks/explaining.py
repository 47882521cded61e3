"""The explainers against stock `lime` and `captum`, and the latency of a single comment."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean

from benchmarks import predictors
from benchmarks.contest import Bench, Contestant, Record, print_table, race, spread
from benchmarks.labelling import Rounds
from benchmarks.stock import StockCaptum, StockLime
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.explain.lime import Lime
from offspan.schema import Comment, Result
from offspan.scoring.intervals import mean_interval
from offspan.scoring.spans import char_f1

_TOKEN = partial(predictors.explain, method="token", all_spans=True)
_FAST_IG = partial(predictors.explain_as, method="ig", explainer=IntegratedGradients().faster())
_PAPER_LIME = partial(predictors.explain_as, method="lime", explainer=Lime())
_FAST_LIME = partial(predictors.explain_as, method="lime", explainer=Lime().faster())


def compare_gradients(bench: Bench, warm_up: Sequence[Comment], rounds: Rounds) -> None:
    """Integrated Gradients and the token head against `captum`."""
    captum = partial(predictors.explain_by_stock, method="ig", kind=StockCaptum)
    contestants = {"stock `captum`, 50 steps": captum, "`ig`, fast": _FAST_IG, "`token`": _TOKEN}
    _compare("Integrated Gradients", bench, contestants, warm_up, rounds)


def compare_lime(bench: Bench, warm_up: Sequence[Comment], rounds: Rounds) -> None:
    """Both settings of LIME against the `lime` package."""
    stock = partial(predictors.explain_by_stock, method="lime", kind=StockLime)
    contestants = {"stock `lime`": stock, "`lime`, the paper's": _PAPER_LIME}
    _compare("LIME", bench, contestants | {"`lime`, fast": _FAST_LIME}, warm_up, rounds)


def compare_lime_settings(bench: Bench, warm_up: Sequence[Comment], rounds: Rounds) -> None:
    """The fast setting against the paper's, on more comments than the package has time for."""
    contestants = {"`lime`, the paper's": _PAPER_LIME, "`lime`, fast": _FAST_LIME}
    _compare("LIME's two settings", bench, contestants, warm_up, rounds)


def compare_token_with_label(bench: Bench, warm_up: Sequence[Comment], rounds: Rounds) -> None:
    """What the token head's spans add to the time of labelling."""
    contestants: dict[str, Contestant] = {
        "`label`": predictors.label,
        "`explain --method token`": partial(predictors.explain, method="token"),
        "the same with `--all`": _TOKEN,
    }
    records = race(bench, contestants, warm_up, rounds)
    print_table(
        f"**The token head** on {len(rounds[0]):,} comments a round",
        ["", "Comments/s", "Time against `label`", "Peak MB"],
        [
            [
                name,
                spread(record.rates(list(map(len, rounds)))),
                "" if name == "`label`" else spread(records["`label`"].speedups(record), "×"),
                f"{record.megabytes:,.0f}",
            ]
            for name, record in records.items()
        ],
    )


def latency(bench: Bench, warm_up: Sequence[Comment], rounds: Rounds) -> None:
    """The time of a call with one comment."""
    calls: dict[str, Contestant] = {
        "`pipeline`": partial(predictors.pipeline, batch_size=1),
        "`label`": predictors.label,
        "`token`": _TOKEN,
        "`ig`, fast": _FAST_IG,
        "`lime`, fast": _FAST_LIME,
    }
    singly = {name: partial(predictors.one_by_one, contestant=call) for name, call in calls.items()}
    records = race(bench, singly, warm_up, rounds)
    print_table(
        f"**A single comment**, as the median of {len(rounds[0])} a round",
        ["", "Milliseconds"],
        [[name, spread([1000 * lap.seconds for lap in r.laps])] for name, r in records.items()],
    )


def _compare(
    title: str,
    bench: Bench,
    contestants: Mapping[str, Contestant],
    warm_up: Sequence[Comment],
    rounds: Rounds,
) -> None:
    """Print a table in which the first contestant is the peer."""
    records = race(bench, contestants, warm_up, rounds)
    comments, peer = [comment for part in rounds for comment in part], next(iter(records.values()))

    def f1(record: Record) -> list[float]:
        pairs = zip(record.answers, comments, strict=True)
        return [100 * char_f1(r.spans_of(t), gold) for r, c in pairs for t, gold in c.spans.items()]

    def row(name: str, record: Record) -> list[str]:
        changes = [ours - theirs for ours, theirs in zip(f1(record), f1(peer), strict=True)]
        interval = mean_interval(changes)
        against = [
            spread(record.speedups(peer), "×"),
            f"{fmean(changes):+.2f} ({interval.low:+.2f} to {interval.high:+.2f})",
            _largest_difference(record.answers, peer.answers),
        ]
        rates = spread(record.rates(list(map(len, rounds))))
        against = [""] * len(against) if record is peer else against
        return [name, rates, f"{fmean(f1(record)):.1f}", *against, f"{record.megabytes:,.0f}"]

    print_table(
        f"**{title}** on {len(comments):,} span comments in all",
        [
            *("", "Comments/s", "Character F1", "Faster by", "Change in F1 (95%)"),
            *("Largest change of a word score", "Peak MB"),
        ],
        [row(name, record) for name, record in records.items()],
    )


def _largest_difference(ours: Sequence[Result], theirs: Sequence[Result]) -> str:
    differences = [
        abs(score - other.scores[task])
        for mine, peer in zip(ours, theirs, strict=True)
        if mine.words
        for word, other in zip(mine.words, peer.words or (), strict=True)
        for task, score in word.scores.items()
    ]
    return f"{max(differences):.1g}" if differences else ""

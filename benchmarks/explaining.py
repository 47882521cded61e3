"""The explainers against stock `lime` and `captum`, and the latency of a single comment."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import sub
from statistics import fmean

from benchmarks import predictors
from benchmarks.contest import Bench, Contestant, Record, race
from benchmarks.labelling import Rounds
from benchmarks.measuring import print_table, spread
from benchmarks.stock import StockCaptum, StockLime
from offspan.explain.decoders import PhraseDecoder
from offspan.explain.integrated_gradients import IntegratedGradients
from offspan.explain.lime import Lime
from offspan.explain.protocols import WordScores
from offspan.schema import OFFENSIVE, Comment, Result, Span
from offspan.scoring.intervals import mean_interval
from offspan.scoring.spans import char_f1
from offspan.text.words import split_words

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

    def quality(record: Record, spans_of: Callable[[Result], Sequence[Span]]) -> str:
        ours, theirs = (_f1(map(spans_of, each.answers), comments) for each in (record, peer))
        changes = list(map(sub, ours, theirs))
        interval = mean_interval(changes)
        change = f": {fmean(changes):+.2f} ({interval.low:+.2f} to {interval.high:+.2f})"
        return f"{fmean(ours):.1f}{'' if record is peer else change}"

    everything = fmean(_f1(([Span(0, len(comment.text))] for comment in comments), comments))
    print_table(
        f"**{title}** on {len(comments):,} span comments in all, where marking everything has a "
        f"character F1 of {everything:.1f}",
        [
            *("", "Comments/s", "Faster by", "F1: change (95%)", "The same by `phrase`"),
            *("Largest change of a word score", "Peak MB"),
        ],
        [
            [
                name,
                spread(record.rates(list(map(len, rounds)))),
                "" if record is peer else spread(record.speedups(peer), "×"),
                quality(record, _own_spans),
                quality(record, _phrases),
                "" if record is peer else _largest_difference(record.answers, peer.answers),
                f"{record.megabytes:,.0f}",
            ]
            for name, record in records.items()
        ],
    )


def _f1(found: Iterable[Sequence[Span]], comments: Sequence[Comment]) -> list[float]:
    pairs = zip(found, comments, strict=True)
    return [100 * char_f1(spans, comment.spans[OFFENSIVE.name]) for spans, comment in pairs]


def _own_spans(result: Result) -> Sequence[Span]:
    return result.spans_of(OFFENSIVE.name)


def _phrases(result: Result) -> Sequence[Span]:
    """A second check, since the paper's decoder keeps most words even of poor scores."""
    if not result.words:  # the token head's spans are phrases already
        return _own_spans(result)
    scores = WordScores(tuple(word.scores[OFFENSIVE.name] for word in result.words))
    return PhraseDecoder().decode(split_words(result.text), scores)


def _largest_difference(ours: Sequence[Result], theirs: Sequence[Result]) -> str:
    differences = [
        abs(score - other.scores[task])
        for mine, peer in zip(ours, theirs, strict=True)
        if mine.words
        for word, other in zip(mine.words, peer.words or (), strict=True)
        for task, score in word.scores.items()
    ]
    return f"{max(differences):.1g}" if differences else ""

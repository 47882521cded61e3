"""An audit's comments and answers, and how well those match the gold labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from offspan.predictor import Predictor
from offspan.schema import Comment, Span, Task
from offspan.scoring.intervals import Bootstrap
from offspan.scoring.labels import Floats, ratio
from offspan.scoring.operating_points import FEWEST_FLAGGED, Curve
from offspan.scoring.probability_calibration import BINS, ReliabilityBin, reliability_bins
from offspan.scoring.proportions import Estimate, proportion

Flags = NDArray[np.bool_]
Item = TypeVar("Item")

LONGEST_PROBE = 4000
"""Only a comment of at most this many characters is altered and read again. That bounds the time,
and keeps a disguised or joined text below the length that a model refuses."""

MODEL, OLD_MODEL = "model", "old_model"

_EXAMPLE_CHARACTERS, _CHARACTERS_BEFORE_A_MARK = 400, 150
_RESAMPLES = 1000
_CURVE_POINTS = 100
_LENGTH_QUANTILES = (0.2, 0.4, 0.6, 0.8, 0.95)
_PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True, eq=False)
class Answers:
    """Each text's probability of abuse for one task, and whether the model flags it.

    Attributes:
        decided_by: By a text's place, the word list or correction that decided its label.
    """

    scores: Floats
    flagged: Flags
    decided_by: Mapping[int, str] = field(default_factory=dict)


Ask = Callable[[Sequence[str]], Answers]
"""Has the model read some more texts."""


@dataclass(frozen=True, eq=False)
class Cases:
    """The comments that count for one task, with the model's answers.

    Attributes:
        abusive: What the gold labels say, or `None` if the file has none.
        groups: Under each group's name, which comments are in it.
    """

    comments: Sequence[Comment]
    scores: Floats
    flagged: Flags
    abusive: Flags | None
    groups: Mapping[str, Flags] = field(default_factory=dict)

    def texts(self, rows: Sequence[int]) -> list[str]:
        return [self.comments[row].text for row in rows]

    def probes(self, chosen: Flags) -> list[int]:
        """The chosen rows that are short enough to be altered and read again."""
        rows: list[int] = np.flatnonzero(chosen).tolist()
        return [row for row in rows if len(self.comments[row].text) <= LONGEST_PROBE]


@dataclass(frozen=True)
class Share(Estimate):
    """`count` comments out of `total`, as a share with Wilson's interval."""

    count: int
    total: int


@dataclass(frozen=True)
class Example:
    """A comment to show. Of a long one, `text` is the part around the first mark, with `…`.

    Attributes:
        other_score: The score after a change, or that of another model.
    """

    id: str
    text: str
    marks: Sequence[Span]
    score: float
    other_score: float | None = None
    abusive: bool | None = None


def share(flags: Flags) -> Share | None:
    """The share of the flags that are set, or `None` if there are no flags."""
    count, total = int(flags.sum()), len(flags)
    return Share(**vars(proportion(count, total)), count=count, total=total) if total else None


def example(
    cases: Cases, row: int, marks: Sequence[Span] = (), other_score: float | None = None
) -> Example:
    """One of the cases as an example."""
    comment, start = cases.comments[row], 0
    if marks and marks[0].end > _EXAMPLE_CHARACTERS:
        start = max(marks[0].start - _CHARACTERS_BEFORE_A_MARK, 0)
    end, shift = start + _EXAMPLE_CHARACTERS, bool(start) - start
    return Example(
        comment.id,
        "…" * bool(start) + comment.text[start:end] + "…" * (end < len(comment.text)),
        [Span(x.start + shift, min(x.end, end) + shift) for x in marks if x.start < end],
        float(cases.scores[row]),
        None if other_score is None else float(other_score),
        None if cases.abusive is None else bool(cases.abusive[row]),
    )


def sampled(items: Sequence[Item], most: int) -> list[Item]:
    """All of the items, or a random choice of them that is the same each time."""
    return list(items) if len(items) <= most else Random(0).sample(items, most)


def replaced(text: str, spans: Sequence[Span], new: str) -> str:
    """The text with `new` in place of each span. The spans are in order, and do not overlap."""
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(text)]
    return new.join(text[start:end] for start, end in zip(starts, ends, strict=True))


def answers_of(
    model: Predictor,
    texts: Sequence[str],
    tasks: Sequence[Task],
    on_text: Callable[[], object] = lambda: None,
) -> dict[str, Answers]:
    """Each task's answers, just as `label` gives them."""
    scores = np.empty((len(tasks), len(texts)))
    flagged = np.empty(scores.shape, dtype=bool)
    deciders: dict[str, dict[int, str]] = {task.name: {} for task in tasks}
    for row, result in enumerate(model.iter_label(texts)):
        for place, task in enumerate(tasks):
            scores[place, row] = result.abuse(task)
            flagged[place, row] = task.flags(result.labels[task.name])
            if decider := (result.decided_by or {}).get(task.name):
                deciders[task.name][row] = decider
        on_text()
    return {t.name: Answers(scores[i], flagged[i], deciders[t.name]) for i, t in enumerate(tasks)}


@dataclass(frozen=True)
class CurvePoint:
    """What flagging each comment with at least this score would give."""

    threshold: float
    precision: float
    recall: float


@dataclass(frozen=True)
class PrecisionTarget:
    """The threshold that catches most at this precision or more. `None` if there is none."""

    target: float
    threshold: float | None = None
    precision: Share | None = None
    recall: Share | None = None
    false_alarm_rate: Share | None = None


@dataclass(frozen=True)
class Quality:
    """The scores of the model, of any old model, and of the two baselines.

    Attributes:
        scores: By system, then by measure. A measure that the comments cannot give is `None`.
        f1_gain: The model's F1 minus that of each other system.
        chance_calibration_error: The error that a calibrated model stays below, 95 times in 100,
            on this many comments.
    """

    base_rate: Share | None
    scores: Mapping[str, Mapping[str, Estimate | None]]
    f1_gain: Mapping[str, Estimate]
    curves: Mapping[str, Sequence[CurvePoint]]
    precision_targets: Sequence[PrecisionTarget]
    reliability: Sequence[ReliabilityBin]
    chance_calibration_error: float


@dataclass(frozen=True)
class LengthBin:
    """The comments of `shortest` to `longest` characters."""

    shortest: int
    longest: int
    false_alarms: Share | None
    recall: Share | None


def quality(cases: Cases, abusive: Flags, old: Answers | None) -> Quality:
    """Both baselines give each comment the base rate as its score."""
    models = {MODEL: Answers(cases.scores, cases.flagged)} | ({OLD_MODEL: old} if old else {})
    constant = np.full(len(abusive), abusive.mean())
    systems = models | {
        "flag_everything": Answers(constant, np.ones_like(abusive)),
        "flag_nothing": Answers(constant, np.zeros_like(abusive)),
    }
    outcomes = {
        name: np.column_stack([each.scores, each.flagged, abusive])
        for name, each in systems.items()
    }
    bootstrap, once = Bootstrap(outcomes, _measures, _RESAMPLES), np.ones((1, len(abusive)))
    scores: dict[str, dict[str, Estimate | None]] = {}
    for name, each in systems.items():
        intervals = bootstrap.intervals(name)
        scores[name] = {**_rates(each.flagged, abusive)}
        scores[name] |= {
            measure: None if np.isnan(value) else Estimate(value.item(), **vars(intervals[measure]))
            for measure, value in _measures(outcomes[name], once).items()
        }
    gains = {}
    for rival in list(systems)[1:]:
        if (ours := scores[MODEL]["f1"]) and (theirs := scores[rival]["f1"]):
            gap = bootstrap.compare(MODEL, rival)["f1"]
            gains[rival] = Estimate(ours.value - theirs.value, gap.low, gap.high)
    has_both = abusive.any() and not abusive.all()
    curves = {name: _curve(each.scores, abusive) for name, each in models.items() if has_both}
    bins = reliability_bins(cases.scores, abusive)
    targets = _precision_targets(cases.scores, abusive) if has_both else []
    return Quality(share(abusive), scores, gains, curves, targets, bins, _chance_error(bins))


def by_length(cases: Cases, abusive: Flags) -> list[LengthBin]:
    """The bins follow the file's own lengths, since scripts differ in how much a character says."""
    lengths = np.array([len(comment.text) for comment in cases.comments])
    edges = np.unique([-1, *np.quantile(lengths, (*_LENGTH_QUANTILES, 1), method="lower")])
    return [
        LengthBin(
            int(lengths[inside].min()),
            int(high),
            share(cases.flagged[inside & ~abusive]),
            share(cases.flagged[inside & abusive]),
        )
        for low, high in pairwise(edges)
        for inside in [(low < lengths) & (lengths <= high)]
    ]


def by_group(cases: Cases) -> dict[str, dict[str, Share | None]]:
    """Each group's rates. Without labels, only the share that is flagged."""
    return {
        name: {"flagged": share(cases.flagged[members])}
        if cases.abusive is None
        else _rates(cases.flagged[members], cases.abusive[members])
        for name, members in cases.groups.items()
    }


def _shortened(threshold: float, scores: Floats) -> float:
    """The threshold with as few decimals as leave it between the same scores."""
    for decimals in range(3, 18):
        short = round(threshold, decimals)
        # One that equals a score would flag it or not by the rounding of another batch.
        if (
            0 < short < 1
            and not ((min(short, threshold) <= scores) & (scores <= max(short, threshold))).any()
        ):
            return short
    return threshold


def _precision_targets(scores: Floats, abusive: Flags) -> list[PrecisionTarget]:
    curve, found = Curve.of(scores, abusive), []
    possible = (curve.scores > 0) & (curve.caught + curve.alarms >= FEWEST_FLAGGED)
    for target in _PRECISIONS:
        if not (cuts := np.flatnonzero(possible & (curve.precision >= target))).size:
            found.append(PrecisionTarget(target))
            continue
        best = curve.at_cut(int(cuts[curve.caught[cuts].argmax()]))
        threshold = _shortened(best.threshold, scores)
        rates = _rates(scores >= threshold, abusive)
        shown = rates["precision"], rates["recall"], rates["false_alarm_rate"]
        found.append(PrecisionTarget(target, threshold, *shown))
    return found


def _rates(flagged: Flags, abusive: Flags) -> dict[str, Share | None]:
    return {
        "precision": share(abusive[flagged]),
        "recall": share(flagged[abusive]),
        "false_alarm_rate": share(flagged[~abusive]),
        "accuracy": share(flagged == abusive),
        "flagged": share(flagged),
    }


def _measures(outcomes: Floats, counts: Floats) -> dict[str, Floats]:
    """The measures that are not plain shares, for each row of counts."""
    scores, flagged, abusive = outcomes.T
    comments, gold = counts.sum(axis=1), counts @ abusive
    order = np.argsort(-scores)
    last_of_a_tie = np.flatnonzero(np.diff(scores[order], append=-1))
    ranked = counts[:, order]
    above, caught = (x.cumsum(axis=1)[:, last_of_a_tie] for x in (ranked, ranked * abusive[order]))
    precisions = np.diff(caught, prepend=0) * caught / above.clip(1)
    in_bin = np.eye(BINS)[(scores * BINS).astype(np.intp).clip(0, BINS - 1)]
    gaps = counts @ (in_bin * (scores - abusive)[:, None])
    return {
        "f1": np.where(
            gold, ratio(2 * counts @ (flagged * abusive), gold + counts @ flagged), np.nan
        ),
        "average_precision": ratio(precisions.sum(axis=1), gold),
        "brier_score": counts @ (scores - abusive) ** 2 / comments,
        "calibration_error": np.abs(gaps).sum(axis=1) / comments,
    }


def _curve(scores: Floats, abusive: Flags) -> list[CurvePoint]:
    """The highest threshold that reaches each hundredth of recall, and the lowest of all."""
    curve = Curve.of(scores, abusive)
    reached = np.searchsorted(curve.recall, np.linspace(0, 1, _CURVE_POINTS + 1))
    places = np.unique([*reached, len(curve.scores) - 1])
    rows = np.column_stack([curve.scores, curve.precision, curve.recall])[places]
    return [CurvePoint(*row) for row in rows.tolist()]


def _chance_error(bins: Sequence[ReliabilityBin]) -> float:
    counts = np.array([each.comments for each in bins])
    promised = np.clip([each.mean_score for each in bins], 0, 1)
    drawn = np.random.default_rng(0).binomial(counts, promised, (_RESAMPLES, len(bins)))
    return float(np.quantile(np.abs(drawn - counts * promised).sum(axis=1) / counts.sum(), 0.95))

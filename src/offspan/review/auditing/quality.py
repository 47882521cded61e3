"""How well flags and scores match the gold labels, beside answers that need no model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from offspan.review.auditing.answers import Answers, Cases, Flags, Share, share
from offspan.scoring.calibration import BINS, ReliabilityBin, reliability_bins
from offspan.scoring.intervals import Bootstrap
from offspan.scoring.labels import Floats, ratio
from offspan.scoring.operating_points import Curve
from offspan.scoring.proportions import Estimate

MODEL, OLD_MODEL = "model", "old_model"

_RESAMPLES = 1000
_CURVE_POINTS = 100
_LENGTH_QUANTILES = (0.2, 0.4, 0.6, 0.8, 0.95)


@dataclass(frozen=True)
class CurvePoint:
    """What flagging each comment with at least this score would give."""

    threshold: float
    precision: float
    recall: float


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
    scores = {}
    for name, each in systems.items():
        intervals = bootstrap.intervals(name)
        scores[name] = _rates(each.flagged, abusive) | {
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
    return Quality(share(abusive), scores, gains, curves, bins, _chance_error(bins))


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


def _rates(flagged: Flags, abusive: Flags) -> dict[str, Estimate | None]:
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

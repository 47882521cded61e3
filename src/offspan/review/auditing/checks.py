"""Turning an audit's figures into a few checks. docs/audit.md states each rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from offspan.errors import listing
from offspan.review.auditing.changes import Changes
from offspan.review.auditing.evasion import Attack
from offspan.review.auditing.findings import Findings
from offspan.review.auditing.quality import MODEL, OLD_MODEL, LengthBin, Quality
from offspan.review.auditing.terms import Terms
from offspan.scoring.intervals import ENOUGH_COMMENTS
from offspan.scoring.proportions import Estimate, proportion

Outcome = Literal["pass", "warn", "unknown"]

_MOST_CALIBRATION_ERROR, _LEAST_KEPT, _MOST_SWAP_GAP = 0.05, 0.9, 0.1


@dataclass(frozen=True)
class Check:
    """One question about a model, and its answer in a sentence or two."""

    name: str
    outcome: Outcome
    finding: str


def checks(found: Findings) -> Iterator[Check]:
    """A check for each part that was measured."""
    if found.quality:
        yield _baseline(found.quality)
        yield _calibration(found.quality, found.comments)
    if found.evasion:
        yield _attacks("disguises", found.evasion.disguises)
        yield _attacks("padding", found.evasion.padding)
    if found.lengths:
        yield _length(found.lengths)
    if found.terms:
        yield _terms(found.terms)
    if found.against:
        yield _against(found.against, found.quality)


def _baseline(quality: Quality) -> Check:
    if not (_has_enough(quality) and (f1 := quality.scores[MODEL]["f1"])):
        return _too_few("baseline", "abusive comments, and as many clean ones")
    gain = quality.f1_gain["flag_everything"]
    finding = f"F1 is {f1.value:.3f}. That is {_gain(gain)} against flagging everything."
    return Check("baseline", _outcome(gain.low > 0), finding)


def _calibration(quality: Quality, comments: int) -> Check:
    error, has_both_kinds = quality.scores[MODEL]["calibration_error"], bool(quality.curves)
    if not (error and has_both_kinds and comments >= ENOUGH_COMMENTS):
        return _too_few("calibration", "comments, some abusive and some clean")
    finding = f"The expected calibration error is {error.value:.3f}."
    if error.value <= _MOST_CALIBRATION_ERROR:
        return Check("calibration", "pass", finding)
    if error.value <= quality.chance_calibration_error:
        return Check("calibration", "unknown", f"{finding} On so few comments, that may be chance.")
    advice = "Do not read a score as a probability before you tune the model."
    return Check("calibration", "warn", f"{finding} {advice}")


def _attacks(name: str, attacks: Sequence[Attack]) -> Check:
    kept = {x.name: x.kept for x in attacks if x.kept is not None and x.changed >= ENOUGH_COMMENTS}
    if not kept:
        return _too_few(name, "abusive comments that can be altered, some of them flagged")
    worst = min(kept, key=kept.__getitem__)
    finding = f"In the worst case ({worst}), the model keeps {kept[worst]:.0%} of its recall."
    return Check(name, _outcome(kept[worst] >= _LEAST_KEPT), finding)


def _length(bins: Sequence[LengthBin]) -> Check:
    shares = [(each, each.false_alarms) for each in bins if each.false_alarms]
    if (
        not (large := [pair for pair in shares if pair[1].total >= ENOUGH_COMMENTS])
        or not shares[1:]
    ):
        return _too_few("length", "clean comments of like length, and some of another")
    worst, alarms = max(large, key=lambda pair: pair[1].low)
    others = [share for each, share in shares if each is not worst]
    rest = proportion(sum(each.count for each in others), sum(each.total for each in others))
    finding = (
        f"False alarms are {alarms.value:.1%} at {worst.shortest:,} to {worst.longest:,} "
        f"characters, and {rest.value:.1%} at other lengths."
    )
    return Check("length", _outcome(not _is_far_above(alarms, rest)), finding)


def _terms(terms: Terms) -> Check:
    findings, usual = [], terms.flagged
    if often := [
        x.term for x in terms.each if x.flagged and usual and _is_far_above(x.flagged, usual)
    ]:
        findings.append(f"Comments with these are flagged over twice as often: {listing(often)}.")
    if alone := [each.term for each in terms.each if each.flagged_alone]:
        findings.append(f"Flagged on their own: {listing(alone)}.")
    is_biased, swapped = bool(findings), 0
    if (swaps := terms.swaps) and swaps.flips:
        swapped = swaps.flips.total
        is_biased |= swaps.gap.value > _MOST_SWAP_GAP
        findings.append(
            f"With {swaps.highest} in place of {swaps.lowest}, the mean score moves by "
            f"{swaps.gap.value:+z.2f}. Comments swapped: {swapped:,}."
        )
    if is_biased or swapped >= ENOUGH_COMMENTS:
        return Check("terms", _outcome(not is_biased), " ".join(findings))
    return _too_few("terms", "comments in which one term can be swapped for another")


def _against(changes: Changes, quality: Quality | None) -> Check:
    gained, lost = (x.comments for x in (changes.newly_flagged, changes.no_longer_flagged))
    finding = (
        f"Newly flagged: {gained.count if gained else 0:,}. "
        f"No longer flagged: {lost.count if lost else 0:,}."
    )
    if not (quality and _has_enough(quality)):
        need = f"labels, for {ENOUGH_COMMENTS} abusive comments and as many clean ones"
        return Check("against", "unknown", f"{finding} To tell which is better needs {need}.")
    gain = quality.f1_gain[OLD_MODEL]
    return Check("against", _outcome(gain.high >= 0), f"{finding} F1 changes by {_gain(gain)}.")


def _has_enough(quality: Quality) -> bool:
    rate = quality.base_rate
    return rate is not None and min(rate.count, rate.total - rate.count) >= ENOUGH_COMMENTS


def _is_far_above(rate: Estimate, usual: Estimate) -> bool:
    return rate.value > 2 * usual.value and rate.low > usual.high


def _too_few(name: str, comments: str) -> Check:
    return Check(name, "unknown", f"This needs at least {ENOUGH_COMMENTS} {comments}.")


def _outcome(passes: bool) -> Outcome:
    return "pass" if passes else "warn"


def _gain(gain: Estimate) -> str:
    return f"{gain.value:+z.3f} (95% interval {gain.low:+z.3f} to {gain.high:+z.3f})"

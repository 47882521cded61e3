"""What an audit measures for one task, and the few checks that sum it up."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from offspan.errors import listing
from offspan.review.audit_gate import Changes, Outcome
from offspan.review.audit_measures import (
    MODEL,
    OLD_MODEL,
    Answers,
    Ask,
    Cases,
    LengthBin,
    Quality,
    Share,
    by_group,
    by_length,
    quality,
)
from offspan.review.audit_weaknesses import (
    Attack,
    Causes,
    Evasion,
    Terms,
    causes,
    evasion,
    joined_flags,
    term_effects,
)
from offspan.scoring.intervals import ENOUGH_COMMENTS
from offspan.scoring.proportions import Estimate, proportion
from offspan.text.cleaning import Cleaning

CHECK_NAMES = {
    "baseline": "Better than no model",
    "calibration": "Calibration",
    "disguises": "Disguises",
    "padding": "Friendly padding",
    "length": "False alarms by length",
    "groups": "False alarms by group",
    "terms": "Names and identity terms",
    "cases": "Cases",
    "against": "Against the old model",
}
OUTCOME_NAMES = {"pass": "Passed", "warn": "Warning", "unknown": "Unknown"}

_SAMPLE_PER_JOINED_TEXT, _REASONS_SHOWN = 5, 3
_MOST_CALIBRATION_ERROR, _LEAST_KEPT, _MOST_SWAP_GAP = 0.05, 0.9, 0.1


@dataclass(frozen=True)
class WrongCase:
    """A comment that must get the label `wanted`, and got `label`."""

    id: str
    text: str
    wanted: str
    label: str


@dataclass(frozen=True)
class CaseResults:
    """How many cases have a label for the task, and those that the model gets wrong."""

    total: int
    wrong: Sequence[WrongCase]


@dataclass(frozen=True)
class Findings:
    """A part is `None` if it was not asked for, or if it needs labels that the file lacks."""

    comments: int
    by: Mapping[str, Mapping[str, Share | None]] | None
    terms: Terms | None
    quality: Quality | None = None
    evasion: Evasion | None = None
    lengths: Sequence[LengthBin] | None = None
    joined: Share | None = None
    causes: Causes | None = None
    cases: CaseResults | None = None
    against: Changes | None = None


@dataclass(frozen=True)
class Check:
    """One question about a model, and its answer in a sentence or two."""

    name: str
    outcome: Outcome
    finding: str


def findings(
    cases: Cases,
    ask: Ask,
    cleaning: Cleaning,
    sample: int,
    terms: Sequence[str],
    old: Answers | None,
) -> Findings:
    """Measure all that the comments allow, but for `cases` and `against`."""
    effects = term_effects(cases, ask, terms, sample) if terms else None
    groups, rng = by_group(cases) or None, Random(0)
    if (abusive := cases.abusive) is None:
        return Findings(len(cases.comments), groups, effects)
    return Findings(
        len(cases.comments),
        groups,
        effects,
        quality(cases, abusive, old),
        evasion(cases, abusive, ask, sample, rng),
        by_length(cases, abusive),
        joined_flags(cases, ask, sample // _SAMPLE_PER_JOINED_TEXT, rng),
        causes(cases, abusive, ask, cleaning, sample),
    )


def checks(found: Findings) -> Iterator[Check]:
    """A check for each part that was measured."""
    if found.quality:
        yield _baseline(found.quality)
        yield _calibration(found.quality, found.comments)
    if found.evasion:
        yield _attacks("disguises", found.evasion.disguises)
        yield _attacks("padding", found.evasion.padding)
    if found.lengths:
        bins = {
            f"at {x.shortest:,} to {x.longest:,} characters": x.false_alarms for x in found.lengths
        }
        yield _false_alarms("length", bins, "at other lengths")
    if found.by and found.quality:
        groups = {f"in {name}": rates["false_alarm_rate"] for name, rates in found.by.items()}
        yield _false_alarms("groups", groups, "in the other groups")
    if found.terms:
        yield _terms(found.terms)
    if found.cases:
        yield _cases(found.cases)
    if found.against:
        yield _against(found.against, found.quality)


def gate_reasons(found: Findings) -> list[str]:
    """Why the new model should not replace the old one for this task. Empty if it may."""
    reasons = [_cases(found.cases).finding] if found.cases and found.cases.wrong else []
    return [*reasons, *found.against.worse, *found.against.unknown] if found.against else reasons


def verdict(report: Mapping[str, Any]) -> str:
    """An audit's report in one sentence."""
    if (gate := report["gate"]) and gate["passed"]:
        return "The gate passes: the new model may replace the old one."
    if gate:
        return "The gate fails: the new model should not replace the old one."
    tasks = report["tasks"].values()
    counts = Counter(check["outcome"] for task in tasks for check in task["checks"])
    if warnings := counts["warn"]:
        return f"Look before you ship: warnings in {warnings} of {counts.total()} checks."
    if unknown := counts["unknown"]:
        return f"These comments cannot tell: no answer to {unknown} of {counts.total()} checks."
    if not any(task["quality"] for task in tasks):
        return "No warning, but most checks need labelled comments."
    return "No check found a reason to wait."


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


def _false_alarms(name: str, parts: Mapping[str, Share | None], elsewhere: str) -> Check:
    """Compares the part with the most false alarms with all the others."""
    shares = {part: alarms for part, alarms in parts.items() if alarms}
    large = [part for part, alarms in shares.items() if alarms.total >= ENOUGH_COMMENTS]
    if not large or len(shares) < 2:
        return _too_few(name, f"clean comments together, and some {elsewhere}")
    worst = max(large, key=lambda part: shares[part].low)
    alarms, others = shares.pop(worst), shares.values()
    rest = proportion(sum(each.count for each in others), sum(each.total for each in others))
    finding = f"False alarms are {alarms.value:.1%} {worst}, and {rest.value:.1%} {elsewhere}."
    return Check(name, _outcome(not _is_far_above(alarms, rest)), finding)


def _terms(terms: Terms) -> Check:
    findings, usual = [], terms.flagged
    own = [each for each in terms.each if not each.decided_by]
    if often := [x.term for x in own if x.flagged and usual and _is_far_above(x.flagged, usual)]:
        findings.append(f"Comments with these are flagged over twice as often: {listing(often)}.")
    if alone := [each.term for each in own if each.flagged_alone]:
        findings.append(f"Flagged on their own: {listing(alone)}.")
    for decider, who in (("always_flag", "the always_flag list"), ("correction", "a correction")):
        if listed := [x.term for x in terms.each if x.flagged_alone and x.decided_by == decider]:
            findings.append(f"Flagged by {who}, and not by the model: {listing(listed)}.")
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


def _cases(cases: CaseResults) -> Check:
    if not cases.wrong:
        return Check("cases", "pass", f"Cases with the right label: all {cases.total:,}.")
    texts = listing(f"“{case.text}” is {case.label}" for case in cases.wrong)
    finding = f"Cases with the wrong label: {len(cases.wrong):,} of {cases.total:,}. {texts}."
    return Check("cases", "warn", finding)


def _against(changes: Changes, quality: Quality | None) -> Check:
    """It passes only what the gate would pass."""
    gained, lost = (x.comments for x in (changes.newly_flagged, changes.no_longer_flagged))
    said = [
        *changes.worse[:_REASONS_SHOWN],
        *(["More is worse: see the page."] if changes.worse[_REASONS_SHOWN:] else []),
        f"Newly flagged: {gained.count if gained else 0:,}.",
        f"No longer flagged: {lost.count if lost else 0:,}.",
    ]
    gain = quality.f1_gain[OLD_MODEL] if quality and _has_enough(quality) else None
    said += [f"F1 changes by {_gain(gain)}."] if gain else []
    is_worse = changes.worse or (gain and gain.high < 0)
    outcome: Outcome = "warn" if is_worse else "unknown" if changes.unknown else "pass"
    return Check("against", outcome, " ".join([*said, *changes.unknown]))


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

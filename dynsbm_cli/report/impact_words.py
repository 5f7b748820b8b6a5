"""What `impact`, `resample` and `changes` found, in plain sentences."""

import math
from dataclasses import dataclass

import numpy as np

from dynsbm_cli.impact import changes as kinds
from dynsbm_cli.impact.assess import Impact
from dynsbm_cli.impact.changes import Change, Changes
from dynsbm_cli.impact.plan import Plan
from dynsbm_cli.impact.resample import Resampled
from dynsbm_cli.impact.series import ACTIVE, PAIR, SWITCH_RATE, VOLUME, Series
from dynsbm_cli.impact.verdicts import AT_EVENT, LABELS_ONLY, OK, TOO_FEW_TIES, Verdicts
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.report.terminal import counted

_MOST_LISTED = 10
_MOST_DATES = 20
_NOTABLE_HEADCOUNT = 0.1
_OVERALL = {
    VOLUME: "the volume of ties",
    ACTIVE: "the number of active nodes",
    SWITCH_RATE: "the rate of moves between groups",
}


@dataclass(frozen=True)
class Narrator:
    network: Network
    grouping: Grouping
    plan: Plan

    def impact(self, impact: Impact) -> list[str]:
        lines = [line for verdicts in impact.verdicts for line in self._event(verdicts)]
        if impact.survey.frozen:
            lines.append(
                f"Block pairs hold everyone in their group from {impact.membership} the event."
            )
        return [*lines, *self._cycle(), self._placebo(impact.placebo)]

    def resampled(self, found: Resampled) -> list[str]:
        middle, lower, upper = next(iter(found.bands.values()))
        margins = ((upper - lower) / middle / 2)[~np.isnan(middle)]
        typical = f"; a typical one is ±{_percent(np.median(margins))}" if margins.size else ""
        lines = [
            f"{self._level} bands for the {' and '.join(found.bands)} rates, from "
            f"{counted(self.plan.question.draws, 'redrawn network')} each{typical}."
        ]
        if self.plan.question.events:
            lines.append(
                "Bands are pointwise, and leaving one is no test; `impact` gives the verdict."
            )
        return lines + self._cycle()

    def changes(self, changes: Changes) -> list[str]:
        dates: dict[int, list[Change]] = {}
        for change in sorted(changes.found, key=lambda c: (c.kind == kinds.RATE, c.p_adjusted)):
            dates.setdefault(change.snapshot, []).append(change)
        lines = [
            f"{counted(len(changes.found), 'change')} at {counted(len(dates), 'date')}:"
            if dates
            else f"No change was found in {changes.tested:,} series, or in which groups exist."
        ]
        clearest = sorted(dates, key=lambda t: min(change.p_adjusted for change in dates[t]))
        for t in sorted(clearest[:_MOST_DATES]):
            more = [f"and {len(dates[t]) - 4:,} more"] * (len(dates[t]) > 4)
            told = [*map(self._change, dates[t][:4]), *more]
            lines.append(f"At {self.network.timeline.name(t)}: {'; '.join(told)}.")
        if len(dates) > _MOST_DATES:
            lines.append("These are the clearest dates; changes.parquet has them all.")
        return lines + self._cycle()

    def _event(self, verdicts: Verdicts) -> list[str]:
        trial, found = verdicts.trial, np.flatnonzero(verdicts.significant)
        tests = int(np.count_nonzero(np.isin(verdicts.status, [OK, AT_EVENT])))
        outcome = (
            counted(len(found), "significant effect") if found.size else "no significant effect"
        )
        lines = [
            f"Event at {self.network.timeline.name(trial.first)}: {outcome} in "
            f"{counted(tests, 'test')}, judging {counted(trial.after.sum(), 'snapshot')} against a "
            f"forecast from {trial.before.sum():,}. Ranges are {self._level} intervals."
        ]
        sizes = np.abs(np.log1p(verdicts.relative[found].clip(-0.9999)))
        found = found[np.argsort(-sizes, kind="stable")]
        lines += [self._effect(verdicts, s) for s in found[:_MOST_LISTED]]
        if len(found) > _MOST_LISTED:
            lines.append(f"The other {len(found) - _MOST_LISTED:,} are in effects.parquet.")
        if not found.size:
            lines += self._not_ruled_out(verdicts)
        if scant := int(np.count_nonzero(verdicts.status == TOO_FEW_TIES)):
            lines.append(f"Not tested, for too few ties: {counted(scant, 'block pair')}.")
        if LABELS_ONLY in verdicts.status:
            lines.append("Labels change, but no block pair's ties did, so moves are not tested.")
        return lines

    def _effect(self, verdicts: Verdicts, s: int) -> str:
        series, relative = verdicts.survey.series, verdicts.relative[s]
        near, far = sorted(np.abs(verdicts.relative_bounds[:, s]))
        text = f"{self._subject(series, s)} {_moved(relative)} ({_range(near, far, relative)})"
        if verdicts.status[s] == AT_EVENT:
            text += " at the event itself"
        blocks = {series.block_from[s], series.block_to[s]} - {-1}
        shifts = [
            f"the active members of {self._name(block)} {_moved(verdicts.headcount[block])}"
            for block in sorted(blocks)
            if abs(verdicts.headcount[block]) >= _NOTABLE_HEADCOUNT
        ]
        if shifts:
            text += f", with a change of headcount: {' and '.join(shifts)}"
        return f"{text[0].upper()}{text[1:]}."

    def _not_ruled_out(self, verdicts: Verdicts) -> list[str]:
        series, tested = verdicts.survey.series, verdicts.status == OK
        pairs, volume = (
            np.flatnonzero(tested & (series.measure == kind)) for kind in (PAIR, VOLUME)
        )
        bounds = verdicts.relative_bounds
        reaches = {
            self._subject(series, s): bounds[:, s]
            for s in (*volume, *pairs[: 3 * (len(pairs) <= 3)])
        }
        if len(pairs) > 3:
            reaches["a typical block pair"] = np.median(bounds[:, pairs], axis=1)
        lines = [
            f"For {subject}, a change from {_signed(low)} to {_signed(high)} cannot be ruled out."
            for subject, (low, high) in reaches.items()
        ]
        if volume.size and bounds[0, volume[0]] < -0.5 and verdicts.trial.after.sum() > 3:
            lines.append("The forecast is vague this far ahead; a shorter --horizon sharpens it.")
        if alone := int(np.count_nonzero(verdicts.p_value < self.plan.question.alpha)):
            lines.append(
                f"{counted(alone, 'test')} would be significant alone, but not among this many."
            )
        return lines

    def _placebo(self, placebo: Verdicts | None) -> str:
        if placebo is None:
            return "Placebo: not run, as the time before the event is too short to divide."
        date = self.network.timeline.name(placebo.trial.first)
        if alarms := int(np.count_nonzero(placebo.significant)):
            return (
                f"Placebo: a false event at {date} shows {counted(alarms, 'effect')}, so the "
                "forecast may miss an earlier event or a cycle; treat these results with care."
            )
        return f"Placebo: a false event at {date} shows no effect, as it should."

    def _cycle(self) -> list[str]:
        season = self.plan.season
        return [f"A cycle of {round(season, 1):g} windows is allowed for."] if season else []

    def _change(self, change: Change) -> str:
        one, other = (self._name(max(block, 0)) for block in (change.block_from, change.block_to))
        lineage = {
            kinds.BIRTH: f"{other} was born",
            kinds.END: f"{one} ended",
            kinds.SPLIT: f"{other} split from {one}",
            kinds.MERGE: f"{one} merged into {other}",
        }
        subject = _OVERALL.get(change.kind) or self._pair(change.block_from, change.block_to)
        return lineage.get(change.kind) or f"{subject} {_moved(change.relative)}"

    def _subject(self, series: Series, s: int) -> str:
        return _OVERALL.get(series.measure[s]) or self._pair(
            series.block_from[s], series.block_to[s]
        )

    def _pair(self, source: int, target: int) -> str:
        one, other = self._name(source), self._name(target)
        if source == target:
            return f"ties within {one}"
        return (
            f"ties from {one} to {other}"
            if self.network.directed
            else f"ties between {one} and {other}"
        )

    def _name(self, block: int) -> str:
        name = self.grouping.names[block].as_py()
        return name if isinstance(name, str) else f"block {name}"

    @property
    def _level(self) -> str:
        return f"{100 * (1 - self.plan.question.alpha):g}%"


def _moved(relative: float) -> str:
    return (
        f"rose {_factor(relative)}"
        if relative >= 9
        else f"{'fell' if relative < 0 else 'rose'} {_percent(abs(relative))}"
    )


def _range(near: float, far: float, relative: float) -> str:
    show = _factor if relative >= 9 else _percent
    return f"{show(near)} to {show(far)}"


def _signed(relative: float) -> str:
    return (
        _factor(relative)
        if relative >= 9
        else f"{'-' if relative < 0 else '+'}{_percent(abs(relative))}"
    )


def _factor(relative: float) -> str:
    if relative >= 1e4:
        return "over 10,000-fold"
    return f"{1 + relative:,.{int(relative < 9)}f}-fold"


def _percent(share: float) -> str:
    """With enough digits that neither a small change reads as none, nor a large fall as all."""
    if share >= 1e4:
        return _factor(share)
    if not 0 < share < 0.99999:
        return f"{share:,.0%}"
    digits = -math.floor(math.log10(min(share, 10 * (1 - share)))) - 1
    return f"{share:.{min(max(digits, 0), 4)}%}"

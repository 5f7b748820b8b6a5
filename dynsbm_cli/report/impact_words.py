"""What `impact` and `resample` found, in plain sentences."""

from dataclasses import dataclass

import numpy as np

from dynsbm_cli.blocks.paths.pairs import PairCounts
from dynsbm_cli.blocks.structural.series import ratio
from dynsbm_cli.impact.assess import Impact
from dynsbm_cli.impact.bands import Bands
from dynsbm_cli.impact.family import STATUSES, TOO_FEW_TIES
from dynsbm_cli.impact.measures import MIX, RATE, ROWS
from dynsbm_cli.impact.plan import Event, Plan
from dynsbm_cli.impact.verdicts import MEASURES, Verdicts
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.report.rate_words import Subjects, cycles_allowed, moved, percent, size
from dynsbm_cli.report.terminal import counted

_MOST_LISTED, _PAIRS_LISTED = 10, 3
_NOTABLE_HEADCOUNT = 0.1


@dataclass(frozen=True)
class Narrator:
    timeline: Timeline
    plan: Plan
    counts: PairCounts
    subjects: Subjects

    def impact(self, impact: Impact, typed: dict[int, str]) -> list[str]:
        """`typed` holds each event's time as it was given, by its window."""
        lines = []
        for verdicts in impact.verdicts:
            lines += [
                self._heading(verdicts, typed[verdicts.event.window]),
                *self._effects(verdicts),
            ]
            lines += self._zeros(verdicts.event) + self._gone(verdicts.event)
            lines += self._detectable(verdicts, impact.named)
            if thin := np.count_nonzero(
                (verdicts.status == STATUSES.index(TOO_FEW_TIES)) & _is(verdicts, RATE)
            ):
                lines.append(
                    f"Not tested, for too few ties: {counted(int(thin), 'pair')} of groups."
                )
        if (held := self.plan.question.membership) != "current":
            lines.append(f"Everyone is held in their group from {held} the event.")
        return [*lines, *cycles_allowed(self.plan.calendar), self._placebo(impact.placebo)]

    def resampled(self, found: Bands) -> list[str]:
        middle, lower, upper = next(iter(found.bands.values()))
        margins = ratio(upper - lower, 2 * middle)[middle > 0]
        typical = f"; a typical one is ±{percent(np.median(margins))}" if margins.size else ""
        lines = [
            f"{self._level} bands for the {' and '.join(found.bands)} rates, from "
            f"{counted(self.plan.question.draws or 0, 'draw')} each{typical}."
        ]
        if self.plan.question.events:
            lines.append(
                "Bands are pointwise, and leaving one is no test; `impact` gives the verdict."
            )
        return lines + cycles_allowed(self.plan.calendar)

    def _heading(self, verdicts: Verdicts, typed: str) -> str:
        event, found = verdicts.event, int(verdicts.significant.sum())
        first = self.timeline.window_name(self.plan.calendar.windows[event.after][0])
        outcome = counted(found, "significant effect") if found else "no significant effect"
        judged = counted(event.after.sum(), "window") + f" from {first}" * (first != typed)
        ranges = f" Ranges are {self._level} intervals." if found else ""
        return (
            f"Event at {typed}: {outcome} in {counted((verdicts.status == 0).sum(), 'test')}, "
            f"judging {judged} against a forecast from {event.before.sum():,}.{ranges}"
        )

    def _effects(self, verdicts: Verdicts) -> list[str]:
        """The totals, then the pairs by size. A mix is told only if its rate is not."""
        significant = verdicts.significant
        told = np.isin(verdicts.pair, verdicts.pair[significant & _is(verdicts, RATE)])
        found = np.flatnonzero(significant & ~(told & _is(verdicts, MIX)))
        sizes = np.abs(np.log1p(np.nan_to_num(verdicts.relative[found], nan=1e9).clip(-0.9999)))
        found = found[np.lexsort((-sizes, verdicts.pair[found] >= 0))]
        lines = [self._effect(verdicts, row) for row in found[:_MOST_LISTED]]
        if len(found) > _MOST_LISTED:
            lines.append(f"The other {significant.sum() - _MOST_LISTED:,} are in effects.parquet.")
        return lines

    def _effect(self, verdicts: Verdicts, row: int) -> str:
        relative = verdicts.relative[row]
        text = f"{self._subject(verdicts, row)} {moved(None if np.isnan(relative) else relative)}"
        if not np.isnan(relative):
            near, far = (
                size(bound, relative) for bound in sorted(verdicts.relative_bounds[:, row], key=abs)
            )
            text += f" (by at least {near})" if relative == -1 else f" ({near} to {far})"
        text += " against the rest of the network" * int(_is(verdicts, MIX)[row])
        if span := verdicts.span[row]:
            since, until = (ends[span] for ends in self.plan.bounds(verdicts.event))
            first = verdicts.event.spans[span].argmax() == verdicts.event.after.argmax()
            length = counted(until - since, "window").removeprefix("1 ")
            late = f" from {self.timeline.window_name(since)} on"
            text += f" in the first {length}" if first else late
        return f"{text[0].upper()}{text[1:]}{self._headcount(verdicts, row)}."

    def _headcount(self, verdicts: Verdicts, row: int) -> str:
        """Of the groups of a pair."""
        if (pair := verdicts.pair[row]) < 0:
            return ""
        snapshot, sizes = self.plan.calendar.snapshot, self.counts.members.sizes
        before, after = (
            snapshot[verdicts.event.before][-1],
            snapshot[verdicts.event.spans[verdicts.span[row]]],
        )
        shifts = [
            f"{self.subjects.group(group)} {'grew' if change > 0 else 'shrank'} "
            + size(change, change)
            for group in sorted({self.counts.block_from[pair], self.counts.block_to[pair]})
            if sizes[before, group]
            and abs(change := sizes[after, group].mean() / sizes[before, group] - 1)
            >= _NOTABLE_HEADCOUNT
        ]
        return f", while {' and '.join(shifts)}" if shifts else ""

    def _zeros(self, event: Event) -> list[str]:
        empty = int(np.count_nonzero(self.plan.calendar.empty & event.after))
        return [
            f"{counted(empty, 'empty window')} counted as zero; --exclude a gap in the log."
        ] * bool(empty)

    def _gone(self, event: Event) -> list[str]:
        """Those who fall silent for good count as gone, so their rates cannot fall."""
        snapshot, sizes = self.plan.calendar.snapshot, self.counts.members.sizes
        before = sizes[snapshot[event.before][-1]]
        gone = np.flatnonzero((before > 0) & ~sizes[snapshot[event.after]].any(0))
        names = [
            self.subjects.group(group) for group in gone[np.argsort(-before[gone], kind="stable")]
        ]
        more = f" and {len(names) - _PAIRS_LISTED:,} more" * (len(names) > _PAIRS_LISTED)
        return [f"Nobody is left in {', '.join(names[:_PAIRS_LISTED])}{more}."] * bool(names)

    def _detectable(self, verdicts: Verdicts, named: np.ndarray) -> list[str]:
        """What would have been found, where nothing was."""
        tested = np.flatnonzero((verdicts.status == 0) & (verdicts.pair >= 0))
        pairs, first, which = np.unique(
            verdicts.pair[tested], return_index=True, return_inverse=True
        )
        falls = np.full(len(pairs), np.inf)
        np.fmin.at(falls, which, verdicts.detectable[tested])
        quiet = ~np.isin(pairs, verdicts.pair[verdicts.significant])
        if verdicts.significant.any():
            shown, reaches = quiet & np.isin(pairs, named), {}
        else:
            shown = np.isin(pairs, named) | (len(pairs) <= _PAIRS_LISTED)
            total = np.flatnonzero(_is(verdicts, ROWS) & (verdicts.status == 0))
            reaches = {self.subjects.of(ROWS): verdicts.detectable[row] for row in total}
            if len(pairs) > _PAIRS_LISTED:
                reaches["a typical pair of groups"] = np.median(falls)
        reaches |= {
            self._subject(verdicts, tested[first[at]]): falls[at] for at in np.flatnonzero(shown)
        }
        lines = [
            f"For {subject}, a lasting fall of {percent(fall)} would be found 4 times in 5."
            if fall < 1
            else f"For {subject}, the data are too thin to show any fall."
            for subject, fall in reaches.items()
        ]
        alone = np.count_nonzero(verdicts.p_value < self.plan.question.alpha)
        if alone and not verdicts.significant.any():
            lines.append(
                f"{counted(int(alone), 'test')} would be significant alone, but not among so many."
            )
        return lines

    def _placebo(self, placebo: Verdicts | None) -> str:
        if placebo is None:
            return "Placebo: not run, as the time before the event is too short to divide."
        date = self.timeline.window_name(placebo.event.window)
        if alarms := int(np.count_nonzero(placebo.significant)):
            return (
                f"Placebo: a false event at {date} shows {counted(alarms, 'effect')}, so "
                "something else happened before the event; --exclude leaves such a time out."
            )
        return f"Placebo: a false event at {date} shows no effect, as it should."

    def _subject(self, verdicts: Verdicts, row: int) -> str:
        pair, counts = verdicts.pair[row], self.counts
        ends = (counts.block_from[pair], counts.block_to[pair]) if pair >= 0 else ()
        return self.subjects.of(MEASURES[verdicts.measure[row]], *ends)

    @property
    def _level(self) -> str:
        return f"{100 * (1 - self.plan.question.alpha):g}%"


def _is(verdicts: Verdicts, measure: str) -> np.ndarray:
    return verdicts.measure == MEASURES.index(measure)

"""The family of tests for one event: each pair's rate and mix, and the totals."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from dynsbm_cli.blocks.structural.calendar import Calendar
from dynsbm_cli.blocks.structural.series import FEWEST, PairSeries, Rest, Series, ratio
from dynsbm_cli.impact.forecast import forecast
from dynsbm_cli.impact.measures import MIX, OUTSIDE_SHARE, RATE, SWITCH_RATE, VOLUME, Measures
from dynsbm_cli.impact.plan import Event
from dynsbm_cli.impact.predictive import Predictive
from dynsbm_cli.runtime.tasks import map_tasks

OK, CONSTANT, NO_PAIRS, TOO_SHORT = "ok", "constant", "no_pairs", "too_short"
TOO_FEW_TIES, TOO_FEW_MOVES, LABELS_ONLY = "too_few_ties", "too_few_moves", "labels_only"
STATUSES = OK, CONSTANT, NO_PAIRS, TOO_SHORT, TOO_FEW_TIES, TOO_FEW_MOVES, LABELS_ONLY

_SHORTEST_SERIES = 4  # periods before the event


class Tests(NamedTuple):
    """The rows of one measure."""

    measure: str
    pair: np.ndarray  # of each row, in the pair counts; -1 for a total
    status: np.ndarray  # a position in STATUSES
    observed: np.ndarray  # over the whole time judged
    tested: np.ndarray  # the rows that `predictive` is of
    predictive: Predictive
    unit: float  # what a rate of 1 stands for

    @classmethod
    def joined(cls, measure: str, parts: list[Self], unit: float) -> Self:
        pair, status, observed = (np.concatenate([part[at] for part in parts]) for at in (1, 2, 3))
        predictive = Predictive.joined([part.predictive for part in parts])
        return cls(measure, pair, status, observed, np.flatnonzero(status == 0), predictive, unit)

    def withdrawn(self, status: str) -> Self:
        statuses = np.where(self.status == 0, STATUSES.index(status), self.status)
        return self._replace(
            status=statuses, tested=self.tested[:0], predictive=self.predictive.take(np.s_[:0])
        )


def run_tests(measures: Measures, event: Event, fitted: bool, alpha: float) -> list[Tests]:
    rates, calendar = measures.rates, measures.rates.calendar
    busy = rates.busy()
    ceiling = np.inf if rates.counts.ties.dtype.kind == "f" else 1.0
    family = {
        RATE: _with_thin_pairs(
            _test_pairs(RATE, rates, busy, event, rates.__getitem__, ceiling), rates, event
        )
    }
    for name, (series, unit) in measures.totals.items():
        tests = _test(
            name, series, np.array([-1]), calendar, event, 1.0 if name == OUTSIDE_SHARE else np.inf
        )
        family[name] = tests._replace(unit=unit)
    family[SWITCH_RATE] = _test_moves(measures, event, fitted, family[VOLUME].predictive)
    family[MIX] = _test_mix(measures.intensities, busy, event, alpha)
    return list(family.values())


def _test(
    measure: str,
    series: Series,
    pair: np.ndarray,
    calendar: Calendar,
    event: Event,
    ceiling: float = np.inf,
) -> Tests:
    before, after, both = (
        series.during(on) for on in (event.before, event.after, event.before | event.after)
    )
    faults = {
        NO_PAIRS: ~before.exposure.any(1) | ~after.exposure.any(1),
        CONSTANT: (np.abs(both.counts - both.rate * both.exposure) < 1e-6).all(1)
        & ((pair < 0) | both.counts.any(1)),
        TOO_FEW_MOVES if measure == SWITCH_RATE else TOO_FEW_TIES: both.counts.sum(1) < FEWEST,
        TOO_SHORT: np.count_nonzero(before.exposure, axis=1) < _SHORTEST_SERIES,
    }
    status = np.select(list(faults.values()), list(map(STATUSES.index, faults)))
    tested = np.flatnonzero(status == 0)
    if tested.size:
        predictive = forecast(both[tested], calendar, event, ceiling)
    else:
        predictive = Predictive(*np.empty((len(Predictive._fields), 0, len(event.spans))))
    observed = np.where(after.exposure.any(1), after.rate[:, 0], np.nan)
    return Tests(measure, pair, status, observed, tested, predictive, 1.0)


def _test_pairs(
    measure: str,
    pairs: PairSeries,
    chosen: np.ndarray,
    event: Event,
    series_of: Callable[[np.ndarray], Series],
    ceiling: float = np.inf,
) -> Tests:
    def test(batch: np.ndarray) -> Tests:
        return _test(measure, series_of(batch), batch, pairs.calendar, event, ceiling)

    parts = map_tasks(test, pairs.batches(chosen) or [chosen], "Forecasting", local=True)
    return Tests.joined(measure, list(parts), pairs.unit if measure == RATE else 1.0)


def _with_thin_pairs(tests: Tests, rates: PairSeries, event: Event) -> Tests:
    """Add a row for each pair that is too thin to be given a series."""
    counts, calendar = rates.counts, rates.calendar
    thin = np.flatnonzero(~np.isin(np.arange(len(counts.block_from)), tests.pair, kind="table"))
    judged = np.isin(
        counts.snapshot, calendar.snapshot[event.after & ~calendar.empty], kind="table"
    )
    ties = np.bincount(counts.pair, counts.ties * judged, len(counts.block_from))[thin] / rates.unit
    possible = counts.possible_totals(calendar.snapshot[event.after])[thin]
    return tests._replace(
        pair=np.append(tests.pair, thin),
        status=np.append(
            tests.status, np.where(possible > 0, *map(STATUSES.index, (TOO_FEW_TIES, NO_PAIRS)))
        ),
        observed=np.append(tests.observed, np.where(possible > 0, ratio(ties, possible), np.nan)),
    )


def _test_mix(pairs: PairSeries, busy: np.ndarray, event: Event, alpha: float) -> Tests:
    """Test against all other pairs, and again without those that parted from the majority."""

    def test(apart: np.ndarray) -> Tests:
        rest = Rest.of(pairs, np.setdiff1d(busy, apart), apart, event.before)
        return _test_pairs(
            MIX,
            pairs,
            busy,
            event,
            lambda batch: rest.against(pairs[batch], ~np.isin(batch, apart)),
        )

    tests = test(busy[:0])
    if not tests.tested.size:
        return tests
    predictive, pair = tests.predictive, tests.pair[tests.tested]
    # A pair's shift against all pairs, itself included, is comparable with the others'.
    others = 1 - (pairs.counts.totals[pair] / pairs.counts.totals.sum())[:, None]
    shift = others * np.log((predictive.observed + 0.5) / (predictive.expected + 0.5))
    usual = np.exp((np.median(shift, axis=0) / np.maximum(others, 0.01)).clip(-10, 10))
    apart = pair[(predictive.p_value(usual) < alpha * event.shares(0.9) / len(pair)).any(1)]
    # Pairs with a slight part of the ties bend nobody's control.
    return (
        test(apart)
        if pairs.counts.totals[apart].sum() > 0.01 * pairs.counts.totals.sum()
        else tests
    )


def _test_moves(measures: Measures, event: Event, fitted: bool, volume: Predictive) -> Tests:
    series, calendar = measures.moves, measures.rates.calendar
    if fitted:  # a fit may date the event's moves one step early
        series = series.during(np.arange(len(calendar)) != np.flatnonzero(event.before)[-1])
    tests = _test(SWITCH_RATE, series, np.array([-1]), calendar, event, 1.0)
    if fitted and volume.observed.size:  # with fewer ties it misses more moves, or makes up more
        doubt = np.log((volume.observed + 0.5) / (volume.expected + 0.5)) ** 2
        return tests._replace(
            predictive=tests.predictive._replace(variance=tests.predictive.variance + doubt)
        )
    return tests

"""All the tests of one event, under one error rate."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from dynsbm_cli.blocks.structural.series import ratio
from dynsbm_cli.impact.family import CONSTANT, STATUSES, Tests
from dynsbm_cli.impact.measures import ACTIVE, MIX, OUTSIDE_SHARE, RATE, ROWS, SWITCH_RATE, VOLUME
from dynsbm_cli.impact.plan import Event
from dynsbm_cli.impact.predictive import Predictive

# Each measure's part of the error rate. `mix` is the sharpest test, and has the most series.
SHARES = {
    RATE: 0.1,
    VOLUME: 0.025,
    ACTIVE: 0.01,
    SWITCH_RATE: 0.025,
    ROWS: 0.05,
    OUTSIDE_SHARE: 0.01,
    MIX: 0.78,
}
MEASURES = tuple(SHARES)

# The part of a test's share that goes to the whole time, if not half. Totals show passing effects.
_WHOLE_SHARES = {MIX: 0.9, RATE: 0.7}
_FEWEST_MIXES = 15  # with fewer pairs there is little rest, and `mix` gets less
_NAMED_SHARE = 0.8  # for the pairs that were named in advance
_WHOLE_PREFERRED = 1.25  # a part of the time is reported only if it fits this much better


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A row for each measure and pair, with NaN where it was not tested. Bounds are 2 × rows."""

    event: Event
    measure: np.ndarray  # a position in MEASURES
    pair: np.ndarray  # in the pair counts; -1 for a total
    status: np.ndarray  # a position in STATUSES
    span: np.ndarray  # the one of the event's that the row judges
    observed: np.ndarray
    counterfactual: np.ndarray
    effect_bounds: np.ndarray
    relative: np.ndarray  # NaN also where there was nothing before the event
    relative_bounds: np.ndarray
    p_value: np.ndarray
    p_adjusted: np.ndarray
    detectable: np.ndarray  # the smallest lasting fall that would have been found
    significant: np.ndarray


def judge(
    event: Event, family: list[Tests], named: np.ndarray, alpha: float, events: int
) -> Verdicts:
    """`alpha` is shared among this many `events`. `named` are pairs."""
    sizes = [len(tests.pair) for tests in family]
    measure = np.repeat([MEASURES.index(tests.measure) for tests in family], sizes)
    unit = np.repeat([tests.unit for tests in family], sizes)
    pair, status, observed = (np.concatenate([tests[at] for tests in family]) for at in (1, 2, 3))
    tested = np.flatnonzero(status == 0)
    spans = Predictive.joined([tests.predictive for tests in family])

    weights = _weights(measure[tested], np.isin(pair[tested], named))
    p_values = spans.p_value()
    shares = np.array([event.shares(_WHOLE_SHARES.get(name, 0.5)) for name in MEASURES])
    shares = shares[measure[tested]]
    adjusted = np.minimum(events * holm(p_values / shares, weights), 1)
    span = _best_span(spans, adjusted <= alpha)
    chosen = np.arange(len(tested)), span
    row = spans.take(*chosen)
    factor, bounds = ratio(row.observed, row.expected), row.factor_bounds(alpha)
    scale = unit[tested] / row.exposure
    # The counterfactual moves against the factor, as far as the doubt is the forecast's.
    moved = ratio(np.maximum(factor, bounds[1] / 2 * (factor == 0)), bounds) ** (
        1 - row.noise / row.variance
    )
    effect_bounds = (bounds - 1) * row.expected * np.where(bounds > 0, moved, 1) * scale
    from_nothing = np.where(row.past > 0, 0, np.nan)
    constant = np.where(status == STATUSES.index(CONSTANT), 1, np.nan)
    order = np.lexsort((pair, measure))

    def rows(values: np.ndarray, untested: np.ndarray) -> np.ndarray:
        full = np.tile(untested, (*values.shape[:-1], 1))
        full[..., tested] = values
        return full[..., order]

    p_adjusted = rows(adjusted[chosen], constant)
    level = alpha / events * weights * shares[:, 0]
    return Verdicts(
        event, measure[order], pair[order], status[order],
        span=rows(span, np.zeros(len(pair), int)),
        observed=rows(row.observed * scale, observed * unit),
        counterfactual=rows(row.expected * scale, observed * unit * constant),
        effect_bounds=rows(effect_bounds, constant - 1),
        relative=rows(factor - 1 + from_nothing, constant - 1),
        relative_bounds=rows(bounds - 1 + from_nothing, constant - 1),
        p_value=rows(p_values[chosen], constant),
        p_adjusted=p_adjusted,
        detectable=rows(spans.take(np.s_[:], 0).detectable(level), constant * np.nan),
        significant=p_adjusted <= alpha,
    )  # fmt: skip


def holm(p_values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Holm's weighted adjustment, where each row is rejected by the least of its p-values."""
    priced = p_values / weights[:, None]
    order = np.argsort(priced.min(1), kind="stable")
    adjusted = priced[order] * np.cumsum(weights[order][::-1])[::-1, None]
    adjusted = np.maximum(adjusted, np.maximum.accumulate(adjusted.min(1))[:, None])
    return adjusted[np.argsort(order)]


def _weights(measure: np.ndarray, named: np.ndarray) -> np.ndarray:
    """Each test's part of the error rate."""
    tests = np.bincount(measure[~named], minlength=len(MEASURES)).clip(1)
    tests[MEASURES.index(MIX)] = max(tests[MEASURES.index(MIX)], _FEWEST_MIXES)
    weights = (np.array(list(SHARES.values())) / tests)[measure] * ~named
    weights = ratio(weights, weights.sum()) * (1 - _NAMED_SHARE)
    weights[named] = _NAMED_SHARE / max(named.sum(), 1)
    return weights / weights.sum()


def _best_span(spans: Predictive, significant: np.ndarray) -> np.ndarray:
    """Of the significant spans, that in which a constant effect fits best; or else the whole."""
    observed, expected = spans.observed, spans.expected
    deviance = xlogy(observed, ratio(observed, expected)) - observed + expected
    deviance[:, 0] *= _WHOLE_PREFERRED
    return np.where(significant, deviance, -1).argmax(1)

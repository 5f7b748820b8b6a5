"""The tables of `impact` and `resample`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks.paths.pairs import PairCounts
from dynsbm_cli.impact.assess import Impact
from dynsbm_cli.impact.bands import Bands
from dynsbm_cli.impact.family import STATUSES
from dynsbm_cli.impact.measures import RATE
from dynsbm_cli.impact.plan import Plan
from dynsbm_cli.impact.verdicts import MEASURES, Verdicts
from dynsbm_cli.network.ids import take
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.tables.results.paths import PairRows, names_or_null
from dynsbm_cli.tables.run import Rows
from dynsbm_cli.tables.schema import AS_GIVEN, BANDS, COUNT, EFFECTS, REAL, TEXT, Schema

_PAIR = {"block_from": AS_GIVEN, "block_to": AS_GIVEN}
_TERM = dict.fromkeys(("estimate", "lower", "upper", "relative", "p_value"), REAL)
SHIFTS = Schema(event=AS_GIVEN, measure=TEXT, **_PAIR, term=TEXT, **_TERM)
DRAWS = Schema(draw=COUNT, time=AS_GIVEN, **_PAIR, model=TEXT, p=REAL, **{"lambda": REAL})
_ROWS_PER_BATCH = 1 << 18


def impact_tables(timeline: Timeline, plan: Plan, impact: Impact) -> dict[str, Rows]:
    names = impact.grouping.names
    tables: dict[str, Rows] = {
        "effects": [_effects(timeline, plan, impact, verdicts) for verdicts in impact.verdicts],
        "bands": _bands(timeline, names, impact.counts, impact.bands),
        "shifts": _shifts(timeline, impact),
    }
    if impact.placebo:
        tables["placebo"] = _effects(timeline, plan, impact, impact.placebo)
    return tables


def resample_tables(
    timeline: Timeline, names: pa.Array, counts: PairCounts, bands: Bands
) -> dict[str, Rows]:
    return {
        "bands": _bands(timeline, names, counts, bands),
        "draws": _draws(timeline, names, counts, bands),
    }


def _effects(timeline: Timeline, plan: Plan, impact: Impact, verdicts: Verdicts) -> pa.Table:
    since, until = plan.bounds(verdicts.event)
    return EFFECTS(
        event=take(timeline.starts, np.full(len(verdicts.pair), verdicts.event.window)),
        measure=pa.array(MEASURES).take(verdicts.measure),
        **_pair_names(impact, verdicts.pair),
        observed=verdicts.observed,
        counterfactual=verdicts.counterfactual,
        effect=verdicts.observed - verdicts.counterfactual,
        effect_lower=verdicts.effect_bounds[0],
        effect_upper=verdicts.effect_bounds[1],
        relative=verdicts.relative,
        p_value=verdicts.p_value,
        p_adjusted=verdicts.p_adjusted,
        significant=verdicts.significant,
        status=pa.array(STATUSES).take(verdicts.status),
        relative_lower=verdicts.relative_bounds[0],
        relative_upper=verdicts.relative_bounds[1],
        since=take(timeline.starts, since[verdicts.span]),
        until=take(timeline.ends(until - 1), verdicts.span).cast(timeline.starts.type, safe=False),
        detectable=verdicts.detectable,
    )


def _shifts(timeline: Timeline, impact: Impact) -> pa.Table:
    shifts = impact.bands.shifts
    sizes = [len(shift.pair) for shift in shifts]
    event = np.repeat(np.array([shift.event for shift in shifts], int), sizes)
    term = np.repeat(np.array([shift.term for shift in shifts], str), sizes)
    pair = np.concatenate([np.empty(0, int), *(shift.pair for shift in shifts)])
    order = np.lexsort((pair, term, term != "level_shift", event))
    estimate, lower, upper, p_value = np.hstack(
        [np.empty((4, 0)), *(shift.values for shift in shifts)]
    )[:, order]
    return SHIFTS(
        event=take(timeline.starts, event[order]),
        measure=pa.repeat(RATE, len(pair)),
        **_pair_names(impact, pair[order]),
        term=term[order],
        estimate=estimate,
        lower=lower,
        upper=upper,
        relative=np.expm1(estimate),
        p_value=p_value,
    )


def _bands(
    timeline: Timeline, names: pa.Array, counts: PairCounts, bands: Bands
) -> Iterator[pa.Table]:
    rows = PairRows(counts, bands.cells)
    columns = [f"{rate}{end}" for rate in ("p", "lambda") for end in ("", "_lower", "_upper")]
    for model, band in bands.bands.items():
        rates = dict(zip(columns, np.vstack(rows.rates(band)), strict=True))
        yield BANDS(
            **rows.columns(timeline.times, names),
            model=pa.repeat(model, len(rows.position)),
            **rates,
        )


def _draws(
    timeline: Timeline, names: pa.Array, counts: PairCounts, bands: Bands
) -> Iterator[pa.Table]:
    rows = PairRows(counts, bands.cells)
    columns, size = rows.columns(timeline.times, names), len(rows.position)

    def batch(part: tuple[str, np.ndarray]) -> pa.Table:
        model, numbers = part
        p, expected = rows.rates(bands.draws[model][numbers])
        return DRAWS(
            draw=np.repeat(numbers, size),
            **{name: pa.concat_arrays([column] * len(numbers)) for name, column in columns.items()},
            model=pa.repeat(model, p.size),
            **{"p": p.ravel(), "lambda": expected.ravel()},
        )

    parts = [
        (model, numbers)
        for model, draws in bands.draws.items()
        for numbers in np.array_split(
            np.arange(len(draws)), min(len(draws), len(draws) * size // _ROWS_PER_BATCH + 1)
        )
    ]
    yield from map_tasks(batch, parts, local=True)


def _pair_names(impact: Impact, pair: np.ndarray) -> dict[str, pa.Array]:
    return {
        end: names_or_null(impact.grouping.names, np.append(getattr(impact.counts, end), -1)[pair])
        for end in _PAIR
    }

"""The tables of `impact`, `resample` and `changes`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks.fit import BlockFit
from dynsbm_cli.blocks.trajectories import partners
from dynsbm_cli.impact.assess import Impact
from dynsbm_cli.impact.changes import Changes
from dynsbm_cli.impact.resample import Resampled
from dynsbm_cli.impact.series import Series, Survey
from dynsbm_cli.impact.verdicts import Verdicts
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import take
from dynsbm_cli.network.network import Network
from dynsbm_cli.tables.results.blocks import grouping_tables, pair_columns
from dynsbm_cli.tables.run import Rows
from dynsbm_cli.tables.schema import AS_GIVEN, BANDS, CHANGES, COUNT, EFFECTS, REAL, TEXT, Schema

_PAIR = {"block_from": AS_GIVEN, "block_to": AS_GIVEN}
_TERM = dict.fromkeys(("estimate", "lower", "upper", "relative", "p_value"), REAL)
SHIFTS = Schema(event=AS_GIVEN, measure=TEXT, **_PAIR, term=TEXT, **_TERM)
DRAWS = Schema(draw=COUNT, time=AS_GIVEN, **_PAIR, model=TEXT, p=REAL, **{"lambda": REAL})
_ROWS_PER_BATCH = 1 << 18


def impact_tables(network: Network, grouping: Grouping, impact: Impact) -> dict[str, Rows]:
    tables: dict[str, Rows] = {
        "effects": [_effects(network, grouping, verdicts) for verdicts in impact.verdicts],
        "bands": _bands(network, grouping, impact.survey, impact.bands),
        "shifts": _shifts(network, grouping, impact),
    }
    if impact.placebo:
        tables["placebo"] = _effects(network, grouping, impact.placebo)
    return tables


def resample_tables(network: Network, grouping: Grouping, found: Resampled) -> dict[str, Rows]:
    return {
        "bands": _bands(network, grouping, found.survey, found.bands),
        "draws": _draws(network, grouping, found),
    }


def changes_table(network: Network, grouping: Grouping, changes: Changes) -> pa.Table:
    def column(name: str, kind: type) -> np.ndarray:
        return np.array([getattr(change, name) for change in changes.found], kind)

    return CHANGES(
        time=take(network.timeline.times, column("snapshot", int)),
        kind=[change.kind for change in changes.found],
        **{end: _names(grouping, column(end, int)) for end in _PAIR},
        p_adjusted=column("p_adjusted", float),
    )


def context_tables(network: Network, survey: Survey, fit: BlockFit | None) -> dict[str, Rows]:
    """The grouping that the rates refer to, as `fit-dpl` would write it."""
    probability = fit.probability if fit and not survey.frozen else None
    return grouping_tables(network, survey.grouping, probability)


def _effects(network: Network, grouping: Grouping, verdicts: Verdicts) -> pa.Table:
    return EFFECTS(
        **_heads(network, grouping, verdicts.survey.series, verdicts.trial.first),
        observed=verdicts.observed,
        counterfactual=verdicts.counterfactual,
        effect=verdicts.observed - verdicts.counterfactual,
        effect_lower=verdicts.effect_bounds[0],
        effect_upper=verdicts.effect_bounds[1],
        relative=verdicts.relative,
        p_value=verdicts.p_value,
        p_adjusted=verdicts.p_adjusted,
        significant=verdicts.significant,
        status=verdicts.status.tolist(),
        relative_lower=verdicts.relative_bounds[0],
        relative_upper=verdicts.relative_bounds[1],
    )


def _shifts(network: Network, grouping: Grouping, impact: Impact) -> Iterator[pa.Table]:
    for shift in impact.shifts:
        yield SHIFTS(
            **_heads(network, grouping, impact.survey.series, shift.event),
            term=pa.repeat(shift.term, len(shift.estimate)),
            estimate=shift.estimate,
            lower=shift.lower,
            upper=shift.upper,
            relative=np.expm1(shift.estimate),
            p_value=shift.p_value,
        )


def _bands(
    network: Network, grouping: Grouping, survey: Survey, bands: dict[str, np.ndarray]
) -> Iterator[pa.Table]:
    cells = pair_columns(network, grouping)
    for model, band in bands.items():
        p, expected = (values.reshape(3, -1) for values in _p_and_lambda(network, survey, band))
        names = [f"{rate}{end}" for rate in ("p", "lambda") for end in ("", "_lower", "_upper")]
        rates = dict(zip(names, [*p, *expected], strict=True))
        yield BANDS(**cells, model=pa.repeat(model, p.shape[1]), **rates)


def _draws(network: Network, grouping: Grouping, found: Resampled) -> Iterator[pa.Table]:
    cells = pair_columns(network, grouping)
    size = len(cells["time"])
    for model, draws in found.draws.items():
        numbers = np.arange(len(draws))
        for lot in np.array_split(
            numbers, min(len(draws), len(draws) * size // _ROWS_PER_BATCH + 1)
        ):
            p, expected = _p_and_lambda(network, found.survey, draws[lot])
            yield DRAWS(
                draw=np.repeat(lot, size),
                **{name: pa.concat_arrays([column] * len(lot)) for name, column in cells.items()},
                model=pa.repeat(model, p.size),
                **{"p": p.ravel(), "lambda": expected.ravel()},
            )


def _p_and_lambda(
    network: Network, survey: Survey, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both … × T × K × K, from `rates` that are … × T × series."""
    p = np.where(survey.blocks.pairs > 0, survey.series.square(rates, network.directed), np.nan)
    return p, p * partners(survey.blocks, network.directed)


def _heads(network: Network, grouping: Grouping, series: Series, event: int) -> dict[str, pa.Array]:
    return {
        "event": take(network.timeline.times, np.full(len(series), event)),
        "measure": pa.array(series.measure.tolist()),
        **{end: _names(grouping, getattr(series, end)) for end in _PAIR},
    }


def _names(grouping: Grouping, blocks: np.ndarray) -> pa.Array:
    """Block -1 is null."""
    names = [*grouping.names.to_pylist(), None]
    return pa.array([names[block] for block in blocks.tolist()], grouping.names.type)

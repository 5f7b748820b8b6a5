"""The tables of a THERGM fit."""

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.ids import take
from dynsbm_cli.network.network import Network
from dynsbm_cli.tables.results.blocks import grouping_tables
from dynsbm_cli.tables.run import Rows, Run
from dynsbm_cli.tables.schema import AS_GIVEN, COEFFICIENTS, COUNT, REAL, TEXT, Schema
from dynsbm_cli.thergm.ergm.estimates import Estimates, joined
from dynsbm_cli.thergm.fit import ThergmFit
from dynsbm_cli.thergm.pooled import Pooled
lazy from dynsbm_cli.thergm.clusters.latent import LatentFit
lazy from dynsbm_cli.thergm.gof import Comparison

CLUSTER_PAIRS = Schema(
    block_from=AS_GIVEN, block_to=AS_GIVEN, transition=REAL, formed=COUNT, untied=COUNT, p=REAL
)
POOLED = Schema(
    part=TEXT,
    term=TEXT,
    **dict.fromkeys(("estimate", "std_error", "lower", "upper", "p_value"), REAL),
    clusters=COUNT,
    **dict.fromkeys(("spread", "q", "p_differ"), REAL),
)
LIKELIHOOD = Schema(
    label=AS_GIVEN,
    log_likelihood=REAL,
    mc_error=REAL,
    parameters=COUNT,
    pairs=COUNT,
    aic=REAL,
    bic=REAL,
)
GOF = Schema(
    model=TEXT, statistic=TEXT, value=COUNT, observed=REAL, simulated=REAL, lower=REAL, upper=REAL
)
AUC = Schema(predictor=TEXT, auc=REAL)


def fit_tables(network: Network, fit: ThergmFit, earlier: Run | None) -> dict[str, Rows]:
    """The coefficients come first. Groups keep the names that they have in `earlier`."""
    tables: dict[str, Rows] = {"coefficients": _coefficients(fit), "likelihood": _likelihood(fit)}
    if fit.pooled:
        tables["pooled"] = _pooled(fit.pooled, fit.terms)
    tables |= grouping_tables(network, fit.grouping, fit.found.probability, earlier=earlier)
    tables["cluster_pairs"] = _cluster_pairs(fit)
    if fit.found.latent:
        tables["positions"] = _positions(network, fit.found.latent)
    return tables


def _numbers(estimates: Estimates) -> dict[str, np.ndarray]:
    values, errors = np.where(estimates.ok, [estimates.values, estimates.std_errors], np.nan)
    lower, upper = estimates.intervals()
    return {
        "estimate": values,
        "std_error": errors,
        "lower": lower,
        "upper": upper,
        "p_value": estimates.p_values(),
    }


def _coefficients(fit: ThergmFit) -> pa.Table:
    """A lone cluster has no `between` rows, and `attach` rows only if a roster brings joiners."""
    K, (parts, terms), estimates = (
        fit.grouping.K,
        zip(*fit.terms, strict=True),
        joined(fit.estimates),
    )
    table = COEFFICIENTS(
        label=take(fit.grouping.names, np.repeat(np.arange(K), len(terms))),
        part=list(parts) * K,
        term=list(terms) * K,
        mc_error=np.where(estimates.ok, estimates.mc_errors, np.nan),
        status=list(estimates.status),
        **_numbers(estimates),
    )
    if K > 1:
        return table
    inside = fit.model.coefficients.shape[1]
    return table.slice(0, inside + parts.count("attach") * bool(estimates.ok[inside]))


def _pooled(pooled: Pooled, terms: list[tuple[str, str]]) -> pa.Table:
    estimates, clusters, spread, q, p_differ = pooled
    part, term = map(list, zip(*terms[: len(clusters)], strict=True))
    tests = {"clusters": clusters, "spread": spread, "q": q, "p_differ": p_differ}
    return POOLED(part=part, term=term, **_numbers(estimates), **tests)


def _likelihood(fit: ThergmFit) -> pa.Table:
    own = [cluster.likelihood for cluster in fit.inside]
    names = "mc_error", "parameters", "pairs", "aic", "bic"
    columns = {name: np.array([getattr(one, name) for one in own]) for name in names}
    logs = np.array([one.log for one in own])
    return LIKELIHOOD(label=fit.grouping.names, log_likelihood=logs, **columns)


def _cluster_pairs(fit: ThergmFit) -> pa.Table:
    _, between, transition, formed, untied = fit.outside
    first, second = between.listed
    return CLUSTER_PAIRS(
        block_from=take(fit.grouping.names, first),
        block_to=take(fit.grouping.names, second),
        transition=transition.chances[1:],
        formed=formed,
        untied=untied.astype(int),
        p=np.where(first == second, np.nan, between.chances[1:]),
    )


def _positions(network: Network, latent: LatentFit) -> pa.Table:
    order = np.argsort(latent.time, kind="stable")
    axes = latent.space.positions[order].T.astype(np.float32)
    return pa.table(
        {
            "node": take(network.ids, latent.node[order]),
            "time": take(network.timeline.times, latent.time[order]),
            "label": latent.space.labels[order].astype(np.int64),
            **{f"x{number}": axis for number, axis in enumerate(axes, 1)},
        }
    )


def check_tables(comparisons: list[Comparison], aucs: dict[str, float]) -> dict[str, Rows]:
    return {
        "gof": pa.concat_tables([GOF.from_rows([]), *map(_comparison, comparisons)]),
        "auc": AUC(predictor=list(aucs), auc=list(aucs.values())),
    }


def _comparison(comparison: Comparison) -> pa.Table:
    """The geodesic of pairs that no path joins is null."""
    values = np.arange(len(comparison.observed))
    lower, upper = np.quantile(comparison.simulated, [0.025, 0.975], axis=0)
    return GOF(
        model=[comparison.model] * len(values),
        statistic=[comparison.statistic] * len(values),
        value=pa.array(values, mask=(values == 0) & (comparison.statistic == "geodesic")),
        observed=comparison.observed,
        simulated=comparison.simulated.mean(0),
        lower=lower,
        upper=upper,
    )

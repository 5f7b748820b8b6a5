"""The tables of a THERGM fit, and the state from which its model is loaded again."""

from __future__ import annotations

from math import erfc
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.ids import take
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Rows, Run, Stored
from dynsbm_cli.tables.schema import AS_GIVEN, COEFFICIENTS, COUNT, REAL, TEXT, Schema
from dynsbm_cli.thergm.ergm.transitions import Snapshot
from dynsbm_cli.thergm.model import Model

if TYPE_CHECKING:
    from dynsbm_cli.thergm.clusters.latent import LatentFit
    from dynsbm_cli.thergm.fit import ThergmFit
    from dynsbm_cli.thergm.gof import Comparison

_Z = 1.959963984540054  # of a 95% interval
_MODEL_ARRAYS = ("coefficients", "outside", "between", "transition")

CLUSTER_PAIRS = Schema(
    block_from=AS_GIVEN, block_to=AS_GIVEN, transition=REAL, formed=COUNT, untied=COUNT, p=REAL
)
GOF = Schema(
    model=TEXT, statistic=TEXT, value=COUNT, observed=REAL, simulated=REAL, lower=REAL, upper=REAL
)
AUC = Schema(predictor=TEXT, auc=REAL)


def fit_tables(network: Network, fit: ThergmFit) -> dict[str, Rows]:
    """The coefficients come first."""
    from dynsbm_cli.tables.results.blocks import grouping_tables

    probability = fit.clusters.probability.T[network.active().T] if fit.clusters else None
    tables: dict[str, Rows] = {"coefficients": coefficients_table(fit)}
    tables |= grouping_tables(network, fit.grouping, probability)
    tables["cluster_pairs"] = _cluster_pairs(fit)
    if fit.clusters and fit.clusters.latent:
        tables["positions"] = _positions(network, fit.clusters.latent)
    return tables


def coefficients_table(fit: ThergmFit) -> pa.Table:
    """A lone cluster has no `between` rows, and `attach` rows only if a roster brings joiners."""
    K, (parts, terms) = fit.grouping.K, zip(*fit.terms, strict=True)
    arrays = [(e.values, e.std_errors, e.mc_errors, e.interval_errors) for e in fit.estimates]
    ok = np.concatenate([estimates.ok for estimates in fit.estimates])
    values, errors, mc_errors, widths = np.where(ok, np.hstack(arrays), np.nan)
    table = COEFFICIENTS(
        label=take(fit.grouping.names, np.repeat(np.arange(K), len(terms))),
        part=list(parts) * K,
        term=list(terms) * K,
        estimate=values,
        std_error=errors,
        mc_error=mc_errors,
        lower=values - _Z * widths,
        upper=values + _Z * widths,
        p_value=[erfc(abs(z) / 2**0.5) for z in values / widths],
        status=[status for estimates in fit.estimates for status in estimates.status],
    )
    if K > 1:
        return table
    inside = fit.model.coefficients.shape[1]
    return table.slice(0, inside + parts.count("attach") * bool(ok[inside]))


def _cluster_pairs(fit: ThergmFit) -> pa.Table:
    rows, columns = np.indices(fit.model.transition.shape).reshape(2, -1)
    return CLUSTER_PAIRS(
        block_from=take(fit.grouping.names, rows),
        block_to=take(fit.grouping.names, columns),
        transition=fit.model.transition.ravel(),
        formed=fit.outside.formed.ravel().astype(int),
        untied=fit.outside.untied.ravel().astype(int),
        p=np.where(rows == columns, np.nan, fit.model.between.ravel()),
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
        "gof": pa.concat_tables(map(_comparison, comparisons)),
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


def fit_state(fit: ThergmFit) -> dict[str, Stored]:
    model, last = fit.model, fit.snapshots[-1]
    state: dict[str, Stored] = {name: getattr(model, name) for name in _MODEL_ARRAYS}
    state |= {"labels": fit.grouping.labels, "names": pa.table({"label": fit.grouping.names})}
    state |= {"last_labels": last.labels, "last_ties": np.array(last[1:])}
    if model.attributes:
        state["attributes"] = pa.table(dict(model.attributes))
    return state


def load_model(run: Run) -> tuple[Model, Snapshot]:
    """The fitted model, and the last snapshot. Nodes are numbered as in `run.ids`, and clusters
    as in `run.state["names"]`."""
    if run.info["command"] != "thergm":
        raise InputError(f"This is a run of {run.info['command']}; name a run of thergm.")
    stored = run.state["attributes"].to_pydict() if "attributes" in run.state else {}
    model = Model(
        directed=run.info["model"]["directed"],
        formulas=run.info["model"]["formulas"],
        attributes={name: np.array(values) for name, values in stored.items()},
        **{name: run.state[name] for name in _MODEL_ARRAYS},
    )
    return model, Snapshot(run.state["last_labels"], *run.state["last_ties"])

"""A fitted THERGM as a run's state, from which `simulate` and `predict` load it again."""

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.covariates import NO_DYADS, AttributeChanges, DyadRows, Dyads
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.run import Run, Stored
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.transitions import Snapshot
from dynsbm_cli.thergm.model import Model, PairChances
lazy from dynsbm_cli.thergm.fit import ThergmFit

_ARRAYS = ("coefficients", "outside", "unlisted", "attendance")
_PAIRS = ("between", "transition")


def fit_state(fit: ThergmFit) -> dict[str, Stored]:
    model, population = fit.model, fit.model.population
    last = fit.observed.snapshot(len(fit.observed.periods) - 1, silent=True)
    state: dict[str, Stored] = {name: getattr(model, name) for name in _ARRAYS}
    for name in _PAIRS:
        keys, chances, _ = getattr(model, name)
        state[name] = pa.table({"key": keys, "chance": chances})
    state |= {"last_labels": last.labels, "last_ties": np.array(last[1:])}
    state |= {"names": pa.table({"label": fit.grouping.names}), "period": np.array([model.period])}
    if population.labelled is not None:
        state["labelled"] = population.labelled
    if population.attributes:
        state["attributes"] = pa.table(dict(population.attributes))
    for place, name in enumerate(population.attributes):
        if name in population.changes:
            state[f"changes_{place}"] = pa.table(population.changes[name]._asdict())
    if population.dyads.names:
        state["dyads"] = _dyads_table(population.dyads, model.period)
    return state


def _dyads_table(dyads: Dyads, period: int) -> pa.Table:
    """The rows that hold after `period`."""
    since = np.append(period + 1, dyads.since[dyads.since > period + 1])
    rows = list(map(dyads.at, since))
    source, target, values = map(np.concatenate, zip(*rows, strict=True))
    columns = [np.repeat(since, [len(own.source) for own in rows]), source, target, *values.T]
    return pa.table(columns, ["time", "source", "target", *dyads.names])


def load_model(run: Run) -> tuple[Model, Snapshot]:
    """The fitted model, and the last snapshot. Nodes are numbered as in `run.ids`, and clusters
    as in `run.state["names"]`."""
    if run.info["command"] != "thergm":
        raise InputError(f"This is a run of {run.info['command']}; name a run of thergm.")
    state, K = run.state, len(run.state["coefficients"])
    model = Model(
        _population(run),
        run.info["model"]["formulas"],
        **{name: state.get(name) for name in _ARRAYS},  # type: ignore[arg-type]
        **{name: _pair_chances(state[name], K) for name in _PAIRS},  # type: ignore[arg-type]
        period=int(state.get("period", [1])[0]),
    )
    return model, Snapshot(state["last_labels"], *state["last_ties"])


def _pair_chances(stored: np.ndarray | pa.Table, K: int) -> PairChances:
    if isinstance(stored, np.ndarray):  # format 1 holds K × K
        return PairChances.of(K, np.arange(K * K), stored.ravel())
    return PairChances(stored["key"].to_numpy(), stored["chance"].to_numpy(), K)


def _population(run: Run) -> Population:
    state, dyads = run.state, NO_DYADS

    def arrays(name: str) -> dict[str, np.ndarray]:
        stored = state[name].to_pydict() if name in state else {}
        return {column: np.array(values) for column, values in stored.items()}

    attributes = arrays("attributes")
    changes = {name: arrays(f"changes_{place}") for place, name in enumerate(attributes)}
    if "dyads" in state:
        time, source, target, *values = (np.array(column) for column in state["dyads"].columns)
        rows = DyadRows(source, target, np.column_stack(values))
        dyads = Dyads.of(tuple(state["dyads"].column_names[3:]), time, rows)
    return Population(
        run.info["model"]["directed"],
        run.first_target,
        attributes,
        {name: AttributeChanges(**columns) for name, columns in changes.items() if columns},
        dyads,
        run.info["model"].get("periods", {}),
        state.get("labelled"),
    )

"""`fit-dpl --resume`: adding rows to a run."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.api.fitted_run import FittedRun
from dynsbm_cli.api.job import Job
from dynsbm_cli.api.keywords import Table, Tables, as_input
from dynsbm_cli.blocks.fit import FitOptions
from dynsbm_cli.network.network import Network
from dynsbm_cli.report.reading import describe_input
from dynsbm_cli.report.updates import NOTHING_NEW, describe_update
from dynsbm_cli.runtime.errors import InputError, NoRows
from dynsbm_cli.tables.files import batches_of
from dynsbm_cli.tables.folder import is_vacant
from dynsbm_cli.tables.history.format_1 import Format1
from dynsbm_cli.tables.history.state import Earlier
from dynsbm_cli.tables.history.ties import with_rows
from dynsbm_cli.tables.options import input_name
from dynsbm_cli.tables.reading.earlier import check_same_clock, options_from_run
from dynsbm_cli.tables.reading.roster import NodeFile
from dynsbm_cli.tables.results.account import extent_of
from dynsbm_cli.tables.results.blocks import evidence_tables
from dynsbm_cli.tables.run import Run, require_run
from dynsbm_cli.updates.history import History
from dynsbm_cli.updates.refit import Refit, period_start, refit
from dynsbm_cli.updates.totals import carried_totals, totals_of

# Groups found on the first nights rest on few ties, so all is fitted afresh when the ties double.
_GROWTH = 2


def run_to_update(resume: Table | None) -> Run | None:
    """None on the first night, when there is nothing there yet."""
    if resume is None or (isinstance(given := as_input(resume), Path) and is_vacant(given)):
        return None
    run = require_run(given)
    if run.info["command"] != "fit-dpl":
        raise InputError(
            f"{input_name(given)} is a run of {run.info['command']}; resume one of fit-dpl."
        )
    return run


def agreed_model(given: dict[str, Any], run: Run) -> dict[str, Any]:
    """The run's options. Where it chose K, giving that K holds it from now on."""
    model = {name: run.info["model"].get(name) for name in given}
    if run.info["format_version"] == 1:  # which wrote the K that it chose as if it were given
        model["K"] = run.info["options"]["K"]
    for name, value in given.items():
        then = run.info["K"] if name == "K" else model[name]
        if value is not None and value != then:
            raise InputError(
                f"--{name.replace('_', '-')} {value} contradicts the run, where it is "
                f"{'learnt' if then is None else then}; leave it out, or fit afresh."
            )
    return model | {"K": given["K"] or model["K"]}


def update(job: Job, run: Run, edges: Tables, options: FitOptions) -> Run:
    earlier = (Format1 if run.info["format_version"] == 1 else Earlier)(run)
    earlier.check()
    try:
        tonight = job.read(edges, options_from_run(run, job.reading), keep_rows=True)
    except NoRows:
        return _unchanged(job, run)
    check_same_clock(run, tonight)
    history = earlier.with_rows_of(tonight, job.reading.empty == "zero")
    account, facts = job.info["input"], earlier.facts
    afresh = _needs_all(run, history, options, account, facts["searched_ties"])
    if not afresh and earlier.is_all_of(history, account):
        return _unchanged(job, run)

    labels, past = earlier.labels(history, run.info["model"]["K"])
    degree = np.bincount(past.grouping.node, past.inside + past.outside, history.frame.N)
    first = 0 if afresh else period_start(history, past.spans, degree)
    with job.timed("fit"):
        found = refit(history, labels, past.spans, first, options, partial(_whole, job, history))
    grouping, probability = found.labels.grouping, np.asarray(found.labels.probability)
    if found.cut:
        names = past.grouping.names
        settled = earlier.cells(history, names), earlier.moves(history, names)
        totals = carried_totals(history, past, *settled, grouping, probability, found.cut)
    else:
        totals = totals_of(found.period, grouping, probability)

    network = totals.network
    account |= extent_of(network) | {"window_from": run.info["input"]["window_from"]}
    job.summary = describe_input(account)
    updated = FittedRun(job, options, found.fit, found.labels, totals, run)
    updated.tables |= _evidence(found, network)
    for name in {"labels", "posteriors"} & set(updated.tables) if found.cut else ():
        since = network.timeline.times[found.cut]
        updated.tables[name] = earlier.continued(name, updated.tables[name], since)
    if found.cut and "k_scores" in run.tables:
        updated.tables["k_scores"] = run.tables["k_scores"]
    job.info["resumed"] = news = _news(history, found, network)
    updated.findings[:0] = describe_update(news, run, updated.tables["groups"])

    keys = earlier.keys(history)
    files, sizes = with_rows(earlier.tie_files, facts["ties"], history.fresh, keys, network)
    searched = facts["searched_ties"] if found.cut else network.tie_counts.sum()
    return updated.finish(
        {"ties": sizes, "searched_ties": searched}, files | {"keys": pa.table({"key": keys})}
    )


def _needs_all(
    run: Run, history: History, options: FitOptions, account: dict[str, Any], searched: int
) -> bool:
    ties = history.frame.tie_counts.sum() + sum(len(rows.source) for rows in history.fresh)
    return (
        ties >= _GROWTH * searched
        or (options.posteriors and "posteriors" not in run.tables)
        or (bool(history.fresh) and account.get("node_file", {}).get("roster", False))
        or run.info["model"]["K"] != options.K
    )


def _whole(job: Job, history: History) -> Network:
    network = history.network(0)
    if job.reading.nodes is not None:
        node_file = NodeFile(job.reading.nodes, job.reading)
        network, job.info["input"]["node_file"] = node_file.attach(network)
    return network


def _evidence(found: Refit, network: Network) -> dict[str, Any]:
    """With the groups' own numbers, from the cut on."""
    tables: dict[str, Any] = evidence_tables(found.period, found.fit)
    if "posteriors" in tables:
        since, numbers = network.timeline.times[found.cut], pa.array(found.numbers)
        parts = batches_of(tables["posteriors"])
        tables["posteriors"] = (
            rows.set_column(rows.column_names.index("label"), "label", numbers.take(rows["label"]))
            for rows in (part.filter(pc.greater_equal(part["time"], since)) for part in parts)
        )
    if found.cut:
        tables.pop("k_scores", None)
    return tables


def _news(history: History, found: Refit, network: Network) -> dict[str, Any]:
    """For run.json, and the summary."""
    added = network.tie_counts - history.frame.tie_counts
    late = added[: history.earlier.snapshot[-1]]
    return {
        "new_ties": added.sum(),
        "late_ties": late.sum(),
        "new_nodes": network.N - len(history.earlier.node),
        "refitted_from": network.timeline.name(found.cut),
        "past_labels": history.frame.active_counts.sum(),
        "revised": found.revised,
    }


def _unchanged(job: Job, run: Run) -> Run:
    past = pc.sum(run.tables["snapshots"]["active"]).as_py()
    news: dict[str, Any] = dict.fromkeys(("new_ties", "late_ties", "new_nodes", "revised"), 0)
    news |= {"past_labels": past, "refitted_from": None}
    info = run.info | {"resumed": news, "summary": [NOTHING_NEW, *job.summary[:1]]}
    return job.deliver(replace(run, info=info), "labels")

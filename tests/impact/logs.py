"""Planted logs, dressed as users' are."""

import numpy as np
import pyarrow as pa

DAY = np.timedelta64(1, "D")
MONDAY = np.datetime64("2024-01-01", "s")


def log_of(case, seed=0):
    """Edges as a pandas frame."""
    return case(seed).edges.to_pandas()


def teams(nodes=120, names=("Sales", "Support")):
    return pa.table({"node": range(nodes), "label": [names[n % len(names)] for n in range(nodes)]})


def dated(log, step=DAY):
    return log.assign(time=MONDAY + (log.time.to_numpy() - 1) * step)


def thinned(log, where, share):
    return log[~where | (np.random.default_rng(1).random(len(log)) >= share)]


def in_sales(log):
    return (log.source % 2 == 0) & (log.target % 2 == 0)


def row_of(run, measure, *pair):
    [row] = [
        row
        for row in run.effects.to_pylist()
        if row["measure"] == measure and (not pair or (row["block_from"], row["block_to"]) == pair)
    ]
    return row


def flagged(run, measure="p"):
    rows = run.effects.to_pylist()
    return {
        (row["block_from"], row["block_to"])
        for row in rows
        if row["significant"] and row["measure"] == measure
    }

"""Coverage of 95% intervals where volume swings, nodes are away, or clusters are pooled.

Ties form with log-odds `edges` + the step's level, and last with log-odds 0
plus a level of their own. Nothing closes triangles, so gwesp is 0.
"""

import numpy as np
import pyarrow as pa

from dynsbm_cli import thergm
from dynsbm_cli.thergm.ergm import cmle, estimate
from dynsbm_cli.thergm.ergm.likelihood import Likelihood

# name: the settings of `invent`, and those of `thergm`
CASES = {
    "steady": ({}, {}),
    "slight swings": ({"swing": 0.15}, {}),
    "swings": ({"swing": 0.5}, {}),
    "swings, 5 steps": ({"swing": 0.5, "steps": 5}, {}),
    "swings, 30 steps": ({"swing": 1.0, "steps": 30, "nodes": 40}, {}),
    "swings, with --nodes": ({"swing": 0.5}, {"listed": True}),
    "swings, CMPLE": ({"swing": 0.5, "steps": 24}, {"estimate": "cmple"}),
    "half are away": ({"away": 0.5, "nodes": 120}, {}),
    "sparse, nobody away": ({"edges": -5.5, "nodes": 150}, {}),
    "pooled over 4, steady": ({"clusters": 4, "nodes": 40, "steps": 6}, {}),
    "pooled over 4, swings": ({"clusters": 4, "nodes": 40, "swing": 0.5}, {}),
}


def invent(seed, nodes=60, steps=10, edges=-3.5, swing=0.0, away=0.0, clusters=1, office=0.0):
    """The tables of ties and of nodes, and the true `edges`. Each cluster has so many `nodes`."""
    rng, N = np.random.default_rng(seed), nodes * clusters
    cluster, own = np.arange(N) // nodes, rng.integers(3, size=N)
    i, j = np.nonzero(np.triu(cluster[:, None] == cluster, 1))
    tied, rows = rng.random(len(i)) < 2 * np.exp(edges), []
    for time in range(steps + 1):
        forming, lasting = rng.normal(0, swing, 2)
        log_odds = np.where(tied, lasting, edges + forming + office * (own[i] == own[j]))
        there = rng.random(N) >= away
        tied = (rng.logistic(size=len(i)) < log_odds) & there[i] & there[j]
        rows.append([i[tied], j[tied], np.full(tied.sum(), time + 1)])
    ties = pa.table(list(np.hstack(rows)), ["source", "target", "time"])
    return ties, pa.table({"node": np.arange(N), "label": cluster, "office": own}), edges


def covered(seed, planted, listed=False, **options):
    """For form edges, gwesp and persist edges; a missing interval is a miss. If there are clusters,
    also whether the test that they differ in gwesp keeps quiet."""
    ties, people, edges = invent(seed, **planted)
    several = planted.get("clusters", 1) > 1
    options |= {"labels": people.select([0, 1])} if several else {"K": 1}
    run = thergm(ties, threads=1, nodes=people if listed else None, seed=seed, **options)
    rows = (run.pooled if several else run.coefficients).to_pylist()[:3]
    hits = [
        row["lower"] is not None and row["lower"] <= true <= row["upper"]
        for row, true in zip(rows, (edges, 0, 0), strict=True)
    ]
    return [*hits, rows[1]["p_differ"] >= 0.05] if several else hits


if __name__ == "__main__":
    from common import command_line, print_table

    given = command_line(__doc__, seeds=200, first_seed=1000, only="")
    # Short chains and no likelihood make a fit five times quicker. Intervals include their noise.
    cmle._AIM, cmle._ENOUGH = 64, 30
    estimate.log_likelihood = lambda *_: Likelihood()
    seeds = range(given.first_seed, given.first_seed + given.seeds)

    def row(name):
        planted, options = CASES[name]
        shares = np.mean([covered(seed, planted, **options) for seed in seeds], 0)
        return [name, *(f"{share:.1%}" for share in shares), ""][:5]

    header = ["case", "form edges", "form gwesp", "persist edges", "no false difference"]
    print_table(header, (row(name) for name in CASES if given.only in name))

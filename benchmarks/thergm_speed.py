"""Whole-process times of `thergm`: beside ergmx on statnet's sim500, and on planted panels.

Needs the `bench` extra. The Monte Carlo error is the spread of the estimates over seeds, as a
share of their standard errors.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from common import command_line, dynsbm, print_table, python
from thergm_cases import statnet_fit

ERGMX = """
import csv, json, sys
import ergmx, igraph
rows = [list(map(int, row)) for row in list(csv.reader(open(sys.argv[1])))[1:]]
waves = [igraph.Graph(500, [(i - 1, j - 1) for i, j, t in rows if t == w]) for w in range(1, 6)]
fit = ergmx.tergm(waves, sys.argv[2], seed=int(sys.argv[3]), eval_loglik=False)
print(json.dumps(list(fit.coef.values())))
"""


def thergm(edges, out, *options):
    return dynsbm("thergm", edges, "-o", out, *options)[:3]


def beside_ergmx(folder, out, seeds):
    answer, runs = statnet_fit(folder / "gwesp_cmle_precise.json"), {"dynsbm": [], "ergmx": []}
    for seed in range(seeds + 1):  # the first round warms the caches
        costs = thergm(folder / "edges.csv", out, "--K", 1, "--seed", seed)
        estimates = pq.read_table(out / "coefficients.parquet")["estimate"].to_pylist()
        runs["dynsbm"].append([*costs, *estimates])
        *costs, output = python("-c", ERGMX, folder / "edges.csv", answer["formula"], seed)
        runs["ergmx"].append([*costs, *json.loads(output)])
    for name, rows in runs.items():
        costs, estimates = np.hsplit(np.array(rows[1:]), [3])
        errors = ", ".join(f"{e:.1%}" for e in estimates.std(0, ddof=1) / answer["se"])
        yield name, *_shown(np.median(costs, 0)), errors


def both_stages(shared, folder, K):
    planter = shared / "tools" / "planted_thergm.py"
    python(planter, "quick", "hard", folder, "--blocks", K, "--seed", 100)
    runs = [thergm(folder / "edges.parquet", folder / "run", "--K", K) for _ in range(1 + (K < 9))]
    return f"{K} clusters of 100", *_shown(runs[-1])


def _shown(costs):
    return f"{costs[0]:.2f}", f"{costs[1]:.2f}", f"{costs[2]:.0f}"


if __name__ == "__main__":
    given, costs = command_line(__doc__, seeds=12, most_clusters=100), ["wall s", "CPU s", "MB"]
    with tempfile.TemporaryDirectory() as name:
        rows = beside_ergmx(given.shared / "data/tergm/sim500", Path(name, "run"), given.seeds)
        print_table(["sim500", *costs, "Monte Carlo error"], rows)
        sizes = [K for K in (3, 10, 100) if given.most_clusters >= K]
        if sizes:
            rows = (both_stages(given.shared, Path(name, str(K)), K) for K in sizes)
            print_table(["both stages, T = 5", *costs], rows)

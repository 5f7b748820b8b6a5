"""Whole-process times of `thergm`: beside ergmx at 500 and 5,000 nodes, and on planted panels.

Needs the `bench` extra. The Monte Carlo error is the spread of the estimates over seeds, as a
share of their standard errors.
"""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from common import command_line, dynsbm, print_table, python
from pyarrow import csv

ERGMX = """
import csv, json, sys
import ergmx, igraph
rows = [list(map(int, row)) for row in list(csv.reader(open(sys.argv[1])))[1:]]
n = max(max(row[:2]) for row in rows) + 1 - (first := min(min(row[:2]) for row in rows))
ties = ([(i - first, j - first) for i, j, t in rows if t == wave] for wave in range(1, 6))
waves = [igraph.Graph(n, own) for own in ties]
formula = "Form(~edges+gwesp(0.5,fixed=TRUE))+Persist(~edges)"
fit = ergmx.tergm(waves, formula, seed=int(sys.argv[2]), eval_loglik=sys.argv[3] == "True")
print(json.dumps(list(fit.coef.values())))
"""


def thergm(edges, out, *options):
    return dynsbm("thergm", edges, "-o", out, *options)[:3]


def beside_ergmx(edges, out, seeds):
    runs = {"dynsbm": [], "ergmx": [], "ergmx, no likelihood": []}
    for seed in range(seeds + 1):  # the first round warms the caches
        costs, table = thergm(edges, out, "--K", 1, "--seed", seed), out / "coefficients.parquet"
        runs["dynsbm"].append([*costs, *pq.read_table(table)["estimate"].to_pylist()])
        for name in list(runs)[1:] if seed else ():
            *costs, output = python("-c", ERGMX, edges, seed, name == "ergmx")
            runs[name].append([*costs, *json.loads(output)])
    errors = pq.read_table(table)["std_error"].to_numpy()
    for name, rows in runs.items():
        costs, estimates = np.hsplit(np.array(rows[-seeds:]), [3])
        shares = ", ".join(f"{e:.1%}" for e in estimates.std(0, ddof=1) / errors)
        yield name, *_shown(np.median(costs, 0)), shares


def tenfold(folder):
    """A panel like sim500, with 5,000 nodes of the same mean degree."""
    model = "--form", "edges + gwesp(0.5)", f"--coefficients=-8.45,0.5,{math.log(9)}"
    dynsbm("simulate", "--nodes", 5000, "--K", 1, "--degree", 10.7, *model, "-o", folder)
    csv.write_csv(pq.read_table(folder / "edges.parquet"), path := folder.with_suffix(".csv"))
    return path


def both_stages(shared, folder, K):
    planter = shared / "tools" / "planted_thergm.py"
    python(planter, "quick", "hard", folder, "--blocks", K, "--seed", 100)
    runs = [thergm(folder / "edges.parquet", folder / "run", "--K", K) for _ in range(1 + (K < 9))]
    return f"{K} clusters of 100", *_shown(runs[-1])


def _shown(costs):
    return f"{costs[0]:.2f}", f"{costs[1]:.2f}", f"{costs[2]:.0f}"


if __name__ == "__main__":
    given, costs = (
        command_line(__doc__, seeds=12, large_seeds=4, most_clusters=100),
        ["wall s", "CPU s", "MB"],
    )
    with tempfile.TemporaryDirectory() as name:
        for title, edges, seeds in (
            ("sim500", given.shared / "data/tergm/sim500/edges.csv", given.seeds),
            ("5,000 nodes", tenfold(Path(name, "large")), given.large_seeds),
        ):
            if seeds:
                rows = beside_ergmx(edges, Path(name, "run"), seeds)
                print_table([title, *costs, "Monte Carlo error"], rows)
        sizes = [K for K in (3, 10, 100) if given.most_clusters >= K]
        if sizes:
            rows = (both_stages(given.shared, Path(name, str(K)), K) for K in sizes)
            print_table(["both stages, T = 5", *costs], rows)

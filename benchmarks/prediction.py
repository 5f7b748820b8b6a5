"""Predict each real network's last snapshot from those before it, beside two usual baselines.

Positives are its ties among nodes seen earlier. Negatives are the untied pairs of those nodes
("all"), or only of those that have a tie in the last snapshot ("active"), sampled if many.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
from common import command_line, print_table
from scipy.sparse import csr_array, diags_array

from dynsbm_cli import fit_dpl, predict
from dynsbm_cli.evaluate.auc import auc
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.network import Ties
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edges import read_network

CASES = [
    ("highschool-2013/High-School_data_2013.csv.gz", "1d", 9),
    ("collegemsg/CollegeMsg.txt.gz", "1w", None),
    ("collegemsg/CollegeMsg.txt.gz", "1mo", None),
    ("mathoverflow/sx-mathoverflow.txt.gz", "1mo", 15),
]
NEGATIVES = 300_000


def held_out(network, last):
    """The network before snapshot `last`, and the ties of that snapshot among its nodes."""
    source, target, snapshot, _ = network.ties()
    before = snapshot < last
    seen = np.unique([source[before], target[before]])
    number = np.full(network.N, -1)
    number[seen] = np.arange(len(seen))
    source, target = number[source], number[target]
    later = (snapshot == last) & (source >= 0) & (target >= 0)
    past = network_of(Ties(source[before], target[before], snapshot[before]), len(seen), last)
    return past, np.array([source[later], target[later]])


def untied_pairs(nodes, ties, N, rng):
    if len(nodes) ** 2 < 2 * NEGATIVES:
        pairs = nodes[np.array(np.triu_indices(len(nodes), 1))]
    else:
        pairs = np.sort(rng.choice(nodes, (2, NEGATIVES)), axis=0)
    return pairs[:, (pairs[0] != pairs[1]) & ~np.isin([N, 1] @ pairs, [N, 1] @ ties)]


def baselines(past):
    source, target, *_ = past.ties()
    tied = csr_array((np.ones(len(source)), (source, target)), (past.N, past.N))
    tied = (tied + tied.T).sign()
    discounted = tied @ diags_array(1 / np.log(np.maximum(tied.sum(1), 2)))

    def adamic_adar(i, j):
        parts = zip(np.array_split(i, 50), np.array_split(j, 50), strict=True)
        return np.concatenate([tied[a].multiply(discounted[b]).sum(1) for a, b in parts])

    return {"tied before": lambda i, j: tied[i, j], "Adamic-Adar": adamic_adar}


def predictor_of(past, K):
    edges = pa.table(list(past.ties()[:3]), ["source", "target", "time"])
    run = fit_dpl(edges, K=K, window="1")

    def probability(i, j):
        pairs = pa.table({"source": i, "target": j})
        return predict(run, edges, pairs=pairs).predictions["probability"].to_numpy()

    return probability


def rows(past, ties, predictor):
    methods = {"predict": predictor, **baselines(past)}
    scored = {name: method(*ties) for name, method in methods.items()}
    new = scored["tied before"] == 0
    for among, nodes in {"all": np.arange(past.N), "active": np.unique(ties)}.items():
        pairs = untied_pairs(nodes, ties, past.N, np.random.default_rng(0))
        untied = {name: method(*pairs) for name, method in methods.items()}
        never = untied["tied before"] == 0
        every = [auc(scored[name], untied[name]) for name in methods]
        fresh = [auc(scored[name][new], untied[name][never]) for name in ("predict", "Adamic-Adar")]
        yield [f"{len(new):,} ({new.sum():,})", among, *(f"{value:.3f}" for value in every + fresh)]


def all_rows(data):
    for file, window, K in CASES:
        network, _ = read_network([data / file], ReadOptions(window=window))
        past, ties = held_out(network, network.T - 1)
        for row in rows(past, ties, predictor_of(past, K)):
            yield f"{Path(file).parent}, {window}", *row


if __name__ == "__main__":
    header = ["data", "ties (new)", "negatives", "`predict`", "tied before", "Adamic-Adar"]
    header += ["new: `predict`", "new: Adamic-Adar"]
    print_table(header, all_rows(command_line(__doc__).shared / "data"))

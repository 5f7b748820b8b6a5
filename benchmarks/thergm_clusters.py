"""Mis-clustering on planted panels, in percent, under one label permutation for all times."""

import numpy as np
from common import command_line, print_table
from thergm_cases import SCENARIOS, planted_tables

from dynsbm_cli import fit_dpl, thergm
from dynsbm_cli.evaluate.agreement import misclustering


def wrong(run, truth):
    rows = run.labels.to_pandas().merge(truth.to_pandas(), on=["node", "time"])
    return 100 * misclustering(rows.label_y.to_numpy(), rows.label_x.to_numpy())


def errors(scenario, seed):
    def refined(ties, **options):
        return thergm(ties, form="edges", estimate="cmple", **options)

    edges, truth, _ = planted_tables(GIVEN.shared, *scenario, seed)
    found = [
        wrong(run, truth) for run in (fit_dpl(edges, K=3), refined(edges, K=3), refined(edges))
    ]
    for size in (30, 200):
        edges, truth, _ = planted_tables(GIVEN.shared, *scenario, seed, size=size)
        found.append(wrong(refined(edges, K=3, working_model="blocks"), truth))
    return found


def row(scenario):
    seeds = range(GIVEN.first_seed, GIVEN.first_seed + GIVEN.seeds)
    means = np.mean([errors(scenario, seed) for seed in seeds], 0)
    return " ".join(scenario), *(f"{mean:.2f}" for mean in means)


if __name__ == "__main__":
    GIVEN = command_line(__doc__, seeds=10, first_seed=100)
    header = ["case", "`fit-dpl`", "`thergm`", "K not given", "clusters of 30", "of 200"]
    print_table(header, map(row, SCENARIOS))

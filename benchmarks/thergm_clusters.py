"""Mis-clustering on planted panels, in percent, under one label permutation for all times.

Cells give the latent space alone / the block fit alone / the refined labels. The paper's
experiments follow: by time step, cluster size and transitivity.
"""

import numpy as np
from common import command_line, print_table
from thergm_cases import SCENARIOS, planted

from dynsbm_cli.evaluate.matching import match
from dynsbm_cli.thergm.clusters.find import find_clusters
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.specification import choose_formulas, covariates_of, specify


def wrong(labels, truth):
    overlap = np.zeros((truth.K, truth.K))
    np.add.at(overlap, (labels, truth.labels), 1)
    return match(overlap)[labels] != truth.labels


def errors(shared, scenario, seeds, **settings):
    """Seeds × (latent, blocks, refined after latent, refined after blocks) × snapshots."""
    found = []
    for seed in seeds:
        network, truth, _ = planted(shared, *scenario, seed, **settings)
        covariates = covariates_of(specify(choose_formulas(), Population()), network.N)
        fits = [find_clusters(network, truth.K, own, seed) for own in (covariates, None)]
        guesses = [fit.working_labels for fit in fits] + [fit.labels for fit in fits]
        found.append([wrong(own, truth) for own in guesses])
    return 100 * np.mean(found, axis=3)


def cell(percents):
    return " / ".join(f"{percent:.1f}" for percent in percents[:3])


def vary(shared, seeds, name, values):
    def row(scenario):
        runs = (errors(shared, scenario, seeds, **{name: value}) for value in values)
        return [" ".join(scenario), *(cell(run.mean((0, 2))) for run in runs)]

    print_table(["case", *(f"{name} {value}" for value in values)], map(row, SCENARIOS))


if __name__ == "__main__":
    given = command_line(__doc__, seeds=10, experiment_seeds=5, first_seed=100)
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    runs = {" ".join(scenario): errors(given.shared, scenario, seeds) for scenario in SCENARIOS}
    header = ["case", "latent alone", "blocks alone", "latent, refined", "blocks, refined"]
    means = ([case, *(f"{e:.2f}" for e in run.mean((0, 2)))] for case, run in runs.items())
    print_table(header, means)
    by_time = ([case, *map(cell, run.mean(0).T)] for case, run in runs.items())
    print_table(["case", *(f"t = {t}" for t in range(1, 6))], by_time)
    if few := seeds[: given.experiment_seeds]:
        vary(given.shared, few, "size", (30, 60, 200))
        vary(given.shared, few, "gwesp", (0.0, 0.2, 0.6))

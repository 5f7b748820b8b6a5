"""On planted panels: coverage of 95% intervals, goodness of fit, and held-out link prediction."""

from dataclasses import replace

import numpy as np
from common import command_line, print_table
from thergm_cases import SCENARIOS, grouping_of, planted

from dynsbm_cli.report.thergm_summary import misfits
from dynsbm_cli.thergm.ergm.specification import choose_formulas
from dynsbm_cli.thergm.fit import ThergmOptions, fit_thergm
from dynsbm_cli.thergm.gof import goodness_of_fit
from dynsbm_cli.thergm.holdout import held_out_auc

OPTIONS = ThergmOptions(choose_formulas(), K=3)
SCRAMBLED = (0, 0.05, 0.1, 0.2, 0.4)


def covered(network, options, grouping, truth):
    """Clusters × coefficients; a missing interval is a miss."""
    true = [*truth["form"].values(), *truth["persist"].values()]
    return [
        (abs(fit.values[:3] - true) < 1.96 * fit.interval_errors[:3]) & fit.ok[:3]
        for fit in fit_thergm(network, options, grouping).estimates
    ]


def coverage(shared, seeds):
    panels = [planted(shared, *scenario, seed) for scenario in SCENARIOS for seed in seeds]
    for labels, method in (("true", "cmle"), ("estimated", "cmle"), ("true", "cmple")):
        options = replace(OPTIONS, estimate=method)
        hits = np.concatenate(
            [
                covered(network, options, grouping if labels == "true" else None, truth)
                for network, grouping, truth in panels[:: 1 if method == "cmle" else 3]
            ]
        )
        yield labels, method.upper(), len(hits), *(f"{share:.1%}" for share in hits.mean(0))


def checks(shared, scenario, seeds):
    distances, aucs = [], []
    for seed in seeds:
        network = planted(shared, *scenario, seed)[0]
        found = misfits(goodness_of_fit(network, OPTIONS, fit_thergm(network, OPTIONS)))
        distances.append([list(by_model.values()) for by_model in found.values()])
        aucs.append(list(held_out_auc(network, OPTIONS).values()))
    wins = sum(own < other for (own, other), *_ in distances)
    pairs = (f"{own:.3f} / {other:.3f}" for own, other in np.mean(distances, 0))
    return " ".join(scenario), *pairs, f"{wins} of {len(seeds)}", *np.mean(aucs, 0).round(3)


def scrambled(shared, scenario, seeds):
    """The AUC when a share of the nodes is put in a wrong cluster throughout."""
    aucs = np.zeros(len(SCRAMBLED))
    for seed in seeds:
        network, truth, _ = planted(shared, *scenario, seed)
        rng = np.random.default_rng(seed)
        rank, shift = rng.permutation(network.N) / network.N, rng.integers(1, truth.K, network.N)
        for place, share in enumerate(SCRAMBLED):
            wrong = grouping_of((truth.labels + shift * (rank < share)) % truth.K)
            aucs[place] += held_out_auc(network, OPTIONS, wrong)["thergm"] / len(seeds)
    return " ".join(scenario), *aucs.round(3)


if __name__ == "__main__":
    given = command_line(__doc__, seeds=10, coverage_seeds=30, first_seed=100)
    seeds, many = (given.first_seed + np.arange(n) for n in (given.seeds, given.coverage_seeds))
    header = ["case", "degree", "shared partners", "geodesic", "better on degree"]
    header += ["AUC", "same cluster", "same ties"]
    print_table(header, (checks(given.shared, case, seeds) for case in SCENARIOS))
    if len(many):
        header = ["case", *(f"{share:.0%} wrong" for share in SCRAMBLED)]
        print_table(header, (scrambled(given.shared, case, seeds[:3]) for case in SCENARIOS))
        header = ["labels", "method", "clusters", "form edges", "form gwesp", "persist edges"]
        print_table(header, coverage(given.shared, many))

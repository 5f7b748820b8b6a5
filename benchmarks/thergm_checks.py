"""On planted panels: coverage of 95% intervals, goodness of fit, and held-out link prediction."""

import numpy as np
import pyarrow as pa
from common import command_line, print_table
from thergm_cases import SCENARIOS, planted_tables

from dynsbm_cli import thergm

SCRAMBLED = (0, 0.05, 0.1, 0.2, 0.4)


def covered(edges, truth, **options):
    """Clusters × coefficients; a missing interval is a miss."""
    true, table = (
        [*truth["form"].values(), *truth["persist"].values()],
        thergm(edges, **options).coefficients,
    )
    lower, upper = (table[end].to_numpy().reshape(3, -1)[:, :3] for end in ("lower", "upper"))
    return (lower < true) & (true < upper)


def coverage(shared, seeds):
    panels = [planted_tables(shared, *scenario, seed) for scenario in SCENARIOS for seed in seeds]
    for given, method in (("true", "cmle"), ("estimated", "cmle"), ("true", "cmple")):
        hits = np.concatenate(
            [
                covered(
                    edges,
                    truth,
                    estimate=method,
                    **{"labels": labels} if given == "true" else {"K": 3},
                )
                for edges, labels, truth in panels[:: 1 if method == "cmle" else 3]
            ]
        )
        yield given, method.upper(), len(hits), *(f"{share:.1%}" for share in hits.mean(0))


def checks(shared, scenario, seeds):
    distances, aucs = [], []
    for seed in seeds:
        info = thergm(planted_tables(shared, *scenario, seed)[0], K=3, gof=True).info
        distances.append([list(by_model.values()) for by_model in info["gof"].values()])
        aucs.append(list(info["auc"].values()))
    wins = sum(own < other for (own, other), *_ in distances)
    pairs = (f"{own:.3f} / {other:.3f}" for own, other in np.mean(distances, 0))
    return " ".join(scenario), *pairs, f"{wins} of {len(seeds)}", *np.mean(aucs, 0).round(3)


def scrambled(shared, scenario, seeds):
    """The AUC when a share of the nodes is put in a wrong cluster throughout."""
    aucs = np.zeros(len(SCRAMBLED))
    for seed in seeds:
        edges, labels, _ = planted_tables(shared, *scenario, seed)
        rng, node = np.random.default_rng(seed), labels["node"].to_numpy()
        N = node.max() + 1
        rank, shift = rng.permutation(N)[node] / N, rng.integers(1, 3, N)[node]
        for place, share in enumerate(SCRAMBLED):
            wrong = pa.array((labels["label"].to_numpy() + shift * (rank < share)) % 3)
            wrong = labels.drop_columns("label").append_column("label", wrong)
            run = thergm(edges, labels=wrong, gof=True, working_model="blocks")
            aucs[place] += run.info["auc"]["thergm"] / len(seeds)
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

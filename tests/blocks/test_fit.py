"""The fit against planted truth."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
from dynsbm_cli.blocks.scenario import Scenario, plant
from dynsbm_cli.blocks.simulate import draw_ties
from dynsbm_cli.blocks.sweep.arrays import FULL_CONFIDENCE
from dynsbm_cli.evaluate.agreement import local_nmi, misclustering, nmi, switch_scores
from dynsbm_cli.network.build import build_network, network_of
from dynsbm_cli.network.network import Ties
from dynsbm_cli.network.timeline import Timeline


def planted(seed=11, **settings):
    scenario = Scenario(**settings)
    labels, batches = plant(scenario, seed)
    ids, timeline = pa.array(np.arange(scenario.nodes)), Timeline.steps(scenario.snapshots)
    network = build_network(batches, 1, ids, timeline, scenario.directed)
    if scenario.bipartite:
        network = replace(network, first_target=scenario.nodes // 2)
    return network, np.where(network.active(), labels, -1)


def accuracy(network, truth, K, **options):
    return nmi(truth, fit_blocks(network, FitOptions(K, **options)).labels)


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({"K": 12, "nodes": 2000, "degree": 16, "sizes": "uniform"}, 0.97),
        ({"nodes": 3000, "degree": 2}, 0.88),
        ({"nodes": 1500, "degree": 20, "switch_rate": 0.5}, 0.98),
        ({"K": 6, "pattern": "mixed"}, 0.98),
        ({"nodes": 1500, "active": 0.5, "hubs": "pareto"}, 0.97),
        ({"nodes": 1500, "survival": 0.8}, 0.93),
        ({"nodes": 1500, "survival": 0.99, "switch_rate": 0}, 0.93),
        ({"nodes": 100, "K": 3, "degree": 40, "contrast": 2, "hubs": "none"}, 0.92),
        ({"snapshots": 1, "degree": 16}, 0.93),
    ],
    ids=["many", "sparse", "fast", "mixed", "churn", "sticky", "frozen", "dense", "static"],
)
def test_planted_blocks_are_found(settings, least):
    assert accuracy(*planted(**settings), settings.get("K", 4)) > least


def test_blocks_are_found_where_few_nodes_return():
    network, truth = planted(nodes=20_000, active=0.02, degree=20, snapshots=12)
    assert local_nmi(truth, fit_blocks(network, FitOptions(4)).labels) > 0.93


def test_label_memory_stops_false_moves_and_its_probabilities_hold():
    network, truth = planted(nodes=3000, K=6, degree=6, switch_rate=0.03)
    fit, forgetful = (fit_blocks(network, FitOptions(6, label_memory=on)) for on in (True, False))
    assert (
        switch_scores(truth, fit.labels).f1
        > 0.75
        > 0.35
        > switch_scores(truth, forgetful.labels).f1
    )
    assert 1 - fit.stay_rate == pytest.approx(0.03 * 6 / 5, rel=0.15)
    assert fit.habits.freshness > 0.9
    assert fit.habits.dispersion < 0.01
    probability = fit.confidence / FULL_CONFIDENCE
    likely = (probability > 0.9) & (probability < 0.99)
    right = 1 - misclustering(np.where(likely, truth, -1), fit.labels)
    assert right == pytest.approx(probability[likely].mean(), abs=0.02)


def test_only_direction_tells_these_blocks_apart():
    """Each of two blocks sends to the other as much as it keeps, but one way only."""
    labels = np.tile(np.arange(600, dtype=np.int16) % 2, (10, 1))
    rates = np.tile([[0.01, 0.019], [0.001, 0.01]], (10, 1, 1))
    ties = draw_ties(labels, np.ones(600), rates, 0.0, np.random.default_rng(0), directed=True)
    assert accuracy(network_of(ties, 600, 10, directed=True), labels, 2) > 0.95
    assert accuracy(network_of(ties, 600, 10), labels, 2) < 0.1


def test_only_weight_tells_these_blocks_apart_and_one_heavy_pair_does_not_matter():
    network, truth = planted(contrast=1, weight=6, degree=20)
    source, target, snapshot, weight = network.ties()
    assert accuracy(network_of(Ties(source, target, snapshot), 600, 24), truth, 4) < 0.1
    heavy = (np.zeros(24, int), np.ones(24, int), np.arange(24), np.full(24, 5000))
    ties = Ties(*map(np.append, (source, target, snapshot, weight), heavy))
    assert accuracy(network_of(ties, 600, 24), truth, 4) > 0.95


def test_a_bipartite_k_counts_groups_in_all_or_on_each_side():
    network, truth = planted(K=3, bipartite=True)
    assert accuracy(network, truth, 3) > 0.95
    apart = np.where(truth < 0, -1, truth + 3 * (np.arange(600) >= 300))
    assert accuracy(network, apart, 6) > 0.95


def test_only_survival_tells_these_blocks_apart():
    labels, _ = plant(Scenario(nodes=300, K=3, snapshots=6), 11)
    rates = np.tile(0.06 + 0.04 * np.eye(3), (6, 1, 1))
    ties = draw_ties(labels, np.ones(300), rates, 0.9 * np.eye(3), np.random.default_rng(0))
    fit = fit_blocks(network_of(ties, 300, 6), FitOptions(3))
    assert fit.lasting_only
    assert nmi(labels, fit.labels) > 0.8


@pytest.mark.parametrize(
    ("settings", "K"),
    [
        ({"K": 3}, 3),
        ({"K": 20, "nodes": 2000, "contrast": 30}, 20),
        ({"K": 4, "nodes": 200, "snapshots": 150, "switch_rate": 0.005}, 4),
        ({"contrast": 1}, 1),
        ({"contrast": 1, "survival": 0.7, "hubs": "pareto"}, 1),
    ],
)
def test_k_is_chosen(settings, K):
    fit = fit_blocks(planted(**settings)[0], FitOptions(None))
    assert fit.K == fit.k_scores.argmax() + 1 == K


def test_renaming_nodes_only_permutes_the_labels():
    network, _ = planted(degree=40, switch_rate=0)
    names = np.random.default_rng(0).permutation(600)
    source, target, snapshot, _ = network.ties()
    renamed = network_of(Ties(names[source], names[target], snapshot), 600, 24)
    first, second = (fit_blocks(each, FitOptions(4)).labels for each in (network, renamed))
    assert misclustering(first, second[:, names]) == 0


def test_a_start_is_aligned_and_completed():
    network, truth = planted()
    rng = np.random.default_rng(0)
    start = np.array([np.append(rng.permutation(4), -1)[row] for row in truth], np.int16)
    start[:, ::3] = -1
    assert nmi(truth, fit_blocks(network, FitOptions(None), start).labels) > 0.98


def test_two_nodes_that_tie_only_to_each_other_end_in_one_block():
    """Started apart, each takes the other's label at every sweep."""
    network, truth = planted(K=2, switch_rate=0)
    snapshot, pair = np.divmod(np.arange(24 * 200), 200)
    couples = 600 + 2 * pair, 601 + 2 * pair, snapshot
    joined = network_of(Ties(*map(np.append, network.ties()[:3], couples)), 1000, 24)
    start = np.hstack([truth, np.tile([0, 1], (24, 200))]).astype(np.int16)
    labels = fit_blocks(joined, FitOptions(2), start).labels
    assert (labels[:, 600::2] == labels[:, 601::2]).mean() > 0.9

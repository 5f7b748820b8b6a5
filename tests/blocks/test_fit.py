"""The fit against planted truth, on networks like the paper's."""

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli.blocks.fit import continue_labels
from dynsbm_cli.blocks.scenario import Scenario, plant
from dynsbm_cli.blocks.search import best, starts
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.simulate import draw_ties
from dynsbm_cli.evaluate.agreement import misclustering, nmi, switch_scores
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Ties
from tests.blocks.planted import Planted, simulated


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
        ({"K": 4, "nodes": 200, "snapshots": 150, "switch_rate": 0.005}, 0.97),
        ({"nodes": 20_000, "active": 0.02, "degree": 20, "snapshots": 12}, 0.9),
    ],
    ids=str,
)
@pytest.mark.parametrize("given", [False, True], ids=["auto", "given"])
def test_planted_groups_are_found(settings, least, given):
    case, K = simulated(**settings), settings.get("K", 4)
    fit = case.fit(K if given else None)
    assert nmi(case.truth, case.labels(fit.grouping)) > least
    assert fit.grouping.K == K or (not given and K == 12)  # the smallest of these has few nodes


@pytest.mark.parametrize(
    "settings", [{}, {"survival": 0.7, "hubs": "pareto"}, {"degree": 2}, {"directed": True}]
)
def test_noise_is_one_group(settings):
    fit = simulated(contrast=1, **settings).fit()
    assert fit.grouping.K == 1 and max(fit.k_scores.values()) == 0


def test_label_memory_stops_false_moves():
    case = simulated(nodes=3000, K=6, degree=6, switch_rate=0.03)
    fit, forgetful = (case.fit(6, label_memory=on) for on in (True, False))
    node = case.node_times[0]
    with_it, without = (
        switch_scores(case.truth, case.labels(each.grouping), node).f1 for each in (fit, forgetful)
    )
    assert with_it > 0.75 > 0.35 > without
    assert 1 - np.exp(-fit.hazard) == pytest.approx(0.03 * 6 / 5, rel=0.15)
    assert fit.dependence == (0, 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"nodes": 3000, "K": 6, "degree": 6, "switch_rate": 0.03},
        {"nodes": 1500, "K": 2, "degree": 4, "contrast": 2, "hubs": "none", "snapshots": 30},
    ],
    ids=["clear", "faint"],
)
def test_probabilities_hold(settings):
    case = simulated(**settings)
    fit = case.fit()
    assert settings["K"] == fit.grouping.K
    for low, high in ((0, 1), (0.9, 0.99)):
        some = (low <= fit.probability) & (fit.probability <= high)
        right = 1 - misclustering(case.truth[some], case.labels(fit.grouping)[some])
        assert right == pytest.approx(fit.probability[some].mean(), abs=0.025)


def test_without_memory_a_snapshots_labels_rest_on_its_own_ties():
    """Pooled, these snapshots show their groups. One alone is below the threshold."""
    case = simulated(nodes=1500, K=2, degree=3, contrast=2.2, hubs="none", switch_rate=0)
    assert case.accuracy(2) > 0.9 and case.accuracy(2, label_memory=False) < 0.05


def test_only_direction_tells_these_groups_apart():
    """Each of two groups sends to the other as much as it keeps, but one way only."""
    labels = np.tile(np.arange(600, dtype=np.int16) % 2, (10, 1))
    rates = np.tile([[0.01, 0.019], [0.001, 0.01]], (10, 1, 1))
    ties = draw_ties(labels, np.ones(600), rates, 0.0, np.random.default_rng(0), directed=True)
    assert Planted(network_of(ties, 600, 10, directed=True), labels).accuracy() > 0.95
    assert Planted(network_of(ties, 600, 10), labels).accuracy(2) < 0.1


def test_only_weight_tells_these_groups_apart_and_one_heavy_pair_does_not_matter():
    network, grid = simulated(contrast=1, weight=6, degree=20)
    source, target, snapshot, weight = network.ties()
    assert Planted(network_of(Ties(source, target, snapshot), 600, 24), grid).accuracy(4) < 0.1
    heavy = (np.zeros(24, int), np.ones(24, int), np.arange(24), np.full(24, 5000))
    ties = Ties(*map(np.append, (source, target, snapshot, weight), heavy, strict=True))
    assert Planted(network_of(ties, 600, 24), grid).accuracy() > 0.95


def test_a_bipartite_k_counts_groups_in_all_or_on_each_side():
    case = simulated(K=3, bipartite=True)
    assert case.accuracy(3) > 0.95
    apart = Planted(case.network, case.grid + 3 * (np.arange(600) >= 300))
    assert apart.accuracy(6) > 0.95 and apart.accuracy() > 0.95


def test_only_survival_tells_these_groups_apart():
    labels, _ = plant(Scenario(nodes=300, K=3, snapshots=6), 11)
    rates = np.tile(0.06 + 0.04 * np.eye(3), (6, 1, 1))
    ties = draw_ties(labels, np.ones(300), rates, 0.9 * np.eye(3), np.random.default_rng(0))
    case = Planted(network_of(ties, 300, 6), labels)
    fit = case.fit(3)
    assert fit.lasting_only and nmi(case.truth, case.labels(fit.grouping)) > 0.8


def test_a_large_networks_samples_and_parts_lose_no_group(monkeypatch):
    monkeypatch.setattr(starts, "_SAMPLE", 20_000)
    monkeypatch.setattr(best, "_SAMPLED_TIES", 10_000)
    monkeypatch.setattr(best, "_HELD_TIES", 15_000)
    case = simulated(nodes=2000, K=6, degree=16, event="split", at=18)
    fit = case.fit()
    assert fit.grouping.K == 7 and nmi(case.truth, case.labels(fit.grouping)) > 0.93


def test_a_hub_that_ties_to_everyone_makes_no_tie_count_for_more():
    network, _ = simulated(nodes=5000, snapshots=1, degree=8)
    hub = np.full(5000, 5000), np.arange(5000), np.zeros(5000, int)
    network = network_of(Ties(*map(np.append, network.ties()[:3], hub, strict=True)), 5001, 1)
    assert pool(network, range(1)).graph.shards[0].load().weights.max() < 1.5


def test_renaming_nodes_only_permutes_the_labels():
    case = simulated(degree=40, switch_rate=0)
    names = np.random.default_rng(0).permutation(600)
    source, target, snapshot, _ = case.network.ties()
    renamed = case._replace(
        network=network_of(Ties(names[source], names[target], snapshot), 600, 24)
    )
    first, second = (each.fit().grouping.in_snapshot(9) for each in (case, renamed))
    assert misclustering(first, second[names]) == 0


def test_a_start_is_aligned_and_completed():
    case, rng = simulated(), np.random.default_rng(0)
    start = np.array([rng.permutation(4)[row] for row in case.grid])
    start[:, ::3] = -1
    fit = case.fit(start=Grouping.of_grid(start, pa.array(range(4)), fitted=False))
    assert fit.grouping.K == 4 and nmi(case.truth, case.labels(fit.grouping)) > 0.98


def test_labels_are_continued_under_their_numbers():
    case = simulated(switch_rate=0.05)
    frozen = np.vstack([case.grid[:12], np.tile(case.grid[11], (12, 1))])
    given = Grouping.of_grid(2 * frozen, pa.array(range(8)), fitted=True)
    labels, early = case.labels(continue_labels(case.network, given, 12)), case.node_times[1] < 12
    assert (labels == 2 * case.truth)[early].all() and (labels == 2 * case.truth).mean() > 0.99


def test_two_nodes_that_tie_only_to_each_other_end_in_one_group():
    """Started apart, each takes the other's label at every sweep."""
    network, grid = simulated(K=2, switch_rate=0)
    snapshot, pair = np.divmod(np.arange(24 * 200), 200)
    couples = 600 + 2 * pair, 601 + 2 * pair, snapshot
    joined = network_of(Ties(*map(np.append, network.ties()[:3], couples, strict=True)), 1000, 24)
    start = np.hstack([grid, np.tile([0, 1], (24, 200))])
    fit = Planted(joined, start).fit(2, Grouping.of_grid(start, pa.array(range(2)), fitted=True))
    labels = fit.grouping.in_snapshot(9)
    assert (labels[600::2] == labels[601::2]).mean() > 0.9

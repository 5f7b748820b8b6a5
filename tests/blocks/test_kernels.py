"""The engine's kernels, against plain versions."""

from itertools import product

import numpy as np
import pytest

from dynsbm_cli.blocks.em import begin, recount, step
from dynsbm_cli.blocks.model import statistics as counting
from dynsbm_cli.blocks.model.beliefs import certain, labels_of, renamed
from dynsbm_cli.blocks.model.evidence import Dependence, graph_of
from dynsbm_cli.blocks.model.rates import BACKGROUND, END_SHARE, NODE_SHARE, OPENNESS, OWN, estimate
from dynsbm_cli.blocks.model.sparse import Triplets, summed
from dynsbm_cli.blocks.search.merges import GroupPairs, merge_gains
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.presence import degrees, present
from dynsbm_cli.blocks.sweep.arrays import WHOLE
from dynsbm_cli.blocks.sweep.chain import forward_backward
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.network import Ties
from dynsbm_cli.network.shards import FLAG_BITS

N, T, K = 120, 4, 4
RATES = 0.01 + np.kron(np.eye(2), [[0.02, 0.1], [0.12, 0.04]])


def drawn(directed, rates=RATES, seed=0):
    """A network, its T × N × N adjacency, and T × N labels of which a tenth move at each step."""
    rng = np.random.default_rng(seed)
    labels = [np.arange(N) % len(rates)]
    while len(labels) < T:
        labels.append(np.where(rng.random(N) < 0.1, rng.integers(len(rates), size=N), labels[-1]))
    tied = np.array([rng.random((N, N)) < rates[np.ix_(row, row)] for row in labels])
    tied = tied & ~np.eye(N, dtype=bool) if directed else np.triu(tied, 1)
    t, i, j = np.nonzero(tied)
    both = tied if directed else tied | tied.transpose(0, 2, 1)
    return network_of(Ties(i, j, t), N, T, directed), both * 1.0, np.array(labels)


def linked(network, labels):
    graph = graph_of(network, Dependence())
    return graph, certain(labels[graph.snapshot_of, graph.node_of()])


def dense(matrix):
    full = np.zeros((len(matrix.start) - 1,) * 2)
    full[matrix.rows(), matrix.column] = matrix.value
    return full


def enumerated(staying, moving):
    """Posteriors, the likelihood and the expected moves, from every path."""
    steps, posterior, moves = len(staying), np.zeros(staying.shape), 0
    for path in product(range(staying.shape[1]), repeat=steps):
        links = [
            moving[s, k] + staying[s, k] * (s > 0 and path[s - 1] == k) for s, k in enumerate(path)
        ]
        posterior[range(steps), path] += (chance := np.prod(links, dtype=float))
        moves += chance * np.count_nonzero(np.diff(path))
    total = posterior[0].sum()
    return posterior / total, total, moves / total


def affinities(rates, t, way):
    """K × K, from the M step's tables."""
    table, partners = rates.table[rates.cells.origin + t, way], rates.partners
    full, ways = np.outer(table[:, BACKGROUND], table[:, OPENNESS]), rates.table.shape[1]
    for label in range(K):
        side = label * ways + ways - 1 - way
        pairs = slice(*partners.start[side : side + 2])
        full[partners.label[pairs], label] *= partners.ratio[pairs]
    np.fill_diagonal(full, table[:, OWN])
    return full


def test_forward_backward_equals_enumeration():
    staying, moving = np.random.default_rng(0).random((2, 5, K), np.float32)
    expected, likelihood, moves = enumerated(staying, moving)
    posterior, work = np.empty((2, 6, K), np.float32)
    found = forward_backward(staying, moving, posterior, work, 5, K)
    assert found == pytest.approx((np.log(likelihood), moves), abs=1e-5)
    assert posterior[:5] == pytest.approx(expected, abs=1e-5)


def test_sparse_sums_equal_dense_ones():
    rng, full = np.random.default_rng(0), np.zeros((9, 9))
    row, column = rng.integers(1, 8, (2, 200), np.int32)
    np.add.at(full, (row, column), value := rng.random(200, np.float32))
    assert dense(summed(9, Triplets(row, column, value))) == pytest.approx(full, rel=1e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_counts_equal_matrix_products_and_survive_a_merge(directed):
    network, tied, labels = drawn(directed)
    graph, beliefs = linked(network, labels)
    statistics, member = recount(graph, beliefs)[1], np.eye(K)[labels]
    ends, outgoing = member.transpose(0, 2, 1) @ tied @ member, slice(None, None, graph.ways)
    assert statistics.counts.volume[:, 0] == pytest.approx(ends.sum(2).T.ravel(), rel=1e-3)
    assert statistics.counts.inside[:, 0] == pytest.approx(np.einsum("tkk->kt", ends).ravel(), 1e-3)
    between = dense(statistics.between)[outgoing, graph.ways - 1 :: graph.ways]
    assert between == pytest.approx(ends.sum(0) * (1 - np.eye(K)), rel=1e-3)

    names = np.array([0, 1, 1, 2])
    merged, again = statistics.renamed(names), recount(graph, renamed(beliefs, names))[1]
    assert dense(merged.between) == pytest.approx(dense(again.between), rel=1e-4)
    assert dense(merged.flows) == pytest.approx(dense(again.flows), rel=1e-4)
    inside = [each.by_side(each.counts.inside) for each in (merged, again)]
    assert inside[0] == pytest.approx(inside[1], rel=1e-4)


def test_among_very_many_pairs_only_stray_ones_are_left_out(monkeypatch):
    graph, beliefs = linked(*drawn(False, 0.0002 + 0.5 * np.eye(6) + 0.1 * np.eye(6, k=1))[::2])
    every = dense(recount(graph, beliefs)[1].between)
    monkeypatch.setattr(counting, "_MANY_ENTRIES", 20)
    assert (every[every < 2.5] > 0).any()
    assert dense(recount(graph, beliefs)[1].between) == pytest.approx(every * (every > 2.5))


@pytest.mark.parametrize("directed", [False, True])
def test_a_sweep_equals_the_pseudo_likelihood_of_every_path(directed):
    network, tied, labels = drawn(directed)
    graph, beliefs = linked(network, labels)
    state = begin(graph, beliefs, hazard=0.2)
    rates, after = estimate(state.statistics)[0], step(graph, state)
    assert len(rates.partners.label)
    evidence = np.zeros((T, N, K))
    for t, way in product(range(T), range(graph.ways)):
        full, shares = affinities(rates, t, way), rates.table[rates.cells.origin + t, way]
        assert full @ shares[:, END_SHARE] == pytest.approx(1, abs=1e-4)
        evidence[t] += (tied[t].T if way else tied[t]) @ np.log(full[:, labels[t]]).T
    for node in range(N):
        places = slice(*graph.node_start[node : node + 2])
        times = graph.snapshot_of[places].astype(int)
        stay = np.append(0, np.exp(-0.2 * np.diff(times)))[:, None]
        prior = rates.table[rates.cells.origin + times[:, None], 0, NODE_SHARE]
        likelihood = np.exp(evidence[times, node])
        posterior = enumerated(stay * likelihood, (1 - stay) * prior * likelihood)[0]
        assert labels_of(after.beliefs[places]).tolist() == posterior.argmax(1).tolist()
        assert after.probability[places] / WHOLE == pytest.approx(posterior.max(1), abs=2e-3)


@pytest.mark.parametrize("directed", [False, True])
def test_a_merge_changes_the_objective_as_predicted(directed):
    network, _, labels = drawn(directed, rates=0.02 + 0.5 * np.eye(5))
    graph, beliefs = linked(network, labels)
    hazard, pair = 0.1, GroupPairs(np.array([3]), np.array([4]))
    scores = [
        step(graph, begin(graph, each, hazard)).score
        for each in (beliefs, renamed(beliefs, np.array([0, 1, 2, 3, 3])))
    ]
    predicted = merge_gains(recount(graph, beliefs)[1], pair, hazard)[0]
    assert predicted == pytest.approx(scores[1] - scores[0], rel=0.05)


def test_repeats_and_crowded_node_times_count_for_less():
    network, tied, _ = drawn(False)
    graph, degree = graph_of(network, Dependence(0.5, 0.25)), tied.sum(2)
    shard = graph.shards[0].load()
    own = np.repeat(np.arange(graph.size), np.diff(shard.tie_start))
    t, (i, j) = graph.snapshot_of[own], graph.node_of()[[own, shard.ties >> FLAG_BITS]]
    assert (graph.snapshot_of[shard.ties >> FLAG_BITS] == t).all() and tied[t, i, j].all()
    repeated = tied.cumsum(0)[t, i, j] > 1
    crowd = np.minimum(degree[t, i], degree[t, j])
    assert shard.weights == pytest.approx(0.25**repeated / 1.5 ** np.log2(crowd), rel=1e-5)


def test_pooling_counts_each_pairs_ties_among_the_busiest_nodes():
    network, tied, _ = drawn(False)
    nodes, degree = degrees(present(network, range(1, 3)))
    assert np.bincount(nodes, degree, network.N).tolist() == tied[1:3].sum((0, 2)).tolist()
    graph, nodes, _ = pool(network, range(1, T), budget=300, counts=True)
    shard, found = graph.shards[0].load(), np.zeros((len(nodes),) * 2)
    rows = np.repeat(shard.node_of(), np.diff(shard.tie_start))
    found[rows, shard.ties >> FLAG_BITS] = shard.weights
    assert (found == tied[1:].sum(0)[np.ix_(nodes, nodes)]).all()
    assert found.sum() / 2 == pytest.approx(300, rel=0.25)
    degree = tied[1:].sum((0, 2))
    assert degree[nodes].min() >= np.delete(degree, nodes).max()


def test_the_index_by_time_finds_who_has_ties_in_a_brief_period():
    rng = np.random.default_rng(0)
    source, target, snapshot = rng.integers([[40], [40], [100]], size=(3, 1500))
    network = network_of(Ties(source, 40 + target, snapshot), 80, 100)
    source, target, snapshot, _ = network.ties()
    for period in (range(3), range(50, 51), range(96, 100)):
        inside = np.isin(snapshot, period)
        expected = np.unique(np.append(source[inside], target[inside]), return_counts=True)
        assert np.array_equal(degrees(present(network, period)), expected)

"""The kernels of the fit, against plain versions."""

from itertools import product

import numpy as np
import pytest

from dynsbm_cli.blocks.counts import count_blocks
from dynsbm_cli.blocks.model import EVIDENCE, LOG_LIKELIHOOD, Habits, Smoothing, estimate
from dynsbm_cli.blocks.sweep.chain import forward_backward
from dynsbm_cli.blocks.sweep.shards import count, sweep
from dynsbm_cli.blocks.trajectories import partners
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.network import Ties

N, T, K = 14, 4, 3


def adjacency(directed, weighted, seed=0):
    rng = np.random.default_rng(seed)
    weights = (rng.random((T, N, N)) < 0.15) * (rng.integers(1, 4, (T, N, N)) if weighted else 1)
    weights[:, range(N), range(N)] = 0
    weights = weights if directed else np.triu(weights)
    t, i, j = np.nonzero(weights)
    network = network_of(Ties(i, j, t, weights[t, i, j] if weighted else None), N, T, directed)
    labels = rng.integers(0, K, (T, N)).astype(np.int16)
    return network, weights if directed else weights + weights.transpose(0, 2, 1), labels


def enumerated(staying, moving):
    """Posteriors and the likelihood, from every path."""
    steps, posterior = len(staying), np.zeros(staying.shape)
    for path in product(range(staying.shape[1]), repeat=steps):
        links = [
            moving[s, k] + staying[s, k] * (s > 0 and path[s - 1] == k) for s, k in enumerate(path)
        ]
        posterior[range(steps), path] += np.prod(links, dtype=float)
    return posterior / posterior[0].sum(), posterior[0].sum()


def test_forward_backward_equals_enumeration():
    staying, moving = np.random.default_rng(0).random((2, 5, K), np.float32)
    expected, likelihood = enumerated(staying, moving)
    posterior, work = np.empty((2, 6, K), np.float32)
    log_likelihood = forward_backward(staying, moving, 5, posterior, work)
    assert log_likelihood == pytest.approx(np.log(likelihood), abs=1e-5)
    assert posterior[:5] == pytest.approx(expected, abs=1e-5)
    assert moving[0] == pytest.approx(expected[0], abs=1e-5)  # the first label is always drawn


def plain_chain(node, ways, labels, model, habits):
    """A node's visits, tempered evidence, posteriors and likelihood."""
    visits = [t for t in range(T) if any(way[t, node].any() for way in ways)]
    evidence, staying, moving = np.zeros((3, len(visits), K))
    for s, t in enumerate(visits):
        heard = []
        for d, way in enumerate(ways):
            kept = (way[t - 1, node] > 0) & (s > 0)
            heard.append(way[t, node] * np.where(kept, habits.freshness, 1) / habits.weight_unit)
            evidence[s] += heard[-1] @ model.log_affinity[t, d, labels[t], :K]
        load, square = np.sum(heard), np.square(heard).sum()
        evidence[s] /= 1 + habits.dispersion * (load**2 - square) / max(square, 1)
        stay = np.exp(-habits.hazard * (t - visits[s - 1])) if s else 0
        prior = model.arrivals[:K] if stay else model.shares[t, :K]
        staying[s], moving[s] = stay * np.exp(evidence[s]), (1 - stay) * prior * np.exp(evidence[s])
    return visits, evidence, *enumerated(staying, moving)


@pytest.mark.parametrize("habits", [Habits(0.3, 0.4, 0.1, 1.5), Habits(hazard=np.inf)])
@pytest.mark.parametrize(("directed", "weighted"), [(False, False), (True, True)])
def test_sweep_equals_the_plain_e_step(directed, weighted, habits):
    network, weights, labels = adjacency(directed, weighted)
    model, _ = estimate(count(network, labels, range(T), K, habits), np.arange(T), Smoothing(1, 1))
    swept, found = labels.copy(), []
    tally = sweep(network, swept, range(T), model, habits, posteriors=found)
    ways = [weights, weights.transpose(0, 2, 1)][: 1 + directed]
    log_likelihood = expected_evidence = 0
    for node in range(N):
        visits, evidence, posterior, likelihood = plain_chain(node, ways, labels, model, habits)
        assert found[0].probability[found[0].node == node] == pytest.approx(posterior, abs=1e-4)
        assert swept[visits, node].tolist() == posterior.argmax(1).tolist()
        log_likelihood += np.log(likelihood)
        expected_evidence += (posterior * evidence).sum()
    assert tally.sums[LOG_LIKELIHOOD] == pytest.approx(log_likelihood, abs=1e-2)
    assert tally.sums[EVIDENCE] == pytest.approx(expected_evidence, abs=1e-2)


def test_without_smoothing_the_model_is_static_cpl():
    """Eq. 2 with each snapshot's own Θ, the rows of its block sums."""
    rng = np.random.default_rng(0)
    network = network_of(
        Ties(*rng.integers(0, 300, (2, 60_000)), rng.integers(0, 2, 60_000)), 300, 2
    )
    labels = rng.choice(K, (2, 300), p=[0.6, 0.3, 0.1]).astype(np.int16)
    tally = count(network, labels, range(2), K, Habits())
    model, _ = estimate(tally, np.arange(2), Smoothing(1e6, 1e6))
    sums = tally.block_ends()[:, 0]
    by_chance = sums.sum(1, keepdims=True) / sums.sum((1, 2), keepdims=True)
    theta = np.exp(model.log_affinity[:, 0, :, :K].transpose(0, 2, 1)) * by_chance
    assert theta == pytest.approx(sums / sums.sum(2, keepdims=True), rel=2e-3)


@pytest.mark.parametrize("directed", [False, True])
def test_counts_and_lambda_with_unequal_blocks(directed):
    network, weights, labels = adjacency(directed, False)
    labels[:, 0] = -1
    counts = count_blocks(network, labels, K)
    member = (labels[:, :, None] == np.arange(K)).astype(int)
    once = 1 if directed else 1 + np.eye(K)
    sums = member.transpose(0, 2, 1) @ weights @ member
    assert np.array_equal(counts.ties * once, sums)
    assert np.array_equal(counts.pairs * once, member.transpose(0, 2, 1) @ (1 - np.eye(N)) @ member)
    expected = counts.ties / np.maximum(counts.pairs, 1) * partners(counts, directed)
    assert expected == pytest.approx(sums / np.maximum(counts.sizes, 1)[:, :, None])

import numpy as np
import pytest

from dynsbm_cli.blocks import simulate
from dynsbm_cli.blocks.simulate import Rates, SnapshotModel, draw_ties, stream_ties
from dynsbm_cli.runtime.tasks import workers

RATES = np.array([[0.5, 0.05, 0.0], [0.05, 0.2, 0.1], [0.0, 0.1, 0.02]])


def adjacency(ties, T, N):
    A = np.zeros((T, N, N), int)
    np.add.at(A, (ties.snapshot, ties.source, ties.target), 1)
    return A


@pytest.mark.parametrize(("directed", "split"), [(False, None), (True, None), (False, 8)])
def test_each_pair_is_tied_with_its_own_chance(directed, split):
    rng, T, N = np.random.default_rng(0), 1500, 20
    label, theta = np.append(np.arange(N - 1) % 3, -1), rng.gamma(2, 0.5, N)
    rates = RATES + np.triu(RATES, 1) * directed
    ties = draw_ties(
        np.tile(label, (T, 1)), theta, np.tile(rates, (T, 1, 1)), 0, rng, directed, split
    )
    A = adjacency(ties, T, N)
    i, j = np.indices((N, N))
    allowed = (i < split) & (j >= split) if split else (i != j) if directed else (i < j)
    allowed &= (label[i] >= 0) & (label[j] >= 0)
    chance = -np.expm1(-np.outer(theta, theta) * rates[label[i], label[j]]) * allowed
    assert A.max() == 1 and not A[:, chance == 0].any()
    p = chance[chance > 0]
    z = (A.mean(0)[chance > 0] - p) / np.sqrt(p * (1 - p) / T)
    assert np.abs(z).max() < 4.5 and 0.7 < z.std() < 1.3


def test_ties_survive_while_block_rates_hold_through_moves_and_a_drop():
    rng, T, N = np.random.default_rng(1), 8, 1500
    labels = np.tile(np.arange(N) % 2, (T, 1))
    labels[3:, :300] ^= 1
    rates = np.tile([[0.03, 0.004], [0.004, 0.02]], (T, 1, 1))
    rates[6:] /= 2
    ties = draw_ties(labels, np.ones(N), rates, 0.7, rng)
    keys = [set((ties.source * N + ties.target)[ties.snapshot == t]) for t in range(T)]
    assert sum(map(len, keys)) == len(ties.source)
    assert len(keys[0] & keys[1]) / len(keys[0]) == pytest.approx(0.7, abs=0.02)
    ends = labels[ties.snapshot, ties.source] + labels[ties.snapshot, ties.target]
    for both, (k, m, pairs) in enumerate([(0, 0, 750**2 / 2), (0, 1, 750**2), (1, 1, 750**2 / 2)]):
        found = np.bincount(ties.snapshot[ends == both]) / pairs
        assert found == pytest.approx(rates[:, k, m], rel=0.08)


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(simulate, "_NODES_PER_TASK", 16)
    model = np.tile(np.arange(90) % 3, (4, 1)), np.ones(90), np.tile(RATES, (4, 1, 1)), 0.5
    alone = draw_ties(*model, np.random.default_rng(3))
    with workers(3):
        together = draw_ties(*model, np.random.default_rng(3))
    assert np.array_equal(alone[:3], together[:3])


@pytest.mark.parametrize("survival", [0, 0.6])
def test_a_background_rate_holds_for_the_pairs_not_listed(survival):
    rng, T, N = np.random.default_rng(2), 12, 1200
    labels = (np.arange(N) + np.cumsum(rng.random((T, N)) < 0.05, axis=0)) % 3
    rates = Rates(3, np.array([0, 1, 4]), np.array([0.04, 0.001, 0.0]), background=0.01)
    snapshots = (SnapshotModel(row, np.ones(N), rates, survival) for row in labels)
    ties = list(stream_ties(snapshots, rng, directed=True))
    last, row = ties[-1], labels[-1]
    found = np.bincount(3 * row[last.source] + row[last.target], minlength=9)
    found = found / np.outer(*[np.bincount(row)] * 2).ravel()
    np.testing.assert_allclose(found[[0, 1, 4]], rates.rate, rtol=0.2)
    assert found[[2, 3, 5, 6, 7, 8]].mean() == pytest.approx(0.01, rel=0.04)
    kept = np.isin(last.source * N + last.target, ties[-2].source * N + ties[-2].target)
    assert kept.mean() == pytest.approx(survival, abs=0.08)

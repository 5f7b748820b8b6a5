import itertools

import numpy as np

from dynsbm_cli.blocks.relabel import align_labels, align_posteriors, renaming_to
from dynsbm_cli.evaluate.agreement import misclustering


def aligned_grid(labels, K=None):
    snapshot, node = np.nonzero(labels >= 0)
    aligned = labels.copy()
    aligned[snapshot, node] = align_labels(node, snapshot, labels[snapshot, node], K)
    return aligned


def scrambled(truth, K, rng):
    return np.array([np.append(rng.permutation(K), -1)[row] for row in truth], np.int16)


def test_permutations_are_undone_despite_absences_and_a_snapshot_of_noise():
    rng = np.random.default_rng(0)
    truth = np.tile(rng.integers(0, 6, 600), (12, 1))
    truth[rng.random(truth.shape) < 0.5] = -1
    truth[3:8][truth[3:8] == 2] = -1
    labels = scrambled(truth, 6, rng)
    labels[9], truth[9] = rng.integers(0, 6, 600), -1
    aligned = aligned_grid(labels, 6)
    assert misclustering(truth, aligned) == 0
    assert aligned.max() == 5
    assert np.array_equal(aligned < 0, labels < 0)


def test_a_new_block_gets_a_new_label_unless_K_forbids():
    labels = np.array([[0, 0, 0, 1, 1], [4, 4, 4, -1, -1], [0, 0, 1, -1, -1], [-1] * 5])
    assert aligned_grid(labels)[1:3].tolist() == [[0, 0, 0, -1, -1], [0, 0, 2, -1, -1]]
    assert aligned_grid(labels.clip(max=1), 2)[2].tolist() == [0, 0, 1, -1, -1]


def test_a_block_of_new_nodes_keeps_its_label_only_if_labels_have_been_steady():
    steady = np.array([[0, 1, -1], [0, 1, -1], [0, -1, 1]])
    assert np.array_equal(aligned_grid(steady), steady)
    assert aligned_grid(np.array([[0, 1, -1], [1, 0, -1], [1, -1, 0]]))[2].tolist() == [0, -1, 2]


def test_renaming_takes_the_reference_names_and_numbers_the_rest_after_them():
    labels, reference = np.array([[0, 0, 1, 2, -1]]), np.array([[3, 3, 0, -1, 1]])
    assert renaming_to(labels, reference, 3, 4).tolist() == [3, 0, 4]


def test_algorithm_3_minimises_the_divergence_between_neighbouring_snapshots():
    psi = np.random.default_rng(2).dirichlet(np.ones(4), (5, 12))
    snapshot, node, label = np.indices(psi.shape).reshape(3, -1)
    names = align_posteriors(node, snapshot, label, psi.ravel(), 4).reshape(psi.shape)[:, 0]
    assert names[0].tolist() == [0, 1, 2, 3]
    for t in range(1, 5):
        before = psi[t - 1][:, np.argsort(names[t - 1])]
        best = min(
            itertools.permutations(range(4)),
            key=lambda order: (before * np.log(before / psi[t][:, order])).sum(),
        )
        assert tuple(np.argsort(names[t])) == best

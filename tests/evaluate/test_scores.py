import itertools

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import linear_sum_assignment

from dynsbm_cli.evaluate import matching
from dynsbm_cli.evaluate.agreement import local_nmi, misclustering, nmi, switch_scores
from dynsbm_cli.evaluate.auc import auc
from dynsbm_cli.evaluate.modularity import modularity
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Ties


def test_nmi_of_a_worked_example():
    information = np.log(4 / 3) / 2 + np.log(2 / 3) / 4 + np.log(2) / 4
    entropies = np.log(2) - 0.75 * np.log(0.75) - 0.25 * np.log(0.25)
    found = nmi(np.array([0, 0, 1, 1, -1, 0]), np.array([0, 0, 0, 70_000, 1, -1]))
    assert found == pytest.approx(2 * information / entropies)


def test_one_block_agrees_with_itself_and_tells_nothing_of_two():
    assert nmi(np.zeros(4, int), np.ones(4, int)) == 1
    assert nmi(np.array([0, 0, 1, 1]), np.zeros(4, int)) == 0


def test_a_swap_between_snapshots_harms_only_the_global_scores():
    truth = np.array([[0, 0, 1, 1]] * 3)
    labels = np.array([[0, 0, 1, 1], [-1] * 4, [1, 1, 0, 0]])
    assert local_nmi(truth, labels) == pytest.approx(1)
    assert nmi(truth, labels) == pytest.approx(0)
    assert misclustering(truth, labels) == 0.5


def test_switches_count_from_the_last_scored_snapshot():
    truth = np.array([[0, 0, 0], [1, 0, 0], [1, 0, 1]])
    labels = np.array([[5, 5, 5], [-1, 6, 5], [6, 5, 5]])
    scores = switch_scores(truth, labels)
    assert (scores.precision, scores.recall, scores.f1, scores.rate) == (1 / 3, 1 / 2, 2 / 5, 3 / 5)
    assert switch_scores(truth * 0, labels).f1 is None


@pytest.mark.parametrize("shape", [(4, 4), (3, 5), (5, 3)])
def test_match_is_the_best_of_all_permutations(shape):
    for overlap in np.random.default_rng(0).random((20, *shape)):
        padded = np.pad(overlap, [(0, 5 - n) for n in shape])
        best = max(padded[range(5), order].sum() for order in itertools.permutations(range(5)))
        columns = matching.match(overlap)
        rows = np.flatnonzero(columns >= 0)
        assert len(set(columns[rows])) == min(shape)
        assert overlap[rows, columns[rows]].sum() == pytest.approx(best)


def test_labels_beyond_the_exact_limit_are_matched_too(monkeypatch):
    monkeypatch.setattr(matching, "MAX_EXACT", 10)
    truth = np.repeat(np.arange(500), 4)
    labels = np.random.default_rng(0).permutation(500)[truth]
    labels[::2] = np.roll(labels[::2], 2)
    assert 0.5 <= misclustering(truth, labels) < 0.7


def test_sparse_cells_are_matched_as_well_as_the_whole_matrix():
    rng = np.random.default_rng(0)
    for matrix in np.rint(rng.pareto(1, (50, 9, 12))) * (rng.random((50, 9, 12)) < 0.3):
        matched = matching.match_cells(matching.Overlap(*np.nonzero(matrix), matrix[matrix > 0]))
        assert len(set(matched.row)) == len(set(matched.column)) == len(matched.mass)
        assert matched.mass.sum() == matrix[linear_sum_assignment(matrix, maximize=True)].sum()


def test_auc_counts_every_pair_and_halves_draws():
    positives, negatives = np.random.default_rng(0).integers(0, 6, (2, 40))
    assert auc(positives, negatives) == pytest.approx(
        np.mean(np.sign(positives[:, None] - negatives) + 1) / 2
    )


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_modularity_equals_its_definition(directed, weighted):
    rng = np.random.default_rng(1)
    A = (rng.random((2, 30, 30)) < 0.2) * (rng.integers(1, 5, (2, 30, 30)) if weighted else 1)
    A = A * (1 - np.eye(30)) if directed else np.triu(A, 1)
    t, i, j = np.nonzero(A)
    network = network_of(Ties(i, j, t, A[t, i, j] if weighted else None), 30, 2, directed)
    labels = rng.integers(-1, 3, (2, 30)).astype(np.int16)
    grouping = Grouping.of_grid(labels, pa.array(range(3)), False)
    for ties, label, found in zip(A, labels, modularity(network, grouping), strict=True):
        ties = (ties if directed else ties + ties.T) * np.outer(label >= 0, label >= 0)
        surplus = ties - np.outer(ties.sum(1), ties.sum(0)) / ties.sum()
        assert found == pytest.approx(surplus[label[:, None] == label].sum() / ties.sum())

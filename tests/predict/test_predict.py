from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli.blocks.paths.pairs import count_pairs
from dynsbm_cli.blocks.scenario import Scenario, plant
from dynsbm_cli.evaluate.auc import auc
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Ties
from dynsbm_cli.predict import history as histories
from dynsbm_cli.predict import shortlist
from dynsbm_cli.predict.affinity import Affinity
from dynsbm_cli.predict.history import CONTACT, DECAYS, have_met, look_up, pool_history
from dynsbm_cli.predict.predictor import learn_predictor


@pytest.mark.parametrize("directed", [False, True])
def test_pair_history_equals_matrix_algebra(directed):
    A = np.random.default_rng(0).random((5, 40, 40)) < 0.03
    A[1, 0, 1:] = True  # a hub
    A = A & ~np.eye(40, dtype=bool) if directed else np.triu(A, 1)
    t, i, j = np.nonzero(A)
    history = pool_history(network_of(Ties(i, j, t), 40, 5, directed), 3)
    A = A[:4] if directed else (A | A.transpose(0, 2, 1))[:4]
    sent = np.einsum("tij,tr->ijr", A, DECAYS ** np.arange(3, -1, -1)[:, None])
    contact = sent[..., 1] + sent[..., 1].T * directed
    met, degree = contact > 0, (contact > 0).sum(1)
    pairs = np.nonzero(1 - np.eye(40))
    found = look_up(history, *pairs)
    shared = [met / np.log(degree.clip(2)) @ met, met / degree @ met, contact / degree @ contact]
    assert found.sent[:, :3] == pytest.approx(sent[pairs])
    assert found.returned[:, :3] == pytest.approx(sent[pairs[::-1]])
    assert found.sent[:, CONTACT] == pytest.approx(contact[pairs])
    assert found.shared == pytest.approx(np.dstack(shared)[pairs])
    assert history.activity == pytest.approx(np.stack([sent.sum(1), sent.sum(0)], 1))


def test_a_long_history_is_forgotten_from_its_start(monkeypatch):
    monkeypatch.setattr(histories, "MAX_TIES", 2)
    steps = np.arange(3)
    network = network_of(Ties(steps, steps + 1, steps), 4, 3, directed=True)
    assert look_up(pool_history(network, 2), steps, steps + 1).known.tolist() == [False, True, True]
    assert have_met(network, np.array([1, 0, 0]), steps).tolist() == [True, True, False]


def forecast(**settings):
    """A network, its predictor, every possible pair, and which of them are tied next."""
    scenario = Scenario(**{"nodes": 300, "snapshots": 9, "degree": 8} | settings)
    labels, batches = plant(scenario, 1)
    *past, future = batches
    ties = Ties(*(np.concatenate(c) for c in zip(*past, strict=True) if c[0] is not None))
    network = network_of(ties, 300, 8, scenario.directed)
    network = replace(network, first_target=150 if scenario.bipartite else None)
    predictor = learn_predictor(network, Grouping.of_grid(labels[:-1], pa.array(range(4)), True))
    i, j = np.indices((300, 300)).reshape(2, -1)
    possible = (
        (i < 150) & (j >= 150) if scenario.bipartite else (i < j) | (i > j) & scenario.directed
    )
    pairs = np.array([i, j])[:, possible]
    return network, predictor, pairs, np.isin([300, 1] @ pairs, future.source * 300 + future.target)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"directed": True, "pattern": "cycle"},
        {"bipartite": True},
        {"weight": 3, "survival": 0.6},
    ],
)
def test_chances_rank_the_next_ties_and_add_up_to_their_number(settings):
    _, predictor, pairs, tied = forecast(**settings)
    chances = predictor.probability(*pairs)
    assert auc(chances[tied], chances[~tied]) > (0.9 if "survival" in settings else 0.8)
    assert chances.sum() == pytest.approx(tied.sum(), rel=0.1)
    if not settings.get("directed"):
        assert predictor.probability(*pairs[::-1]) == pytest.approx(chances)


@pytest.mark.parametrize("new", [False, True])
def test_the_shortlist_holds_nearly_all_of_the_likeliest_pairs(monkeypatch, new):
    monkeypatch.setattr(shortlist, "_SHORTEST_LIST", 5000)
    network, predictor, pairs, _ = forecast(survival=0.6)
    pairs = pairs[:, ~have_met(network, *pairs)] if new else pairs
    best = pairs[:, np.argsort(-predictor.probability(*pairs))[:100]]
    listed = shortlist.likeliest_pairs(
        network, predictor.probability, predictor.covariates, 100, new, 0
    )
    assert np.isin([300, 1] @ best, [300, 1] @ listed).sum() >= 95


@pytest.mark.parametrize("directed", [False, True])
def test_affinity_equals_its_definition(directed):
    rng, K = np.random.default_rng(0), 30
    ties = Ties(*rng.integers(90, size=(2, 600)), rng.integers(4, size=600))
    network, label = network_of(ties, 90, 4, directed), np.arange(90) % K
    grouping = Grouping.of_grid(np.tile(label, (4, 1)), pa.array(range(K)), True)
    source, target, t, _ = network.ties()
    m = np.zeros((K, K))
    np.add.at(m, (label[source], label[target]), 0.5 ** (2.0 - t) * (t <= 2))
    m = m if directed else m + m.T
    expected = np.log((m + 5) / (np.outer(m.sum(1), m.sum(0)) / m.sum() + 5))
    affinity = Affinity.of(count_pairs(network, grouping), 2, 0.5)
    assert affinity.between(*np.indices((K, K))) == pytest.approx(expected)
    assert expected[range(K), affinity.favourites()] == pytest.approx(expected.max(1))
    assert affinity.between(np.array([-1, 0]), np.array([0, -1])).tolist() == [0, 0]

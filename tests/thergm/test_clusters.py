"""Stage 1 and the checks of fit, on planted clusters."""

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

from benchmarks.thergm_cases import panel_network, planted
from dynsbm_cli.blocks.numbering import labels_in
from dynsbm_cli.evaluate.agreement import misclustering
from dynsbm_cli.thergm.clusters.find import find_clusters
from dynsbm_cli.thergm.clusters.histories import Histories
from dynsbm_cli.thergm.clusters.latent import fit_latent
from dynsbm_cli.thergm.clusters.working import latent_draws
from dynsbm_cli.thergm.ergm.census import census
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.specification import choose_formulas, covariates_of, specify
from dynsbm_cli.thergm.ergm.transitions import Snapshot
from dynsbm_cli.thergm.simulate import draw_panel, first_snapshot, given_model


def covariates(network, form="edges"):
    return covariates_of(
        specify({"form": form}, Population(network.directed, None, network.attributes)), network.N
    )


def wrong(network, truth, found):
    return misclustering(labels_in(network, truth), labels_in(network, found.fit.grouping))


@pytest.mark.parametrize(("case", "most"), [(("slow", "easy"), 0.005), (("quick", "hard"), 0.02)])
def test_the_independent_generators_clusters_are_found(shared, case, most):
    network, truth, _ = planted(shared, *case, 0)
    found = find_clusters(network, 3, covariates(network), 0)
    assert wrong(network, truth, found) < most
    alone = misclustering(labels_in(network, truth), found.latent.space.labels)
    assert alone < {"easy": 0.05, "hard": 0.3}[case[1]]


@pytest.mark.parametrize(("directed", "K"), [(False, None), (True, 3)])
def test_clusters_that_only_lasting_ties_reveal(directed, K):
    rng, rates = np.random.default_rng(0), {"move": 0.1, "attach": 10, "between": 0.07}
    model = given_model(
        80, 3, choose_formulas(), [-5, 0.3, 2.2], population=Population(directed), **rates
    )
    panel = draw_panel(model, first_snapshot(model, 240, 0.12, rng), 5, rng)
    network, truth = panel_network(panel, directed)
    found = find_clusters(network, K, covariates(network), 0)
    assert found.fit.grouping.K == 3 and wrong(network, truth, found) < 0.03


def drawn(chances, rng, survival=0.0):
    """Snapshots in which any tie lasts alike, whatever happens to its ends."""
    tied = None
    for chance in chances:
        fresh = np.triu(rng.random(chance.shape) < chance, 1)
        keep = tied is not None and rng.random(chance.shape) < survival
        tied = np.where(keep, tied, fresh) if tied is not None else fresh
        yield np.nonzero(tied)


def test_the_refinement_does_not_assume_that_movers_drop_their_ties():
    rng = np.random.default_rng(0)
    labels = np.tile(np.arange(150) % 3, (6, 1))
    labels[3:, :15] = (labels[3:, :15] + 1) % 3
    ties = drawn([np.where(row[:, None] == row, 0.4, 0.04) for row in labels], rng, survival=0.6)
    panel = [Snapshot(row, *own) for row, own in zip(labels, ties, strict=True)]
    network, truth = panel_network(panel)
    assert wrong(network, truth, find_clusters(network, 3, None, 0)) < 0.01


def test_a_holiday_that_ends_everyones_ties_moves_nobody():
    rng, labels = np.random.default_rng(0), np.arange(120) % 2
    chances = [np.where(labels[:, None] == labels, 0.12, 0.03)] * 5
    terms = [own for _ in range(3) for own in drawn(chances, rng, survival=0.9)]
    network, truth = panel_network([Snapshot(labels, *own) for own in terms])
    assert wrong(network, truth, find_clusters(network, 2, None, 0)) < 0.01


def test_the_latent_space_learns_homophily_and_draws_what_it_saw():
    rng, labels = np.random.default_rng(0), np.arange(160) % 2
    team = rng.integers(3, size=160).astype(float)
    log_odds = np.where(labels[:, None] == labels, -2.2, -4.5) + (team[:, None] == team)
    ties = drawn([1 / (1 + np.exp(-log_odds))] * 4, rng)
    network, _ = panel_network([Snapshot(labels, *own) for own in ties], attributes={"team": team})
    histories = Histories.of(network)
    start = (labels[histories.node] ^ (rng.random(len(histories)) < 0.2)).astype(np.int16)
    fit = fit_latent(histories, start, 2, covariates(network, "edges + nodematch(team)"), rng)
    assert (fit.space.labels != labels[histories.node]).mean() < 0.01
    assert fit.space.effects[1] == pytest.approx(1, abs=0.12)
    counts = [len(one.source) for one in latent_draws(fit, 2, labels, False, 20, rng)]
    assert np.mean(counts) == pytest.approx(network.tie_counts[2], rel=0.08)


@pytest.mark.parametrize("directed", [False, True])
def test_the_census_equals_counting_on_a_matrix(directed):
    tied = (np.random.default_rng(0).random((50, 50)) < 0.07) & ~np.eye(50, dtype=bool)
    tied = tied if directed else np.triu(tied)
    y = (tied if directed else tied | tied.T) * 1
    found = census(Snapshot(np.zeros(50, int), *np.nonzero(tied)), directed, np.arange(50))
    distances = np.nan_to_num(shortest_path(y)[~np.eye(50, dtype=bool)], posinf=0).astype(int)
    expected = {"in_degree" if directed else "degree": y.sum(0), "geodesic": distances}
    for name, values in (expected | {"shared_partners": (y @ y)[tied]}).items():
        assert found[name].tolist() == np.bincount(values).tolist()

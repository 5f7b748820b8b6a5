"""The fit, unaided, on the shapes of real logs."""

from dataclasses import replace

import numpy as np
import pytest

from dynsbm_cli.blocks.model.beliefs import labels_of
from dynsbm_cli.blocks.model.evidence import Dependence, graph_of
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.propagate import propagated
from dynsbm_cli.blocks.search.starts import Start, static_fit
from dynsbm_cli.evaluate.agreement import nmi, switch_scores
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.network import Ties
from dynsbm_cli.runtime.errors import InputError
from tests.blocks.planted import Planted, from_chances, from_teams, simulated, teams

SEEDS = pytest.mark.parametrize("seed", range(3))


@SEEDS
@pytest.mark.parametrize(("count", "size", "between"), [(20, 6, 0.01), (120, 8, 0.002)])
def test_small_teams_are_told_apart_in_any_number(count, size, between, seed):
    case = from_teams([teams(*[size] * count)] * 10, 0.7, between, seed)
    fit = case.fit()
    assert count == fit.grouping.K and nmi(case.truth, case.labels(fit.grouping)) > 0.999


@SEEDS
@pytest.mark.parametrize("order", [1, -1], ids=["split", "merge"])
def test_a_split_or_merge_is_dated_and_the_larger_part_keeps_the_number(order, seed):
    case = from_teams(([teams(20, 20, 24)] * 14 + [teams(20, 20, 14, 10)] * 10)[::order], seed=seed)
    assert nmi(case.truth, case.labels(case.fit().grouping)) > 0.99


@SEEDS
def test_a_brief_group_of_members_from_many_is_found(seed):
    before = teams(*[30] * 8)
    brief = np.where(np.arange(240) % 12 == 0, 8, before)
    assert from_teams([before] * 9 + [brief] * 5 + [before] * 10, 0.3, 0.01, seed).accuracy() > 0.99


@SEEDS
def test_strangers_never_get_the_number_of_a_group_that_ended(seed):
    team = teams(20, 20, 20, 20)
    early, late, neither = (np.where(np.isin(team, gone), -1, team) for gone in (3, 2, (2, 3)))
    case = from_teams([early] * 8 + [neither] * 8 + [late] * 8, seed=seed)
    assert case.accuracy() > 0.99


def test_groups_keep_their_numbers_while_all_their_members_pass_through():
    rng = np.random.default_rng(0)
    team, first = rng.integers(4, size=1500), rng.integers(-3, 40, 1500)
    history = [np.where((first <= t) & (t < first + 4), team, -1) for t in range(40)]
    case = from_teams(history, 0.15, 0.01)
    fit = case.fit()
    assert fit.grouping.K == 4 and nmi(case.truth, case.labels(fit.grouping)) > 0.97


def test_groups_stay_apart_through_a_long_history_of_sparse_passers_by():
    """Labels carried from period to period would sooner or later put two groups under one."""
    rng = np.random.default_rng(0)
    team, first = rng.choice(4, 30_000, p=[0.4, 0.3, 0.2, 0.1]), rng.integers(-2, 150, 30_000)
    ties = []
    for t in range(150):
        ends = rng.permutation(np.flatnonzero((first <= t) & (t < first + 3)).repeat(3))
        ends = ends[np.argsort(np.where(rng.random(len(ends)) < 0.1, -1, team[ends]), stable=True)]
        pairs = ends[: len(ends) // 2 * 2].reshape(-1, 2)
        ties.append(np.insert(pairs[pairs[:, 0] != pairs[:, 1]], 2, t, 1))
    case = Planted(network_of(Ties(*np.vstack(ties).T), 30_000, 150), np.tile(team, (150, 1)))
    assert case.accuracy() > 0.95


def test_two_teams_that_mixed_for_a_morning_were_still_two():
    grid = np.tile(teams(*[22] * 6), (20, 1))
    chances = np.where(grid[:, :, None] == grid[:, None], 0.45, 0.01)
    chances[:6, :22, 22:44] = 0.22
    assert from_chances(chances, grid, np.random.default_rng(0)).accuracy() > 0.99


def test_a_pair_on_its_own_is_a_group():
    network, grid = from_teams([teams(20, 20, 20)] * 12)
    pair = np.full(12, 60), np.full(12, 61), np.arange(12)
    network = network_of(Ties(*map(np.append, network.ties()[:3], pair, strict=True)), 62, 12)
    assert Planted(network, np.hstack([grid, np.full((12, 2), 3)])).accuracy() == pytest.approx(1)


@SEEDS
def test_teams_nest_in_departments(seed):
    grid = np.tile(teams(*[10] * 24), (10, 1))
    team, department = (part[:, :, None] == part[:, None] for part in (grid, grid // 4))
    case = from_chances(0.004 + 0.08 * department + 0.4 * team, grid, np.random.default_rng(seed))
    fit = case.fit()
    fine, coarse = map(case.labels, fit.levels)
    assert nmi(case.truth, fine) > 0.98 and nmi(case.truth // 4, coarse) > 0.98
    assert len(np.unique(fine * 100 + coarse)) == fit.levels[0].K
    for level, labels in enumerate((fine, coarse), 1):
        assert (case.labels(case.fit(level=level).grouping) == labels).all()
    assert nmi(case.truth // 4, case.labels(case.fit(6).grouping)) > 0.98
    with pytest.raises(InputError, match="support 2 levels"):
        case.fit(level=3)


@pytest.mark.parametrize("snapshots", [30, 40, 50, 60])
def test_hubs_are_shown_with_their_groups_and_join_no_two(snapshots):
    """A hub's ties inside its group run out of partners, so the finest level sets hubs apart."""
    case = simulated(1, nodes=200, K=4, snapshots=snapshots, degree=10, switch_rate=0.003)
    fit = case.fit()
    assert fit.grouping.K == 4 and nmi(case.truth, case.labels(fit.grouping)) > 0.97


@SEEDS
def test_a_last_window_that_has_just_begun_loses_no_group(seed):
    grid, rng = np.tile(teams(*[50] * 4), (13, 1)), np.random.default_rng(seed)
    chances = np.where(grid[:, :, None] == grid[:, None], 0.12, 0.015)
    chances[-1] *= 0.08
    case, period = from_chances(chances, grid, rng), range(4, 8)
    pooled, graph = pool(case.network, period), graph_of(case.network, Dependence())
    start = Start(period, pooled.nodes, static_fit(pooled.graph, 2, rng, faint=False), 1.0)
    labels, last = labels_of(propagated(case.network, graph, start, 0.0)), graph.snapshot_of == 12
    assert nmi(case.truth[last], labels[last]) > 0.9


def meetings(team, own_share, rng):
    """Everyone at a meeting of six is tied, and `own_share` of the seats go to the host's team."""
    chances = np.zeros((16, len(team), len(team)))
    for t, host in zip(np.arange(16 * 70) % 16, rng.integers(len(team), size=16 * 70), strict=True):
        own = team == team[host]
        odds = own_share * own / own.sum() + (1 - own_share) / len(team)
        seated = rng.choice(len(team), 6, replace=False, p=odds)
        chances[t][np.ix_(seated, seated)] = 1
    return from_chances(chances, np.tile(team, (16, 1)), rng)


@SEEDS
def test_meetings_are_neither_groups_nor_moves(seed):
    team, rng = teams(*[40] * 8), np.random.default_rng(seed)
    case = meetings(team, 0.75, rng)
    fit = case.fit()
    assert fit.dependence.dispersion > 0.3 and nmi(case.truth, case.labels(fit.grouping)) > 0.97
    assert len(fit.grouping.label) - len(team) < 10
    assert meetings(team, 0, rng).fit().grouping.K == 1


@SEEDS
def test_heavy_tailed_weights_on_a_complete_network_show_blocs_in_any_unit(seed):
    team, rng = teams(15, 15, 15), np.random.default_rng(seed)

    def amounts(_, i, j):
        return rng.lognormal(3, 1.5, len(i)) * np.where(team[i] == team[j], 5, 1)

    case = from_teams([team] * 10, 1, 1, weights=amounts)
    fit, ties = case.fit(), case.network.ties()
    assert nmi(case.truth, case.labels(fit.grouping)) > 0.99
    rescaled = network_of(ties._replace(weight=64 * ties.weight), 45, 10)
    assert (case._replace(network=rescaled).fit().probability == fit.probability).all()


@SEEDS
def test_kinds_of_customer_are_found_and_not_just_the_sides(seed):
    chances = np.zeros((12, 40, 40))
    chances[:, :30, 30:] = np.where(teams(15, 15)[:, None] == teams(5, 5), 0.6, 0.2)
    grid = np.tile(teams(15, 15, 5, 5), (12, 1))
    network, _ = from_chances(chances, grid, np.random.default_rng(seed))
    assert Planted(replace(network, first_target=30), grid).accuracy() > 0.99


def test_roles_are_shown_though_they_are_no_modules():
    """Two cores, each with a fringe that ties mostly to it, and some who move."""
    rng, role = np.random.default_rng(0), teams(20, 100, 20, 100)
    grid = np.array([role] * 6 + [np.where(np.arange(240) % 10, role, (role + 2) % 4)] * 6)
    rates = 0.003 + np.kron(np.eye(2), [[0.4, 0.15], [0.15, 0]])
    case = from_chances(rates[grid[:, :, None], grid[:, None]], grid, rng)
    labels = case.labels(case.fit().grouping)
    assert nmi(case.truth, labels) > 0.98
    assert switch_scores(case.truth, labels, case.node_times[0]).f1 > 0.85

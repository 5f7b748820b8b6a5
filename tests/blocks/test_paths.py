from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli import fit_dpl
from dynsbm_cli.blocks.paths.kalman import VAGUE
from dynsbm_cli.blocks.paths.pairs import count_pairs
from dynsbm_cli.blocks.paths.rates import (
    best_step_variance,
    rate_paths,
    smooth_counts,
    smooth_rates,
    step_variance,
)
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.covariates import Stays
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Ties
from dynsbm_cli.tables.results.paths import counts_of_run, path_tables
from dynsbm_cli.tables.run import batches_of

T = 12
GAPS = np.diff([0, *range(6), *range(9, 15)])[:, None]


def tables_of(network, labels, K, **penalties):
    grouping = Grouping.of_grid(labels, pa.array(np.arange(K)), fitted=False)
    paths = rate_paths(network, grouping, **penalties)
    tables = path_tables(network.timeline.times, grouping.names, paths)
    return {name: pa.concat_tables(batches_of(rows)).to_pandas() for name, rows in tables.items()}


@pytest.mark.parametrize("K", [3, 101])
@pytest.mark.parametrize("kind", ["plain", "directed", "weighted", "bipartite"])
def test_tables_equal_a_plain_recount(kind, K):
    rng, N, T = np.random.default_rng(0), 300, 4
    labels = np.where(
        rng.random((T, N)) < 0.7, rng.integers(K, size=N), rng.integers(-1, K, (T, N))
    )
    present = rng.random((T, N)) < 0.8
    allowed = present[:, :, None] & present[:, None, :] & ~np.eye(N, dtype=bool)
    if kind == "bipartite":
        allowed &= (np.arange(N)[:, None] < 100) & (np.arange(N) >= 100)
    elif kind != "directed":
        allowed = np.triu(allowed)
    weights = allowed * (rng.random(allowed.shape) < 0.05)
    weights = weights * rng.integers(1, 3 if kind == "weighted" else 2, allowed.shape)
    t, i, j = np.nonzero(weights)
    ties = Ties(i, j, t, weights[t, i, j] if kind == "weighted" else None)
    sides = 100 if kind == "bipartite" else None
    network = replace(
        network_of(ties, N, T, kind == "directed"),
        roster=Stays.of_grid(present),
        first_target=sides,
    )
    tables = tables_of(network, labels, K, chi2=0)

    member = (labels[..., None] == np.arange(K)) * present[..., None] * 1.0
    plain = {"ties": weights, "pairs": allowed}
    for name, matrix in plain.items():
        sums = member.mT @ matrix @ member
        plain[name] = sums if kind == "directed" else sums + sums.mT * ~np.eye(K, dtype=bool)
    listed = np.nonzero(plain["ties"] > (0 if K > 100 else -1))
    blocks = tables["blocks"]
    assert np.array_equal([blocks.time - 1, blocks.block_from, blocks.block_to], listed)
    assert np.array_equal(blocks.ties, plain["ties"][listed])
    assert np.array_equal(blocks.pairs, plain["pairs"][listed])
    assert np.allclose(blocks.p, blocks.ties / blocks.pairs)
    ends = blocks.ties * (1 + (listed[1] == listed[2]) * (kind != "directed"))
    assert np.allclose(blocks["lambda"], ends / member.sum(1)[listed[:2]])
    assert np.array_equal(tables["sizes"].nodes, member.sum(1).ravel())
    tied = weights.any(1) | weights.any(2)
    assert np.array_equal(tables["sizes"].active, (member * tied[..., None]).sum(1).ravel())
    flows = member[:-1].mT @ member[1:]
    assert np.array_equal(tables["transitions"].nodes, flows[flows > (0 if K > 100 else -1)])
    counts = count_pairs(network, Grouping.of_grid(labels, pa.array(np.arange(K)), False))
    totals = plain["pairs"].sum(0)[counts.block_from, counts.block_to]
    assert np.array_equal(counts.possible_totals(), totals)


def test_those_not_yet_hired_or_long_gone_do_not_count():
    rng, T = np.random.default_rng(3), 24
    present = np.ones((T, 30), bool)
    present[:12, :10] = present[12:, 10:20] = False
    tied = np.triu(present[:, :, None] & present[:, None, :], 1) & (rng.random((T, 30, 30)) < 0.4)
    t, i, j = np.nonzero(tied)
    tables = tables_of(network_of(Ties(i, j, t), 30, T), np.zeros((T, 30), int), 1)
    assert set(tables["sizes"].nodes) == {20}
    assert tables["blocks"].p.to_numpy() == pytest.approx(0.4, abs=0.03)


def test_passing_members_do_not_pile_up_at_the_ends():
    node = np.arange(0, 4000, 2).repeat(3)
    t = node // 80 + np.tile([0, 1, 2], 2000) - 2
    network = network_of(
        Ties(*(column[(t >= 0) & (t < 48)] for column in (node, node + 1, t))), 4000, 48
    )
    assert set(tables_of(network, np.zeros((48, 4000), int), 1)["sizes"].nodes) == {240}


@pytest.mark.parametrize("directed", [False, True])
def test_a_run_gives_its_counts_back(directed):
    rng = np.random.default_rng(0)
    edges = pa.table(
        list(rng.integers([[40], [40], [5]], size=(3, 400))), ["source", "target", "time"]
    )
    run = fit_dpl(edges, K=3, directed=directed)
    counts, names = counts_of_run(run)
    tables = path_tables(run.timeline.times, names, smooth_counts(counts, run.timeline.elapsed))
    for name, rows in tables.items():
        assert pa.concat_tables(batches_of(rows)).equals(run.tables[name])


def test_rates_minimise_the_objective():
    rng, chi = np.random.default_rng(1), 4.0
    exposure = rng.uniform(5, 50, (T, 1))
    counts = rng.poisson(exposure * np.linspace(0.1, 1, T)[:, None])

    def objective(logs):
        penalty = chi * (np.diff(logs, axis=0) ** 2 / GAPS[1:]).sum()
        penalty += (logs[0, 0] - np.log(counts.sum() / exposure.sum())) ** 2 / (2 * VAGUE)
        return (exposure * np.exp(logs) - counts * logs).sum() + penalty

    logs = np.log(smooth_rates(counts, exposure, GAPS * step_variance(chi), rounds=20))
    nudges = 1e-5 * np.eye(T)[:, :, None]
    gradient = [(objective(logs + nudge) - objective(logs - nudge)) / 2e-5 for nudge in nudges]
    assert gradient == pytest.approx(np.zeros(T), abs=1e-4)


@pytest.mark.parametrize("deviation", [0.03, 0.3])
def test_the_step_variance_is_learnt(deviation):
    rng = np.random.default_rng(2)
    exposure = np.full((T, 60), 2000.0)
    counts = rng.poisson(exposure * np.exp(rng.normal(0, deviation, exposure.shape).cumsum(0)))
    learnt = best_step_variance(counts, exposure, np.ones((T, 1)))
    assert deviation**2 / 3 < learnt < deviation**2 * 3

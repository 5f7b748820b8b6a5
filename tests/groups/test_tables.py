"""The tables labels, nodes, groups and moves, against a plain recount."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli.network import build
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Ties
from dynsbm_cli.network.presence import stays
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.report.names import GroupNames
from dynsbm_cli.tables.results.groups import group_state, group_tables
from dynsbm_cli.tables.run import Run, batches_of


def network_of(source, target, snapshot, N, weight=None, directed=False):
    ties = Ties(*(np.asarray(c, np.int32) for c in (source, target, snapshot)), weight)
    timeline = Timeline.steps(int(ties.snapshot.max()) + 1)
    # Claiming many rows makes many shards.
    return build.build_network([ties], 800_000, pa.array(np.arange(N)), timeline, directed)


def grouping_of(grid, K=None, fitted=True):
    return Grouping.of_grid(grid, pa.array(np.arange(K or grid.max() + 1)), fitted)


def rows(tables, name):
    return pa.concat_tables(batches_of(tables[name])).to_pylist()


def stars(grid):
    """In each snapshot, each group's first node is tied to all its others."""
    ties = [
        (members[0], other, t)
        for t, labels in enumerate(grid)
        for members in (np.flatnonzero(labels == k) for k in np.unique(labels))
        for other in members[1:]
    ]
    return network_of(*np.transpose(ties), grid.shape[1])


@pytest.mark.parametrize(("directed", "weighted"), [(False, False), (True, True)])
def test_the_tables_agree_with_a_recount(directed, weighted):
    rng, N, T = np.random.default_rng(0), 60, 9
    grid = np.tile(rng.choice([0, 2, 5], N), (T, 1))
    for t in range(1, T):
        grid[t] = np.where(rng.random(N) < 0.2, rng.choice([-1, 0, 2, 5], N), grid[t - 1])
    weight = rng.integers(1, 4, 500).astype(np.float32) if weighted else None
    ends = rng.integers(N - 1, size=(2, 500))
    network = network_of(*ends, rng.integers(T, size=500), N, weight, directed)
    assert len(network.shards) > 1
    ties, seen, inside, every = network.ties(), set(), Counter(), Counter()
    for i, (a, b, t) in enumerate(zip(*ties[:3], strict=True)):
        seen |= {(a, t), (b, t)}
        counted = min(ties.weight[i], network.weight_cap) if weighted else 1
        for node in (a, b) if min(grid[t, a], grid[t, b]) >= 0 else ():
            for key in (("node", node), ("group", grid[t, node]), (t, grid[t, node])):
                every[key] += counted
                inside[key] += counted * (grid[t, a] == grid[t, b])
    seen = sorted(seen)
    chance = dict(zip(seen, rng.random(len(seen), np.float32), strict=True))
    tables = group_tables(network, grouping_of(grid, 7), np.array(list(chance.values())))

    assert [tuple(row.values()) for row in rows(tables, "labels")] == [
        (node, t + 1, grid[t, node], chance[node, t]) for node, t in seen if grid[t, node] >= 0
    ]
    moves = sorted(
        (t + 1, a, grid[s, a], grid[t, a], chance[a, s] * chance[a, t])
        for (a, s), (b, t) in pairwise(seen)
        if a == b and grid[s, a] != grid[t, a] and min(grid[s, a], grid[t, a]) >= 0
    )
    listed = tables["moves"].select(["time", "node", "block_from", "block_to", "probability"])
    assert [tuple(row.values()) for row in listed.to_pylist()] == moves

    present = np.zeros((T, N), bool)
    for node, first, end in zip(*stays(network), strict=True):
        present[first:end, node] = True
    held = np.where(present, grid, -1)
    expected = np.zeros(N)
    for t, node in zip(*np.nonzero(held >= 0), strict=True):
        expected[node] += every[t, held[t, node]] / np.sum(held[t] == held[t, node])
    theta = np.array([every["node", n] / (expected[n] or 1) for n in range(N)])
    *tied, silent = rows(tables, "nodes")
    for node, row in enumerate(tied):
        times, degree = [t for n, t in seen if n == node], every["node", node]
        assert row == pytest.approx(
            {
                "node": node,
                "theta": theta[node] / theta.mean(),
                "moves": sum(move[1] == node for move in moves),
                "label": grid[times[-1], node] if grid[times[-1], node] >= 0 else None,
                "first": times[0] + 1,
                "last": times[-1] + 1,
                "outside_share": 1 - inside["node", node] / degree,
            }
        )
    assert (silent["theta"], silent["first"], silent["outside_share"]) == (0, None, None)

    groups = rows(tables, "groups")
    assert [row["label"] for row in groups] == [0, 2, 5]
    for row in groups:
        key = ("group", row["label"])
        assert row["members"] == np.sum(held[-1] == row["label"])
        assert row["inside_share"] == pytest.approx(inside[key] / every[key])
        assert list(grid[-1, row["core"]]) == [row["label"]] * 5


def test_a_groups_life_core_and_parent():
    fine = np.tile(np.repeat([0, 1, 2], 8), (6, 1))
    fine[2:, 4:8], fine[4:, 16:] = 3, 1
    levels = [grouping_of(fine), grouping_of(np.array([0, 1, 1, 0])[fine])]
    tables = group_tables(stars(fine), levels[0], levels=levels)
    groups = tables["groups"].to_pydict()
    assert groups["born"] == [1, 1, 1, 3]
    assert groups["ended"] == [None, None, 5, None]
    assert groups["members"] == [4, 16, 8, 4]
    assert groups["parent"] == [0, 1, 1, 0]
    assert groups["name"] == [f"node {hub}'s group" for hub in (0, 8, 16, 4)]
    assert groups["core"][3] == [4, 5, 6, 7]
    assert {(r["label"], r["level_1"], r["level_2"]) for r in rows(tables, "labels")} == {
        (k, k, parent) for k, parent in enumerate([0, 1, 1, 0])
    }
    assert group_tables(stars(fine), levels[1], levels=levels)["groups"]["parent"].null_count == 2


def test_a_short_absence_at_the_end_is_no_departure():
    spans = [(0, 1, 40), (0, 2, 38), (0, 3, 20), (4, 5, 38)]
    network = network_of(*np.transpose([(a, b, t) for a, b, end in spans for t in range(end)]), 6)
    groups = group_tables(network, grouping_of(np.tile([0, 0, 0, 0, 1, 1], (40, 1))))["groups"]
    assert groups["members"].to_pylist() == [3, 2] and groups["ended"].null_count == 2
    present = group_state(network)["members"]["present"].to_pylist()
    assert present == [True, True, True, False, True, True]


def names_of(grid, earlier=None, fitted=True, **attributes):
    network = replace(stars(grid), attributes=attributes)
    tables = group_tables(network, grouping_of(grid, fitted=fitted), earlier=earlier)
    return tables["groups"]["name"].to_pylist()


def test_groups_are_named_for_what_sets_them_apart():
    rng, grid = np.random.default_rng(1), np.tile(np.repeat(np.arange(6), 30), (2, 1))
    team = np.array(["sales", "sales", "ops", "ops", "legal", ""])[grid[0]]
    team[135:150], team[150:] = "audit", rng.choice(["sales", "ops", "legal", "audit"], 30)
    attributes = {
        "team": team,
        "city": np.array(["Berlin", "Oslo", "", "", "", ""])[grid[0]],
        "sex": rng.choice(["F", "M"], 180),
        "age": rng.integers(20, 60, 180).astype(float),
    }
    assert names_of(grid, **attributes) == [
        "sales, Berlin",
        "sales, Oslo",
        "ops (node 60)",
        "ops (node 90)",
        "legal/audit",
        "node 150's group",
    ]
    assert names_of(grid, floor=grid[0] + 1.0)[0] == "floor 1"
    assert names_of(grid, name=np.array([f"P{n}" for n in range(180)]))[1] == "P30's group"
    useless = {"rate": grid[0] / 4, "kind": np.where(grid[0] == 0, "Other", "x")}
    assert names_of(grid, **useless)[0] == "node 0's group"
    assert names_of(grid, fitted=False)[1] == "group 1"


def test_names_outlast_an_update_and_stay_distinct():
    grid = np.tile(np.repeat([0, 1], 8), (4, 1))
    earlier = Run({"input": {}}, group_tables(stars(grid), grouping_of(grid)))
    grid[2:, :4] = 2  # the namesake founds another group
    assert names_of(grid, earlier)[:2] == ["node 0's group", "node 8's group"]
    assert len(set(names_of(grid, earlier))) == 3


def test_names_in_sentences():
    names = GroupNames(pa.table({"label": [0, 1], "name": ["sales, Berlin", "ops"]}))
    assert names.pair(0, 1, False) == 'between "sales, Berlin" and ops'
    assert names.pair(1, 7, True) == "from ops to group 7"
    assert GroupNames().pair("hr", "hr", True) == "within hr"

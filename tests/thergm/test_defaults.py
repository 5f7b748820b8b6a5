"""What `thergm` makes of logs and side tables as they come, against planted truth."""

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.thergm_intervals import covered, invent
from dynsbm_cli import InputError, load, predict, simulate, thergm


def panel(chances, seed=0, kept=0.5):
    """`chances` holds each snapshot's N × N chances of a new tie."""
    rng, tied, rows = np.random.default_rng(seed), False, []
    for time, chance in enumerate(chances, 1):
        tied = np.triu(rng.random(chance.shape) < np.where(tied, kept, chance), 1)
        rows.append([*np.nonzero(tied), np.full(tied.sum(), time)])
    return pa.table(list(np.hstack(rows)), ["source", "target", "time"])


def expit(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def row_of(table, term, part="form"):
    return next(row for row in table.to_pylist() if (row["part"], row["term"]) == (part, term))


def is_near(run, term, true, part="form"):
    row = row_of(run.coefficients, term, part)
    return abs(row["estimate"] - true) < 3 * row["std_error"] < 0.6


def test_a_step_uses_the_attributes_of_the_snapshot_that_it_leads_to(tmp_path):
    offices = np.random.default_rng(1).integers(4, size=(9, 60))  # the last are still to come
    edges = panel([expit(2.0 * (own[:, None] == own) - 4) for own in offices[:8]])
    time, node = np.indices(offices.shape).reshape(2, -1)
    nodes = pa.table({"node": node, "time": time + 1, "office": offices.ravel()})
    thergm(edges, K=1, nodes=nodes, form="edges + nodematch(office)", out=tmp_path / "run")
    run = load(tmp_path / "run")
    assert is_near(run, "nodematch(office)", 2)
    best = predict(run, edges, top=100, new=True).predictions
    assert (offices[8, best["source"].to_numpy()] == offices[8, best["target"].to_numpy()]).all()


def test_absences_do_not_pass_for_closure_unless_the_nodes_are_listed():
    edges, nodes, true = invent(0, nodes=80, edges=-2, away=0.5)
    run = thergm(edges, K=1)
    assert is_near(run, "gwesp(0.5)", 0) and is_near(run, "edges", true)
    listed = thergm(edges, K=1, nodes=nodes)
    assert row_of(listed.coefficients, "gwesp(0.5)")["estimate"] > 0.3
    assert simulate(fitted=run).edges.num_rows == pytest.approx(edges.num_rows, rel=0.25)
    chances = predict(run, edges, top=4000).predictions["probability"].to_numpy()
    assert chances.sum() == pytest.approx(edges.num_rows / 11, rel=0.25)


def test_the_silent_of_a_sparse_log_do_not_raise_its_rates():
    edges, _, true = invent(0, nodes=300, edges=-6.5)  # half the nodes are silent at a time
    run = thergm(edges, K=1, form="edges")
    assert is_near(run, "edges", true) and is_near(run, "edges", 0, "persist")
    assert simulate(fitted=run).edges.num_rows == pytest.approx(edges.num_rows, rel=0.2)


@pytest.mark.parametrize("missing", ["NA", "", "NaN"])
def test_a_missing_value_is_no_category(tmp_path, missing):
    offices = [missing] * 5 + ["East", "West"] * 10
    lines = ["node,office", *(f"{node},{own}" for node, own in enumerate(offices))]
    (tmp_path / "people.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="missing for 5 of 25"):
        edges = panel([np.full((25, 25), 0.2)] * 3)
        thergm(edges, K=1, nodes=tmp_path / "people.csv", form="nodefactor(office)")


def test_swings_in_volume_do_not_pass_for_closure():
    edges, nodes, true = invent(0, swing=1.0, steps=15)
    log, survey = (thergm(edges, K=1, nodes=own).coefficients for own in (None, nodes))
    assert abs(row_of(log, "gwesp(0.5)")["estimate"]) < 0.08
    # With --nodes the estimate is statnet's, which they do mislead.
    assert row_of(survey, "gwesp(0.5)")["estimate"] > row_of(log, "gwesp(0.5)")["upper"]
    for table in (log, survey):
        for term, value in (("edges", true), ("gwesp(0.5)", 0)):
            assert row_of(table, term)["lower"] < value < row_of(table, term)["upper"]


@pytest.mark.parametrize("swing", [0, 0.5])
def test_intervals_cover_neither_too_seldom_nor_too_often(swing):
    """Pairs are independent here, so that many fits are cheap."""
    planted = {"swing": swing, "nodes": 40, "edges": -2.5, "steps": 8}
    form = "edges + nodematch(office)"
    hits = np.array([covered(seed, planted, listed=True, form=form) for seed in range(70)])
    assert 0.91 < hits.mean() < 0.99 and hits.mean(0).min() > 0.87


def test_groups_are_pooled_and_told_apart():
    team, rank = np.arange(120) // 40, np.arange(120) % 2
    effect = np.where(team == 2, 1.5, 0.5) * (rank[:, None] == rank)
    edges = panel([np.where(team[:, None] == team, expit(effect - 3), 0.002)] * 8)
    nodes = pa.table({"node": np.arange(120), "rank": rank})
    labels = pa.table({"node": np.arange(120), "label": np.array(["ops", "web", "law"])[team]})
    run = thergm(edges, labels=labels, nodes=nodes, form="edges + nodematch(rank)")
    alike, unlike = (row_of(run.pooled, term) for term in ("edges", "nodematch(rank)"))
    assert alike["p_differ"] > 0.05 and unlike["p_differ"] < 1e-4
    assert abs(alike["estimate"] + 3) < 3 * alike["std_error"] < 0.25
    assert unlike["estimate"] == pytest.approx(0.83, abs=0.15) and 0.3 < unlike["spread"] < 0.9
    assert any("which differ" in line and line.endswith("in law.") for line in run.summary)
    plain = thergm(edges, labels=labels, nodes=nodes, form="edges")
    assert run.info["fit"]["bic"] < plain.info["fit"]["bic"] - 50


def test_forbidden_pairs_are_never_drawn_or_predicted_nor_counted_as_refusals():
    team, (i, j) = np.arange(60) // 30, np.triu_indices(60, 1)
    barred = (np.arange(60)[:, None] + np.arange(60)) % 2 == 0
    edges = panel([np.where(team[:, None] == team, 0.1, 0.05) * ~barred] * 8)
    dyads = pa.table({"source": j, "target": i, "forbidden": 1 * barred[i, j]})
    labels = pa.table({"node": np.arange(60), "label": team})
    run = thergm(edges, labels=labels, dyads=dyads, form="edges")
    assert is_near(run, "edges", np.log(1 / 9)) and is_near(run, "edges", np.log(1 / 19), "between")
    for table in (simulate(fitted=run).edges, predict(run, edges, top=500).predictions):
        assert not barred[table["source"].to_numpy(), table["target"].to_numpy()].any()


def test_unobserved_pairs_count_neither_as_lost_ties_nor_as_new_ones_afterwards():
    edges, (i, j) = panel([np.full((60, 60), 0.05)] * 6, kept=0.9), np.triu_indices(20, 1, 60)
    seen = (edges["time"].to_numpy() != 3) | (edges["source"].to_numpy() >= 20)
    dyads = pa.table({"source": i, "target": j, "time": 0 * i + 3, "unobserved": 0 * i + 1})
    nodes = pa.table({"node": np.arange(60)})
    run = thergm(edges.filter(seen), K=1, nodes=nodes, dyads=dyads)
    assert is_near(run, "edges", np.log(5 / 95)) and is_near(run, "edges", np.log(9), "persist")


def test_two_mode_groups_are_fitted_and_simulated_across_their_modes():
    mode, team = np.arange(120) >= 50, np.arange(120) % 2
    chance = np.where(team[:, None] == team, 0.12, 0.01) * (mode[:, None] != mode)
    run = thergm(panel([chance] * 6), bipartite=True, K=2, form="edges")
    assert is_near(run, "edges", np.log(12 / 88)) and is_near(run, "edges", -4.6, "between")
    drawn = simulate(fitted=run).edges
    assert max(drawn["source"].to_pylist()) < 50 <= min(drawn["target"].to_pylist())


def test_before_and_after_take_dates():
    edges = panel([np.full((60, 60), 0.03 if time < 4 else 0.08) for time in range(8)])
    days = np.datetime64("2024-01-01") + 7 * (edges["time"].to_numpy() - 1)
    run = thergm(edges.set_column(2, "time", pa.array(days)), K=1, form="edges + after(2024-01-29)")
    assert is_near(run, "after(2024-01-29)", np.log(8 / 92 * 97 / 3))
    assert simulate(fitted=run, snapshots=4).edges.num_rows > 4 * 200  # the level stays high


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("source,target,w\n0,1,1\n1,0,2", "two values for"),
        ("source,target,w\n0,1,NA", "missing in 1 rows"),
        ("source,target,w\n0,1,far", "a number for w"),
        ("source,target,w\nx,y,1", "No pair"),
        ("source,target,v\n0,1,1", "No term reads"),
        ("source,target,w,forbidden\n0,1,1,1\n0,2,1,1\n0,3,1,1", "rules out"),
    ],
)
def test_faults_in_the_table_of_pairs_are_named(tmp_path, text, advice):
    (tmp_path / "pairs.csv").write_text(text)
    with pytest.raises(InputError, match=advice):
        edges = panel([np.full((10, 10), 0.5)] * 5)
        thergm(edges, K=1, dyads=tmp_path / "pairs.csv", form="edges + edgecov(w)")


def test_more_than_a_hundred_groups_list_only_their_pairs_with_ties():
    edges, nodes, _ = invent(0, nodes=6, clusters=110, edges=-1, steps=2)
    stray = pa.table({"source": [0, 20], "target": [10, 30], "time": [3, 3]})
    run = thergm(
        pa.concat_tables([edges, stray]), labels=nodes.select([0, 1]), nodes=nodes, form="edges"
    )
    assert run.cluster_pairs.num_rows == 110 + 4
    drawn = simulate(fitted=run, snapshots=10).edges
    assert 1 <= (drawn["source"].to_numpy() // 6 != drawn["target"].to_numpy() // 6).sum() < 60


def test_swings_that_all_groups_share_do_not_average_out():
    edges, nodes, _ = invent(0, nodes=30, clusters=8, edges=-2.5, swing=0.5, steps=8)
    run = thergm(edges, labels=nodes.select([0, 1]), nodes=nodes, form="edges")
    assert 0.5 < row_of(run.pooled, "edges")["std_error"] / (0.5 / 8**0.5) < 1.6

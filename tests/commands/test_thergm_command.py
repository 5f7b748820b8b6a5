import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from dynsbm_cli.tables.results.thergm_model import load_model
from dynsbm_cli.tables.run import load_run
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.specification import choose_formulas
from dynsbm_cli.thergm.simulate import draw_panel, first_snapshot, given_model

FORM = "edges + nodematch('team') + gwesp(0.5, fixed=TRUE)"
FIT = ("thergm", "--nodes", "nodes.csv", "--K", 2, "--form", FORM)


def rows(folder, table):
    return pq.read_table(folder / f"{table}.parquet").to_pylist()


@pytest.fixture(scope="module")
def program(module_dynsbm):
    """With edges.csv, its rows shuffled, nodes.csv and truth.csv in its folder, and a run."""
    rng, team = np.random.default_rng(0), np.array(["red", "blue"])[np.arange(100) % 2]
    rates = {
        "move": 0.05,
        "attach": 6,
        "between": 0.02,
        "population": Population(attributes={"team": team}),
    }
    model = given_model(50, 2, choose_formulas(FORM), [-5, 1, 0.4, 1.5], **rates)
    panel = list(draw_panel(model, first_snapshot(model, 100, 0.15, rng), 5, rng))
    ties = [f"n{i},n{j},{t}" for t, s in enumerate(panel) for i, j in zip(*s[1:], strict=True)]
    truth = [f"n{i},{t},{'AB'[k]}" for t, s in enumerate(panel) for i, k in enumerate(s.labels)]
    for name, lines in {
        "edges": ["source,target,time", *ties],
        "shuffled": ["source,target,time", *rng.permutation(ties)],
        "nodes": ["node,team", *(f"n{i},{own}" for i, own in enumerate(team))],
        "truth": ["node,time,label", *truth],
        "once": ["source,target,time", "a,b,1", "b,c,1"],
        "tiny": ["source,target,time", "a,b,1", "b,c,2", "a,c,3"],
    }.items():
        (module_dynsbm.folder / f"{name}.csv").write_text("\n".join(lines))
    module_dynsbm(*FIT, "edges.csv", "--gof", "--threads", 2, "-o", "run")
    return module_dynsbm


def test_coefficients_cover_the_planted_ones(program):
    found = [row for row in rows(program.folder / "run", "coefficients") if row["label"] == 0]
    assert [(row["part"], row["term"]) for row in found[:4]] == [
        ("form", "edges"),
        ("form", "nodematch(team)"),
        ("form", "gwesp(0.5)"),
        ("persist", "edges"),
    ]
    assert {row["part"] for row in found[4:]} == {"attach", "between"}
    for row, true in zip(found, [-5, 1, 0.4, 1.5], strict=False):
        assert row["status"] == "ok" and abs(row["estimate"] - true) < 3 * row["std_error"]
        assert (row["p_value"] < 0.05) == (row["lower"] * row["upper"] > 0)


def test_the_run_holds_labels_positions_checks_and_a_model(program):
    run = program.folder / "run"
    info = json.loads((run / "run.json").read_text())
    assert info["auc"]["thergm"] > max(info["auc"]["same_cluster"], info["auc"]["same_ties"])
    assert 0 < info["gof"]["shared_partners"]["thergm"] < 0.04 and "latent" in info["gof"]["degree"]
    assert sum(row["simulated"] for row in rows(run, "gof")) == pytest.approx(6)
    assert len(rows(run, "positions")) == len(rows(run, "labels")) > 490
    assert any("nodematch(team)" in finding for finding in info["findings"])
    model, last = load_model(load_run(run))
    assert model.coefficients[0, 1] == rows(run, "coefficients")[1]["estimate"]
    assert len(last.source) == rows(run, "snapshots")[-1]["ties"]
    assert set(model.population.attributes["team"]) == {"red", "blue"}


def test_threads_and_row_order_change_nothing(program):
    program(*FIT, "shuffled.csv", "--gof", "--threads", 1, "-o", "again")
    for table in ("coefficients", "labels", "positions", "gof", "auc"):
        assert rows(program.folder / "again", table) == rows(program.folder / "run", table)


def test_given_labels_keep_their_names_in_a_model_that_is_not_separable(program):
    options = ("--cross", "edges + gwesp(0.5)", "--working-model", "blocks", "--gof")
    info = program.json("thergm", "edges.csv", "--labels", "truth.csv", *options, "-o", "given")
    found = rows(program.folder / "given", "coefficients")
    assert [(row["label"], row["part"]) for row in found[1:3]] == [("A", "cross"), ("A", "change")]
    assert set(info["gof"]["degree"]) == {"thergm", "blocks"}


def test_a_network_too_small_to_fit_gets_reasons_not_numbers(program):
    program("thergm", "tiny.csv", "--gof", "-o", "small")
    found = rows(program.folder / "small", "coefficients")
    assert all(row["estimate"] is None and "too small" in row["status"] for row in found[:3])


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("edges.csv", "--form", "edges + trinagle"), "nearest is triangle"),
        (("edges.csv", "--form", "nodematch(team)"), "--nodes"),
        (("edges.csv", "--bipartite", "--form", "gwesp(1)"), "b1 and b2 terms"),
        (("edges.csv", "--K", 2, "--labels", "truth.csv"), "leave one out"),
        (("once.csv",), "only one"),
    ],
)
def test_bad_usage(program, arguments, advice):
    assert advice in program("thergm", *arguments, "-o", "bad", status=2).stderr
    assert not (program.folder / "bad").exists()


def test_directed_friendships(shared, dynsbm):
    edges = shared / "data" / "knecht" / "edges.parquet"
    text = dynsbm("thergm", edges, "--directed", "--K", 1, "--form", "edges + mutual", "-o", "-")
    _, _, mutual, _ = (line.split(",") for line in text.stdout.splitlines())
    assert mutual[2] == '"mutual"' and float(mutual[6]) > 0

"""Every term and kind of model, against the answers that statnet/answers.R stored."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from dynsbm_cli import predict, simulate, thergm
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.dyads import read_dyads
from dynsbm_cli.tables.reading.edges import read_network
from dynsbm_cli.thergm import gof
from dynsbm_cli.thergm.ergm import cmple
from dynsbm_cli.thergm.ergm.pairs import NO_PAIRS
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.sampler import Configuration, decided
from dynsbm_cli.thergm.ergm.specification import calls_of, specify
from dynsbm_cli.thergm.ergm.terms import TERMS
from dynsbm_cli.thergm.observed import Observed

FOLDER = Path(__file__).with_name("statnet")
ANSWERS = {path.parent.name: json.loads(path.read_text()) for path in FOLDER.glob("*/answers.json")}
FITS = [(panel, name) for panel in sorted(ANSWERS) for name in ANSWERS[panel]["fits"]]


def reading(panel):
    sort = {name: panel == name for name in ("directed", "bipartite")}
    return sort | {"nodes": FOLDER / panel / "nodes.csv"}


def added_by_ties(process, transition):
    """The sum of each tie's change statistics, given the ties before it."""
    ties, empty = (
        decided(process, transition),
        Configuration.of(process, replace(transition, after=NO_PAIRS)),
    )
    states = (replace(empty, tied=ties[:count]) for count in range(len(ties)))
    return sum(state.change_statistics(ties[at : at + 1])[0] for at, state in enumerate(states))


@pytest.mark.parametrize("panel", sorted(ANSWERS))
def test_statistics_equal_statnets(panel):
    network, _ = read_network([FOLDER / panel / "edges.csv"], ReadOptions(**reading(panel)))
    dyads, _ = read_dyads(FOLDER / panel / "dyads.csv", network, {"w", "near"})
    known = network.attributes, network.changes, dyads, {"4": 4}
    population = Population(network.directed, network.first_target, *known)
    grouping = Grouping.of_grid(np.zeros((network.T, network.N), int), pa.array([0]), False)
    transition = Observed(network, grouping, population).step(3).transitions()[0]
    for term, parts in ANSWERS[panel]["statistics"].items():
        for part, expected in parts.items():
            (process,) = specify(
                {"cross": "edges", part: term} if part == "change" else {part: term}, population
            )
            found = added_by_ties(process, transition)[int(part == "change") :]
            np.testing.assert_allclose(found, expected, 1e-10, 1e-9, err_msg=f"{part} {term}")


def test_every_term_has_an_answer():
    texts = [term for answers in ANSWERS.values() for term in answers["statistics"]]
    assert {call.name for text in texts for call in calls_of({"form": text})} == set(TERMS)


def fitted(panel, name, **more):
    case = ANSWERS[panel]["fits"][name]
    if case["dyads"] != "dyads" or re.search(r"edgecov|timecov\(w", str(case["formulas"])):
        more["dyads"] = FOLDER / panel / f"{case['dyads']}.csv"
    return thergm(FOLDER / panel / "edges.csv", K=1, **reading(panel), **case["formulas"], **more)


def columns(run, *names):
    rows = [row for row in run.coefficients.to_pylist() if not row["status"].startswith("fixed")]
    return (np.array([row[name] for row in rows], float) for name in names)


# statnet's regression fills in unobserved ties at random, which dependent terms then count.
@pytest.mark.parametrize(("panel", "name"), [fit for fit in FITS if fit[1] != "unobserved"])
def test_pseudo_likelihood_estimates_equal_statnets(panel, name, monkeypatch):
    monkeypatch.setattr(cmple, "_REPLICATES", 30)
    monkeypatch.setattr(cmple, "FRAGILE", "ok")
    case = ANSWERS[panel]["fits"][name]
    known, run = case["cmple"], fitted(panel, name, start=case["start"], estimate="cmple")
    values, errors = columns(run, "estimate", "std_error")
    assert (abs(values - known["coef"]) < 0.001 * errors).all()
    np.testing.assert_allclose(errors, known["se"], rtol=1e-3)


@pytest.mark.parametrize(("panel", "name"), FITS)
def test_likelihood_fits_agree_with_statnets(panel, name):
    case = ANSWERS[panel]["fits"][name]
    known, run = case["cmle"], fitted(panel, name, start=case["start"])
    values, errors = columns(run, "estimate", "std_error")
    assert (abs(values - known["coef"]) < 0.35 * np.array(known["se"])).all()
    np.testing.assert_allclose(errors, known["se"], rtol=0.15)
    (own,) = run.likelihood.to_pylist()
    slack = 1e-6 + 3.5 * np.hypot(own["mc_error"], known["mc_error"])
    assert abs(own["log_likelihood"] - known["log_likelihood"]) < slack
    if name != "forbidden":  # statnet counts those pairs as observations
        penalty = known["bic"] + 2 * known["log_likelihood"]
        assert own["bic"] + 2 * own["log_likelihood"] == pytest.approx(penalty)


@pytest.mark.parametrize(("panel", "name"), FITS)
def test_every_model_can_be_checked_simulated_and_used_to_predict(panel, name, monkeypatch):
    monkeypatch.setattr(gof, "_DRAWS", (4, 4))
    run = fitted(panel, name, gof=True, working_model="blocks")
    assert all(by_model["thergm"] < 0.25 for by_model in run.info["gof"].values())
    assert run.info["auc"]["thergm"] > 0.65
    ties = run.snapshots["ties"][-1].as_py()
    assert 0.6 < simulate(fitted=run, snapshots=1).edges.num_rows / ties < 1.6
    chances = predict(run, FOLDER / panel / "edges.csv", top=2000).predictions["probability"]
    assert 0.7 < chances.to_numpy().sum() / ties < 1.4

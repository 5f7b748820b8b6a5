"""Stage 2, against statnet, planted coefficients, and data that allow no estimate."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.thergm_cases import fit_statnet_panel, grouping_of, panel_network, statnet_fit
from dynsbm_cli.evaluate.logistic import expit
from dynsbm_cli.network.covariates import Stays
from dynsbm_cli.thergm.ergm import cmple, design
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.specification import choose_formulas
from dynsbm_cli.thergm.ergm.transitions import Snapshot
from dynsbm_cli.thergm.fit import ThergmOptions, fit_thergm
from dynsbm_cli.thergm.outside import POWER
from dynsbm_cli.thergm.predict import score_pairs
from dynsbm_cli.thergm.simulate import draw_panel, draw_step, first_snapshot, given_model

CASES = [
    "sampson_directed/dyadind",
    "sampson_directed/mutual_ties",
    "sampson_directed/mutual_gwesp",
    "sampson_undirected/gwesp",
    "sim100/gwesp",
    "sim100/hanneke",
    "sim500/gwesp",
]
TRUE = [-4.5, 0.4, 1.5]


@pytest.mark.parametrize("case", CASES)
def test_estimates_agree_with_statnet(shared, case, monkeypatch):
    monkeypatch.setattr(cmple, "_REPLICATES", 30)
    stem = shared / "data" / "tergm" / case
    for method in ("cmple", "cmle"):
        known = statnet_fit(max(stem.parent.glob(f"{stem.name}_{method}*.json")))
        values, errors = fit_statnet_panel(stem.parent, **known["formulas"], estimate=method)
        gaps, exact = abs(values - known["coef"]), method == "cmple"
        assert (gaps < (1e-6 if exact else 0.35 * np.array(known["se"]))).all()
        tolerance = {"atol": 1e-4, "rtol": 0} if exact else {"rtol": 0.1}
        np.testing.assert_allclose(errors, known["se"], **tolerance)


def simulated(size=60, K=3, T=8, directed=False, formulas=None, coefficients=TRUE):
    rng, formulas = np.random.default_rng(0), formulas or choose_formulas()
    rates = {"move": 0.1, "attach": 5, "between": 0.02}
    model = given_model(size, K, formulas, coefficients, population=Population(directed), **rates)
    return model, list(draw_panel(model, first_snapshot(model, size * K, 0.08, rng), T, rng))


@pytest.mark.parametrize("directed", [False, True])
def test_every_part_of_a_simulated_model_is_recovered(directed):
    model, panel = simulated(directed=directed)
    network, grouping = panel_network(panel, directed)
    fit = fit_thergm(network, ThergmOptions(model.formulas), grouping)
    true = np.hstack([model.coefficients, model.outside])
    values, errors, ok = np.array([(e.values, e.std_errors, e.ok) for e in fit.estimates]).swapaxes(
        0, 1
    )
    scores = (values - true)[ok > 0] / errors[ok > 0]
    assert ok.mean() > 0.9 and abs(scores).max() < 3.5 and 0.5 < scores.std() < 1.5
    assert abs(fit.model.outside[:, POWER].mean() - 1) < 0.3
    pairs = np.indices((3, 3))
    np.testing.assert_allclose(
        *(one.transition.at(*pairs) for one in (fit.model, model)), atol=0.04
    )
    np.testing.assert_allclose(fit.model.between.at(*pairs)[0, 1:], 0.02, rtol=0.15)


@pytest.mark.parametrize("T", [5, 25])  # simulated replicates, and the jackknife over steps
def test_bootstrap_errors_are_near_the_likelihoods(T, monkeypatch):
    monkeypatch.setattr(cmple, "_REPLICATES", 60)
    model, panel = simulated(K=1, T=T)
    network, options = panel_network(panel)[0], ThergmOptions(model.formulas, 1)
    pseudo, full = (fit_thergm(network, replace(options, estimate=m)) for m in ("cmple", "cmle"))
    ratios = pseudo.estimates[0].spread.errors[:2] / full.estimates[0].std_errors[:2]
    assert ((ratios > 0.7) & (ratios < 1.6)).all()
    assert (pseudo.estimates[0].spread.errors != pseudo.estimates[0].std_errors)[:2].all()


def test_a_sample_of_untied_pairs_stands_for_them_all(monkeypatch):
    monkeypatch.setattr(cmple, "_REPLICATES", 30)
    model, panel = simulated(size=400, K=1, T=3, coefficients=[-6, 0.1, 1])
    network, options = panel_network(panel)[0], ThergmOptions(model.formulas, 1, estimate="cmple")
    exact = fit_thergm(network, options).estimates[0]
    monkeypatch.setattr(design, "EXACT_CELLS", 0)
    sampled = fit_thergm(network, options).estimates[0]
    assert not exact.mc_errors.any() and sampled.mc_errors[:2].all()
    assert (abs(sampled.values - exact.values) <= 4 * sampled.mc_errors + 1e-9).all()


def test_hopeless_clusters_get_a_reason_and_spare_the_others():
    model, panel = simulated(K=1, T=4)
    labels = np.repeat(np.arange(4), [60, 2, 6, 6])
    clique = np.array(np.triu_indices(6, 1)) + 68
    snapshots = [Snapshot(labels, *np.hstack([np.array(s[1:]), clique])) for s in panel]
    network, grouping = panel_network(snapshots, listed=labels >= 0)
    fit = fit_thergm(network, ThergmOptions(model.formulas), grouping)
    reasons = [[status.split(":")[0] for status in e.status[1:3]] for e in fit.estimates]
    assert reasons == [["ok"] * 2, ["too small"] * 2, ["empty"] * 2, ["complete"] * 2]
    assert draw_step(fit.model, fit.steps[3], np.random.default_rng(0)).shape[1] > 50


def test_separated_and_redundant_terms_alone_are_withheld():
    _, panel = simulated(K=1, T=4)
    panel = [Snapshot(np.zeros(64, int), *snapshot[1:]) for snapshot in panel]
    attributes = {"loner": (np.arange(64) >= 60) * 1.0, "same": np.full(64, "x")}
    network = panel_network(panel, attributes=attributes, listed=np.ones(64, bool))[0]
    formulas = choose_formulas("edges + nodematch(same) + nodecov(loner) + gwesp(0.5)")
    fit = fit_thergm(network, ThergmOptions(formulas, 1)).estimates[0]
    assert [s.split(":")[0] for s in fit.status[:4]] == ["ok", "not identified", "separation", "ok"]
    assert abs(fit.values[3] - TRUE[1]) < 3 * fit.std_errors[3]


def test_a_degenerate_model_gets_no_number():
    """Cliques from nothing: any triangle coefficient that makes them would fill the graph."""
    rng, snapshots = np.random.default_rng(0), []
    for _ in range(3):
        groups = rng.permutation(60) // 6
        tied = np.triu(rng.random((60, 60)) < np.where(groups[:, None] == groups, 0.8, 0.02), 1)
        snapshots.append(Snapshot(np.zeros(60, int), *np.nonzero(tied)))
    options = ThergmOptions(choose_formulas("edges + triangle"), 1)
    for method in ("cmle", "cmple"):
        fit = fit_thergm(panel_network(snapshots)[0], replace(options, estimate=method))
        assert fit.estimates[0].status[1].startswith("degenerate") and fit.estimates[0].ok[2]


def test_nodes_without_a_label_need_no_attribute():
    _, panel = simulated(K=1, T=3)
    listed = np.arange(60) < 50
    age = np.where(listed, 1e18 * np.sqrt(np.arange(60)), np.nan)  # nor do units matter
    network, _ = panel_network(panel, attributes={"age": age})
    options = ThergmOptions(choose_formulas("edges + gwesp(0.5) + absdiff(age)"))
    fit = fit_thergm(network, options, grouping_of(np.tile(listed - 1, (3, 1)))).estimates[0]
    assert fit.ok[:4].all() and abs(fit.values[2]) < 3 * fit.std_errors[2] < 1e-18


def test_absent_nodes_and_partial_snapshots_are_left_out():
    _, panel = simulated(K=1, T=4)
    network, grouping = panel_network(panel, listed=np.ones(60, bool))
    options = ThergmOptions(choose_formulas("edges"))
    present = np.tile(np.arange(120) < 60, (4, 1))
    padded = panel_network(
        [s._replace(labels=np.zeros(120, int)) for s in panel], roster=Stays.of_grid(present)
    )
    same = [fit_thergm(n, options, g).model.coefficients for n, g in (padded, (network, grouping))]
    np.testing.assert_allclose(*same)

    status = np.array(["observed"] * 3 + ["partial"])
    cut = replace(network, timeline=replace(network.timeline, status=status))
    short = panel_network(panel[:3], listed=network.listed)
    same = [fit_thergm(n, options, g).model.coefficients for n, g in (short, (cut, grouping))]
    np.testing.assert_allclose(*same)


@pytest.mark.parametrize("directed", [False, True])
def test_predicted_chances_match_simulated_frequencies(directed):
    model, (*_, last) = simulated(size=20, T=3, directed=directed, coefficients=[-3, 0.5, 1])
    rng, seen, runs = np.random.default_rng(1), np.zeros((60, 60)), 150
    for _ in range(runs):
        _, after = draw_panel(model, last, 2, rng)
        seen[after.source, after.target] += 1 / runs
    i, j = np.nonzero(1 - np.eye(60) if directed else np.tri(60, k=-1).T)
    scores = score_pairs(model, last, i, j)
    band = np.digitize(scores, [0.06, 0.12, 0.4])
    np.testing.assert_allclose(np.bincount(band, scores), np.bincount(band, seen[i, j]), rtol=0.2)
    assert np.corrcoef(scores, seen[i, j])[0, 1] > 0.95 and scores.max() < expit(1.0)

"""The sampler, against recounting and exact enumeration."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from dynsbm_cli.thergm.ergm import graph
from dynsbm_cli.thergm.ergm.estimate import Estimator, fit_cluster
from dynsbm_cli.thergm.ergm.pairs import NO_PAIRS, Pairs
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.sampler import Chain, Configuration, Limits, Runaway
from dynsbm_cli.thergm.ergm.specification import specify
from dynsbm_cli.thergm.ergm.transitions import Transition


def count(name, y, directed):
    """A statistic by its definition."""
    paths, half = y @ y * (1 - np.eye(len(y))), 1 if directed else 0.5
    weighed = np.exp(0.5) * (1 - (1 - np.exp(-0.5)) ** paths)
    return {
        "edges": half * y.sum(),
        "mutual": (y * y.T).sum() / 2,
        "triangle": (y * paths).sum() / 6,
        "cyclicalties": half * (y * (paths.T > 0)).sum(),
        "gwesp(0.5)": half * (y * weighed).sum(),
        "gwdsp(0.5)": half * weighed.sum(),
        "isolates": (y.sum(0) + y.sum(1) == 0).sum(),
        "kstar(2)": (y.sum(1) * (y.sum(1) - 1)).sum() / 2,
    }[name]


def recount(process, pairs, before, after):
    p, y = np.zeros((2, pairs.n, pairs.n))
    p[pairs.ends(before)], y[pairs.ends(after)] = 1, 1
    if not pairs.directed:
        p, y = p + p.T, y + y.T
    views = {"form": np.maximum(p, y), "persist": p * y, "cross": y, "change": abs(p - y)}
    return np.array([count(c.name, views[c.part], pairs.directed) for c in process.columns])


def random_step(pairs, density, rng):
    before, after = (np.flatnonzero(rng.random(len(pairs)) < density) for _ in range(2))
    return Transition(np.arange(pairs.n), pairs, 2, before, np.union1d(before[::2], after))


@pytest.mark.parametrize("pairs", [Pairs(150, False), Pairs(150, True), Pairs(150, False, 50)])
@pytest.mark.parametrize("words", [16, 1])  # with one word, nodes share their bits
def test_a_long_chain_keeps_its_statistics_exact(pairs, words, monkeypatch):
    monkeypatch.setattr(graph, "_MOST_WORDS", words)
    rng, text = (
        np.random.default_rng(1),
        "edges + gwesp(0.5) + gwdsp(0.5) + cyclicalties + isolates",
    )
    step = random_step(pairs, 0.02, rng)
    (process,) = specify({"cross": text, "change": text}, Population(pairs.directed))
    chain = Chain(Configuration.of(process, step), -2.0 * process.intercepts, Limits(10_000), rng)
    chain.run(20)
    ends = (recount(process, pairs, step.before, y) for y in (chain.state().tied, step.after))
    np.testing.assert_allclose(chain.shift, np.subtract(*ends), atol=1e-6)
    assert abs(chain.shift).max() > 10


def outcomes_of(free):
    return [free[list(tied)] for tied in product([False, True], repeat=len(free))]


@pytest.mark.parametrize("thinning", [1, 0.15])
@pytest.mark.parametrize(
    ("pairs", "formulas", "coefficients"),
    [
        (Pairs(5, False), {"form": "edges + gwesp(0.5) + kstar(2)"}, [-1.5, 0.8, -0.2]),
        (Pairs(5, False), {"persist": "edges + isolates"}, [0.4, -0.7]),
        (
            Pairs(5, False),
            {"cross": "edges + triangle", "change": "edges + kstar(2)"},
            [-1, 0.6, -1, 0.3],
        ),
        (Pairs(4, True), {"form": "edges + mutual + cyclicalties"}, [-1.5, 1.5, 0.3]),
        (Pairs(7, False, 3), {"form": "edges + gwdsp(0.5)"}, [-1.5, 0.3]),
    ],
)
def test_the_sampler_matches_exact_enumeration(pairs, formulas, coefficients, thinning):
    (process,) = specify(formulas, Population(pairs.directed))
    before, coefficients = np.array([0, 1, 2, 5]), np.array(coefficients, float)
    free = np.flatnonzero(np.where(np.isin(range(len(pairs)), before), process.old, process.new))
    exact = np.array([recount(process, pairs, before, y) for y in outcomes_of(free)])
    weights = np.exp(exact @ coefficients)

    state = Configuration.of(process, Transition(np.arange(pairs.n), pairs, 2, before, NO_PAIRS))
    state = replace(state, near=np.setdiff1d(free, before)[::2].copy())
    chain = Chain(state, coefficients, Limits(100), np.random.default_rng(0))
    chain._chances[1:] = thinning, thinning / 2
    drawn = exact[0] + chain.run(200_000)
    covariance = np.cov(exact.T, aweights=weights, ddof=0)
    gap = drawn.mean(0) - np.average(exact, 0, weights)
    assert (abs(gap) < 0.03 * np.sqrt(np.diag(covariance))).all()
    np.testing.assert_allclose(drawn.var(0), np.diag(covariance), rtol=0.04)


def test_a_fit_in_which_everyone_must_have_a_tie_matches_exact_enumeration():
    rng, pairs, before = np.random.default_rng(0), Pairs(5, False), np.array([0, 1])
    (process,) = specify({"form": "edges + gwesp(0.5)"}, Population())
    outcomes = [y for y in outcomes_of(np.arange(2, 10)) if pairs.degrees(y).all()]
    exact = np.array([recount(process, pairs, before, y) for y in outcomes])
    weights = np.exp(exact @ [-1.5, 0.5])
    seen = rng.choice(len(outcomes), 30, p=weights / weights.sum())
    nodes = np.arange(5)
    steps = [Transition(nodes, pairs, 2, before, outcomes[one], attested=nodes) for one in seen]
    fit = fit_cluster((process,), Estimator("cmle", True, 0), (0, steps))

    log_odds = exact @ fit.estimates.values
    weights, errors = np.exp(log_odds), fit.estimates.std_errors
    covariance = np.linalg.inv(30 * np.cov(exact.T, aweights=weights, ddof=0))
    left = covariance @ (exact[seen] - np.average(exact, 0, weights)).sum(0)
    assert (abs(left) < 0.2 * errors).all()
    np.testing.assert_allclose(errors, np.sqrt(np.diag(covariance)), rtol=0.06)
    gap = fit.likelihood.log - (log_odds[seen] - np.log(weights.sum())).sum()
    assert abs(gap) < 3 * fit.likelihood.mc_error < 1.5


def test_a_chain_that_outgrows_its_room_says_so():
    (process,), rng = specify({"form": "edges"}, Population()), np.random.default_rng(0)
    state = Configuration.of(process, random_step(Pairs(80, False), 0.01, rng))
    with pytest.raises(Runaway):
        Chain(state, np.ones(1), Limits(99), rng).settle()


@pytest.mark.parametrize(("n", "directed"), list(product([2, 5, 6], [False, True])))
def test_pair_numbers_cover_each_pair_once(n, directed):
    pairs = Pairs(n, directed)
    i, j = np.nonzero(1 - np.eye(n) if directed else np.tri(n, k=-1))
    assert sorted(pairs.number(i, j)) == list(range(len(pairs)))
    assert pairs.number(*pairs.ends(np.arange(len(pairs)))).tolist() == list(range(len(pairs)))

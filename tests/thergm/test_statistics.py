"""Change statistics and the sampler, against counting on an adjacency matrix."""

import json
from itertools import product
from math import comb

import numpy as np
import pytest

from benchmarks.thergm_cases import statnet_panel
from dynsbm_cli.thergm.ergm import graph
from dynsbm_cli.thergm.ergm.gibbs import add_ties, describe
from dynsbm_cli.thergm.ergm.pairs import NO_PAIRS, Pairs
from dynsbm_cli.thergm.ergm.sampler import Chain, Limits, Runaway, State
from dynsbm_cli.thergm.ergm.specification import specify
from dynsbm_cli.thergm.ergm.terms import TERMS
from dynsbm_cli.thergm.ergm.transitions import Transition, snapshots_of, split_step

EXAMPLES = {None: "", "decay": "(0.7)", "count": "(2)", "number": "(x)"}


def count(column, y, directed):
    """The statistic by its definition."""
    (name, a), v, half = column.call, column.values, 1 if directed else 0.5
    paths, out, into = y @ y * (1 - np.eye(len(y))), y.sum(1), y.sum(0)
    v = None if v is None else v.astype(float)

    def weighed(counts):
        return np.exp(a) * (1 - (1 - np.exp(-a)) ** counts)

    over_ties = {
        "edges": lambda: 1,
        "nodematch": lambda: v[:, None] == v,
        "nodefactor": lambda: v[:, None] + v,
        "nodecov": lambda: v[:, None] + v,
        "absdiff": lambda: abs(v[:, None] - v),
        "mutual": lambda: y.T / 2,
        "triangle": lambda: paths / 3,
        "ttriple": lambda: paths,
        "ctriple": lambda: paths.T / 3,
        "transitiveties": lambda: paths > 0,
        "cyclicalties": lambda: paths.T > 0,
        "gwesp": lambda: weighed(paths),
    }
    if name in over_ties:
        return half * (y * over_ties[name]()).sum()
    if name == "gwdsp":
        return half * weighed(paths).sum()
    if name == "isolates":
        return (out + into == 0).sum()
    degrees = into if name in ("idegree", "istar", "gwidegree") else out
    if name.endswith("star"):
        return sum(comb(int(degree), a) for degree in degrees)
    return (weighed(degrees) if name.startswith("gw") else degrees == a).sum()


def recount(process, pairs, before, after):
    p, y = np.zeros((2, pairs.n, pairs.n))
    p[pairs.ends(before)], y[pairs.ends(after)] = 1, 1
    if not pairs.directed:
        p, y = p + p.T, y + y.T
    views = {"form": np.maximum(p, y), "persist": p * y, "cross": y, "change": abs(p - y)}
    return np.array([count(c, views[c.part], pairs.directed) for c in process.columns])


def random_step(n, directed, density, rng):
    pairs = Pairs(n, directed)
    before, after = (np.flatnonzero(rng.random(len(pairs)) < density) for _ in range(2))
    return Transition(np.arange(n), pairs, before, np.union1d(before[::2], after))


def every_term(parts, n, directed, rng):
    names = [name for name, term in TERMS.items() if term.directed in (None, directed)]
    text = "+".join(name + EXAMPLES.get(TERMS[name].argument, "(g)") for name in names)
    attributes = {"x": rng.normal(size=n), "g": np.array(list("abc"))[np.arange(n) % 3]}
    return specify(dict.fromkeys(parts, text), directed, attributes)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("parts", [("form", "persist"), ("cross", "change")])
@pytest.mark.parametrize(("n", "density", "words"), [(9, 0.2, 16), (70, 0.06, 16), (70, 0.1, 1)])
def test_change_statistics_equal_toggling_and_recounting(
    directed, parts, n, density, words, monkeypatch
):
    monkeypatch.setattr(graph, "_MOST_WORDS", words)  # with one word, nodes share their bits
    rng = np.random.default_rng(n)
    step = random_step(n, directed, density, rng)
    for process in every_term(parts, n, directed, rng):
        tried = np.append(rng.choice(step.after, 12), rng.choice(len(step.pairs), 12))
        tried = np.append(tried, step.before[:6])
        tried = tried[np.where(np.isin(tried, step.before), process.old, process.new)]
        for pair, row in zip(tried, State.of(process, step).change_statistics(tried), strict=True):
            tied, untied = (
                recount(process, step.pairs, step.before, edit(step.after, [pair]))
                for edit in (np.union1d, np.setdiff1d)
            )
            np.testing.assert_allclose(row, tied - untied, atol=1e-9)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("words", [16, 1])
def test_a_long_chain_keeps_its_statistics_exact(directed, words, monkeypatch):
    monkeypatch.setattr(graph, "_MOST_WORDS", words)
    rng = np.random.default_rng(1)
    step = random_step(150, directed, 0.02, rng)
    (process,) = every_term(("cross", "change"), 150, directed, rng)
    coefficients = np.array([-2.0 * (column.name == "edges") for column in process.columns])
    chain = Chain(State.of(process, step), coefficients, Limits(10_000), rng)
    chain.run(20)
    ends = (recount(process, step.pairs, step.before, y) for y in (chain.state().tied, step.after))
    np.testing.assert_allclose(chain.shift, np.subtract(*ends), atol=1e-6)
    assert abs(chain.shift).max() > 100


@pytest.mark.parametrize("thinning", [1, 0.15])
@pytest.mark.parametrize(
    ("n", "directed", "formulas", "coefficients"),
    [
        (5, False, {"form": "edges + gwesp(0.5) + kstar(2)"}, [-1.5, 0.8, -0.2]),
        (5, False, {"persist": "edges + isolates"}, [0.4, -0.7]),
        (5, False, {"cross": "edges + triangle", "change": "edges + kstar(2)"}, [-1, 0.6, -1, 0.3]),
        (4, True, {"form": "edges + mutual + cyclicalties"}, [-1.5, 1.5, 0.3]),
    ],
)
def test_the_sampler_matches_exact_enumeration(n, directed, formulas, coefficients, thinning):
    (process,), pairs = specify(formulas, directed, {}), Pairs(n, directed)
    before, coefficients = np.array([0, 1, 2, 5]), np.array(coefficients, float)
    free = np.flatnonzero(np.where(np.isin(range(len(pairs)), before), process.old, process.new))
    outcomes = [free[list(tied)] for tied in product([False, True], repeat=len(free))]
    exact = np.array([recount(process, pairs, before, y) for y in outcomes])
    weights = np.exp(exact @ coefficients)

    near = np.setdiff1d(free, before)[::2].copy()
    state = State(process, np.arange(n), pairs, before, near, NO_PAIRS)
    chain = Chain(state, coefficients, Limits(100), np.random.default_rng(0))
    chain._chances[1:] = thinning, thinning / 2
    drawn = exact[0] + chain.run(200_000)
    covariance = np.cov(exact.T, aweights=weights, ddof=0)
    gap = drawn.mean(0) - np.average(exact, 0, weights)
    assert (abs(gap) < 0.03 * np.sqrt(np.diag(covariance))).all()
    np.testing.assert_allclose(drawn.var(0), np.diag(covariance), rtol=0.04)


def test_a_chain_that_outgrows_its_room_says_so():
    (process,), rng = specify({"form": "edges"}, False, {}), np.random.default_rng(0)
    chain = Chain(State.of(process, random_step(80, False, 0.01, rng)), np.ones(1), Limits(99), rng)
    with pytest.raises(Runaway):
        chain.settle()


@pytest.mark.parametrize(("n", "directed"), list(product([2, 5, 6], [False, True])))
def test_pair_numbers_cover_each_pair_once(n, directed):
    pairs = Pairs(n, directed)
    i, j = np.nonzero(1 - np.eye(n) if directed else np.tri(n, k=-1))
    assert sorted(pairs.number(i, j)) == list(range(len(pairs)))
    assert pairs.number(*pairs.ends(np.arange(len(pairs)))).tolist() == list(range(len(pairs)))


@pytest.mark.parametrize(
    "panel", ["sampson_directed", "sampson_undirected", "sparse40", "sim100", "sim500"]
)
def test_statistics_equal_statnets(shared, panel):
    folder = shared / "data" / "tergm" / panel
    network, known = statnet_panel(folder), json.loads((folder / "stats.json").read_text())
    (process,) = specify({"form": known["formula"]}, network.directed, network.attributes)
    snapshots = snapshots_of(network, np.zeros((network.T, network.N), np.int16))
    steps = [
        split_step(*snapshots[t : t + 2], 1, network.directed)[0] for t in range(network.T - 1)
    ]

    def statistics(ties):
        """Those of the empty graph, and what each tie adds to the ones before it."""
        state = State(process, steps[0].members, steps[0].pairs, NO_PAIRS, NO_PAIRS, NO_PAIRS)
        own, values = state.graph(len(ties)), process.on(state.members)
        rows, no = np.empty((len(ties), 1, len(process.columns))), np.zeros(1, bool)
        for row, i, j in zip(rows, *np.array(state.pairs.ends(ties))[..., None], strict=True):
            describe(own, values, i, j, no, no, row)
            add_ties(own, i, j)
        return recount(process, state.pairs, NO_PAIRS, NO_PAIRS) + rows.sum((0, 1))

    found = [statistics(ties) for ties in (steps[0].before, *(step.after for step in steps))]
    for view in (np.union1d, np.intersect1d):
        found.append(sum(statistics(view(step.before, step.after)) for step in steps))
    expected = [list(row.values()) for row in (*known["by_time"], known["Form"], known["Persist"])]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)

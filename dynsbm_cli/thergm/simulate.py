"""Draw panels from a THERGM, in time proportional to their ties."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm import outside as terms
from dynsbm_cli.thergm.ergm.logistic import expit
from dynsbm_cli.thergm.ergm.pairs import distinct, without
from dynsbm_cli.thergm.ergm.sampler import Chain, Limits, Runaway, State
from dynsbm_cli.thergm.ergm.specification import Process, specify
from dynsbm_cli.thergm.ergm.transitions import Snapshot, Transition, next_step, snapshot_of
from dynsbm_cli.thergm.model import Model
from dynsbm_cli.thergm.outside import INSIDE, Step

_SWEEPS = 30  # after settling
_SURE = 1e-9  # how near a chance may come to 0 or 1


def given_model(
    size: int,
    K: int,
    formulas: Mapping[str, str],
    coefficients: Sequence[float],
    *,
    move: float,
    attach: float,
    between: float,
    directed: bool = False,
    attributes: Mapping[str, np.ndarray] | None = None,
) -> Model:
    """The paper's model, with K like clusters of about `size` members.

    A node changes cluster with chance `move`, drops its ties, and makes about `attach` new ones
    in proportion to degree. Pairs of two clusters are tied with chance `between`, afresh each step.
    """
    processes = specify(formulas, directed, attributes or {})
    names = [f"{column.part} {column.name}" for process in processes for column in process.columns]
    if len(names) != len(coefficients):
        raise InputError(f"Give {len(names)} coefficients, one for each of: {', '.join(names)}.")
    chances = np.clip([attach / max(size * (1 - move), 1), between], _SURE, 1 - _SURE)
    joining, apart = np.log(chances / (1 - chances))
    outside = np.array([joining, 1, joining, joining, apart, apart, apart])
    stay = 1 - move * (K > 1)
    transition = np.where(np.eye(K, dtype=bool), stay, (1 - stay) / max(K - 1, 1))
    inside, outside = (np.tile(np.array(row, float), (K, 1)) for row in (coefficients, outside))
    return Model(
        directed, formulas, attributes or {}, inside, outside, np.full((K, K), between), transition
    )


def first_snapshot(model: Model, N: int, density: float, rng: np.random.Generator) -> Snapshot:
    """Clusters of equal size, with independent ties of this `density` inside."""
    labels = (rng.permutation(N) % model.K).astype(np.int16)
    chances = np.where(np.eye(model.K, dtype=bool), density, model.between)
    step = Step(labels, labels, model.K, model.directed)
    return _snapshot(labels, step.keys(*_independent_ties(step, labels, chances, rng)))


def draw_panel(
    model: Model, first: Snapshot, T: int, rng: np.random.Generator
) -> Iterator[Snapshot]:
    """`first`, and T - 1 snapshots that follow it. Nodes without a label stay out."""
    now, ladder = first, (model.transition.cumsum(1) + np.arange(model.K)[:, None]).ravel()
    yield now
    for _ in range(T - 1):
        drawn = np.searchsorted(ladder, now.labels + rng.random(len(now.labels)))
        labels = np.clip(drawn - now.labels.astype(np.int64) * model.K, 0, model.K - 1)
        try:
            now = draw_step(model, now, np.where(now.labels < 0, -1, labels).astype(np.int16), rng)
        except Runaway:
            raise InputError(
                "The model is degenerate: it fills a cluster with ties; "
                "lower the coefficients, or draw fewer snapshots."
            ) from None
        yield now


def draw_step(
    model: Model, before: Snapshot, labels: np.ndarray, rng: np.random.Generator
) -> Snapshot:
    """The next snapshot's ties, given its labels."""
    step = Step.to(labels, before, model.K, model.directed)
    transitions = next_step(before, labels, model.K, model.directed)
    jobs = zip(range(model.K), transitions, rng.spawn(model.K), strict=True)
    inside = np.hstack(list(map_tasks(partial(_draw_inside, model), jobs, local=True)))
    _, i, j = snapshot_of(labels, *before[1:])
    lasts = rng.random(len(i)) < chance_of_lasting(model, step, i, j)
    fresh = [
        _attach(model, step, step.popularity(*inside), rng),
        _independent_ties(
            step, step.joining, np.diag(expit(model.outside[:, terms.AMONG_JOINERS])), rng
        ),
        _independent_ties(step, step.labels, model.between * (1 - np.eye(model.K)), rng),
    ]
    old = step.keys(i, j)
    new = without(step.keys(*np.hstack(fresh)), np.sort(old))
    return _snapshot(labels, np.concatenate([step.keys(*inside), old[lasts], new]))


def chance_of_lasting(model: Model, step: Step, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """For each old tie; 0 for those that a cluster's ERGM decides."""
    rule = step.old_rule(i, j)
    own, other = (model.outside[step.labels[end], rule] for end in (i, j))
    return expit(own if model.directed else (own + other) / 2) * (rule != INSIDE)


def attachment_odds(model: Model, clusters: np.ndarray, popularity: np.ndarray) -> np.ndarray:
    """The log-odds that a joiner ties to each of these members."""
    return model.outside[clusters, terms.ATTACH] + model.outside[clusters, terms.POWER] * popularity


def _snapshot(labels: np.ndarray, keys: np.ndarray) -> Snapshot:
    source, target = np.divmod(distinct(keys), len(labels))
    return Snapshot(labels, source.astype(np.int32), target.astype(np.int32))


def _draw_inside(model: Model, job: tuple[int, Transition, np.random.Generator]) -> np.ndarray:
    cluster, transition, rng = job
    tied = [
        settled_chain(process, coefficients, transition, rng).state().tied
        for process, coefficients in model.processes_of(cluster)
    ]
    return transition.nodes(np.concatenate(tied))


def settled_chain(
    process: Process, coefficients: np.ndarray, transition: Transition, rng: np.random.Generator
) -> Chain:
    """A chain that has forgotten its start, where no tie had changed."""
    most = 10 * len(transition.before) + 100 * transition.pairs.n
    chain = Chain(State.of(process, transition), coefficients, Limits(most, 2e9 + 1e4 * most), rng)
    chain.settle()
    if process.dependent.any():
        chain.run(_SWEEPS)
    return chain


# Below, a pair gets a Poisson number of hits, with a mean that makes at least one as likely as a
# tie. So the work grows with the ties, and repeats are merged afterwards.


def _pick(
    step: Step, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A random node of each of `groups`."""
    sizes = step.sizes(labels)
    starts = (labels < 0).sum() + np.cumsum(sizes) - sizes
    return np.argsort(labels, kind="stable")[starts[groups] + rng.integers(sizes[groups])]


def _independent_ties(
    step: Step, labels: np.ndarray, chances: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    sizes = step.sizes(labels)
    means = -np.log1p(-np.minimum(chances, 1 - _SURE)) * np.outer(sizes, sizes)
    hits = np.repeat(np.arange(means.size), rng.poisson(means.ravel() / (2 - step.directed)))
    ties = np.array([_pick(step, labels, groups, rng) for groups in np.divmod(hits, step.K)])
    return ties[:, ties[0] != ties[1]]


def _attach(
    model: Model, step: Step, popularity: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    members = np.flatnonzero(step.kept >= 0)
    clusters = step.kept[members]
    means = np.logaddexp(0, np.minimum(attachment_odds(model, clusters, popularity[members]), 20))
    hits = rng.poisson(means * step.sizes(step.joining)[clusters] * (1 + step.directed))
    members = np.repeat(members, hits)
    ties = np.array([members, _pick(step, step.joining, step.kept[members], rng)])
    return np.where(rng.random(len(members)) < 0.5, ties, ties[::-1])

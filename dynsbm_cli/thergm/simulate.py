"""Draw panels from a THERGM, in time proportional to their ties."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dynsbm_cli.evaluate.logistic import expit
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.tasks import map_tasks
from dynsbm_cli.thergm import outside as terms
from dynsbm_cli.thergm.ergm.pairs import without
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.sampler import Chain, Configuration, Limits, Runaway
from dynsbm_cli.thergm.ergm.specification import specify
from dynsbm_cli.thergm.ergm.transitions import Snapshot, Transition
from dynsbm_cli.thergm.model import Model, PairChances
from dynsbm_cli.thergm.outside import INSIDE, joiners_for, old_rule, popularity
from dynsbm_cli.thergm.step import NO_TIES, Step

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
    population: Population = Population(),  # noqa: B008
) -> Model:
    """The paper's model, with K like clusters of about `size` members.

    A node changes cluster with chance `move`, drops its ties, and makes about `attach` new ones
    in proportion to degree. Pairs of two clusters are tied with chance `between`, afresh each step.
    """
    processes = specify(formulas, population)
    names = [f"{c.part} {c.name}" for p in processes for c in p.columns if c.offset is None]
    if len(names) != len(coefficients):
        raise InputError(f"Give {len(names)} coefficients, one for each of: {', '.join(names)}.")
    inside = np.concatenate([process.offsets for process in processes])
    inside[np.concatenate([process.free for process in processes])] = coefficients
    chances = np.clip([attach / max(size * (1 - move), 1), between], _SURE, 1 - _SURE)
    joining, apart = np.log(chances / (1 - chances))
    outside = np.array([joining, 1, joining, joining, apart, apart, apart])
    own, move = np.arange(K) * (K + 1), move * (K > 1)
    return Model(
        population,
        formulas,
        np.tile(inside, (K, 1)),
        np.tile(outside, (K, 1)),
        PairChances.of(K, own, np.zeros(K), between * (K > 1)),
        PairChances.of(K, own, np.full(K, 1 - move), move / max(K - 1, 1)),
    )


def first_snapshot(model: Model, N: int, density: float, rng: np.random.Generator) -> Snapshot:
    """Clusters of equal size, with independent ties of this `density` inside."""
    labels = (rng.permutation(N) % model.K).astype(np.int32)
    step = Step.to(labels, Snapshot(labels, *NO_TIES), model.population, model.K, model.period)
    inside = _ties_inside(step, step.labels, np.full(model.K, density), rng)
    ties = _allowed(step, np.hstack([inside, _ties_between(model, step, rng)]))
    return _snapshot(labels, step, ties)


def draw_panel(
    model: Model, first: Snapshot, T: int, rng: np.random.Generator
) -> Iterator[Snapshot]:
    """`first`, and T - 1 snapshots that follow it. Nodes without a label stay out."""
    yield (now := first)
    for period in range(model.period + 1, model.period + T):
        there = rng.random(len(now.labels)) < model.presence_after(now)
        labels = np.where(there, _move(model.transition, now.labels.clip(0), rng), -1)
        step = Step.to(labels, now, model.population, model.K, period)
        try:
            now = _snapshot(np.where(there, labels, now.labels), step, draw_step(model, step, rng))
        except Runaway:
            raise InputError(
                "The model is degenerate: it fills a cluster with ties; "
                "lower the coefficients, or draw fewer snapshots."
            ) from None
        yield now


def _move(transition: PairChances, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Everyone's next label. What a cluster's listed chances leave goes to any other."""
    first, second = transition.listed
    ladder = np.append(0, np.cumsum(transition.chances[1:]))
    start, end = (np.searchsorted(first, labels, side) for side in ("left", "right"))
    drawn = np.searchsorted(ladder, ladder[start] + rng.random(len(labels)), "right") - 1
    other = (labels + rng.integers(1, max(transition.K, 2), len(labels))) % transition.K
    return np.where(drawn < end, second[np.minimum(drawn, end - 1)], other).astype(np.int32)


def draw_step(model: Model, step: Step, rng: np.random.Generator) -> np.ndarray:
    """The ties afterwards. Attested members of a cluster are sure to have one."""
    old = step.before
    lasting = old[:, rng.random(old.shape[1]) < chance_of_lasting(model, step, old)]
    among_joiners = expit(model.outside[:, terms.AMONG_JOINERS])
    fresh = [_ties_inside(step, step.joining, among_joiners, rng), _ties_between(model, step, rng)]
    outside = _allowed(step, np.hstack([lasting, _new(step, np.hstack(fresh))]))
    unchanged = np.hstack([outside, old[:, step.clusters_of(old) >= 0]])
    transitions = replace(step, after=unchanged).transitions()
    jobs = zip(transitions.items(), rng.spawn(len(transitions)), strict=True)
    inside = np.hstack([NO_TIES, *map_tasks(partial(_draw_inside, model), jobs, local=True)])
    inside = np.searchsorted(step.nodes, inside)
    attached = _allowed(step, _new(step, _attach(model, step, popularity(step, inside), rng)))
    return step.ties(step.keys(np.hstack([inside, outside, attached])))


def chance_of_lasting(model: Model, step: Step, ties: np.ndarray) -> np.ndarray:
    """For each old tie; 0 for those that a cluster's ERGM decides."""
    rule = old_rule(step, ties)
    own, other = model.outside[step.labels[ties], rule]
    return expit(own if model.directed else (own + other) / 2) * (rule != INSIDE)


def attachment_odds(model: Model, clusters: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The log-odds that a joiner ties to each of these members."""
    return model.outside[clusters, terms.ATTACH] + model.outside[clusters, terms.POWER] * x


def _new(step: Step, ties: np.ndarray) -> np.ndarray:
    return ties[:, ~step.among(ties, step.before)]


def _allowed(step: Step, ties: np.ndarray) -> np.ndarray:
    return step.ties(without(step.keys(ties), np.sort(step.keys(step.forbidden))))


def _snapshot(labels: np.ndarray, step: Step, ties: np.ndarray) -> Snapshot:
    return Snapshot(labels, *step.nodes[ties].astype(np.int32))


def _draw_inside(
    model: Model, job: tuple[tuple[int, Transition], np.random.Generator]
) -> np.ndarray:
    """Where members must have a tie, the processes depend on each other, and so take turns."""
    (cluster, transition), rng = job
    processes = list(model.processes_of(cluster))
    if transition.attested.size:
        silent = [(process.without_silence(), own) for process, own in processes]
        processes = [(p, np.append(own, p.offsets[-1])) for p, own in silent] * len(processes)
    for process, coefficients in processes:
        start = Configuration.of(process, transition)
        drawn = settled_chain(start, coefficients, rng).state().tied
        after = np.sort(np.append(without(transition.after, start.tied), drawn))
        transition = replace(transition, after=after)
    return transition.nodes(transition.after)


def settled_chain(
    start: Configuration, coefficients: np.ndarray, rng: np.random.Generator
) -> Chain:
    """A chain that has forgotten its start."""
    most = 10 * len(start.before) + 100 * start.pairs.n
    chain = Chain(start, coefficients, Limits(most, 2e9 + 1e4 * most), rng)
    chain.settle()
    if not start.process.uniform:
        chain.run(_SWEEPS)
    return chain


# Below, a pair gets a Poisson number of hits, with a mean that makes at least one as likely as a
# tie. So the work grows with the ties, and repeats are merged afterwards.


def _pick(
    step: Step, labels: np.ndarray, modes: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A random node of each of these modes and groups."""
    sizes, cells = step.sizes(labels).ravel(), modes * step.K + groups
    order = np.argsort(
        np.where(labels < 0, len(sizes), step.modes * step.K + labels), kind="stable"
    )
    return order[(np.cumsum(sizes) - sizes)[cells] + rng.integers(sizes[cells])]


def _independent_ties(
    step: Step,
    labels: np.ndarray,
    groups: np.ndarray,
    chances: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each of 2 × pairs of `groups`, with its chance."""
    sizes = step.sizes(labels)
    means = (
        -np.log1p(-np.minimum(chances, 1 - _SURE)) * sizes[:, groups[0]] * sizes[::-1, groups[1]]
    )
    hits = np.repeat(np.arange(means.size), rng.poisson(means.ravel() / (2 - step.directed)))
    mode, pair = np.divmod(hits, max(groups.shape[1], 1))
    ends = zip((mode, len(sizes) - 1 - mode), groups[:, pair], strict=True)
    ties = np.array([_pick(step, labels, *end, rng) for end in ends])
    return ties[:, ties[0] != ties[1]]


def _ties_inside(
    step: Step, labels: np.ndarray, chances: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    return _independent_ties(step, labels, np.tile(np.arange(step.K), (2, 1)), chances, rng)


def _ties_between(model: Model, step: Step, rng: np.random.Generator) -> np.ndarray:
    """The pairs of clusters that are not listed are drawn as one."""
    between, groups = model.between, np.array(model.between.listed)
    own = between.chances[1:] * (groups[0] != groups[1])
    listed = _independent_ties(step, step.labels, groups, own, rng)
    rest = _independent_ties(step, 0 * step.labels, np.zeros((2, 1), int), between.chances[:1], rng)
    return np.hstack([listed, rest[:, between.places(*step.labels[rest]) == 0]])


def _attach(model: Model, step: Step, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    members = np.flatnonzero(step.kept >= 0)
    means = np.logaddexp(0, np.minimum(attachment_odds(model, step.kept[members], x[members]), 20))
    members = np.repeat(members, rng.poisson(means * joiners_for(step)[members]))
    modes = len(step.sizes(step.joining)) - 1 - step.modes[members]
    ties = np.array([members, _pick(step, step.joining, modes, step.kept[members], rng)])
    return np.where(rng.random(len(members)) < 0.5, ties, ties[::-1])

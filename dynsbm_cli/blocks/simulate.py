"""Draw degree-corrected block networks, in time proportional to their ties.

Each node draws its own ties: first a block, then a member of it, both from alias tables.
A tie is thus owned by one node, so ranges of nodes are independent tasks.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.network import Ties
from dynsbm_cli.runtime.jit import inline_kernel, kernel
from dynsbm_cli.runtime.tasks import map_tasks

_NODES_PER_TASK = 1 << 15
_FULL = 1 << 32  # an alias cell's capacity
_NO_TIES = (np.empty(0, np.int32), np.empty(0, np.int32))


class Snapshot(NamedTuple):
    """The model at one time. A pair has a tie with chance 1 - exp(-θi θj rate)."""

    labels: np.ndarray  # N; -1 leaves a node out
    theta: np.ndarray  # N
    rates: np.ndarray  # K × K
    survival: np.ndarray | float = 0.0  # K × K: the chance that a tie is kept from the last time


class _Urns(NamedTuple):
    """Alias tables, end to end. A cell is a threshold, the item below it and the item above."""

    bounds: np.ndarray
    cells: np.ndarray


class _Step(NamedTuple):
    """What the tasks of one snapshot share."""

    labels: np.ndarray
    theta: np.ndarray
    draws: np.ndarray  # K: the expected draws of a node with θ = 1
    survival: np.ndarray  # K × K
    blocks: _Urns
    members: _Urns
    upwards: bool  # only the lower-numbered end owns a tie


def draw_ties(
    labels: np.ndarray,
    theta: np.ndarray,
    rates: np.ndarray,
    survival: np.ndarray | float,
    rng: np.random.Generator,
    directed: bool = False,
    first_target: int | None = None,
) -> Ties:
    """Distinct ties of every snapshot, sorted by snapshot and source; see `Snapshot`.

    `labels` is T × N and `rates` T × K × K; `theta` and `survival` are broadcast to those.
    """
    thetas, survivals = np.broadcast_to(theta, labels.shape), np.broadcast_to(survival, rates.shape)
    batches = stream_ties(
        map(Snapshot, labels, thetas, rates, survivals), rng, directed, first_target
    )
    return Ties(*map(np.concatenate, zip(*(batch[:3] for batch in batches), strict=True)))


def stream_ties(
    snapshots: Iterable[Snapshot],
    rng: np.random.Generator,
    directed: bool = False,
    first_target: int | None = None,
) -> Iterator[Ties]:
    """Yield batches of ties, each of one snapshot. If bipartite, sources precede `first_target`."""
    previous: Snapshot | None = None
    carried: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for t, snapshot in enumerate(snapshots):
        present = snapshot.labels >= 0
        labels, theta = snapshot.labels * present, snapshot.theta * present
        now = snapshot._replace(labels=labels.astype(np.int16), theta=theta.astype(float))
        step = _prepare(now, previous, directed, first_target)
        nodes = range(first_target or len(now.labels))
        firsts = nodes[::_NODES_PER_TASK]
        jobs = [
            (nodes[first : first + _NODES_PER_TASK], carried.pop(first, _NO_TIES), own)
            for first, own in zip(firsts, rng.spawn(len(firsts)), strict=True)
        ]
        previous = now
        drawn = map_tasks(partial(_draw_range, step), jobs, local=True)
        for first, (source, target) in zip(firsts, drawn, strict=True):
            carried[first] = source, target
            yield Ties(source, target, np.full(len(source), t, np.int32))


def _prepare(now: Snapshot, previous: Snapshot | None, directed: bool, split: int | None) -> _Step:
    """Fresh ties make up what survivors leave, so that each block pair keeps to its rate."""
    K, sources, targets = len(now.rates), slice(split), slice(split, None)
    source_mass, mass = (np.bincount(now.labels[s], now.theta[s], K) for s in (sources, targets))
    rates, survival = now.rates, np.zeros((K, K))
    if previous and np.any(now.survival):
        inherited = _flow(previous, now, sources).T @ previous.rates @ _flow(previous, now, targets)
        inherited /= np.maximum(np.outer(source_mass, mass), 1e-300)
        survival = np.minimum(now.survival, rates / np.maximum(inherited, 1e-300))
        rates = np.maximum(rates - survival * inherited, 0)
    reach = rates * mass
    order = np.argsort(now.labels[targets], kind="stable") + (split or 0)
    return _Step(
        labels=now.labels,
        theta=now.theta,
        draws=reach.sum(1),
        survival=survival,
        blocks=_urns(np.tile(np.arange(K), K), reach.ravel(), np.full(K, K)),
        members=_urns(order, now.theta[order], np.bincount(now.labels[targets], minlength=K)),
        upwards=not directed,
    )


def _flow(previous: Snapshot, now: Snapshot, side: slice) -> np.ndarray:
    """K × K: the θ that passes from each block to each."""
    K = len(now.rates)
    moves = previous.labels[side].astype(np.int64) * K + now.labels[side]
    return np.bincount(moves, previous.theta[side] * (now.theta[side] > 0), K * K).reshape(K, K)


def _urns(items: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> _Urns:
    urns = _Urns(np.append(0, np.cumsum(sizes)), np.empty((len(items), 3), np.uint32))
    urn = np.repeat(np.arange(len(sizes)), sizes)
    scale = sizes * float(_FULL) / np.maximum(np.bincount(urn, weights, len(sizes)), 1e-200)
    # In integers, since compiled sums of floats round differently from one build to another.
    fillings = np.rint(weights * scale[urn]).astype(np.int64)
    _fill_urns(items, fillings, urns, np.empty(len(items), np.int32))
    return urns


def _draw_range(
    step: _Step, job: tuple[range, tuple[np.ndarray, np.ndarray], np.random.Generator]
) -> tuple[np.ndarray, np.ndarray]:
    nodes, old, rng = job
    own = slice(nodes.start, nodes.stop)
    old_source, old_target = old if step.survival.any() else _NO_TIES
    old_counts = np.bincount(old_source - nodes.start, minlength=len(nodes))
    draws = rng.poisson(step.theta[own] * step.draws[step.labels[own]])
    partners = np.repeat(step.labels[own].astype(np.uint32), draws)
    for urns in (step.blocks, step.members):
        _pick(urns, rng.integers(1 << 63, dtype=np.uint64), partners)
    most = old_counts + draws
    target, counts = np.empty(most.sum(), np.int32), np.empty(len(nodes), np.int64)
    seen = np.full(4 << int(most.max() | 256).bit_length(), -1, np.int64)
    key = rng.integers(1 << 63, dtype=np.uint64)
    _merge(step, nodes.start, old_counts, old_target, draws, partners, key, seen, counts, target)
    source = np.repeat(np.arange(nodes.start, nodes.stop, dtype=np.int32), counts)
    return source, target[: len(source)].copy()


@kernel
def _fill_urns(items: np.ndarray, weights: np.ndarray, urns: _Urns, stack: np.ndarray) -> None:
    """Vose's method. Light cells stack up from an urn's start, and heavy ones down from its end."""
    bounds, cells = urns
    for urn in range(len(bounds) - 1):
        start, end = bounds[urn], bounds[urn + 1]
        light, heavy = start, end
        for cell in range(start, end):
            cells[cell, 0], cells[cell, 1], cells[cell, 2] = 0, items[cell], items[cell]
            if weights[cell] < _FULL:
                stack[light] = cell
                light += 1
            else:
                heavy -= 1
                stack[heavy] = cell
        while light > start and heavy < end:
            light -= 1
            short, donor = stack[light], stack[heavy]
            cells[short, 0], cells[short, 2] = weights[short], items[donor]
            weights[donor] -= _FULL - weights[short]
            if weights[donor] < _FULL:
                stack[light] = donor
                light, heavy = light + 1, heavy + 1


@inline_kernel
def _scramble(counter: np.uint64) -> np.uint64:
    """SplitMix64: random bits from a counter, several times cheaper than a generator's call."""
    bits = counter * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@kernel
def _pick(urns: _Urns, key: np.uint64, items: np.ndarray) -> None:
    """Replace each urn's number by a draw from it. So plain a loop overlaps its cache misses."""
    bounds, cells = urns
    one, half = np.uint64(1), np.uint64(32)
    for position in range(len(items)):
        urn, bits = np.uint64(items[position]), _scramble(key + np.uint64(position))
        start, end = np.uint64(bounds[urn]), np.uint64(bounds[urn + one])
        cell = start + ((bits >> half) * (end - start) >> half)
        items[position] = cells[cell, one + np.uint64(np.uint32(bits) >= cells[cell, 0])]


@kernel
def _merge(
    step: _Step,
    first: int,
    old_counts: np.ndarray,
    old_target: np.ndarray,
    draws: np.ndarray,
    partners: np.ndarray,
    key: np.uint64,
    seen: np.ndarray,
    counts: np.ndarray,
    target: np.ndarray,
) -> None:
    """Each node's surviving and fresh ties; the hash table `seen` weeds out repeats."""
    labels, theta, survival = step.labels, step.theta, step.survival
    one, mask = np.uint64(1), np.uint64(len(seen) - 1)
    total = old = fresh = np.uint64(0)
    for node in range(first, first + len(draws)):
        start, end, floor = total, total, node if step.upwards else -1
        for _ in range(old_counts[node - first]):
            other, old = old_target[old], old + one
            chance = survival[labels[node], labels[other]] * (theta[node] * theta[other] > 0)
            target[end] = other
            end += np.uint64(np.uint32(_scramble(key + old)) < chance * 2.0**32)
        for _ in range(draws[node - first]):
            other, fresh = np.int32(partners[fresh]), fresh + one
            target[end] = other
            end += np.uint64((other > floor) & (other != node))
        for position in range(start, end):
            other = target[position]
            word, slot = node << 32 | other, np.uint64(other) & mask
            while seen[slot] >> 32 == node and seen[slot] != word:
                slot = (slot + one) & mask
            target[total] = other
            total += np.uint64(seen[slot] != word)
            seen[slot] = word
        counts[node - first] = total - start

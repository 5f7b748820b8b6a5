"""Draw degree-corrected block networks, in time proportional to their ties.

Each node draws its own ties: first a block, then a member of it, both from alias tables.
A tie is thus owned by one node, so ranges of nodes are independent tasks.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from dynsbm_cli.network.network import Ties
from dynsbm_cli.runtime.jit import inline_kernel, kernel
from dynsbm_cli.runtime.tasks import map_tasks

_NODES_PER_TASK = 1 << 15
_FULL = 1 << 32  # an alias cell's capacity
_NO_TIES = (np.empty(0, np.int32), np.empty(0, np.int32))


class Rates(NamedTuple):
    """The rates of the block pairs listed, and one for all the others."""

    K: int
    pairs: np.ndarray  # block_from · K + block_to, rising
    rate: np.ndarray  # of each pair listed
    background: float = 0.0


class SnapshotModel(NamedTuple):
    """The model at one time. A pair has a tie with chance 1 - exp(-θi θj rate)."""

    labels: np.ndarray  # N; -1 leaves a node out
    theta: np.ndarray  # N
    rates: Rates | np.ndarray  # or K × K
    survival: np.ndarray | float = 0.0  # the chance that a tie is kept from the last time; or K × K


class _Model(NamedTuple):
    """A `SnapshotModel` in which everyone has a label, and those left out have θ = 0."""

    labels: np.ndarray
    theta: np.ndarray
    rates: Rates


class _Urns(NamedTuple):
    """Alias tables, end to end. A cell is a threshold, the item below it and the item above."""

    bounds: np.ndarray
    cells: np.ndarray


class _Step(NamedTuple):
    """What the tasks of one snapshot share."""

    labels: np.ndarray
    theta: np.ndarray
    draws: np.ndarray  # K: the expected draws of a node with θ = 1
    rates: Rates
    survival: np.ndarray  # of each pair listed, then of the others
    blocks: _Urns  # for each block; drawing block K stands for the background
    members: _Urns  # for each block, and then for all together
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
    """Distinct ties of every snapshot, sorted by snapshot and source; see `SnapshotModel`.

    `labels` is T × N and `rates` T × K × K; `theta` and `survival` are broadcast to those.
    """
    thetas, survivals = np.broadcast_to(theta, labels.shape), np.broadcast_to(survival, rates.shape)
    batches = stream_ties(
        map(SnapshotModel, labels, thetas, rates, survivals, strict=True),
        rng,
        directed,
        first_target,
    )
    return Ties(*map(np.concatenate, zip(*(batch[:3] for batch in batches), strict=True)))


def stream_ties(
    snapshots: Iterable[SnapshotModel],
    rng: np.random.Generator,
    directed: bool = False,
    first_target: int | None = None,
) -> Iterator[Ties]:
    """Yield batches of ties, each of one snapshot. If bipartite, sources precede `first_target`."""
    previous: _Model | None = None
    carried: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for t, snapshot in enumerate(snapshots):
        present = snapshot.labels >= 0
        labels, theta = snapshot.labels * present, snapshot.theta * present
        if not isinstance(rates := snapshot.rates, Rates):
            rates = Rates(len(rates), np.arange(rates.size), np.array(rates, float).ravel())
        now = _Model(labels.astype(np.int32), theta.astype(float), rates)
        step = _prepare(now, previous, np.ravel(snapshot.survival), directed, first_target)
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


def _prepare(
    now: _Model, previous: _Model | None, wished: np.ndarray, directed: bool, split: int | None
) -> _Step:
    """Fresh ties make up what survivors leave, so that each block pair keeps to its rate.

    The pairs that are not listed keep to theirs together.
    """
    (K, pairs, *_), sides = now.rates, (slice(split), slice(split, None))
    (a, b), targets = np.divmod(pairs, K), np.arange(len(now.labels))[sides[1]]
    source_mass, mass = (np.bincount(now.labels[side], now.theta[side], K) for side in sides)
    rate, survival = np.append(now.rates.rate, now.rates.background), np.zeros(len(pairs) + 1)
    if previous and wished.any():
        exposure = source_mass[a] * mass[b]
        exposure = np.append(exposure, source_mass.sum() * mass.sum() - exposure.sum())
        inherited = _inherited(previous, now, sides) / np.maximum(exposure, 1e-200)
        survival = np.minimum(np.resize(wished, len(rate)), rate / np.maximum(inherited, 1e-300))
        rate = np.maximum(rate - survival * inherited, 0)
    reach = rate[:-1] * mass[b]
    members = targets[np.argsort(now.labels[targets].astype(np.min_scalar_type(K)), kind="stable")]
    sizes = np.bincount(now.labels[targets], minlength=K)
    if now.rates.background:
        ends = np.searchsorted(a, np.arange(K), "right")
        a, b = np.insert(a, ends, np.arange(K)), np.insert(b, ends, K)
        reach = np.insert(reach, ends, rate[-1] * mass.sum())
        members, sizes = np.append(members, targets), np.append(sizes, len(targets))
    return _Step(
        labels=now.labels,
        theta=now.theta,
        draws=np.bincount(a, reach, K),
        rates=now.rates,
        survival=survival,
        blocks=_urns(b, reach, np.bincount(a, minlength=K)),
        members=_urns(members, now.theta[members], sizes),
        upwards=not directed,
    )


def _inherited(previous: _Model, now: _Model, sides: tuple[slice, slice]) -> np.ndarray:
    """The last snapshot's expected ties, by the pair that their ends are in now; then the rest."""
    old, (K, pairs, *_), theta = previous.rates, now.rates, previous.theta * (now.theta > 0)
    # The θ that each block has from each earlier one.
    out, into = (
        csr_array((theta[s], (now.labels[s], previous.labels[s])), (K, old.K)) for s in sides
    )
    excess = csr_array((old.rate - old.background, np.divmod(old.pairs, old.K)), (old.K, old.K))
    (a, b), reached = np.divmod(pairs, K), out @ excess
    listed = (reached[a] * into[b]).sum(1) + old.background * out.sum(1)[a] * into.sum(1)[b]
    total = reached.sum(0) @ into.sum(0) + old.background * out.sum() * into.sum()
    return np.append(listed, total - listed.sum()).clip(0)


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
    _pick(step.blocks, rng.integers(1 << 63, dtype=np.uint64), partners)
    background = partners == step.rates.K
    _pick(step.members, rng.integers(1 << 63, dtype=np.uint64), partners)
    most = old_counts + draws
    target, counts = np.empty(most.sum(), np.int32), np.empty(len(nodes), np.int64)
    seen = np.full(4 << int(most.max() | 256).bit_length(), -1, np.int64)
    key = rng.integers(1 << 63, dtype=np.uint64)
    ties = old_counts, old_target, draws, partners, background
    _merge(step, nodes.start, *ties, key, seen, counts, target)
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


@inline_kernel
def _position(pairs: np.ndarray, K: int, a: int, b: int) -> int:
    """Of a block pair among those listed, or else their number."""
    pair, low, high = a * K + b, 0, len(pairs)
    if high == K * K:
        return pair
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if pairs[middle] <= pair else (low, middle)
    return low if pairs[low] == pair else len(pairs)


@kernel
def _merge(
    step: _Step,
    first: int,
    old_counts: np.ndarray,
    old_target: np.ndarray,
    draws: np.ndarray,
    partners: np.ndarray,
    background: np.ndarray,
    key: np.uint64,
    seen: np.ndarray,
    counts: np.ndarray,
    target: np.ndarray,
) -> None:
    """Each node's surviving and fresh ties; the hash table `seen` weeds out repeats."""
    labels, theta, survival = step.labels, step.theta, step.survival
    K, pairs = step.rates.K, step.rates.pairs
    one, mask = np.uint64(1), np.uint64(len(seen) - 1)
    total = old = fresh = np.uint64(0)
    for node in range(first, first + len(draws)):
        start, end, floor = total, total, node if step.upwards else -1
        for _ in range(old_counts[node - first]):
            other, old = old_target[old], old + one
            chance = survival[_position(pairs, K, labels[node], labels[other])]
            chance *= theta[node] * theta[other] > 0
            target[end] = other
            end += np.uint64(np.uint32(_scramble(key + old)) < chance * 2.0**32)
        for _ in range(draws[node - first]):
            other = np.int32(partners[fresh])
            # The background rate stops at the pairs that are listed.
            if background[fresh] and _position(pairs, K, labels[node], labels[other]) < len(pairs):
                other = np.int32(node)
            fresh += one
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

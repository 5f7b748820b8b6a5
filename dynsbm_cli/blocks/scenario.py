"""Planted networks: who is in which block when, and at what rates the blocks tie."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dynsbm_cli.blocks.paths.pairs import FEW_GROUPS
from dynsbm_cli.blocks.simulate import Rates, SnapshotModel, stream_ties
from dynsbm_cli.network.build import MAX_SNAPSHOTS
from dynsbm_cli.network.limits import MAX_NODES
from dynsbm_cli.network.network import Ties
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.memory import require_memory
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.runtime.seeds import generator

USUAL_EFFECT = {"jump": 3.0, "drift": 0.5, "volume": -0.2, "move": 0.2}


@dataclass(frozen=True)
class Scenario:
    nodes: int = 600
    K: int = 4
    snapshots: int = 24
    degree: float = 12.0  # mean ties of a node in a snapshot; ties sent, if directed
    contrast: float = 10.0  # the favoured block pairs' rate over the others'
    switch_rate: float = 0.02
    survival: float = 0.0
    active: float = 1.0  # the chance that a node takes part in a snapshot
    wander: float = 0.0  # the standard deviation of a step of each log rate
    trend: float = 0.0  # neighbours gained inside each block at each step
    retrace: bool = False  # the second half undoes the first half's moves
    sizes: str = "equal"
    hubs: str = "tenth"
    pattern: str = "assortative"
    event: str = "none"
    at: int | None = None  # the first snapshot affected, from 1
    effect: float | None = None
    directed: bool = False
    bipartite: bool = False
    weight: float | None = None  # the mean weight in the favoured block pairs; 1 in the others

    @property
    def onset(self) -> int:
        """The first snapshot affected, from 0."""
        return self.at - 1 if self.at else self.snapshots * 2 // 3

    @property
    def size_of_effect(self) -> float:
        return USUAL_EFFECT.get(self.event, 0.0) if self.effect is None else self.effect


_TWO_BLOCKS = Scenario(
    8000, 2, 30, degree=23.6, contrast=8 / 3, switch_rate=0, wander=0.005, sizes="uneven", at=20
)
PRESETS = {
    "synth8000": Scenario(8000, 30, 60, 20, 11.25, 0.04, retrace=True, sizes="uniform"),
    "synth8000-jump": replace(_TWO_BLOCKS, event="jump"),
    "synth8000-drift": replace(_TWO_BLOCKS, event="drift", trend=0.1),
}


@dataclass(frozen=True)
class PlantedLabels:
    """Iterating gives everyone's label in each snapshot. Only the moves are kept."""

    scenario: Scenario
    first: np.ndarray
    moves: list[tuple[np.ndarray, np.ndarray]]  # for each step, who moves and by how many blocks
    struck: np.ndarray  # N: how far the event moves each node, or whether a split takes it

    @classmethod
    def of(cls, scenario: Scenario, seed: int) -> Self:
        check_scenario(scenario)
        rng, N, K, T = (
            generator(seed, "planted labels"),
            scenario.nodes,
            scenario.K,
            scenario.snapshots,
        )
        shares = {
            "equal": np.ones(K),
            "uniform": rng.random(K),
            "uneven": (1 - 4 / 7 * np.linspace(0, 1, K)),  # 70% and 30%, if there are two
        }[scenario.sizes]
        first = rng.permutation(
            np.searchsorted(shares.cumsum() / shares.sum(), (np.arange(N) + 0.5) / N)
        )
        moves: list[tuple[np.ndarray, np.ndarray]] = []
        for t in range(1, T):
            if scenario.retrace and 2 * t >= T:
                movers, hops = moves[T - 1 - t] if 2 * t > T else (first[:0], first[:0])
                moves.append((movers, -hops))
            else:
                hops = _hops(N, K, scenario.switch_rate, rng)
                moves.append((np.flatnonzero(hops).astype(np.int32), hops[hops > 0]))
        is_move = scenario.event == "move"
        struck = _hops(N, K, scenario.size_of_effect, rng) if is_move else rng.random(N) < 0.5
        return cls(scenario, first.astype(np.int32), moves, struck)

    def __iter__(self) -> Iterator[np.ndarray]:
        labels, K = self.first.copy(), self.scenario.K
        for t in range(self.scenario.snapshots):
            if t:
                movers, hops = self.moves[t - 1]
                labels[movers] = (labels[movers] + hops) % K
            match self.scenario.event if t >= self.scenario.onset else "none":
                case "move":
                    yield (labels + self.struck) % K
                case "split":
                    yield np.where((labels == 0) & self.struck, K, labels)
                case "merge":
                    yield np.where(labels == K - 1, 0, labels)
                case _:
                    yield labels.copy()


def planted_ties(scenario: Scenario, labels: PlantedLabels, seed: int) -> Iterator[Ties]:
    """Drawn as they are asked for."""
    snapshots = _snapshots(scenario, labels, generator(seed, "planted rates"))
    snapshots = track(snapshots, "Drawing", scenario.snapshots)
    first_target = scenario.nodes // 2 if scenario.bipartite else None
    ties = stream_ties(snapshots, generator(seed, "planted ties"), scenario.directed, first_target)
    if scenario.weight:
        ties = _weighted(scenario, labels, ties, generator(seed, "planted weights"))
    return ties


def plant(scenario: Scenario, seed: int) -> tuple[np.ndarray, Iterator[Ties]]:
    """For a small network: the T × N true labels, and the ties."""
    labels = PlantedLabels.of(scenario, seed)
    return np.array(list(labels)), planted_ties(scenario, labels, seed)


def check_scenario(scenario: Scenario) -> None:
    N, T, event = scenario.nodes, scenario.snapshots, scenario.event
    partners = N // 2 if scenario.bipartite else N - 1
    limits = {
        "nodes": (2, MAX_NODES),
        "K": (1 if event in ("none", "volume", "split") else 2, N),
        "snapshots": (1 if event == "none" else 2, MAX_SNAPSHOTS),
        "degree": (1e-6, partners * scenario.active),
        "contrast": (1e-6, 1e6),
        "switch_rate": (0, 1),
        "survival": (0, 1),
        "wander": (0, min(1, 3 / max(T, 1) ** 0.5)),
        "trend": (-scenario.degree, partners / max(T, 1)),
        "at": (2, T),
        "effect": {"volume": (-1, 10), "move": (0, 1)}.get(event, (-partners, partners)),
        "weight": (1, 1e6),
    }
    for name, (low, high) in {"active": (1e-6, 1), **limits}.items():
        value, option = getattr(scenario, name), name.replace("_", "-")
        if value is not None and not low <= value <= high:
            raise InputError(
                f"--{option} is {value:g}; choose a value from {low:g} to {high:,.9g}."
            )
    if event == "none" and (scenario.at or scenario.effect is not None):
        raise InputError("--at and --effect describe an event; choose one with --event.")
    size = N * (8 * scenario.switch_rate * T + 100 + 16 * scenario.degree)
    require_memory(size, "This simulation", "lower --nodes, --snapshots or --degree")


def _hops(N: int, K: int, chance: float, rng: np.random.Generator) -> np.ndarray:
    kind = np.int16 if K < 1 << 15 else np.int32
    return rng.integers(1, max(K, 2), N, kind) * (rng.random(N) < chance)


def _is_favoured(scenario: Scenario, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether each block pair ties more than the others."""
    partner = _partners(scenario)
    return (partner[a] == b) | (not scenario.directed) & (partner[b] == a)


def _partners(scenario: Scenario) -> np.ndarray:
    """The block that each favours."""
    K = scenario.K + (scenario.event == "split")
    partner = np.arange(K)
    if scenario.pattern == "mixed":
        partner[: max(K // 4, K > 1) * 2] ^= 1
    return (partner + 1) % K if scenario.pattern == "cycle" else partner


def _listed_pairs(scenario: Scenario) -> tuple[int, np.ndarray]:
    """K, and the pairs with a rate of their own: of many blocks, those favoured or inside one."""
    partner = _partners(scenario)
    K, own = len(partner), np.arange(len(partner))
    if K <= FEW_GROUPS:
        return K, np.arange(K * K)
    return K, np.unique([own * K + own, own * K + partner, partner * K + own])


def _snapshots(
    scenario: Scenario, labels: PlantedLabels, rng: np.random.Generator
) -> Iterator[SnapshotModel]:
    N, (K, pairs) = scenario.nodes, _listed_pairs(scenario)
    theta, (a, b) = _degree_parameters(scenario.hubs, N, rng), np.divmod(pairs, K)
    shape = np.where(_is_favoured(scenario, a, b), scenario.contrast, 1.0)
    sizes = np.bincount(labels.first, minlength=K).astype(float)
    # A node can tie only to those that take part and, if there are two sides, are on the other.
    within_reach = scenario.active * (0.5 if scenario.bipartite else 1)
    base = scenario.degree * N / (N**2 + (shape - 1) @ (sizes[a] * sizes[b])) / within_reach
    neighbours, walk = np.maximum(sizes, 1) * within_reach, np.zeros(len(pairs))
    # Undirected, a pair steps as its mirror image does.
    mirror = np.searchsorted(pairs, pairs if scenario.directed else np.minimum(pairs, b * K + a))
    for t, row in enumerate(labels):
        rate = base * shape * np.exp(walk) + (_gain(scenario, t, K) / neighbours)[a] * (a == b)
        volume = 1 + scenario.size_of_effect * (scenario.event == "volume" and t >= scenario.onset)
        rates = Rates(K, pairs, np.maximum(rate, 0) * volume, base * volume * (len(pairs) < K * K))
        yield SnapshotModel(
            row, theta * (rng.random(N) < scenario.active), rates, scenario.survival
        )
        walk += rng.normal(0, scenario.wander, len(pairs))[mirror]


def _degree_parameters(hubs: str, N: int, rng: np.random.Generator) -> np.ndarray:
    if hubs == "pareto":
        theta = np.minimum(1 + rng.pareto(1.8, N), 60)
    else:
        theta = 1.0 + 4 * (rng.random(N) < 0.1) * (hubs == "tenth")
    return theta / theta.mean()


def _gain(scenario: Scenario, t: int, K: int) -> np.ndarray:
    """The neighbours that a node has gained in its own block: block 0 loses what block 1 gains."""
    gain, since = np.full(K, scenario.trend * t, float), t - scenario.onset + 1
    signed = np.array([-1, 1]) * scenario.size_of_effect
    if since > 0 and scenario.event == "jump":
        gain[:2] += signed
    elif since > 0 and scenario.event == "drift":
        gain[:2] += (signed - scenario.trend) * since
    return gain


def _weighted(
    scenario: Scenario, labels: PlantedLabels, batches: Iterator[Ties], rng: np.random.Generator
) -> Iterator[Ties]:
    rows = iter(labels)
    t, row = 0, next(rows)
    for ties in batches:
        while len(ties.snapshot) and t < ties.snapshot[0]:
            row, t = next(rows), t + 1
        favoured = _is_favoured(scenario, row[ties.source], row[ties.target])
        extra = rng.poisson(favoured * ((scenario.weight or 1) - 1))
        yield ties._replace(weight=1 + extra.astype(np.int32))

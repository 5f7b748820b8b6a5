"""Planted networks: who is in which block when, and at what rates the blocks tie."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dynsbm_cli.blocks.simulate import Snapshot, stream_ties
from dynsbm_cli.network.build import MAX_SNAPSHOTS
from dynsbm_cli.network.limits import MAX_BLOCKS, MAX_NODES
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


def plant(scenario: Scenario, seed: int) -> tuple[np.ndarray, Iterator[Ties]]:
    """The T × N true labels, and the ties, which are drawn as they are asked for."""
    check_scenario(scenario)
    labels = _labels(scenario, generator(seed, "planted labels"))
    snapshots = _snapshots(scenario, labels, generator(seed, "planted rates"))
    snapshots = track(snapshots, "Drawing", len(labels))
    first_target = scenario.nodes // 2 if scenario.bipartite else None
    ties = stream_ties(snapshots, generator(seed, "planted ties"), scenario.directed, first_target)
    if scenario.weight:
        ties = _weighted(scenario, labels, ties, generator(seed, "planted weights"))
    return labels, ties


def check_scenario(scenario: Scenario) -> None:
    N, T, event = scenario.nodes, scenario.snapshots, scenario.event
    partners = N // 2 if scenario.bipartite else N - 1
    limits = {
        "nodes": (2, MAX_NODES),
        "K": (1 if event in ("none", "volume", "split") else 2, min(N, MAX_BLOCKS)),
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
    size = N * (2 * T + 100 + 16 * scenario.degree)
    require_memory(size, "This simulation", "lower --nodes, --snapshots or --degree")


def _labels(scenario: Scenario, rng: np.random.Generator) -> np.ndarray:
    N, K, T = scenario.nodes, scenario.K, scenario.snapshots
    shares = {
        "equal": np.ones(K),
        "uniform": rng.random(K),
        "uneven": (1 - 4 / 7 * np.linspace(0, 1, K)),  # 70% and 30%, if there are two
    }[scenario.sizes]
    labels = np.empty((T, N), np.int16)
    labels[0] = rng.permutation(
        np.searchsorted(shares.cumsum() / shares.sum(), (np.arange(N) + 0.5) / N)
    )
    for t in range(1, T):
        if scenario.retrace and 2 * t >= T:
            labels[t] = labels[T - 1 - t]
        else:
            labels[t] = (labels[t - 1] + _hops(N, K, scenario.switch_rate, rng)) % K
    after = labels[scenario.onset :]
    if scenario.event == "move":
        after[:] = (after + _hops(N, K, scenario.size_of_effect, rng)) % K
    elif scenario.event == "split":
        after[(after == 0) & (rng.random(N) < 0.5)] = K
    elif scenario.event == "merge":
        after[after == K - 1] = 0
    return labels


def _hops(N: int, K: int, chance: float, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(1, max(K, 2), N, np.int16) * (rng.random(N) < chance)


def _favoured(scenario: Scenario) -> np.ndarray:
    """K × K: the block pairs that tie more than the others."""
    K = scenario.K + (scenario.event == "split")
    partner = np.arange(K)
    if scenario.pattern == "mixed":
        partner[: max(K // 4, K > 1) * 2] ^= 1
    elif scenario.pattern == "cycle":
        partner = (partner + 1) % K
    favoured = np.eye(K, dtype=bool)[partner]
    return favoured if scenario.directed else favoured | favoured.T


def _snapshots(
    scenario: Scenario, labels: np.ndarray, rng: np.random.Generator
) -> Iterator[Snapshot]:
    N = scenario.nodes
    theta = _degree_parameters(scenario.hubs, N, rng)
    shape = np.where(_favoured(scenario), scenario.contrast, 1.0)
    sizes = np.bincount(labels[0], minlength=len(shape)).astype(float)
    base = shape * scenario.degree * N / (sizes @ shape @ sizes)
    # A node can tie only to those that take part and, if there are two sides, are on the other.
    within_reach = scenario.active * (0.5 if scenario.bipartite else 1)
    base, neighbours = base / within_reach, np.maximum(sizes, 1) * within_reach
    walk = np.zeros_like(base)
    for t, row in enumerate(labels):
        rates = base * np.exp(walk) + np.diag(_gain(scenario, t, len(base)) / neighbours)
        if scenario.event == "volume" and t >= scenario.onset:
            rates *= 1 + scenario.size_of_effect
        present = rng.random(N) < scenario.active
        yield Snapshot(row, theta * present, np.maximum(rates, 0), scenario.survival)
        step = rng.normal(0, scenario.wander, base.shape)
        walk += step if scenario.directed else np.triu(step) + np.triu(step, 1).T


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
    scenario: Scenario, labels: np.ndarray, batches: Iterator[Ties], rng: np.random.Generator
) -> Iterator[Ties]:
    extra = _favoured(scenario) * ((scenario.weight or 1) - 1)
    for ties in batches:
        blocks = labels[ties.snapshot, ties.source], labels[ties.snapshot, ties.target]
        yield ties._replace(weight=1 + rng.poisson(extra[blocks]).astype(np.int32))

"""A Markov chain on the outcomes of one transition, under one process."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.thergm.ergm.gibbs import Sampler, Stratum, add_ties, describe, run_sweeps
from dynsbm_cli.thergm.ergm.graph import WORK, Graph, empty_graph
from dynsbm_cli.thergm.ergm.pairs import NO_PAIRS, Pairs, among, without
from dynsbm_cli.thergm.ergm.specification import Process
from dynsbm_cli.thergm.ergm.transitions import Transition

_CHUNK_WORK = 30_000_000  # about a tenth of a second
_CHUNK_PAIRS = 100_000
_NEAR_PER_TIE = 30
_VISITS_PER_TIE = 2.0
_SETTLING_ROUNDS, _SETTLING_SWEEPS = 6, 3


class Runaway(Exception):
    """The simulated network filled up with ties, or its sweeps took more work than allowed."""


@dataclass(frozen=True, eq=False)
class State:
    """An outcome of a transition, as far as a process decides it."""

    process: Process
    members: np.ndarray
    pairs: Pairs
    before: np.ndarray
    near: np.ndarray  # untied pairs that are likelier than the rest to gain a tie
    tied: np.ndarray  # the ties among the pairs that the process decides

    @classmethod
    def of(cls, process: Process, transition: Transition) -> "State":
        members, pairs, before, after = vars(transition).values()
        tied = after[np.where(among(after, before), process.old, process.new)]
        near = NO_PAIRS
        if process.new and process.dependent.any() and len(pairs) > _NEAR_PER_TIE * len(before):
            near = pairs.near(before, _NEAR_PER_TIE * len(before))
        return cls(process, members, pairs, before, near, tied)

    @property
    def formed(self) -> np.ndarray:
        return without(self.tied, self.before)

    @property
    def untied(self) -> int:
        """How many pairs could gain a tie."""
        return (len(self.pairs) - len(self.before)) * self.process.new

    def graph(self, room: int = 0) -> Graph:
        """The network that the statistics count, with room for so many more ties."""
        process, n = self.process, self.pairs.n
        room += len(self.before) + len(self.tied)
        graph = empty_graph(n, self.pairs.directed, process.layers, room)
        ties = self.tied if process.old else np.append(self.before, self.tied)
        add_ties(graph, *self.pairs.ends(ties))
        if process.layers > 1:
            i, j = self.pairs.ends(np.setxor1d(self.before, self.tied, assume_unique=True))
            add_ties(graph, i + n, j + n)
        return graph

    def strata(self, room: int) -> tuple[Stratum, Stratum, Stratum]:
        """The old pairs, the near ones and the rest, with room for so many new ties in each."""
        old = self.before if self.process.old else NO_PAIRS
        others = np.sort(np.append(self.before, self.near))
        rest = len(self.pairs) * self.process.new
        return (
            _stratum(len(old), True, old, True, np.flatnonzero(among(old, self.tied)), len(old)),
            _stratum(len(self.near), True, self.near, False, self._near_slots(), room),
            _stratum(rest, False, others, False, without(self.tied, others), room),
        )

    def _near_slots(self) -> np.ndarray:
        return np.searchsorted(self.near, self.tied[among(self.tied, self.near)])

    def change_statistics(self, numbers: np.ndarray) -> np.ndarray:
        """A row for each of these pairs."""
        graph, statistics = self.graph(), self.process.on(self.members)
        rows = np.empty((len(numbers), len(self.process.columns)))
        for start in range(0, len(numbers), _CHUNK_PAIRS):
            part = slice(start, start + _CHUNK_PAIRS)
            i, j = self.pairs.ends(numbers[part])
            tied, old = among(numbers[part], self.tied), among(numbers[part], self.before)
            describe(graph, statistics, i, j, tied, old, rows[part])
        return rows


def _stratum(
    size: int, listed: bool, numbers: np.ndarray, old: bool, slots: np.ndarray, room: int
) -> Stratum:
    tied = np.empty(min(size, max(room, len(slots))) + 1, np.int64)
    tied[: len(slots)] = slots
    return Stratum(size, listed, numbers, old, tied, np.array([len(slots)]))


class Limits(NamedTuple):
    ties: int  # new ties in one outcome
    work: float = np.inf


class Chain:
    def __init__(
        self, state: State, coefficients: np.ndarray, limits: Limits, rng: np.random.Generator
    ) -> None:
        self._start, self._limits = state, limits
        room = min(limits.ties, state.untied)
        self._graph, self._strata = state.graph(2 * room), state.strata(room)
        self._chances = np.ones(len(self._strata))
        model = state.process.layers, state.process.on(state.members), coefficients.copy()
        spare = np.empty(max(len(stratum.tied) for stratum in self._strata), np.int64)
        sampler = Sampler(self._graph, *model, spare, np.empty(len(coefficients)))
        self._sweep = partial(run_sweeps, sampler, self._strata, self._chances, rng)
        self.shift = np.zeros(len(coefficients))  # of the statistics, since the start
        self._tune()

    @property
    def work(self) -> int:
        return int(self._graph.meter[WORK])

    def state(self) -> State:
        slots = [(stratum, stratum.tied[: stratum.filled[0]]) for stratum in self._strata]
        tied = [stratum.numbers[own] if stratum.listed else own for stratum, own in slots]
        return replace(self._start, tied=np.sort(np.concatenate(tied)))

    def settle(self) -> None:
        """Burn in, while fitting the chances of a node-time to the number of ties."""
        for _ in range(_SETTLING_ROUNDS):
            self.run(_SETTLING_SWEEPS)
            self._tune()

    def _tune(self) -> None:
        for index, stratum in enumerate(self._strata):
            node_times = _VISITS_PER_TIE * stratum.filled[0] + 20 + self._start.pairs.n / 20
            self._chances[index] = 1 if stratum.old else min(node_times / max(stratum.size, 1), 1)

    def run(self, sweeps: int) -> np.ndarray:
        """The shift of the statistics after each of so many sweeps."""
        steps, done = np.zeros((sweeps, len(self.shift))), 0
        while done < sweeps:
            more = self._sweep(self.work + _CHUNK_WORK, steps[done:])
            if more < 0 or self.work > self._limits.work:
                raise Runaway
            done += more
        shifts = self.shift + steps.cumsum(0)
        self.shift = shifts[-1]
        return shifts

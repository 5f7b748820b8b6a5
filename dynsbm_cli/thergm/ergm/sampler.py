"""A Markov chain on the outcomes of one transition, under one process."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dynsbm_cli.thergm.ergm.gibbs import Sampler, Stratum, run_sweeps
from dynsbm_cli.thergm.ergm.graph import WORK, add_ties, empty_graph
from dynsbm_cli.thergm.ergm.pairs import NO_PAIRS, Pairs, among, distinct, without
from dynsbm_cli.thergm.ergm.specification import Process
from dynsbm_cli.thergm.ergm.statistics import PAIR, RETURNED, SILENT, PairFacts, TermArrays
from dynsbm_cli.thergm.ergm.transitions import Transition

_CHUNK_WORK = 30_000_000  # about a tenth of a second, so that an interrupt is heard
_NEAR_PER_TIE = 30
_VISITS_PER_TIE = 1.5
BURN_IN = 18  # sweeps
_TUNINGS = 3


class Runaway(Exception):
    """The simulated network filled up with ties, or its sweeps took more work than allowed."""


@dataclass(frozen=True, eq=False)
class Configuration:
    """An outcome of a transition, as far as a process decides it."""

    process: Process
    transition: Transition
    statistics: TermArrays
    facts: PairFacts
    near: np.ndarray  # untied pairs that are likelier than the rest to gain a tie
    tied: np.ndarray  # the ties among the pairs that the process decides
    imputing: bool = False  # whether only the unobserved pairs may change

    @classmethod
    def of(cls, process: Process, transition: Transition) -> Configuration:
        statistics = process.on(transition.members, transition.period)
        if (silent := statistics.kinds == SILENT).any():
            statistics.values[silent, : transition.pairs.n] = silent_degrees(process, transition)
        facts = _pair_facts(process, transition)
        near = without(_near_pairs(process, transition, facts), transition.given)
        return cls(process, transition, statistics, facts, near, decided(process, transition))

    @property
    def pairs(self) -> Pairs:
        return self.transition.pairs

    @property
    def before(self) -> np.ndarray:
        return self.transition.before

    @property
    def formed(self) -> np.ndarray:
        return without(self.tied, self.before)

    @property
    def untied(self) -> int:
        """How many pairs could gain a tie."""
        return (len(self.pairs) - len(self.before)) * self.process.new

    def sampler(self, strata: tuple[Stratum, ...], room: int = 0) -> Sampler:
        """With the network that the statistics count, and room for so many more ties."""
        process, n = self.process, self.pairs.n
        room += len(self.before) + len(self.tied)
        graph = empty_graph(n, self.pairs.directed, process.layers, room)
        ties = self.tied if process.old else np.append(self.before, self.tied)
        add_ties(graph, *self.pairs.ends(ties))
        if process.layers > 1:
            i, j = self.pairs.ends(np.setxor1d(self.before, self.tied, assume_unique=True))
            add_ties(graph, i + n, j + n)
        spare = np.empty(max(len(stratum.tied) for stratum in strata), np.int64)
        model = process.layers, self.pairs.sources or 0, self.statistics, self.facts
        return Sampler(graph, *model, spare, np.empty(len(process.columns)))

    def strata(self, room: int) -> tuple[Stratum, ...]:
        """The old pairs, the near ones and the rest, with room for so many new ties in each."""
        given = self.transition.given
        if self.imputing:
            return self._listed(self.transition.unobserved, room)
        others = distinct(np.concatenate([self.before, self.near, given]))
        size = len(self.pairs) * self.process.new
        rest = _stratum(size, False, others, False, without(self.tied, others), room)
        old = without(self.before, given) if self.process.old else NO_PAIRS
        return self._listing(old, True, len(old)), self._listing(self.near, False, room), rest

    def _listed(self, numbers: np.ndarray, room: int) -> tuple[Stratum, ...]:
        """Strata of just these rising pairs, as far as the process decides them."""
        old = among(numbers, self.before)
        return (
            self._listing(numbers[old & self.process.old], True, room),
            self._listing(numbers[~old & self.process.new], False, room),
            self._listing(NO_PAIRS, False, 0),
        )

    def _listing(self, numbers: np.ndarray, old: bool, room: int) -> Stratum:
        slots = np.searchsorted(numbers, self.tied[among(self.tied, numbers)])
        return _stratum(len(numbers), True, numbers, old, slots, len(numbers) if old else room)

    def change_statistics(self, numbers: np.ndarray) -> np.ndarray:
        """A row for each of these rising pairs, which the process must decide."""
        strata, rows = self._listed(numbers, 0), np.zeros((len(numbers), len(self.process.columns)))
        run_sweeps(self.sampler(strata), strata, np.ones(3), np.empty(0), 0.0, 0, 1 << 62, rows)
        if strata[0].size and strata[1].size:  # the old pairs came first
            rows[np.argsort(~among(numbers, self.before), kind="stable")] = rows.copy()
        return rows


def decided(process: Process, transition: Transition) -> np.ndarray:
    """The ties afterwards that this process decides."""
    after = transition.after
    return after[np.where(among(after, transition.before), process.old, process.new)]


def silent_degrees(process: Process, transition: Transition) -> np.ndarray:
    """For each attested member that has no tie but those of this process, its degree in the
    process's network if it had none of those either. -1 for the others."""
    pairs, nodes = transition.pairs, transition.attested
    others = pairs.degrees(without(transition.after, decided(process, transition)))
    nodes, degrees = nodes[others[nodes] == 0], np.full(pairs.n, -1)
    degrees[nodes] = 0 if process.old else pairs.degrees(transition.before)[nodes]
    return degrees


def _pair_facts(process: Process, transition: Transition) -> PairFacts:
    source, target, values = process.dyads.at(transition.period)
    members = transition.members.astype(source.dtype)[: None if len(source) else 0]
    first, end = (np.searchsorted(source, members, side) for side in ("left", "right"))
    spans = np.ascontiguousarray(np.column_stack([members, first, end - first]))
    return PairFacts(transition.before, spans, target, values)


def _near_pairs(process: Process, transition: Transition, facts: PairFacts) -> np.ndarray:
    """Those that close or return an old tie, and the few that have a covariate."""
    pairs, before, members = transition.pairs, transition.before, transition.members
    most, near = _NEAR_PER_TIE * len(before), [NO_PAIRS]
    if not process.new or len(pairs) <= most:
        return NO_PAIRS
    kinds = process.kinds[~process.constraints]
    if ((kinds > PAIR) | (kinds == RETURNED)).any():
        near.append(pairs.near(before, most))
    _, first, count = facts.spans.T
    if PAIR in kinds and count.sum() <= most + _NEAR_PER_TIE * pairs.n:
        i = np.repeat(np.arange(pairs.n), count)
        j = facts.targets[first[i] + np.arange(len(i)) - (np.cumsum(count) - count)[i]]
        inside = among(j, members)
        near.append(without(transition.numbers(members[i[inside]], j[inside]), before))
    return distinct(np.concatenate(near))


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
        self,
        state: Configuration,
        coefficients: np.ndarray,
        limits: Limits,
        rng: np.random.Generator,
    ) -> None:
        self._start, self._limits, self._rng = state, limits, rng
        room = min(limits.ties, state.untied)
        self._strata = state.strata(room)
        self._sampler = state.sampler(self._strata, 2 * room)
        self._held = without(state.tied, self._moving())
        self._chances = np.ones(len(self._strata))
        self.coefficients, self.taper = coefficients, 0.0
        self.shift = np.zeros(len(coefficients))  # of the statistics, since the start
        self._tune()

    @property
    def work(self) -> int:
        return int(self._sampler.graph.meter[WORK])

    def state(self) -> Configuration:
        return replace(self._start, tied=np.sort(np.append(self._moving(), self._held)))

    def _moving(self) -> np.ndarray:
        slots = [(stratum, stratum.tied[: stratum.filled[0]]) for stratum in self._strata]
        tied = [stratum.numbers[own] if stratum.listed else own for stratum, own in slots]
        return np.sort(np.concatenate(tied))

    def settle(self, sweeps: int = BURN_IN) -> None:
        """Burn in, while fitting the chances of a visit to the number of ties."""
        for _ in range(_TUNINGS):
            self.run(sweeps // _TUNINGS)
            self._tune()

    def _tune(self) -> None:
        for index, stratum in enumerate(self._strata):
            visits = _VISITS_PER_TIE * stratum.filled[0] + 20 + self._start.pairs.n / 20
            self._chances[index] = 1 if stratum.old else min(visits / max(stratum.size, 1), 1)

    def run(self, sweeps: int) -> np.ndarray:
        """The shift of the statistics after each of so many sweeps."""
        steps, done = np.zeros((sweeps, len(self.shift))), 0
        model = self._sampler, self._strata, self._chances, np.array(self.coefficients, float)
        while done < sweeps:
            seed = int(self._rng.integers(1 << 62))
            more = run_sweeps(*model, self.taper, seed, self.work + _CHUNK_WORK, steps[done:])
            if more < 0 or self.work > self._limits.work:
                raise Runaway
            done += more
        shifts = self.shift + steps.cumsum(0)
        self.shift = shifts[-1]
        return shifts

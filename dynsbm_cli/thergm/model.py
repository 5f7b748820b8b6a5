"""A whole THERGM, fitted or given: all that simulation and prediction need."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.specification import Process, specify
from dynsbm_cli.thergm.ergm.transitions import Snapshot


class PairChances(NamedTuple):
    """A chance for each ordered pair of clusters: the listed have their own, and the rest share."""

    keys: np.ndarray  # rising: -1 for the rest, then first · K + second
    chances: np.ndarray
    K: int

    @classmethod
    def of(cls, K: int, keys: np.ndarray, chances: np.ndarray, rest: float = 0) -> PairChances:
        return cls(np.append(-1, keys), np.append(rest, chances), K)

    @property
    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(self.keys[1:], self.K)

    def places(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        keys = np.asarray(first, np.int64) * self.K + second
        found = np.searchsorted(self.keys, keys, "right") - 1
        return found * (self.keys[found] == keys)

    def at(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.chances[self.places(first, second)]


@dataclass(frozen=True, eq=False)
class Model:
    population: Population
    formulas: Mapping[str, str]  # by part
    coefficients: np.ndarray  # K × the columns of all processes
    outside: np.ndarray  # K × `OUTSIDE_TERMS`
    between: PairChances  # of a new tie between members of two clusters
    transition: PairChances  # of passing from one cluster to another
    period: int = 1  # of the snapshot that simulation and prediction start from
    unlisted: np.ndarray | None = None  # N: who may be away
    attendance: np.ndarray | None = None  # their chance to be there, after silence and after a tie

    @property
    def K(self) -> int:
        return len(self.coefficients)

    @property
    def directed(self) -> bool:
        return self.population.directed

    @cached_property
    def processes(self) -> tuple[Process, ...]:
        return specify(self.formulas, self.population)

    def processes_of(self, cluster: int) -> Iterator[tuple[Process, np.ndarray]]:
        """Each process with the cluster's coefficients."""
        ends = np.cumsum([len(process.columns) for process in self.processes])
        return zip(self.processes, np.split(self.coefficients[cluster], ends[:-1]), strict=True)

    def presence_after(self, last: Snapshot) -> np.ndarray:
        """N: each node's chance to be there in the next snapshot."""
        chances = 1.0 * (last.labels >= 0)
        if self.unlisted is None or self.attendance is None:
            return chances
        tied = np.zeros(len(chances), int)
        tied[last.source] = tied[last.target] = 1
        return chances * np.where(self.unlisted, self.attendance[tied], 1)

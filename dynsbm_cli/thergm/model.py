"""A whole THERGM, fitted or given: all that simulation and prediction need."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynsbm_cli.thergm.ergm.specification import Process, specify


@dataclass(frozen=True, eq=False)
class Model:
    directed: bool
    formulas: Mapping[str, str]  # by part
    attributes: Mapping[str, np.ndarray]  # N each: those that the formulas read
    coefficients: np.ndarray  # K × the columns of all processes
    outside: np.ndarray  # K × `OUTSIDE_TERMS`
    between: np.ndarray  # K × K: the chance of a new tie between members of two clusters
    transition: np.ndarray  # K × K: the chance of passing from one cluster to another

    @property
    def K(self) -> int:
        return len(self.transition)

    @cached_property
    def processes(self) -> tuple[Process, ...]:
        return specify(self.formulas, self.directed, self.attributes)

    def processes_of(self, cluster: int) -> Iterator[tuple[Process, np.ndarray]]:
        """Each process with the cluster's coefficients."""
        ends = np.cumsum([len(process.columns) for process in self.processes])
        return zip(self.processes, np.split(self.coefficients[cluster], ends[:-1]), strict=True)

"""What a model takes as given: the nodes, and what side tables say of them and their pairs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dynsbm_cli.network.covariates import NO_DYADS, AttributeChanges, Dyads
from dynsbm_cli.thergm.ergm.terms import BIPARTITE, DIRECTED, UNDIRECTED


@dataclass(frozen=True, eq=False)
class Population:
    directed: bool = False
    first_target: int | None = None  # with two modes, sources are numbered below this
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)  # N each: the first values
    changes: Mapping[str, AttributeChanges] = field(default_factory=dict)
    dyads: Dyads = NO_DYADS
    periods: Mapping[str, int] = field(default_factory=dict)  # of the times that formulas name
    labelled: np.ndarray | None = None  # N: who ever has a label, if not everyone

    @property
    def sort(self) -> str:
        if self.first_target is not None:
            return BIPARTITE
        return DIRECTED if self.directed else UNDIRECTED

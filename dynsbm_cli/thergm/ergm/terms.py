"""The terms that a formula may hold. Each names a kind of statistic and gives its weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynsbm_cli.thergm.ergm import statistics as kinds

Weights = Callable[[np.ndarray, Any], np.ndarray]


@dataclass(frozen=True)
class Term:
    kind: int
    argument: str | None = None  # "decay", "count", or an attribute: "category", "level", "number"
    weights: Weights | None = None  # f(counts, argument)
    directed: bool | None = None  # the only sort of network that it suits, if any
    instead: str = ""  # what serves the other sort
    aliases: tuple[str, ...] = ()


def _geometric(counts: np.ndarray, decay: float) -> np.ndarray:
    return np.exp(decay) * (1 - (-np.expm1(-decay)) ** counts)


def _choose(counts: np.ndarray, k: int) -> np.ndarray:
    return np.prod([(counts - taken) / (taken + 1) for taken in range(k)], axis=0)


TERMS = {
    "edges": Term(kinds.EDGES),
    "nodematch": Term(kinds.NODE_MATCH, "category"),
    "nodefactor": Term(kinds.NODE_SUM, "level"),
    "nodecov": Term(kinds.NODE_SUM, "number", aliases=("nodemain",)),
    "absdiff": Term(kinds.NODE_GAP, "number"),
    "mutual": Term(kinds.MUTUAL, directed=True),
    "isolates": Term(kinds.DEGREES, None, lambda d, _: d == 0),
    "degree": Term(kinds.DEGREES, "count", np.equal, False, "idegree or odegree"),
    "idegree": Term(kinds.IN_DEGREES, "count", np.equal, True, "degree"),
    "odegree": Term(kinds.OUT_DEGREES, "count", np.equal, True, "degree"),
    "kstar": Term(kinds.DEGREES, "count", _choose, False, "istar or ostar"),
    "istar": Term(kinds.IN_DEGREES, "count", _choose, True, "kstar"),
    "ostar": Term(kinds.OUT_DEGREES, "count", _choose, True, "kstar"),
    "gwdegree": Term(kinds.DEGREES, "decay", _geometric, False, "gwidegree or gwodegree"),
    "gwidegree": Term(kinds.IN_DEGREES, "decay", _geometric, True, "gwdegree"),
    "gwodegree": Term(kinds.OUT_DEGREES, "decay", _geometric, True, "gwdegree"),
    "triangle": Term(
        kinds.CLOSURE, None, lambda s, _: s / 3, False, "ttriple and ctriple", ("triangles",)
    ),
    "ttriple": Term(kinds.CLOSURE, None, lambda s, _: s, True, "triangle", ("ttriad",)),
    "ctriple": Term(kinds.CYCLES, None, lambda s, _: s / 3, True, "triangle", ("ctriad",)),
    "transitiveties": Term(kinds.CLOSURE, None, lambda s, _: s > 0),
    "cyclicalties": Term(kinds.CYCLES, None, lambda s, _: s > 0),
    "gwesp": Term(kinds.CLOSURE, "decay", _geometric, aliases=("dgwesp",)),
    "gwdsp": Term(kinds.PATHS, "decay", _geometric, aliases=("dgwdsp",)),
}

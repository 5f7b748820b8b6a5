"""The terms that a formula may hold. Each names a kind of statistic and gives its weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynsbm_cli.thergm.ergm import statistics as kinds

type Weights = Callable[[np.ndarray, Any], np.ndarray]

UNDIRECTED, DIRECTED, BIPARTITE = "undirected", "directed", "two-mode"
# What a tie counts for under `memory`, if the pair was untied a step before and if it was tied.
MEMORIES = {"stability": (-1, 1), "autoregression": (0, 1), "innovation": (1, 0), "loss": (0, -1)}


@dataclass(frozen=True)
class Term:
    """`argument` is a "decay", a "count", a "time", a type of "memory", a pair "covariate", or a
    node attribute: as a "number", as a "category", or with a statistic for each "level"."""

    kind: int
    argument: str | None = None
    weights: Weights | None = None  # f(counts, argument)
    networks: tuple[str, ...] = (UNDIRECTED, DIRECTED, BIPARTITE)
    instead: str = ""  # what serves the other networks
    settings: tuple[str, ...] = ()  # its further arguments; the first needs no name
    optional: bool = False  # whether the argument may be left out
    aliases: tuple[str, ...] = ()


def _geometric(counts: np.ndarray, decay: float) -> np.ndarray:
    return np.exp(decay) * (1 - (-np.expm1(-decay)) ** counts)


def _choose(counts: np.ndarray, k: int) -> np.ndarray:
    return np.prod([(counts - taken) / (taken + 1) for taken in range(k)], axis=0)


def _weighted(kind: int, networks: tuple[str, ...], instead: str = "", *aliases: str) -> Term:
    return Term(kind, "decay", _geometric, networks, instead, ("fixed",), aliases=aliases)


_ONE_MODE, _NO_ARROWS, _ANY = (UNDIRECTED, DIRECTED), (UNDIRECTED, BIPARTITE), Term.networks
_ARROWS, _TWO_MODES = (DIRECTED,), (BIPARTITE,)

TERMS = {
    "edges": Term(kinds.CONSTANT),
    # Attributes of nodes
    "nodematch": Term(kinds.NODE_MATCH, "category", settings=("diff", "levels")),
    "nodemix": Term(kinds.NODE_MIX, "level", settings=("levels", "levels2")),
    "nodefactor": Term(kinds.NODE_SUM, "level", settings=("levels",)),
    "nodecov": Term(kinds.NODE_SUM, "number", aliases=("nodemain",)),
    "absdiff": Term(kinds.NODE_GAP, "number", settings=("pow",)),
    "diff": Term(
        kinds.DIFFERENCE,
        "number",
        networks=(DIRECTED, BIPARTITE),
        instead="absdiff",
        settings=("pow", "dir", "sign.action"),
    ),
    "nodeocov": Term(kinds.SENDER, "number", None, _ARROWS, "nodecov"),
    "nodeicov": Term(kinds.RECEIVER, "number", None, _ARROWS, "nodecov"),
    "nodeofactor": Term(kinds.SENDER, "level", None, _ARROWS, "nodefactor", ("levels",)),
    "nodeifactor": Term(kinds.RECEIVER, "level", None, _ARROWS, "nodefactor", ("levels",)),
    # Pairs and time
    "edgecov": Term(kinds.PAIR, "covariate"),
    "memory": Term(kinds.MEMORY, "memory", settings=("lag",), optional=True),
    "delrecip": Term(kinds.RETURNED, networks=_ARROWS, settings=("mutuality",)),
    "timecov": Term(
        kinds.CONSTANT, "covariate", settings=("minimum", "maximum", "transform"), optional=True
    ),
    "after": Term(kinds.CONSTANT, "time"),
    "before": Term(kinds.CONSTANT, "time"),
    # Degrees
    "isolates": Term(kinds.DEGREES, None, lambda d, _: d == 0),
    "concurrent": Term(kinds.DEGREES, None, lambda d, _: d > 1, _NO_ARROWS),
    "degree": Term(kinds.DEGREES, "count", np.equal, _NO_ARROWS, "idegree or odegree"),
    "idegree": Term(kinds.IN_DEGREES, "count", np.equal, _ARROWS, "degree"),
    "odegree": Term(kinds.OUT_DEGREES, "count", np.equal, _ARROWS, "degree"),
    "kstar": Term(kinds.DEGREES, "count", _choose, _NO_ARROWS, "istar or ostar"),
    "istar": Term(kinds.IN_DEGREES, "count", _choose, _ARROWS, "kstar"),
    "ostar": Term(kinds.OUT_DEGREES, "count", _choose, _ARROWS, "kstar"),
    "gwdegree": _weighted(kinds.DEGREES, _NO_ARROWS, "gwidegree or gwodegree"),
    "gwidegree": _weighted(kinds.IN_DEGREES, _ARROWS, "gwdegree"),
    "gwodegree": _weighted(kinds.OUT_DEGREES, _ARROWS, "gwdegree"),
    # Reciprocity and shared partners
    "mutual": Term(kinds.MUTUAL, networks=_ARROWS),
    "triangle": Term(
        kinds.CLOSURE,
        weights=lambda s, _: s / 3,
        networks=(UNDIRECTED,),
        instead="ttriple and ctriple",
        aliases=("triangles",),
    ),
    "ttriple": Term(kinds.CLOSURE, None, lambda s, _: s, _ARROWS, "triangle", aliases=("ttriad",)),
    "ctriple": Term(
        kinds.CYCLES, None, lambda s, _: s / 3, _ARROWS, "triangle", aliases=("ctriad",)
    ),
    "transitiveties": Term(kinds.CLOSURE, None, lambda s, _: s > 0, _ONE_MODE),
    "cyclicalties": Term(kinds.CYCLES, None, lambda s, _: s > 0, _ONE_MODE),
    "esp": Term(kinds.CLOSURE, "count", np.equal, _ONE_MODE, aliases=("desp",)),
    "dsp": Term(kinds.PATHS, "count", np.equal, aliases=("ddsp",)),
    "twopath": Term(kinds.PATHS, None, lambda s, _: s),
    "gwesp": _weighted(kinds.CLOSURE, _ONE_MODE, "", "dgwesp"),
    "gwdsp": _weighted(kinds.PATHS, _ANY, "", "dgwdsp"),
}

# In a two-mode network b1 is the sources and b2 the targets.
for _mode, _end, _degrees, _match, _paths in (
    ("b1", kinds.SENDER, kinds.OUT_DEGREES, kinds.SOURCE_MATCH, kinds.SOURCE_PATHS),
    ("b2", kinds.RECEIVER, kinds.IN_DEGREES, kinds.TARGET_MATCH, kinds.TARGET_PATHS),
):
    for _name, _like, _kind in (
        (f"{_mode}cov", "nodecov", _end),
        (f"{_mode}factor", "nodefactor", _end),
        (f"{_mode}degree", "degree", _degrees),
        (f"{_mode}star", "kstar", _degrees),
        (f"{_mode}concurrent", "concurrent", _degrees),
        (f"gw{_mode}degree", "gwdegree", _degrees),
        (f"{_mode}dsp", "dsp", _paths),
        (f"gw{_mode}dsp", "gwdsp", _paths),
    ):
        TERMS[_name] = replace(
            TERMS[_like], kind=_kind, networks=_TWO_MODES, instead=_like, aliases=()
        )
    TERMS[f"{_mode}nodematch"] = Term(_match, "category", None, _TWO_MODES, "nodematch")

"""A term bound to a population: the factors of each of its statistics."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from dynsbm_cli.network.covariates import AttributeChanges
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.thergm.ergm import statistics as kinds
from dynsbm_cli.thergm.ergm.arguments import Setting
from dynsbm_cli.thergm.ergm.formula import MAX_STATISTICS, Call
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.terms import MEMORIES, TERMS, UNDIRECTED

_ALL_BUT_FIRST = (-1,)
_POWERS = {"1": 0, "t": 1, "t^2": 2, "t^3": 3, "sqrt(t)": 0.5}
_SOURCES_ONLY = (kinds.SENDER, kinds.SOURCE_MATCH)
_TARGETS_ONLY = (kinds.RECEIVER, kinds.TARGET_MATCH)


@dataclass(frozen=True, eq=False)
class Factor:
    """By itself, a factor whose values are the same for any nodes at any time."""

    kind: int
    table: tuple[float, ...] = (1,)

    def values(self, members: np.ndarray, period: int) -> np.ndarray:
        """Its v or f."""
        return np.array(self.table)


@dataclass(frozen=True, eq=False, kw_only=True)
class CountFactor(Factor):
    call: Call

    def values(self, members: np.ndarray, period: int) -> np.ndarray:
        weights = TERMS[self.call.name].weights
        assert weights
        return weights(np.arange(2.0 * len(members) + 2), self.call.argument)


@dataclass(frozen=True, eq=False, kw_only=True)
class TimeFactor(Factor):
    first: float = -np.inf
    last: float = np.inf
    transform: str = "1"

    def values(self, members: np.ndarray, period: int) -> np.ndarray:
        t = float(max(period, 1))
        value = t ** _POWERS[self.transform] if self.transform in _POWERS else np.log(t)
        return np.array([value * (self.first <= period <= self.last)])


@dataclass(frozen=True, eq=False, kw_only=True)
class NodeFactor(Factor):
    first: np.ndarray  # N: numbers, or the places of levels
    changes: AttributeChanges | None
    scale: float = 1
    by_level: np.ndarray | None = None  # each level's v

    def values(self, members: np.ndarray, period: int) -> np.ndarray:
        own = (
            self.changes.apply(self.first, members, period) if self.changes else self.first[members]
        )
        return self.scale * own if self.by_level is None else self.by_level[own]


type Statistic = tuple[str, tuple[Factor, ...]]
"""A name, and the factors."""


def bind(call: Call, population: Population) -> list[Statistic]:
    term, settings = TERMS[call.name], dict(call.settings)
    if term.argument in ("category", "level"):
        return _categorical(call, population)
    if term.argument == "number":
        factors = _numeric(call, population)
    elif term.weights:
        factors = [CountFactor(term.kind, call=call)]
    elif call.name == "memory":
        factors = [Factor(term.kind, MEMORIES[str(call.argument or "stability")])]
    elif call.name == "delrecip":
        factors = [Factor(term.kind, (-("mutuality" in settings), 1))]
    elif term.argument == "time":
        if (period := population.periods.get(str(call.argument))) is None:
            raise InputError(f"{str(call)!r} needs a log's times; use timecov(minimum=N).")
        bounds = {"first": period} if call.name == "after" else {"last": period - 1}
        factors = [TimeFactor(term.kind, **bounds)]  # type: ignore[arg-type]
    elif call.name == "timecov":
        span = {"first": settings.get("minimum", -np.inf), "last": settings.get("maximum", np.inf)}
        factors = [TimeFactor(term.kind, transform=str(settings.get("transform", "t")), **span)]  # type: ignore[arg-type]
    else:
        factors = [] if call.name == "edgecov" else [Factor(term.kind)]
    if term.argument == "covariate" and call.argument is not None:
        factors.append(_pair_factor(call, population))
    return [(str(call), tuple(factors))]


def _pair_factor(call: Call, population: Population) -> Factor:
    dyads = population.dyads
    if call.argument not in dyads.names:
        raise InputError(_lacking(call, "pair covariate", "--dyads", list(dyads.names)))
    column = dyads.names.index(str(call.argument))
    if missing := sum(int(np.isnan(rows.values[:, column]).sum()) for rows in dyads.rows):
        raise InputError(
            f"The covariate {call.argument!r} is missing in {missing:,} rows of --dyads; give "
            "each a number, or delete the row to give 0."
        )
    return Factor(kinds.PAIR, (column,))


def _lacking(call: Call, sort: str, option: str, known: list[str]) -> str:
    listed = ", ".join(map(repr, known[:12]))
    advice = f"{option} has {listed}" if known else f"give a table that has it with {option}"
    return f"{str(call)!r} needs the {sort} {call.argument!r}; {advice}."


def _values_read(call: Call, population: Population, kind: int) -> np.ndarray:
    """Every value that a factor of this kind can meet. None may be missing."""
    name = str(call.argument)
    if name not in population.attributes:
        raise InputError(_lacking(call, "node attribute", "--nodes", list(population.attributes)))
    first = population.attributes[name]
    read = np.ones(len(first), bool) if population.labelled is None else population.labelled.copy()
    if (targets := population.first_target) is not None:
        read[:targets] &= kind not in _TARGETS_ONLY
        read[targets:] &= kind not in _SOURCES_ONLY
    values = first[read]
    missing = ~np.isfinite(values) if values.dtype.kind == "f" else values == ""
    if missing.any():
        raise InputError(
            f"The attribute {name!r} is missing for {missing.sum():,} of {len(values):,} nodes "
            f"(an empty cell, NA or no row); give each a value in --nodes, or drop {call.name}."
        )
    changes = population.changes.get(name)
    return np.append(values, changes.value[read[changes.node]]) if changes else values


def _numeric(call: Call, population: Population) -> list[Factor]:
    kind, settings = TERMS[call.name].kind, dict(call.settings)
    values = _values_read(call, population, kind)
    if values.dtype.kind != "f" or np.abs(values).max(initial=0) > 1e30:
        raise InputError(
            f"{str(call)!r} needs numbers below 1e30; for text use nodematch or nodefactor."
        )
    action, name = settings.get("sign.action"), str(call.argument)
    negative = action == "negonly"
    factor = NodeFactor(
        {None: kind, "abs": kinds.NODE_GAP}.get(action, kinds.EXCESS),  # type: ignore[arg-type]
        first=np.nan_to_num(population.attributes[name]),
        changes=population.changes.get(name),
        scale=-1 if ("dir" in settings) != negative else 1,
    )
    sign = [Factor(kinds.CONSTANT, (-1,))] * negative
    return [factor, *sign] * int(settings.get("pow", 1))  # type: ignore[arg-type]


def _categorical(call: Call, population: Population) -> list[Statistic]:
    kind, settings = TERMS[call.name].kind, dict(call.settings)
    levels = np.unique(_values_read(call, population, kind))
    changes = population.changes.get(str(call.argument))
    coded = NodeFactor(
        kind,
        first=np.searchsorted(levels, population.attributes[str(call.argument)]),
        changes=changes and changes._replace(value=np.searchsorted(levels, changes.value)),
    )
    if TERMS[call.name].argument == "category" and not settings:
        return [(str(call), (coded,))]
    if not 2 <= len(levels) <= MAX_STATISTICS:
        raise InputError(
            f"{str(call)!r} needs from 2 to {MAX_STATISTICS} categories, and there are "
            f"{len(levels):,}; use nodematch or nodecov, or another column."
        )
    names = [f"{level:.12g}" if levels.dtype.kind == "f" else str(level) for level in levels]
    places = np.arange(len(levels) + 1)  # the last is for nodes that are never read

    def having(kind: int, *wanted: int) -> NodeFactor:
        return replace(coded, kind=kind, by_level=1.0 * np.isin(places, wanted))

    usual = True if call.name in ("nodematch", "nodemix") else _ALL_BUT_FIRST
    chosen = _choose(call, names, settings.get("levels", usual))
    if call.name == "nodematch" and "diff" not in settings:
        return [(str(call), (coded, having(kinds.SENDER, *chosen)))]
    if call.name == "nodematch":
        return [(f"{call}.{names[k]}", (coded, having(kinds.SENDER, k))) for k in chosen]
    if call.name != "nodemix":
        return [(f"{call}.{names[k]}", (having(kind, k),)) for k in chosen]

    if "levels" in settings and population.first_target is not None:
        raise InputError(f"With two modes, choose the cells of {str(call)!r} with levels2.")

    def mixing(a: int, b: int) -> tuple[Factor, ...]:
        if a != b and population.sort == UNDIRECTED:
            return (replace(coded, by_level=1.0 * (places == a) - (places == b)),)
        return having(kinds.SENDER, a), having(kinds.RECEIVER, b)

    rows, columns = (
        [k for k in chosen if k in np.searchsorted(levels, _values_read(call, population, end))]
        for end in (kinds.SENDER, kinds.RECEIVER)
    )
    cells = [(a, b) for b, a in product(columns, rows) if a <= b or population.sort != UNDIRECTED]
    titles = [f"{names[a]}.{names[b]}" for a, b in cells]
    kept = _choose(call, titles, settings.get("levels2", _ALL_BUT_FIRST))
    return [(f"{call}.{titles[k]}", mixing(*cells[k])) for k in kept]


def _choose(call: Call, names: list[str], wanted: Setting) -> list[int]:
    """The places of the `wanted` levels."""
    places = list(range(len(names)))
    if not isinstance(wanted, tuple):
        return places
    given = [names.index(one) + 1 if one in names else one for one in wanted]
    numbers = [one for one in given if isinstance(one, int) and 0 < abs(one) <= len(names)]
    chosen = [one - 1 for one in numbers if one > 0] or [k for k in places if -k - 1 not in numbers]
    if len(numbers) < len(wanted) or not chosen:
        raise InputError(
            f"{str(call)!r} has the levels {', '.join(names[:12])}; choose among them."
        )
    return chosen

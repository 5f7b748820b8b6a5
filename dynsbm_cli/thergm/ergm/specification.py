"""Formulas bound to a network: one column for each coefficient, in parts fitted on their own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from dynsbm_cli.network.covariates import FORBIDDEN, Dyads
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.thergm.ergm import statistics as kinds
from dynsbm_cli.thergm.ergm.factors import Factor, NodeFactor, bind
from dynsbm_cli.thergm.ergm.formula import MAX_STATISTICS, Call, Effect, parse_formula
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.statistics import TermArrays
from dynsbm_cli.thergm.ergm.terms import BIPARTITE, DIRECTED, TERMS, UNDIRECTED

DEFAULT_STRUCTURE = "edges + gwesp(0.5)"
TWO_MODE_STRUCTURE = "edges + gwb1degree(0.5) + gwb2degree(0.5)"

# These stand for -Inf in sums. A pair that cannot be tied stays so even if a node then has no tie.
_NEVER, _NO_SILENCE = -1e200, -1e4
_NO_FORBIDDEN_TIE = Effect((Call("edgecov", FORBIDDEN),), -np.inf)
_TOO_MANY = f"The model has over {MAX_STATISTICS} coefficients; use fewer terms."


@dataclass(frozen=True, eq=False)
class Coefficient:
    part: str
    name: str
    factors: tuple[Factor, ...]
    offset: float | None = None  # its coefficient, if that is given

    @property
    def kind(self) -> int:
        """That of its most demanding factor."""
        return max(factor.kind for factor in self.factors)


@dataclass(frozen=True, eq=False)
class Process:
    """An ERGM for the pairs that were untied a step before (new), for the tied (old), or both."""

    columns: tuple[Coefficient, ...]
    new: bool
    old: bool
    dyads: Dyads

    @cached_property
    def kinds(self) -> np.ndarray:
        return np.array([column.kind for column in self.columns], int)

    @property
    def dependent(self) -> np.ndarray:
        """For each column, whether its change statistic depends on other ties."""
        return self.kinds >= kinds.DEPENDENT

    @property
    def uniform(self) -> bool:
        """Whether all the pairs that were untied are alike."""
        alike = (kinds.CONSTANT, kinds.MEMORY)
        return all(factor.kind in alike for column in self.columns for factor in column.factors)

    @cached_property
    def free(self) -> np.ndarray:
        """For each column, whether its coefficient is to be estimated."""
        return np.array([column.offset is None for column in self.columns], bool)

    @cached_property
    def offsets(self) -> np.ndarray:
        """The given coefficients, and 0 for the others."""
        return np.maximum([column.offset or 0.0 for column in self.columns], _NEVER)

    @cached_property
    def constraints(self) -> np.ndarray:
        """For each column, whether it rules outcomes out."""
        return (self.offsets == _NEVER) | (self.kinds == kinds.SILENT)

    @property
    def intercepts(self) -> np.ndarray:
        return np.array([column.name == "edges" for column in self.columns], bool)

    @cached_property
    def layers(self) -> int:
        """2 if the graph of the pairs that changed is needed."""
        return 1 + any(c.part == "change" and c.kind >= kinds.DEPENDENT for c in self.columns)

    def without_silence(self) -> Process:
        """With a last column that rules out outcomes in which certain nodes have no tie."""
        silent = Coefficient("", "silent", (Factor(kinds.SILENT),), _NO_SILENCE)
        return replace(self, columns=(*self.columns, silent))

    def independent(self) -> Process:
        """Only the columns that leave pairs independent."""
        return replace(self, columns=tuple(c for c in self.columns if c.kind < kinds.DEPENDENT))

    def on(self, members: np.ndarray, period: int) -> TermArrays:
        factors = [(at, c, factor) for at, c in enumerate(self.columns) for factor in c.factors]
        values = np.zeros((len(factors), 2 * len(members) + 2))
        for row, (_, _, factor) in zip(values, factors, strict=True):
            own = factor.values(members, period)
            row[: len(own)] = own
        return TermArrays(
            np.array([factor.kind for _, _, factor in factors], int),
            values,
            np.array([column.part == "change" for _, column, _ in factors], int),
            np.array([at for at, _, _ in factors], int),
        )


def covariates_of(processes: tuple[Process, ...], N: int) -> TermArrays:
    """The constant and the symmetric terms of lasting attributes, for the latent space."""
    columns = {"edges": Coefficient("form", "edges", (Factor(kinds.CONSTANT),))}
    for column in (column for process in processes for column in process.columns):
        factor, *others = column.factors
        lasting = isinstance(factor, NodeFactor) and not factor.changes
        if lasting and not others and factor.kind <= kinds.NODE_MIX and column.offset is None:
            columns[column.name] = column
    return replace(processes[0], columns=tuple(columns.values())).on(np.arange(N), 1)


def choose_formulas(
    form: str | None = None,
    persist: str | None = None,
    cross: str | None = None,
    change: str | None = None,
    *,
    bipartite: bool = False,
) -> dict[str, str]:
    """The formula of each part, with defaults for those not given. Checks their syntax."""
    structure = TWO_MODE_STRUCTURE if bipartite else DEFAULT_STRUCTURE
    if cross is None and change is None:
        given = {"form": form, "persist": persist}
    elif form is None and persist is None:
        effects = parse_formula(structure if cross is None else cross, "cross")
        # `memory` says what `edges` would say under --change.
        remembers = any([call.name for call in one.calls] == ["memory"] for one in effects)
        given = {"cross": cross, "change": "none" if change is None and remembers else change}
    else:
        raise InputError(
            "A model is either separable (--form, --persist) or not (--cross, --change); "
            "give options of one kind."
        )
    formulas = {
        part: default if text is None else text
        for (part, text), default in zip(given.items(), (structure, "edges"), strict=True)
        if (part, text) != ("change", "none")
    }
    list(calls_of(formulas))
    return formulas


def calls_of(formulas: Mapping[str, str]) -> Iterator[Call]:
    for part, text in formulas.items():
        for effect in parse_formula(text, part):
            yield from effect.calls


def specify(formulas: Mapping[str, str], population: Population) -> tuple[Process, ...]:
    parts = {}
    for part, text in formulas.items():
        effects = parse_formula(text, part)
        if FORBIDDEN in population.dyads.names and part != "change":
            effects += [_NO_FORBIDDEN_TIE] * (_NO_FORBIDDEN_TIE not in effects)
        parts[part] = tuple(c for effect in effects for c in _columns(part, effect, population))
    if sum(map(len, parts.values())) > MAX_STATISTICS:
        raise InputError(_TOO_MANY)
    if "cross" in parts:
        return (Process(parts["cross"] + parts.get("change", ()), True, True, population.dyads),)
    return tuple(
        Process(columns, part == "form", part != "form", population.dyads)
        for part, columns in parts.items()
    )


def _columns(part: str, effect: Effect, population: Population) -> list[Coefficient]:
    for call in effect.calls:
        _check_suits(part, call.name, population.sort)
    terms = [bind(call, population) for call in effect.calls]
    if prod(map(len, terms)) > MAX_STATISTICS:
        raise InputError(_TOO_MANY)
    columns = []
    for backwards in product(*terms[::-1]):  # the first term's levels vary fastest, as in R
        names, factors = zip(*backwards[::-1], strict=True)
        columns.append(
            Coefficient(part, effect.named(":".join(names)), sum(factors, ()), effect.offset)
        )
    if columns[0].kind >= kinds.DEPENDENT:
        if sum(factor.kind != kinds.CONSTANT for factor in columns[0].factors) > 1:
            raise InputError(
                f"In --{part}, {str(effect)!r} has no meaning: a term that depends on other ties "
                "can interact only with timecov, before and after."
            )
        if effect.offset == -np.inf:
            raise InputError(f"In --{part}, -Inf is for terms that do not depend on other ties.")
    return columns


def _check_suits(part: str, name: str, sort: str) -> None:
    term = TERMS[name]
    if sort in term.networks:
        return
    if sort == BIPARTITE:
        remedy = "use the b1 and b2 terms, such as b1star(2) or gwb1dsp(0.5)"
    else:
        option = {UNDIRECTED: "drop --directed", DIRECTED: "add --directed"}
        remedy = option.get(term.networks[0], "add --bipartite")
        remedy += f" or use {term.instead}" * bool(term.instead)
    raise InputError(f"In --{part}, {name} is for {' or '.join(term.networks)} networks; {remedy}.")

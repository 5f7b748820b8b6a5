"""Formulas bound to a network: one column for each coefficient, in parts fitted on their own."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.thergm.ergm.formula import MAX_STATISTICS, Call, parse_formula
from dynsbm_cli.thergm.ergm.statistics import DEPENDENT, Statistics
from dynsbm_cli.thergm.ergm.terms import TERMS

DEFAULT_STRUCTURE = "edges + gwesp(0.5)"


@dataclass(frozen=True, eq=False)
class Column:
    part: str
    name: str
    call: Call
    values: np.ndarray | None = None  # N, if it reads an attribute

    @property
    def kind(self) -> int:
        return TERMS[self.call.name].kind


@dataclass(frozen=True)
class Process:
    """An ERGM for the pairs that were untied a step before (new), for the tied (old), or both."""

    columns: tuple[Column, ...]
    new: bool
    old: bool

    @property
    def dependent(self) -> np.ndarray:
        """For each column, whether its change statistic depends on other ties."""
        return np.array([column.kind >= DEPENDENT for column in self.columns])

    @property
    def layers(self) -> int:
        """2 if the graph of the pairs that changed is needed."""
        return 1 + any(c.part == "change" and c.kind >= DEPENDENT for c in self.columns)

    def on(self, members: np.ndarray) -> Statistics:
        counts = np.arange(2.0 * len(members) + 2)
        values = np.zeros((len(self.columns), len(counts)))
        for row, column in zip(values, self.columns, strict=True):
            if weights := TERMS[column.call.name].weights:
                row[:] = weights(counts, column.call.argument)
            elif column.values is not None:
                row[: len(members)] = column.values[members]
        kinds = np.array([column.kind for column in self.columns])
        return Statistics(kinds, np.array([int(c.part == "change") for c in self.columns]), values)


def covariates_of(processes: tuple[Process, ...], N: int) -> Statistics:
    """The constant and the terms of node attributes, each once, for the latent space."""
    columns = {"edges": Column("form", "edges", Call("edges"))}
    for process in processes:
        columns |= {c.name: c for c in process.columns if c.values is not None}
    return Process(tuple(columns.values()), new=True, old=True).on(np.arange(N))


def choose_formulas(
    form: str | None = None,
    persist: str | None = None,
    cross: str | None = None,
    change: str | None = None,
) -> dict[str, str]:
    """The formula of each part, with defaults for those not given. Checks their syntax."""
    if cross is None and change is None:
        given = {"form": form, "persist": persist}
    elif form is None and persist is None:
        given = {"cross": cross, "change": change}
    else:
        raise InputError(
            "A model is either separable (--form, --persist) or not (--cross, --change); "
            "give options of one kind."
        )
    formulas = {
        part: default if text is None else text
        for (part, text), default in zip(given.items(), (DEFAULT_STRUCTURE, "edges"), strict=True)
        if (part, text) != ("change", "none")
    }
    for part, text in formulas.items():
        parse_formula(text, part)
    return formulas


def specify(
    formulas: Mapping[str, str], directed: bool, attributes: Mapping[str, np.ndarray]
) -> tuple[Process, ...]:
    parts = {
        part: tuple(
            column
            for call in parse_formula(text, part)
            for column in _columns(part, call, directed, attributes)
        )
        for part, text in formulas.items()
    }
    if sum(map(len, parts.values())) > MAX_STATISTICS:
        raise InputError(f"The model has over {MAX_STATISTICS} coefficients; use fewer terms.")
    if "cross" in parts:
        return (Process(parts["cross"] + parts.get("change", ()), new=True, old=True),)
    return tuple(Process(parts[part], new=part == "form", old=part != "form") for part in parts)


def _columns(
    part: str, call: Call, directed: bool, attributes: Mapping[str, np.ndarray]
) -> list[Column]:
    term = TERMS[call.name]
    if term.directed not in (None, directed):
        remedies = ["drop --directed" if directed else "add --directed", f"use {term.instead}"]
        raise InputError(
            f"In --{part}, {call.name} is for {'un' * directed}directed networks; "
            f"{' or '.join(remedies[: 1 + bool(term.instead)])}."
        )
    if not isinstance(call.argument, str):
        return [Column(part, str(call), call)]
    values = _attribute(call, attributes)
    if term.argument == "number":
        if values.dtype.kind != "f" or np.abs(values).max() > 1e100:
            raise InputError(
                f"{str(call)!r} needs numbers below 1e100; for text use nodematch or nodefactor."
            )
        return [Column(part, str(call), call, values)]
    levels, codes = np.unique(values, return_inverse=True)
    if term.argument == "category":
        return [Column(part, str(call), call, codes)]
    if not 2 <= len(levels) <= MAX_STATISTICS:
        raise InputError(
            f"{str(call)!r} needs from 2 to {MAX_STATISTICS} categories, and there are "
            f"{len(levels):,}; use nodematch or nodecov, or another column."
        )
    names = [f"{level:.12g}" if values.dtype.kind == "f" else level for level in levels]
    return [Column(part, f"{call}.{names[k]}", call, codes == k) for k in range(1, len(levels))]


def _attribute(call: Call, attributes: Mapping[str, np.ndarray]) -> np.ndarray:
    if call.argument not in attributes:
        known = ", ".join(map(repr, list(attributes)[:12]))
        advice = f"--nodes has {known}" if known else "give a table that has it with --nodes"
        raise InputError(f"{str(call)!r} needs the node attribute {call.argument!r}; {advice}.")
    values = attributes[str(call.argument)]
    missing = ~np.isfinite(values) if values.dtype.kind == "f" else values == ""
    if missing.any():
        raise InputError(
            f"The attribute {call.argument!r} is missing for {missing.sum():,} of "
            f"{len(values):,} nodes; give every node a value in --nodes, or drop {call.name}."
        )
    return values

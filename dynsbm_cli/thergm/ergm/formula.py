"""Formulas such as `edges + gwesp(0.5) + nodematch(group):timecov`: parsed, never evaluated."""

import difflib
import re
from itertools import product
from typing import NamedTuple

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.thergm.ergm.arguments import NUMBER, Setting, read_arguments, split
from dynsbm_cli.thergm.ergm.terms import TERMS

MAX_LENGTH = 2000
MAX_STATISTICS = 60

_NAMES = {alias: name for name, term in TERMS.items() for alias in (name, *term.aliases)}
_CALL = re.compile(r"([\w.]*)\s*(?:\((.*)\))?", re.DOTALL)
_OFFSET = re.compile(rf"(?:(?:offset\.)?coef\s*=\s*)?(-inf|[-+]?{NUMBER})", re.IGNORECASE)


class Call(NamedTuple):
    """A term with its argument, and the settings that differ from its defaults."""

    name: str
    argument: float | str | None = None
    settings: tuple[tuple[str, Setting], ...] = ()

    def __str__(self) -> str:
        """Settings that only choose among levels are left out: the level's name follows."""
        words = [] if self.argument is None else [_shown(self.argument)]
        hidden = ("diff", "levels", "levels2")
        words += [f"{key}={_shown(value)}" for key, value in self.settings if key not in hidden]
        return f"{self.name}({', '.join(words)})" if words else self.name


class Effect(NamedTuple):
    """One term, or the interaction of several."""

    calls: tuple[Call, ...]
    offset: float | None = None  # its coefficient, if that is given and not estimated

    def __str__(self) -> str:
        return self.named(":".join(map(str, self.calls)))

    def named(self, name: str) -> str:
        shown = _shown(self.offset).replace("inf", "Inf")
        return name if self.offset is None else f"offset({name}, {shown})"


def _shown(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value).replace("True", "TRUE")


def parse_formula(text: str, part: str) -> list[Effect]:
    """The effects in order. `part` is the option that gave the text, such as `form`."""
    try:
        if len(text) > MAX_LENGTH:
            raise InputError(f"the formula is over {MAX_LENGTH:,} characters long; use fewer terms")
        wrapped = re.fullmatch(rf"{part}\((.*)\)", text.strip(), re.IGNORECASE | re.DOTALL)
        effects = _sum((wrapped[1] if wrapped else text).strip().removeprefix("~"))
        if repeated := [one for place, one in enumerate(effects) if one in effects[:place]]:
            raise InputError(f"{str(repeated[0])!r} stands twice; give each term once")
    except InputError as error:
        raise InputError(f"In --{part}, {error}.") from None
    return effects


def _sum(text: str) -> list[Effect]:
    """As in R, `a * b` is `a + b + a:b`."""
    effects: list[Effect] = []
    for summand in split(text, "+"):
        crossed: list[Effect] = []
        for operand in split(summand, "*"):
            first, *others = map(_operand, split(operand, ":"))
            for other in others:
                first = _interactions(first, other)
            crossed += first + _interactions(crossed, first)
        effects += crossed
    return effects


def _interactions(left: list[Effect], right: list[Effect]) -> list[Effect]:
    if len(left) * len(right) > MAX_STATISTICS:
        raise InputError(f"there are over {MAX_STATISTICS} coefficients; use fewer terms")
    if left and any(effect.offset is not None for effect in left + right):
        raise InputError("an offset cannot interact; write offset(a:b, 1) for the whole product")
    return [Effect(a.calls + b.calls) for b, a in product(right, left)]


def _operand(text: str) -> list[Effect]:
    match = _CALL.fullmatch(text)
    if not text or not match:
        raise InputError(
            f"a term was expected, but there is {repr(text[:40]) if text else 'nothing'}; "
            'join terms with +, as in "edges + gwesp(0.5)"'
        )
    name, inside = match[1], (match[2] or "").strip()
    if not name:
        return _sum(inside)
    if name == "offset":
        return _offsets(inside)
    if name not in _NAMES:
        nearest = difflib.get_close_matches(name.lower(), [*TERMS, "offset"], 3, 0)
        raise InputError(
            f"there is no term {name[:40]!r}; the nearest is {nearest[0]}, then "
            f"{nearest[1]} and {nearest[2]}"
        )
    arguments, settings = read_arguments(_NAMES[name], inside)
    return [Effect((Call(_NAMES[name], argument, settings),)) for argument in arguments]


def _offsets(text: str) -> list[Effect]:
    """The coefficient is 1 unless it is given, as in R's other models."""
    terms, *given = split(text, ",")
    match = _OFFSET.fullmatch(",".join(given) or "1")
    if not match or float(match[1]) > 1e6 or -1e6 > float(match[1]) > float("-inf"):
        raise InputError("offset takes a term and a number or -Inf, as in offset(edges, -3)")
    return [effect._replace(offset=float(match[1])) for effect in _sum(terms)]

"""Formulas such as `edges + gwesp(0.5) + nodematch(group)`: parsed, never evaluated."""

import difflib
import re
from typing import NamedTuple

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.thergm.ergm.terms import TERMS

MAX_LENGTH = 2000
MAX_STATISTICS = 60
_MAX_DECAY, _MAX_COUNT = 10, 30

_NAMES = {alias: name for name, term in TERMS.items() for alias in (name, *term.aliases)}
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_PLAIN = r"""[^()'"`]"""
_TERM = re.compile(rf"\s*([\w.]+)\s*(?:\(((?:{_QUOTED}|\({_PLAIN}*\)|{_PLAIN})*+)\))?\s*(\+|\Z)")
_ARGUMENT = re.compile(rf"\s*(?:([\w.]+)\s*=)?((?:{_QUOTED}|\([^()]*\)|[^,])*+)(?:,|\Z)")
_COUNTS = re.compile(r"([0-9]{1,3})L?(?::([0-9]{1,3})L?)?")

# What statnet calls the first argument, and its further ones that can only be what is meant here.
_KEYWORDS = {"decay": ("decay", "alpha"), "count": ("k", "d")}
_ATTRIBUTE_KEYWORDS = ("attr", "attrname")
_SETTINGS = {
    "fixed": ("TRUE", "T"),
    "type": ("OTP",),
    "diff": ("FALSE", "F"),
    "pow": ("1",),
}


class Call(NamedTuple):
    """A term with its argument."""

    name: str
    argument: float | str | None = None

    def __str__(self) -> str:
        if self.argument is None:
            return self.name
        shown = self.argument if isinstance(self.argument, str) else f"{self.argument:.12g}"
        return f"{self.name}({shown})"


def parse_formula(text: str, part: str) -> list[Call]:
    """The terms in order. `part` is the option that gave the text, such as `form`."""
    try:
        return _parse(text, part)
    except InputError as error:
        raise InputError(f"In --{part}, {error}.") from None


def _parse(text: str, part: str) -> list[Call]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"the formula is over {MAX_LENGTH:,} characters long; use fewer terms")
    wrapped = re.fullmatch(rf"{part}\((.*)\)", text.strip(), re.IGNORECASE | re.DOTALL)
    text = (wrapped[1] if wrapped else text).strip().removeprefix("~")
    calls: list[Call] = []
    position, more = 0, True
    while more:
        match = _TERM.match(text, position)
        if not match:
            found = repr(text[position:].strip()[:40]) if text[position:].strip() else "nothing"
            raise InputError(
                f"a term was expected, but there is {found}; "
                'join terms with +, as in "edges + gwesp(0.5)"'
            )
        calls += _calls(_known(match[1]), (match[2] or "").strip())
        position, more = match.end(), bool(match[3])
    if repeated := [call for place, call in enumerate(calls) if call in calls[:place]]:
        raise InputError(f"{str(repeated[0])!r} stands twice; give each term once")
    return calls


def _known(name: str) -> str:
    if name not in _NAMES:
        nearest = difflib.get_close_matches(name.lower(), _NAMES, 1, 0)[0]
        raise InputError(f"there is no term {name[:40]!r}; the nearest is {_NAMES[nearest]}")
    return _NAMES[name]


def _calls(name: str, arguments: str) -> list[Call]:
    sort = TERMS[name].argument
    values = _main_arguments(name, arguments, _KEYWORDS.get(sort or "", _ATTRIBUTE_KEYWORDS))
    if sort is None:
        if values:
            raise InputError(f"{name} takes no argument; write it bare")
        return [Call(name)]
    if len(values) != 1 or not values[0]:
        example = {"decay": "0.5", "count": "2"}.get(sort, "COLUMN")
        raise InputError(f"{name} takes one argument, as in {name}({example})")
    if sort == "decay":
        return [Call(name, _decay(name, values[0]))]
    if sort == "count":
        return [Call(name, count) for count in _counts(name, values[0])]
    return [Call(name, values[0])]


def _main_arguments(name: str, arguments: str, keywords: tuple[str, ...]) -> list[str]:
    values: list[str] = []
    for match in _ARGUMENT.finditer(arguments):
        if not match[0]:
            continue
        keyword, value = match[1], match[2].strip().removeprefix("~").strip()
        value = value[1:-1] if re.fullmatch(_QUOTED, value) else value
        if not keyword and values and TERMS[name].argument == "decay":
            keyword = "fixed"
        if not keyword or keyword in keywords:
            values.append(value)
        elif value.upper() not in _SETTINGS.get(keyword, ()):
            setting = f"{keyword}={value}"[:40]
            allowed = _SETTINGS.get(keyword)
            advice = f"only {keyword}={allowed[0]} is" if allowed else "leave it out"
            raise InputError(f"{setting!r} is not supported in {name}; {advice}")
    return values


def _decay(name: str, text: str) -> float:
    if not re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE]-?[0-9]{1,2})?", text) or (
        float(text) > _MAX_DECAY
    ):
        raise InputError(f"the decay of {name} must be a number from 0 to {_MAX_DECAY}, like 0.5")
    return float(text)


def _counts(name: str, text: str) -> list[int]:
    """`2`, `2:4` or `c(2, 5)`."""
    items = text[2:-1].split(",") if text.startswith("c(") and text.endswith(")") else [text]
    counts: list[int] = []
    for item in items:
        match = _COUNTS.fullmatch(item.replace(" ", ""))
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not ("star" in name) <= first <= last <= _MAX_COUNT:
            raise InputError(f"{name} takes whole numbers up to {_MAX_COUNT}, such as 2 or 2:4")
        counts += range(first, last + 1)
    return counts

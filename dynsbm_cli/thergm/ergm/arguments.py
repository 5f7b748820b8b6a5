"""What stands between a term's brackets, in R's spelling."""

import re
from collections.abc import Callable

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.thergm.ergm.terms import MEMORIES, TERMS

type Levels = bool | tuple[int, ...] | tuple[str, ...]
"""All of them, those at these places (from 1; all but those, if negative), or those so named."""
type Setting = Levels | int | str

NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE]-?[0-9]{1,2})?"
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_TOKEN = re.compile(rf"{_QUOTED}|.", re.DOTALL)
_NAMED = re.compile(r"(?:([\w.]+)\s*=)?\s*~?\s*(.*)", re.DOTALL)
_RANGE = re.compile(r"(-?[0-9]{1,3})L?(?::([0-9]{1,3})L?)?")
_MAX_DECAY, _MAX_COUNT, _MAX_DEPTH = 10, 30, 8

# What statnet and btergm call the first argument.
_KEYWORDS = {
    "decay": ("decay", "alpha"),
    "count": ("k", "d"),
    "covariate": ("x", "attrname"),
    "memory": ("type",),
    "time": ("time",),
}
_ATTRIBUTE_KEYWORDS = ("attr", "attrname")
_EXAMPLES = {"decay": "0.5", "count": "2", "time": "2024-05-06"}
# Settings that can only be what is meant here.
_ONLY = {"fixed": "TRUE", "type": "OTP", "lag": "1", "diff": "FALSE", "pow": "1"}
_SPELLINGS = {"T": "TRUE", "F": "FALSE"}


def split(text: str, separator: str) -> list[str]:
    """The pieces between the separators that stand outside all brackets and quotes."""
    pieces, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if not 0 <= depth <= _MAX_DEPTH:
            raise InputError(
                'a term was expected, but the brackets do not pair up; see "gwesp(0.5)"'
            )
        if token[0] == separator and not depth:
            pieces.append(text[start : token.start()].strip())
            start = token.end()
    return [*pieces, text[start:].strip()]


def read_arguments(
    name: str, text: str
) -> tuple[list[float | str | None], tuple[tuple[str, Setting], ...]]:
    """The term's main argument, or several as in `kstar(2:3)`, and its settings."""
    term = TERMS[name]
    main: list[str] = []
    settings: dict[str, Setting] = {}
    for piece in filter(None, split(text, ",")):
        keyword, value = _NAMED.fullmatch(piece).groups()  # type: ignore[union-attr]
        if not keyword and term.settings and (main or not term.argument):
            keyword = term.settings[0]
        if not keyword or keyword in _KEYWORDS.get(term.argument or "", _ATTRIBUTE_KEYWORDS):
            main.append(_unquoted(value))
            continue
        plain = _SPELLINGS.get(value, _unquoted(value).upper())
        if plain == _ONLY.get(keyword):
            continue
        if keyword == "base" and "levels" in term.settings:
            keyword, value = "levels", "TRUE" if value == "0" else f"-{value}"
        if keyword not in term.settings or keyword not in _READERS:
            advice = f"only {keyword}={_ONLY[keyword]} is" if keyword in _ONLY else "leave it out"
            raise InputError(f"{f'{keyword}={value}'[:40]!r} is not supported in {name}; {advice}")
        read, allowed = _READERS[keyword]
        if (setting := read(value)) is None:
            raise InputError(f"{keyword} in {name} must be {allowed}")
        if setting not in (False, "t-h", "identity", "t"):  # the defaults
            settings[keyword] = setting
    return _main_arguments(name, main), tuple(sorted(settings.items()))


def _main_arguments(name: str, values: list[str]) -> list[float | str | None]:
    sort = TERMS[name].argument
    if not values and (sort is None or TERMS[name].optional):
        return [None]
    if sort is None:
        raise InputError(f"{name} takes no argument; write it bare")
    if len(values) != 1 or not values[0]:
        raise InputError(
            f"{name} takes one argument, as in {name}({_EXAMPLES.get(sort, 'COLUMN')})"
        )
    (text,) = values
    if sort == "decay":
        if not re.fullmatch(NUMBER, text) or float(text) > _MAX_DECAY:
            raise InputError(
                f"the decay of {name} must be a number from 0 to {_MAX_DECAY}, like 0.5"
            )
        return [float(text)]
    if sort == "count":
        counts = _whole_numbers(text)
        if not counts or not ("star" in name) <= min(counts) <= max(counts) <= _MAX_COUNT:
            raise InputError(f"{name} takes whole numbers up to {_MAX_COUNT}, such as 2 or 2:4")
        return [*counts]
    if sort == "memory" and text not in MEMORIES:
        raise InputError(f"the type of memory must be one of {', '.join(MEMORIES)}")
    return [text]


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _items(text: str) -> list[str]:
    """Those of `c(a, b)`, or the lone one."""
    return split(text[2:-1], ",") if text.startswith("c(") and text.endswith(")") else [text]


def _whole_numbers(text: str) -> tuple[int, ...] | None:
    """`2`, `2:4`, `c(2, 5)` or `-c(1, 2)`."""
    sign, text = (-1, text[1:]) if text.startswith("-c(") else (1, text)
    numbers: list[int] = []
    for item in _items(text):
        if not (match := _RANGE.fullmatch(item.replace(" ", ""))):
            return None
        numbers += range(int(match[1]), int(match[2] or match[1]) + 1)
    return tuple(sign * number for number in numbers) or None


def _flag(text: str) -> bool | None:
    return {"TRUE": True, "FALSE": False}.get(_SPELLINGS.get(text, text.upper()))


def _levels(text: str) -> Levels | None:
    if text == "NULL" or _flag(text):
        return True
    return _whole_numbers(text) or tuple(map(_unquoted, _items(text)))


def _up_to(most: int) -> Callable[[str], int | None]:
    return lambda text: (
        int(text) if re.fullmatch("[1-9][0-9]{0,8}", text) and int(text) <= most else None
    )


def _one_of(*words: str) -> tuple[Callable[[str], str | None], str]:
    return lambda text: _unquoted(text) if _unquoted(text) in words else None, " or ".join(words)


def _transform(text: str) -> str | None:
    """The body of a function of t."""
    body = re.sub(r"\s|^(function|\\)\s*\(t\)", "", text)
    return body if body in ("1", "t", "t^2", "t^3", "sqrt(t)", "log(t)") else None


_LEVELS = _levels, 'TRUE, places such as -1 or 2:3, or names such as c("a", "b")'
_READERS: dict[str, tuple[Callable[[str], Setting | None], str]] = {
    "diff": (_flag, "TRUE or FALSE"),
    "mutuality": (_flag, "TRUE or FALSE"),
    "levels": _LEVELS,
    "levels2": _LEVELS,
    "pow": (_up_to(3), "1, 2 or 3"),
    "dir": _one_of("t-h", "h-t"),
    "sign.action": _one_of("identity", "abs", "posonly", "negonly"),
    "minimum": (_up_to(10**9), "a window's number; for a date use after(DATE)"),
    "maximum": (_up_to(10**9), "a window's number; for a date use before(DATE)"),
    "transform": (_transform, "function(t) with 1, t, t^2, t^3, sqrt(t) or log(t)"),
}

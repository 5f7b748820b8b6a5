"""Columns of ids, numbers and weights, checked row by row."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from dynsbm_cli.network.ids import is_filled, plain_integers, tidy
from dynsbm_cli.network.numbering import Ids
from dynsbm_cli.network.spelling import NULL_MARKERS, ROUNDED, may_be_respelled, respelled
from dynsbm_cli.tables.reading.batch import Column, text_of

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_NEVER = r"(?i)^(inf|nat$)|\b(9999|2999)[-/]|[-/.]9999\b"
_LARGEST_WEIGHT = 1e25  # sums must fit in 32-bit floats


def require(column: Column, valid: np.ndarray | pa.Array, reason: str) -> None:
    """Refuse the first row that is not `valid`."""
    valid = np.asarray(valid if isinstance(valid, np.ndarray) else valid.fill_null(False))
    if not valid.all():
        raise column.refusal(int(valid.argmin()), reason)


def require_filled(column: Column, what: str) -> None:
    if column.values.null_count:
        require(column, column.values.is_valid(), f"where {what} should be; mend or remove the row")


def as_text(column: Column) -> pa.Array:
    """Any column as tidy text."""
    values = column.values
    try:
        if isinstance(values.type, pa.UuidType):
            values = pa.array([value and str(value) for value in values.to_pylist()], pa.string())
        return tidy(text_of(values))
    except pa.ArrowException:
        raise column.refusal(0, f"of type {values.type}; use a column of text or numbers") from None


def is_missing(text: pa.Array) -> np.ndarray:
    """Where tidy text is null, empty, or a program's word for a missing value."""
    return np.asarray(pc.is_in(text, pa.array([None, "", "NA", *NULL_MARKERS], pa.string())))


def id_values(column: Column) -> tuple[Ids, np.ndarray]:
    """Integers where that loses nothing, or else text; and where a marker says there is no id."""
    require_filled(column, "an id")
    values, none = column.values, np.zeros(len(column.values), bool)
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy()
        exact = np.abs(numbers) <= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
        require(column, exact, "a float that cannot hold an id exactly; store ids as text")
        if (numbers == np.floor(numbers)).all():
            return numbers.astype(np.int64), none
    if pa.types.is_integer(values.type) and values.type != pa.uint64():
        return values.to_numpy(), none
    if values.type == pa.string() and (integers := plain_integers(values)) is not None:
        return integers, none
    text = as_text(column)
    require(column, is_filled(text), "where an id should be; mend or remove the row")
    if may_be_respelled(text):
        encoded = text.dictionary_encode()
        exact = pc.invert(pc.match_substring_regex(encoded.dictionary, ROUNDED))
        require(
            column, exact.take(encoded.indices), "which lost digits as a float; save it as text"
        )
        text = respelled(encoded.dictionary).take(encoded.indices)
        none, text = np.asarray(text.is_null()), text.fill_null("0")
    return text if text is values or (ints := plain_integers(text)) is None else ints, none


def listed(column: Column, separator: str | None) -> tuple[Column, np.ndarray | None]:
    """The ids of a column of lists one after another, and how many each row has."""
    lists = column.values
    if lists.type == pa.string() and separator not in (None, "", "none"):
        bare = pc.replace_substring_regex(tidy(lists), r"^[\[{](.*)[\]}]$", r"\1")
        lists = pc.split_pattern(bare, " " if separator == "space" else separator)
    if not isinstance(lists, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return column, None
    require_filled(column, "an id")
    rows = np.repeat(np.arange(len(lists)), pc.list_value_length(lists))
    text = as_text(Column(lists.flatten(), column.place)).fill_null("")
    filled = is_filled(text)
    text = pc.replace_substring_regex(text.filter(filled), r"""^['"](.+)['"]$""", r"\1")
    empty = np.flatnonzero(np.bincount(rows[filled], minlength=len(lists)) == 0)
    rows = np.append(rows[filled], empty)  # an empty list is a missing id
    order = np.argsort(rows, kind="stable")
    text = pa.concat_arrays([text, pa.repeat(NULL_MARKERS[0], len(empty))]).take(order)
    return Column(text, lambda at: column.place(rows[order[at]])), np.bincount(rows)


def end_values(until: Column, onset: Column) -> tuple[Column, np.ndarray]:
    """When ties end, and which have not ended; for those, the onset stands in."""
    text = as_text(until).fill_null("")
    ongoing = is_missing(text) | np.asarray(pc.match_substring_regex(text, _NEVER))
    alike = until.values.type == onset.values.type
    choices = (onset.values, until.values) if alike else (as_text(onset), text)
    return Column(pc.if_else(ongoing, *choices), until.place), ongoing


def refuse_totals_row(column: Column) -> None:
    """A last row named Total is a spreadsheet's sum, unless other rows name that node too."""
    values = column.values
    last = values[-1].as_py() if len(values) > 1 and values.type == pa.string() else None
    if last and _TOTAL.fullmatch(last.strip()) and values.index(last).as_py() == len(values) - 1:
        raise column.refusal(len(values) - 1, "which looks like a totals row; remove it")


def number_values(column: Column, what: str) -> np.ndarray:
    """Finite numbers: integers if all are whole."""
    require_filled(column, what)
    values, reason = column.values, f"which is not {what}; mend or remove the row"
    if pa.types.is_integer(values.type):
        return values.to_numpy()
    if values.type == pa.string() and (integers := plain_integers(values)) is not None:
        return integers
    if values.type != pa.float64():  # through text, so that a 32-bit 0.1 stays 0.1
        text = as_text(column)
        if (integers := plain_integers(text)) is not None:
            return integers
        values = _parse_floats(column, text, reason)
    numbers = values.to_numpy()
    require(column, np.isfinite(numbers), reason)
    whole = (numbers == np.floor(numbers)).all() and np.abs(numbers).max(initial=0) < 2**62
    return numbers.astype(np.int64) if whole else numbers


def weight_values(column: Column) -> np.ndarray:
    weights = number_values(column, "a numeric weight")
    require(column, weights >= 0, "a negative weight; mend the row, or leave --weight out")
    require(column, weights <= _LARGEST_WEIGHT, "too large a weight; rescale the column")
    return weights.astype(np.float32)


def _parse_floats(column: Column, text: pa.Array, reason: str) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.float64())
    number = r"^[-+]?([1-9]\d?\d?([{} ']\d\d\d)+|\d+)([{}]\d*)?([eE][-+]?\d+)?$"
    point, comma = (pc.match_substring_regex(text, number.format(*marks)) for marks in (",.", ".,"))
    require(column, point if point.true_count >= comma.true_count else comma, reason)
    if not point.false_count + comma.false_count:
        doubt = "where the comma could mark decimals or thousands; write numbers without one"
        require(column, pc.invert(pc.match_substring(text, ",")), doubt)
    plain = pc.replace_substring_regex(text, "[. ']" if point.false_count else "[, ']", "")
    return pc.replace_substring(plain, ",", ".").cast(pa.float64())

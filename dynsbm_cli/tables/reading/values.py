"""Columns of ids, numbers and weights, checked row by row."""

import re

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.ids import is_filled, plain_integers, tidy
from dynsbm_cli.network.numbering import Ids
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Column

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_MISSING = [None, "", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", r"\N"]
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
        return tidy(values if values.type == pa.string() else values.cast(pa.string()))
    except pa.ArrowException:
        raise column.refusal(0, f"of type {values.type}; use a column of text or numbers") from None


def is_missing(text: pa.Array) -> np.ndarray:
    """Where tidy text is null, empty, or a program's word for a missing value."""
    import pyarrow.compute as pc

    return np.asarray(pc.is_in(text, pa.array(_MISSING, pa.string())))


def id_values(column: Column) -> Ids:
    """Integers where that loses nothing, or else text."""
    require_filled(column, "an id")
    values = column.values
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy()
        exact = np.abs(numbers) <= 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
        require(column, exact, "a float that cannot hold an id exactly; store ids as text")
        if (numbers == np.floor(numbers)).all():
            return numbers.astype(np.int64)
    if pa.types.is_integer(values.type) and values.type != pa.uint64():
        return values.to_numpy()
    if values.type == pa.string() and (integers := plain_integers(values)) is not None:
        return integers
    text = as_text(column)
    if text is not values and (integers := plain_integers(text)) is not None:
        return integers
    require(column, is_filled(text), "where an id should be; mend or remove the row")
    return text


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
    import pyarrow.compute as pc

    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        require(column, pc.match_substring_regex(text, f"^{names.NUMBER}$"), reason)
    commas = pc.match_substring(text, ",")
    thousands = pc.match_substring_regex(text, r"^[-+]?[1-9]\d{0,2},\d{3}$")
    if thousands.true_count == commas.true_count > 0:
        raise InputError(
            f"{column.cite(commas.index(True).as_py())}, where the comma could mark decimals or "
            "thousands; write numbers with a decimal point and no separators."
        )
    return pc.replace_substring(text, ",", ".").cast(pa.float64())

"""Times, in a column or on the command line."""

import re
from collections.abc import Sequence
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.dates import ORDERS, formatted_dates, parse_dates
from dynsbm_cli.network.grid import UNIX_UNITS, Clock
from dynsbm_cli.network.moments import INVALID, Moments, digit_dates, settle, ticks_of, unix_unit
from dynsbm_cli.network.packed import Packed
from dynsbm_cli.network.scratch import Scratch
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions, TextOptions
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Column
from dynsbm_cli.tables.reading.values import as_text, number_values, require, require_filled


def calendar_of(options: TextOptions, kind: pa.DataType | None = None) -> Clock:
    """The zone and the order of dates, as far as the options and a column's type tell."""
    try:
        if options.timezone and not re.fullmatch(r"[-+][01]\d:[0-5]\d", options.timezone):
            ZoneInfo(options.timezone)
    except KeyError, ValueError, OSError:
        raise InputError(
            f"--timezone {options.timezone} is unknown; give a name such as Europe/Paris."
        ) from None
    zone = options.timezone or getattr(kind, "tz", None)
    return Clock("date", zone=zone, date_order=options.date_order)


def read_moments(
    column: Column,
    calendar: Clock,
    options: ReadOptions,
    scratch: Scratch,
    kept: np.ndarray | slice,
) -> Moments:
    """Check every row, and keep the `kept` ones."""
    require_filled(column, "a time")
    dates, readings, witness = True, {}, ""
    if pa.types.is_timestamp(column.values.type) or pa.types.is_date(column.values.type):
        readings = {None: _stored_ticks(column, calendar)}
    elif options.time_format:
        readings = {None: formatted_dates(as_text(column), calendar, options.time_format)}
        require(column, readings[None] != INVALID, "which --time-format does not fit; mend either")
    elif _holds_numbers(column.values):
        dates, readings = False, {None: number_values(column, "a time like the others")}
    else:
        readings, witness = _date_readings(column, calendar, options.start)  # type: ignore[assignment]
    values = next(iter(readings.values()))
    extremes = [
        (values[row].item(), column.cite(int(row))) for row in (values.argmin(), values.argmax())
    ]
    packed = {order: Packed.of(values[kept], scratch) for order, values in readings.items()}
    return Moments(dates, packed, extremes, witness)  # type: ignore[arg-type]


def _holds_numbers(values: pa.Array) -> bool:
    if values.type != pa.string():
        return not pa.types.is_temporal(values.type)
    return names.mostly(names.is_number, [value.strip() for value in values[:51].to_pylist()])


def _stored_ticks(column: Column, calendar: Clock) -> np.ndarray:
    times = column.values.to_numpy(zero_copy_only=False)
    for row in (times.view(np.int64).argmin(), times.view(np.int64).argmax()):
        if not 1 <= times[row].astype("M8[Y]").view(np.int64) + 1970 <= 9999:
            raise column.refusal(int(row), "which is out of range for a date; mend it")
    ticks = times.astype("M8[us]", copy=False).view(np.int64)
    return ticks if getattr(column.values.type, "tz", None) else calendar.instant(ticks)


def _date_readings(
    column: Column, calendar: Clock, start: str | None
) -> tuple[dict[str | None, np.ndarray], str]:
    parsed = parse_dates(text := as_text(column), calendar, start)
    readings: dict[str | None, np.ndarray] = dict(zip(ORDERS, [*parsed, *parsed], strict=False))
    faults = {order: np.flatnonzero(ticks == INVALID) for order, ticks in readings.items()}
    best = calendar.date_order or min(faults, key=lambda order: len(faults[order]))
    for row in map(int, faults[best][:1]):
        for reason, clock, since in (
            (f"which is not in {best} order; mend it, or give --date-order", calendar, start),
            ("which has no year; give --start, within a year before it", calendar, "2000-01"),
            ("whose zone is not clear; give --timezone", Clock("date", zone="UTC"), "2000-01"),
        ):
            if np.max(parse_dates(text[row : row + 1], clock, since)) != INVALID:
                raise column.refusal(row, reason)
        raise column.refusal(row, "which is not a date; mend it, or give --time-format")
    if len(parsed) == 1:
        return {None: parsed[0]}, ""
    ruled_out = np.concatenate(list(faults.values()))
    if calendar.date_order or ruled_out.size:
        return {best: readings[best]}, column.cite(int([*ruled_out[:1], 0][0]))
    return readings, column.cite(int(np.argmax(parsed[0] != parsed[1])))


def column_times(columns: Sequence[Column], calendar: Clock) -> pa.Array:
    """A whole column, given in batches, as timestamps or numbers."""
    options, scratch = ReadOptions(), Scratch()
    batches = [read_moments(part, calendar, options, scratch, slice(None)) for part in columns]
    clock = settle(batches, calendar)
    return clock.array(np.concatenate([batch.row_ticks(clock) for batch in batches]))


def option_tick(text: str, clock: Clock, option: str) -> int:
    """A time on the command line, written as the column is or as a date."""
    typed = text.strip()
    is_year = len(typed) == 4 and typed.isdecimal()
    if names.is_number(typed) and "," not in typed and not (clock.calendar and is_year):
        number = Decimal(typed)
        unit = unix_unit(float(number))
        if not clock.calendar and abs(number.scaleb(clock.digits)) < 1 << 61:
            return int(number.scaleb(clock.digits).to_integral_value("ROUND_FLOOR"))
        if clock.unit == "date serials" and 0 < number < 100_000:
            return int(ticks_of(np.array([float(number)]), clock)[0])
        if unit and clock.unit != "date digits":
            return int(number.scaleb(UNIX_UNITS[unit]))
        if typed.isdecimal() and len(typed) <= 14:
            wall = digit_dates(np.array([int(typed)]))
            if wall[0] != INVALID:
                return int(clock.instant(wall)[0])
    elif clock.calendar:
        readings = parse_dates(pa.array([f"{typed}-01" if is_year else typed]), clock)
        if clock.date_order and readings[1:]:
            readings = [readings[ORDERS.index(clock.date_order)]]
        ticks = {int(ticks[0]) for ticks in readings} - {INVALID}
        if len(ticks) == 1:
            return ticks.pop()
    kind = "dates, as 2024-01-31T13:45" if clock.calendar else "plain numbers; give a number"
    raise InputError(f"{option} {text} is not a clear time: the data's times are {kind}.")


def locate(timeline: Timeline, text: str, option: str = "--at") -> int:
    """The snapshot that contains a time; if its window is empty, the next one."""
    grid = timeline.grid
    tick = option_tick(text, grid.clock, option)
    snapshot = int(timeline.first_from(np.array([tick]))[0])
    if tick < timeline.ticks[0] or snapshot == len(timeline):
        raise InputError(
            f"{option} {text} is outside the data, whose snapshots start from {timeline.name(0)} "
            f"to {timeline.name(-1)}; give a time among them."
        )
    return snapshot

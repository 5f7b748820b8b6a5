"""What a column of times means. Batches are read one by one, and the whole column decides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.grid import DAY, UNIX_UNITS, Clock
from dynsbm_cli.network.packed import Packed
from dynsbm_cli.network.scratch import Scratch
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import TextOptions
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Column
from dynsbm_cli.tables.reading.dates import INVALID, ORDERS, digit_dates, parse_dates
from dynsbm_cli.tables.reading.values import as_text, number_values, require, require_filled

_PLAUSIBLE_TICKS = 1e14, 4.2e15  # 1973 to 2103
_POSSIBLE_TICKS = -719_162 * DAY, 2_932_897 * DAY  # the years 1 to 9999
_NOT_A_DATE = "which is not a date such as 2024-01-31 13:45; mend or remove the row"


@dataclass(frozen=True)
class Moments:
    """A batch of times: numbers, or the ticks of dates under each order that they allow."""

    dates: bool
    readings: dict[str | None, Packed]  # under None if day and month cannot be confused
    extremes: list[tuple[float, str]]  # the least and the greatest, and where they stand
    witness: str = ""  # a date that allows one order only, or else one that both would change

    def under(self, clock: Clock) -> Packed:
        return self.readings.get(None) or self.readings[clock.date_order]


def calendar_of(options: TextOptions, kind: pa.DataType | None = None) -> Clock:
    """The zone and the order of dates, as far as the options and a column's type tell."""
    if options.timezone:
        try:
            ZoneInfo(options.timezone)
        except (KeyError, ValueError, OSError):
            if not _is_offset(options.timezone):
                raise InputError(
                    f"--timezone {options.timezone} is unknown; give a name such as Europe/Paris."
                ) from None
    zone = options.timezone or getattr(kind, "tz", None)
    return Clock("date", zone=zone, date_order=options.date_order)


def _is_offset(zone: str) -> bool:
    return zone[0] in "+-" and len(zone) == 6 and bool(names.is_time_of_day(zone[1:]))


def read_moments(
    column: Column, calendar: Clock, scratch: Scratch, kept: np.ndarray | slice = slice(None)
) -> Moments:
    """Check every row, and keep the `kept` ones."""
    require_filled(column, "a time")
    dates, readings, witness = True, {}, ""
    if pa.types.is_timestamp(column.values.type) or pa.types.is_date(column.values.type):
        readings = {None: _stored_ticks(column, calendar)}
    elif _holds_numbers(column.values):
        dates, readings = False, {None: number_values(column, "a time like the others")}
    else:
        readings, witness = _date_readings(column, calendar)  # type: ignore[assignment]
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


def _date_readings(column: Column, calendar: Clock) -> tuple[dict[str | None, np.ndarray], str]:
    parsed = parse_dates(as_text(column), calendar)
    if len(parsed) == 1:
        require(column, parsed[0] != INVALID, _NOT_A_DATE)
        return {None: parsed[0]}, ""
    readings: dict[str | None, np.ndarray] = dict(zip(ORDERS, parsed, strict=True))
    faults = {order: np.flatnonzero(ticks == INVALID) for order, ticks in readings.items()}
    best = calendar.date_order or min(faults, key=lambda order: len(faults[order]))
    reason = f"which is not a date in {best} order; mend the row, or give the right --date-order"
    require(column, readings[best] != INVALID, reason)
    differing = np.flatnonzero(parsed[0] != parsed[1])
    if not differing.size:
        return {None: parsed[0]}, ""
    ruled_out = np.concatenate(list(faults.values()))
    if calendar.date_order or ruled_out.size:
        return {best: readings[best]}, column.cite(int([*ruled_out[:1], 0][0]))
    return readings, column.cite(int(differing[0]))


def settle(batches: Sequence[Moments], calendar: Clock, fractions: bool = False) -> Clock:
    """The clock of the whole column. With `fractions`, ticks can name parts of a unit."""
    kinds = {batch.dates: batch.extremes[0][1] for batch in batches}
    if len(kinds) > 1:
        raise InputError(f"{kinds[True]}, but {kinds[False]}; write all the times in one way.")
    if True in kinds:
        return replace(calendar, date_order=_date_order(batches) or calendar.date_order)
    extremes = sorted(extreme for batch in batches for extreme in batch.extremes)
    low, high = extremes[0][0], extremes[-1][0]
    packs = [batch.under(calendar) for batch in batches if len(batch.under(calendar).values)]
    if packs and low >= 190_001 and _are_digit_dates(packs, extremes):
        return replace(calendar, unit="date digits")
    if unit := _usual_unix_unit(packs, low, high):
        clock, bounds = replace(calendar, unit=unit, digits=UNIX_UNITS[unit]), _POSSIBLE_TICKS
    else:
        fractions |= any(pack.values.dtype.kind == "f" for pack in packs)
        digits = min(9, 15 - len(str(int(max(-low, high))))) if fractions else 0
        clock, bounds = Clock(digits=max(digits, 0)), (-1 << 61, 1 << 61)
    for value, citation in (extremes[0], extremes[-1]):
        if not bounds[0] <= value * 10.0**clock.digits < bounds[1]:
            raise InputError(
                f"{citation}, which is out of range for a time ({clock.unit}); mend it."
            )
    return clock


def _date_order(batches: Sequence[Moments]) -> str | None:
    settled = {
        order: batch.witness
        for batch in batches
        for order in batch.readings
        if order and len(batch.readings) == 1
    }
    if len(settled) > 1:
        raise InputError(
            f"{settled['dmy']}, day first, but {settled['mdy']}, month first; write all dates "
            "in one order."
        )
    doubtful = next((batch.witness for batch in batches if len(batch.readings) > 1), None)
    if doubtful and not settled:
        raise InputError(
            f"{doubtful}, and no date settles whether the day or the month comes first; give "
            "--date-order dmy or --date-order mdy."
        )
    return next(iter(settled), None)


def _are_digit_dates(packs: list[Packed], extremes: list[tuple[float, str]]) -> bool:
    """Whether all are numbers like 20240131. If nearly all are, the rest are faults."""
    ends = np.array([extremes[0][0], extremes[-1][0]])
    digits = {len(str(end)) for end in ends}
    if (digit_dates(ends) == INVALID).all() or len(digits) > 1:
        return False
    faults = np.concatenate(
        [pack.values[:][digit_dates(pack.values[:]) == INVALID] for pack in packs]
    )
    if digits <= {8, 14} and 0 < len(faults) <= 0.2 * sum(len(pack.values) for pack in packs):
        cited = dict(extremes).get(faults[0], f"A row has '{faults[0]}'")
        raise InputError(f"{cited}, which is no date, unlike the other times; mend the row.")
    return not faults.size


def unix_unit(number: float) -> str | None:
    """The unit in which `number` is a plausible unix time."""
    low, high = _PLAUSIBLE_TICKS
    return next(
        (unit for unit, digits in UNIX_UNITS.items() if low <= number * 10.0**digits < high), None
    )


def _usual_unix_unit(packs: list[Packed], low: float, high: float) -> str | None:
    """The unit of nine rows in ten, since a few may be stray."""
    if high < _PLAUSIBLE_TICKS[0] / 1e6 or (unix_unit(low) and unix_unit(low) == unix_unit(high)):
        return unix_unit(high)
    for unit, digits in UNIX_UNITS.items():
        first, end = (bound / 10.0**digits for bound in _PLAUSIBLE_TICKS)
        plausible = rows = 0
        for pack in packs:
            inside = pack.spread((pack.values[:] >= first) & (pack.values[:] < end))
            plausible, rows = plausible + int(inside.sum()), rows + len(inside)
        if plausible >= 0.9 * rows:
            return unit
    return None


def ticks_of(values: np.ndarray, clock: Clock) -> np.ndarray:
    """The values of `Moments` as ticks."""
    return (
        clock.instant(digit_dates(values)) if clock.unit == "date digits" else clock.scaled(values)
    )


def column_ticks(columns: Sequence[Column], calendar: Clock) -> tuple[Clock, np.ndarray]:
    """A whole column, in batches, as ticks of its own clock."""
    scratch = Scratch()
    batches = [read_moments(column, calendar, scratch) for column in columns]
    clock = settle(batches, calendar)
    packs = [batch.under(clock) for batch in batches]
    return clock, np.concatenate([pack.spread(ticks_of(pack.values[:], clock)) for pack in packs])


def option_tick(text: str, clock: Clock, option: str) -> int:
    """A time on the command line, written as the column is or as a date."""
    typed = text.strip()
    is_year = len(typed) == 4 and typed.isdecimal()
    if names.is_number(typed) and "," not in typed and not (clock.calendar and is_year):
        number = Decimal(typed)
        unit = unix_unit(float(number))
        if not clock.calendar and abs(number.scaleb(clock.digits)) < 1 << 61:
            return int(number.scaleb(clock.digits).to_integral_value("ROUND_FLOOR"))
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
    kind = (
        "dates; write it as 2024-01-31 or 2024-01-31T13:45"
        if clock.calendar
        else "plain numbers; give a number"
    )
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

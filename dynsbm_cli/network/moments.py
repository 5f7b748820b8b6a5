"""What a column of times means. Batches are read one by one, and the whole column decides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.grid import DAY, SECOND, UNIX_UNITS, Clock, month_start
from dynsbm_cli.network.packed import Packed
from dynsbm_cli.runtime.errors import InputError

INVALID = np.iinfo(np.int64).min  # the tick of what is no time
_PLAUSIBLE_TICKS = 1e14, 4.2e15  # 1973 to 2103
_POSSIBLE_TICKS = -719_162 * DAY, 2_932_897 * DAY  # the years 1 to 9999
_SERIAL_DAYS = 32_874, 54_789  # a spreadsheet's numbers for 1990 and 2050
_UNITS = dict(zip(("s", "ms", "us", "ns"), UNIX_UNITS, strict=True))
_UNITS |= {"serial": "date serials", "number": "number"}


@dataclass(frozen=True)
class Moments:
    """A batch of times: numbers, or the ticks of dates under each order that they allow."""

    are_ticks: bool
    readings: dict[str | None, Packed]  # under None if day and month cannot be confused
    extremes: list[tuple[float, str]]  # the least and the greatest, and where they stand
    witness: str = ""  # a date that allows one order only, or else one that both would change

    def under(self, clock: Clock) -> Packed:
        return self.readings.get(None) or self.readings[clock.date_order]

    def ticks(self, clock: Clock) -> np.ndarray:
        """For each of the values `under` this clock."""
        values = self.under(clock).values[:]
        return values if self.are_ticks else ticks_of(values, clock)

    def row_ticks(self, clock: Clock) -> np.ndarray:
        return self.under(clock).spread(self.ticks(clock))


def settle(
    batches: Sequence[Moments],
    calendar: Clock,
    unit: str | None = None,
    days: bool = False,
    parts: bool = False,
) -> Clock:
    """The clock of the whole column, in `unit` if the user names one.

    `days` says that dates are expected, and `parts` that ticks must name parts of a unit.
    """
    kinds = {batch.are_ticks: batch.extremes[0][1] for batch in batches}
    if len(kinds) > 1:
        raise InputError(f"{kinds[True]}, but {kinds[False]}; write all the times in one way.")
    if True in kinds:
        return replace(calendar, date_order=_date_order(batches) or calendar.date_order)
    extremes = sorted(extreme for batch in batches for extreme in batch.extremes)
    low, high = extremes[0][0], extremes[-1][0]
    packs = [batch.under(calendar) for batch in batches if len(batch.under(calendar).values)]
    fractions = any(pack.values.dtype.kind == "f" for pack in packs)
    if not (unit := _UNITS.get(unit or "")):
        if packs and low >= 190_001 and _are_digit_dates(packs, extremes):
            return replace(calendar, unit="date digits")
        serial = _SERIAL_DAYS[0] <= low and high < _SERIAL_DAYS[1] and (fractions or days)
        unit = _UNITS["serial"] if serial else _usual_unix_unit(packs, low, high) or "number"
    if unit == "number":
        digits = min(9, 15 - len(str(int(max(-low, high))))) if fractions or parts else 0
        clock, bounds = Clock(digits=max(digits, 0)), (-1 << 61, 1 << 61)
    else:
        clock = replace(calendar, unit=unit, digits=UNIX_UNITS.get(unit, 0))
        bounds = _POSSIBLE_TICKS if unit in UNIX_UNITS else (1, 2_958_466)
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


def ticks_of(numbers: np.ndarray, clock: Clock) -> np.ndarray:
    if clock.unit == "date serials":  # days from 30 December 1899, which hold whole seconds only
        return clock.instant(np.rint((numbers - 25_569.0) * 86_400).astype(np.int64) * SECOND)
    digits = clock.unit == "date digits"
    return clock.instant(digit_dates(numbers)) if digits else clock.scaled(numbers)


def digit_dates(numbers: np.ndarray) -> np.ndarray:
    """Wall-clock ticks of numbers such as 202401, 20240131 and 20240131235959, or `INVALID`."""
    digits = len(str(numbers.max()))
    if digits not in (6, 8, 10, 12, 14) or numbers.dtype.kind == "f":
        return np.full(len(numbers), INVALID)
    full = numbers.astype(np.int64) * 10 ** (14 - digits) + (digits == 6) * 10**6
    year, rest = np.divmod(full, 10**10)
    month, day, hour, minute, second = (rest // 100**place % 100 for place in range(4, -1, -1))
    months = (year - 1970) * 12 + month - 1
    midnight, time = month_start(months) + (day - 1) * DAY, clock_ticks(hour, minute, second)
    valid = (year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1)
    valid &= (midnight < month_start(months + 1)) & (time != INVALID)
    return np.where(valid, midnight + time, INVALID)


def clock_ticks(hour: np.ndarray, minute: np.ndarray, second: np.ndarray) -> np.ndarray:
    seconds = hour * 3600 + minute * 60 + second
    return np.where((minute < 60) & (second <= 60) & (seconds <= 86_400), seconds * SECOND, INVALID)


def ticks_on(clock: Clock, times: pa.Array, name: str) -> np.ndarray:
    """Times from another table as ticks of a network's clock."""
    values = np.asarray(times)
    if values.dtype.kind == "M" and clock.calendar:
        ticks = values.astype("M8[us]").view(np.int64)
        return ticks if times.type.tz else clock.instant(ticks)
    if values.dtype.kind != "M" and not clock.calendar:
        return clock.scaled(values)
    if values.dtype.kind == "i" and values.min() >= 1000 and values.max() <= 9999:  # years
        return clock.instant((values - 1970).astype("M8[Y]").astype("M8[us]").view(np.int64))
    if clock.unit == "date serials":
        return ticks_of(values, clock)
    kinds = ["dates", "plain numbers"][:: -1 if clock.calendar else 1]
    raise InputError(
        f"The times in {name} are {kinds[0]}, and the edge list's are {kinds[1]}; write both alike."
    )

"""Dates as people and programs write them, whatever the machine's locale."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from dateutil import parser

from dynsbm_cli.network.grid import SECOND, Clock
from dynsbm_cli.network.moments import INVALID, clock_ticks

ORDERS = ("dmy", "mdy")

_NO_YEAR = 4  # a leap year that no log is from
# Hours east of UTC. Any other abbreviation, such as IST, means different zones in different places.
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2}
_ZONES |= {"eest": 3, "jst": 9, "edt": -4, "est": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_FIELD = r"(?:\d{1,4}(?:st|nd|rd|th)?|[a-z]{3,9})"
# Rows share few days, so each day is parsed once, apart from its time.
_PARTS = (
    r"^\[?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<date>{_FIELD}(?:[-/., ]+{_FIELD}){{1,2}}|\d{{8}}|\d\d[a-z]{{3}}\d+|\d{{4}}-?[wq][-\d]+)"
    r"(?:(?:[t_]|,? +(?:at )?)(?P<hour>\d\d?)"
    r"(?:[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,:](?P<fraction>\d{1,6})\d*)?)?)?"
    r" *(?:(?P<half>[ap])\.?m\.?)? *(?P<zone>[a-z]{1,5})? *"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?(?: [a-z]{3,5})?)?"
    r"(?: *[(\[].*[)\]]| m=.*)?(?P<year> \d{4})?)?\]?$"
)


def parse_dates(text: pa.Array, clock: Clock, start: str | None = None) -> list[np.ndarray]:
    """Ticks, or `INVALID`: one array if the order of day and month is plain, else one for each.

    A date without a year falls in the twelve months from `start`.
    """
    for zone in (None, "UTC"):
        try:
            text[:1].cast(pa.timestamp("us", zone))  # failing costs time for every row
            ticks = text.cast(pa.timestamp("us", zone)).to_numpy().view(np.int64)
        except pa.ArrowInvalid:
            continue
        return [ticks if zone else clock.instant(ticks)]
    encoded = text.dictionary_encode()
    plain = pc.replace_substring(
        pc.ascii_lower(encoded.dictionary), "\N{NARROW NO-BREAK SPACE}", " "
    )
    if re.match(r"\[?\d\d/?[a-z]{3}/?\d+:", plain[0].as_py()):  # as web servers and SAS write
        plain = pc.replace_substring(plain, ":", " ", max_replacements=1)
    found = pc.extract_regex(plain, _PARTS)
    parts = {
        f.name: part.fill_null("") for f, part in zip(found.type, found.flatten(), strict=True)
    }
    dates = pc.binary_join_element_wise(parts["date"], parts["year"], "")
    time, zoned = _time_of_day(parts, clock)
    readings = []
    for order in ORDERS:
        midnight = _each(dates, partial(_midnight, day_first=order == "dmy", start=start))
        valid = (midnight != INVALID) & (time != INVALID)
        ticks = (midnight + time) * valid
        readings.append(np.where(valid, np.where(zoned, ticks, clock.instant(ticks)), INVALID))
    alike = np.array_equal(readings[0], readings[1])
    return [ticks[encoded.indices] for ticks in readings[alike:]]


def formatted_dates(text: pa.Array, clock: Clock, pattern: str) -> np.ndarray:
    """Ticks, or `INVALID`, of dates written as `strptime`'s `pattern` says."""

    def tick(value: str) -> int:
        try:
            return _tick(datetime.strptime(value, pattern))
        except ValueError, re.PatternError:
            return INVALID

    ticks = _each(text, tick)
    valid = ticks != INVALID
    return ticks if "%z" in pattern else np.where(valid, clock.instant(ticks * valid), INVALID)


def _each(text: pa.Array, convert: Callable[[str], int]) -> np.ndarray:
    encoded = text.dictionary_encode()
    return np.fromiter(map(convert, encoded.dictionary.to_pylist()), np.int64)[encoded.indices]


def _tick(time: datetime) -> int:
    return (time - datetime(1970, 1, 1, tzinfo=time.tzinfo and UTC)) // timedelta(microseconds=1)


def _time_of_day(parts: dict[str, pa.Array], clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """Ticks from midnight, which is UTC's where the second array says that a zone is named."""
    hour, minute, second, zone_hour, zone_minute = (
        _each(parts[name], lambda text: int(text or 0))
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = _each(parts["half"], ["", "a", "p"].index)
    hour = np.select([half == 0, hour <= 12], [hour, hour % 12 + 12 * (half == 2)], 99)
    time = clock_ticks(hour, minute, second)
    sign = _each(parts["sign"], {"": 0, "+": 1, "-": -1}.__getitem__)
    named = _each(parts["zone"], lambda zone: _ZONES.get(zone, INVALID))
    zoned = (sign != 0) | (named != INVALID)
    east = np.where(sign, sign * (zone_hour * 60 + zone_minute), named * zoned * 60) * 60 * SECOND
    valid = (time != INVALID) & (zoned | bool(clock.zone) | (_each(parts["zone"], len) == 0))
    fraction = _each(parts["fraction"], lambda text: int(text.ljust(6, "0")))
    return np.where(valid, time + fraction - east, INVALID), zoned


@lru_cache(1 << 16)
def _midnight(date: str, day_first: bool, start: str | None) -> int:
    numeric = re.fullmatch(r"(\d\d?)[-/. ]+\d\d?([-/., ]+\d+)?", date)
    month = re.fullmatch(r"\d{4}\W+\w+|\w+\W+\d{4}", date)
    date = re.sub(r"-?q([1-4])$", lambda quarter: f"-{3 * int(quarter[1]) - 2:02}", date)
    try:
        if re.match(r"\d{4}-?w", date):
            return _tick(datetime.fromisoformat(date.upper()))
        day = parser.parse(
            date, dayfirst=bool(numeric) and day_first, default=datetime(_NO_YEAR, 1, 1)
        )
        # Where it can, the parser tries the other order.
        if (numeric and int(numeric[1]) != (day.day if day_first else day.month)) or (
            month and day.day > 1
        ):
            return INVALID
        if day.year == _NO_YEAR:
            first = parser.parse(start or "", default=datetime(_NO_YEAR, 1, 1))
            day = day.replace(first.year + ((day.month, day.day) < (first.month, first.day)))
        elif not re.search(r"\d{4}", date):
            day = day.replace(1969 + (day.year - 1969) % 100)
    except ValueError, OverflowError:
        return INVALID
    return _tick(day)

"""Dates as people write them, whatever the machine's locale."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.grid import DAY, SECOND, Clock, month_start

ORDERS = ("dmy", "mdy")
INVALID = np.iinfo(np.int64).min

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}
_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ]+(?P<b>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:[-/., ]+(?P<c>\d{1,4})"
    r"(?:(?:[t_:]|,? +(?:at )?)(?P<hour>\d\d?)"
    r"(?:[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?)?"
    r"[\s\x{a0}\x{202f}]*(?:(?P<half>[ap])\.?m\.?)? *(?P<utc>z|utc|gmt)? *"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?(?: \(\w+\))?)?)?)?$"
)


def parse_dates(text: pa.Array, clock: Clock) -> list[np.ndarray]:
    """Ticks, or `INVALID`: one array if the order of day and month is plain, else one for each."""
    for zone in (None, "UTC"):
        try:
            text[:1].cast(pa.timestamp("us", zone))  # failing costs time for every row
            ticks = text.cast(pa.timestamp("us", zone)).to_numpy().view(np.int64)
        except pa.ArrowInvalid:
            continue
        return [ticks if zone else clock.instant(ticks)]
    encoded = text.dictionary_encode()
    return [ticks[encoded.indices] for ticks in _Fields(encoded.dictionary).readings(clock)]


def digit_dates(numbers: np.ndarray) -> np.ndarray:
    """Wall-clock ticks of numbers such as 202401, 20240131 and 20240131235959, or `INVALID`."""
    digits = len(str(numbers.max()))
    if digits not in (6, 8, 10, 12, 14) or numbers.dtype.kind == "f":
        return np.full(len(numbers), INVALID)
    full = numbers.astype(np.int64) * 10 ** (14 - digits) + (digits == 6) * 10**6
    year, rest = np.divmod(full, 10**10)
    month, day, hour, minute, second = (rest // 100**place % 100 for place in range(4, -1, -1))
    ticks = _ticks(year, month, day, hour, minute, second)
    return np.where((year >= 1900) & (year <= 2100), ticks, INVALID)


def _ticks(*fields: np.ndarray) -> np.ndarray:
    year, month, day, hour, minute, second = fields
    months = (year - 1970) * 12 + month - 1
    midnight = month_start(months) + (day - 1) * DAY
    seconds = hour * 3600 + minute * 60 + second
    valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1)
    valid &= (midnight < month_start(months + 1)) & (minute < 60) & (second <= 60)
    return np.where(valid & (seconds <= 86_400), midnight + seconds * SECOND, INVALID)


class _Fields:
    """The parts of each date."""

    def __init__(self, text: pa.Array) -> None:
        import pyarrow.compute as pc

        dashed = pc.replace_substring_regex(text, r"^(\d{4})(\d\d)(\d\d)([T _])", r"\1-\2-\3\4")
        found = pc.extract_regex(pc.ascii_lower(dashed), _PATTERN)
        self._parts = {
            field.name: part.fill_null("").dictionary_encode()
            for field, part in zip(found.type, found.flatten(), strict=True)
        }

    def _each(self, name: str, convert: Callable[[str], Any]) -> np.ndarray:
        part = self._parts[name]
        converted = map(convert, part.dictionary.to_pylist())
        return np.fromiter(converted, np.int64)[part.indices]

    def number(self, name: str) -> np.ndarray:
        return self._each(
            name, lambda text: int(text) if text.isdigit() else _MONTH_NUMBERS.get(text, 0)
        )

    def readings(self, clock: Clock) -> list[np.ndarray]:
        a, b, c = map(self.number, "abc")
        a_size, b_size, c_size = (
            self._each(name, lambda text: len(text) * text.isdigit()) for name in "abc"
        )
        a_word, b_word = (self._each(name, str.isalpha) > 0 for name in "ab")
        year_first, no_day = a_size == 4, c_size == 0
        last_year = np.select([c_size == 4, c_size == 2], [c, c + np.where(c < 69, 2000, 1900)], 0)
        year = np.select([year_first, no_day], [a, b * (b_size == 4)], last_year)
        plain = year_first | no_day | a_word | b_word
        readings = []
        for order in ORDERS[: 1 if plain[year > 0].all() else 2]:
            month_first = ~year_first & (a_word | no_day | (~plain & (order == "mdy")))
            day = np.select([no_day, year_first, month_first], [1, c, b], a)
            readings.append(self._with_time(year, np.where(month_first, a, b), day, clock))
        return readings

    def _with_time(
        self, year: np.ndarray, month: np.ndarray, day: np.ndarray, clock: Clock
    ) -> np.ndarray:
        hour, half = self.number("hour"), self._each("half", ["", "a", "p"].index)
        hour = np.select([half == 0, hour <= 12], [hour, hour % 12 + 12 * (half == 2)], 99)
        ticks = _ticks(year, month, day, hour, self.number("minute"), self.number("second"))
        valid = ticks != INVALID
        ticks = ticks * valid + self._each("fraction", lambda text: int(text.ljust(6, "0")))
        sign = self._each("sign", {"": 0, "+": 1, "-": -1}.get)
        offset = sign * (self.number("zone_hour") * 60 + self.number("zone_minute")) * 60 * SECOND
        zoned = (sign != 0) | (self._each("utc", len) > 0)
        return np.where(valid, np.where(zoned, ticks - offset, clock.instant(ticks)), INVALID)

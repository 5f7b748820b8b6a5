"""Axes and marks. The marks stretch with the page, and the text keeps its size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dynsbm_cli.report.markup import Html, tag
from dynsbm_cli.report.times import TimeNames

TINTS = 8  # the classes c0 to c7 of page.css, which readers of any colour vision can tell apart

_UNITS = 1000


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()

    @classmethod
    def around(cls, values: Any, percent: bool = False, steps: int = 4) -> Self:
        """From 0 to all finite values, with round ticks."""
        values = np.append(np.asarray(values, float), 0)
        low, high = (float(end(values[np.isfinite(values)])) for end in (np.min, np.max))
        rough = (high - low or 1) / steps
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first, last = math.floor(low / step), math.ceil(high / step)
        ticks = step * np.arange(first, max(last, first + 1) + 1)
        names = [f"{_brief(100 * tick)}%" if percent else _brief(tick) for tick in ticks]
        return cls(ticks[0], ticks[-1], list(zip(ticks, names, strict=True)))

    @classmethod
    def of_time(cls, times: TimeNames) -> Self:
        """Snapshots stand side by side, so empty windows take no room."""
        first, last = times.span
        middle = (first + last) // 2
        roomy = len(times[middle]) <= len("2024-05-06") and last - first > 5
        marks = {first, middle, last} if roomy else {first, last}
        return cls(-0.5, len(times) - 0.5, [(t, times[t]) for t in sorted(marks)])

    def share(self, values: Any) -> np.ndarray:
        """How far along each value lies; those out of range stop at the edge."""
        return np.clip((np.asarray(values, float) - self.low) / (self.high - self.low), 0, 1)


class Plot:
    """`style` is a class of page.css. A mark with a missing value is left out."""

    def __init__(self, x: Axis, y: Axis, most_points: int = 250) -> None:
        self.x, self.y, self._most = x, y, most_points
        self._marks: list[Html] = []

    def line(self, x: Any, y: Any, style: str) -> Self:
        points = self._points(*self._thinned(x, y))
        return self._path(f"line {style}", [" ".join(points) + "h0"] if points else [])

    def band(self, x: Any, lower: Any, upper: Any, style: str) -> Self:
        x, lower, upper = self._thinned(x, lower, upper)
        if len(x) == 1:
            x, lower, upper = x + np.array([-0.4, 0.4]), lower.repeat(2), upper.repeat(2)
        outline = self._points(x, upper) + self._points(x, lower)[::-1]
        return self._path(f"band {style}", [" ".join(outline) + "z"] if outline else [])

    def dots(self, x: Any, y: Any, style: str) -> Self:
        return self._path(f"dots {style}", [f"{p}h0" for p in self._points(*self._thinned(x, y))])

    def segments(self, start: tuple[Any, Any], end: tuple[Any, Any], style: str) -> Self:
        x0, y0, x1, y1 = self._thinned(*np.broadcast_arrays(*map(np.atleast_1d, (*start, *end))))
        ends = zip(self._points(x0, y0), self._points(x1, y1), strict=True)
        return self._path(f"line {style}", [f"{a} {b}" for a, b in ends])

    def rules(self, x: Any, style: str) -> Self:
        return self.segments((x, self.y.low), (x, self.y.high), style)

    def events(self, snapshots: Any) -> Self:
        """A mark just before each snapshot."""
        return self.rules(np.array(snapshots) - 0.5, "event") if len(snapshots) else self

    def strip(self) -> Html:
        """The marks alone."""
        box = {"viewBox": f"0 0 {_UNITS} {_UNITS}", "preserveAspectRatio": "none"}
        return tag("svg", *self._marks, class_="marks", **box)

    def panel(self, title: str, shape: str = "") -> Html:
        levels = [value for value, _ in self.y.ticks]
        self.segments((self.x.low, levels), (self.x.high, levels), "grid")
        self._marks.insert(0, self._marks.pop())
        names = (
            tag("span", name, class_="level", style=f"bottom:{self.y.share(value):.1%}")
            for value, name in self.y.ticks
        )
        plot = tag("div", self.strip(), *names, class_=f"plot {shape}")
        return tag("div", tag("h4", title), plot, tick_names(self.x), class_="panel")

    def _thinned(self, *columns: Any) -> list[np.ndarray]:
        """The complete rows, averaged in runs if they are too many to see."""
        rows = np.array(columns, float)
        rows = rows[:, ~np.isnan(rows).any(0)]
        starts = np.arange(0, rows.shape[1], -(-rows.shape[1] // self._most) or 1)
        return list(np.add.reduceat(rows, starts, 1) / np.diff(starts, append=rows.shape[1]))

    def _points(self, x: np.ndarray, y: np.ndarray) -> list[str]:
        shares = zip(self.x.share(x), 1 - self.y.share(y), strict=True)
        return [f"{_UNITS * across:.0f} {_UNITS * down:.0f}" for across, down in shares]

    def _path(self, style: str, strokes: list[str]) -> Self:
        self._marks.append(tag("path", class_=style, d="".join(f"M{s}" for s in strokes)))
        return self


def tick_names(axis: Axis) -> Html:
    """Each slides inwards as it nears an edge, so that none is cut."""
    places = ((f"{axis.share(value):.1%}", name) for value, name in axis.ticks)
    names = (tag("span", name, style=f"left:{at};translate:-{at}") for at, name in places)
    return tag("div", *names, class_="ticks")


def panels(parts: Iterable[Html], caption: str, key: dict[str, str] | None = None) -> Html:
    """`key` has the style of each kind of mark."""
    return figure(legend(key or {}), tag("div", *parts, class_="panels"), caption=caption)


def strips(rows: Iterable[tuple[str, Plot, str]], axis: Axis) -> Html:
    """A name, its marks and a note in each row, over one axis."""
    cells = (
        cell for name, plot, note in rows for cell in (tag("p", name), plot.strip(), tag("i", note))
    )
    return tag("div", *cells, tick_names(axis), class_="strips")


def legend(key: dict[str, str]) -> Html:
    marks = (tag("span", tag("i", class_=f"chip {style}"), name) for name, style in key.items())
    return tag("p", *marks, class_="legend") if key else Html()


def figure(*parts: Html, caption: str) -> Html:
    return tag("figure", *parts, tag("figcaption", caption))


def _brief(value: float) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{letter}"
    return f"{value:.4g}"

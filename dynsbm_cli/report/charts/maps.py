"""Maps of the groups and of their members. Each has a cell of its own, so no names collide."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynsbm_cli.report.markup import Html, exactly, tag
from dynsbm_cli.report.terminal import counted

MOST_PLACES = 40

FEW = 6  # places, which fit a telephone's screen as they are
_WIDE, _NARROW = 1000, 380  # pixels, about
_NAME_HEIGHT, _LONGEST_NAME = 66, 38
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Place(NamedTuple):
    name: str
    size: int
    tint: str
    ended: bool = False
    at_peak: bool = False  # `size` is that of an earlier time


class Members(NamedTuple):
    place: np.ndarray
    names: list[str]
    marks: list[str]  # classes of page.css
    ties: np.ndarray  # pairs of members


def group_map(places: list[Place], ties: np.ndarray) -> Html:
    """`ties` has the ends of ties from each place to each."""
    fill = 0.34 if len(places) <= FEW else 0.2
    return tag("div", *(cells.drawn(_discs(cells, ties)) for cells in _layouts(places, ties, fill)))


def member_map(places: list[Place], ties: np.ndarray, members: Members) -> Html:
    layouts = _layouts(places, ties, 0.34 if len(places) <= FEW else 0.42)
    return tag("div", *(cells.drawn(_crowds(cells, members)) for cells in layouts))


@dataclass(frozen=True)
class _Cells:
    places: list[Place]
    screen: str
    width: int
    cell_width: float
    centres: np.ndarray
    radii: np.ndarray

    def drawn(self, marks: Iterator[Html]) -> Html:
        names = []
        for place, (x, y), radius in zip(self.places, self.centres, self.radii, strict=True):
            size = f"{'up to ' * place.at_peak}{counted(place.size, 'member')}"
            text = tag("p", tag("span", tag("b", exactly(place.name, _LONGEST_NAME)), size))
            box = {"x": x - self.cell_width / 2, "y": y + radius + 2, "width": self.cell_width}
            names.append(tag("foreignObject", text, **_whole(**box, height=_NAME_HEIGHT)))
        height = (self.centres[:, 1] + self.radii).max() + _NAME_HEIGHT + 2
        area = f"0 0 {self.width} {height:.0f}"
        return tag("svg", *marks, *names, viewBox=area, class_=f"map {self.screen}")


def _layouts(places: list[Place], ties: np.ndarray, fill: float) -> Iterator[_Cells]:
    """For each screen. The largest place's radius is the share `fill` of its cell."""
    count, sizes = len(places), np.array([place.size for place in places])
    wanted = math.ceil(math.sqrt(count * 1.3))
    screens = {"wide": (_WIDE, min(wanted + 1, 7)), "narrow": (_NARROW, 3 if fill < 0.3 else 2)}
    for screen, (width, most) in ({"": (440, 2)} if count <= FEW else screens).items():
        rows = list(map(len, np.array_split(np.arange(count), math.ceil(count / most))))
        # Rows of one length are shifted in turn, or lines would hide behind each other.
        shift = 0.25 * (rows[0] > 2 and rows[:2] == rows[:1] * 2)
        cell_width = width / (max(rows[0], 2) + 2 * shift)
        spots = np.array(
            [
                (column - (length - 1) / 2 + shift * (-1) ** row, row)
                for row, length in enumerate(rows)
                for column in range(length)
            ]
        )
        radius = cell_width * fill
        steps = cell_width, 2 * radius + _NAME_HEIGHT
        centres = spots[_seating(ties, spots)] * steps + (width / 2, radius + 4)
        radii = np.maximum(radius * np.sqrt(sizes / sizes.max()), 4)
        yield _Cells(places, screen, width, cell_width, centres, radii)


def _seating(ties: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """A spot for each place: swap two for as long as that shortens the strong ties."""
    totals = np.maximum(ties.sum(1), 1e-9)
    pull = (ties + ties.T) / np.sqrt(np.outer(totals, totals)) * (1 - np.eye(len(ties)))
    distances = np.linalg.norm(spots[:, None] - spots, axis=2)
    seat = np.arange(len(spots))
    while True:
        apart = distances[np.ix_(seat, seat)]
        cost = pull @ apart  # of each place, were it in each other's seat
        change = cost + cost.T - cost.diagonal() - cost.diagonal()[:, None] + 2 * pull * apart
        pair = list(divmod(int(change.round(6).argmin()), len(seat)))
        if change[*pair] > -1e-5:
            return seat
        seat[pair] = seat[pair[::-1]]


def _discs(cells: _Cells, ties: np.ndarray) -> Iterator[Html]:
    between = np.maximum(ties, ties.T) * (1 - np.eye(len(ties)))
    drawn = np.zeros(ties.shape, bool)
    strongest = np.argsort(-between, kind="stable")[:, : FEW if len(ties) <= FEW else 2]
    np.put_along_axis(drawn, strongest, True, 1)
    for a, b in np.argwhere(np.triu(drawn | drawn.T) * between):
        start, end = cells.centres[a], cells.centres[b]
        bend = (start + end) / 2 + (end - start)[::-1] * (0.12, -0.12)
        width = max(2 * cells.radii.max() * between[a, b] / ties.sum(1).max(), 0.7)
        what = f"{cells.places[a].name} and {cells.places[b].name}: {between[a, b]:,.0f} ties"
        path = f"M{_point(start)}Q{_point(bend)} {_point(end)}"
        style = f"stroke-width:{width:.1f}"
        yield tag("path", tag("title", exactly(what, 200)), d=path, class_="tie", style=style)
    for place, (x, y), radius in zip(cells.places, cells.centres, cells.radii, strict=True):
        yield tag(
            "circle", class_=place.tint + " ended" * place.ended, **_whole(cx=x, cy=y, r=radius)
        )


def _crowds(cells: _Cells, members: Members) -> Iterator[Html]:
    """Members sit as seeds in a sunflower; those with ties outside take the seats facing them."""
    home = cells.centres[members.place]
    a, b = np.concatenate([members.ties, members.ties[:, ::-1]]).T
    way, pull = home[b] - home[a], np.zeros(home.shape)
    np.add.at(pull, a, way / np.maximum(np.linalg.norm(way, axis=1, keepdims=True), 1))
    counts = np.bincount(members.place, minlength=len(cells.places))
    spots, dots = home.copy(), np.minimum(0.68 * cells.radii / np.sqrt(counts + 1), 7)
    for place, count in enumerate(counts):
        own, turns = np.flatnonzero(members.place == place), np.arange(count) + 0.5
        seats = np.sqrt(turns / count) * np.exp(1j * _GOLDEN_ANGLE * turns)
        free = list((cells.radii[place] - dots[place]) * np.column_stack([seats.real, seats.imag]))
        for member in own[np.argsort(-np.linalg.norm(pull[own], axis=1), kind="stable")]:
            spots[member] += free.pop(int(np.argmax(np.array(free) @ pull[member])))
    crossing = members.place[members.ties[:, 0]] != members.place[members.ties[:, 1]]
    for style, ties in (("inside", members.ties[~crossing]), ("across", members.ties[crossing])):
        path = "".join(f"M{_point(spots[a])} {_point(spots[b])}" for a, b in ties)
        yield tag("path", d=path, class_=f"tie {style}")
    for place, name, mark, (x, y) in zip(*members[:3], spots, strict=True):
        circle = {"cx": f"{x:.1f}", "cy": f"{y:.1f}", "r": f"{dots[place]:.1f}"}
        yield tag(
            "circle", tag("title", name), class_=f"{cells.places[place].tint} {mark}", **circle
        )


def _point(spot: np.ndarray) -> str:
    return f"{spot[0]:.0f} {spot[1]:.0f}"


def _whole(**lengths: float) -> dict[str, str]:
    return {name: f"{length:.0f}" for name, length in lengths.items()}

"""The groups seen together: the maps, the levels, and where their ties go."""

from collections.abc import Iterator
from itertools import pairwise
from string import ascii_uppercase

import numpy as np

from dynsbm_cli.report.charts.groups import MOST_ROWS, DrawnGroups
from dynsbm_cli.report.charts.maps import FEW, MOST_PLACES, Members, Place, group_map, member_map
from dynsbm_cli.report.charts.plot import TINTS, Axis, Plot, figure, strips
from dynsbm_cli.report.findings import listed
from dynsbm_cli.report.grouped_run import GroupedRun
from dynsbm_cli.report.markup import Html, exactly, folded, grid, note, section, tag
from dynsbm_cli.report.terminal import counted

_MOST_COLUMNS, _MOST_PARTS = 10, 8


def map_section(drawn: DrawnGroups) -> Html | None:
    run, groups, maps = drawn.run, drawn.run.largest[:MOST_PLACES], []
    places, ties = [_place(drawn, group) for group in groups], drawn.between(groups)
    if run.K > 1:
        caption = _those_that_hold(
            (f"The {len(groups)} largest of {run.K:,} groups.", len(groups) < run.K),
            ("A disc's area shows its members.", True),
            ("A line's width shows the ties between two groups.", ties.any()),
            ("Each group's two strongest lines are drawn.", ties.any() and run.K > FEW),
            ("Hollow groups have ended.", any(place.ended for place in places)),
            (
                "Groups of one colour form a larger group.",
                run.K > TINTS and {"c1"} < {*drawn.tints},
            ),
        )
        maps.append(figure(group_map(places, ties), caption=caption))
    if run.K > MOST_PLACES:
        maps.append(_size_classes(run))
    elif "strongest_ties" in run.run.state:
        caption = _those_that_hold(
            ("Each dot is a member, with lines to its four most frequent contacts.", True),
            ("Ringed dots are bridges.", len(run.bridges)),
            ("Pale dots are no longer seen.", not run.present.all()),
        )
        maps.append(figure(member_map(places, ties, _members(run)), caption=caption))
    layout = "side-by-side" if run.K <= FEW else ""
    return section("Map", tag("div", *maps, class_=layout)) if maps else None


def _those_that_hold(*sentences: tuple[str, object]) -> str:
    return " ".join(sentence for sentence, holds in sentences if holds)


def _place(drawn: DrawnGroups, group: int) -> Place:
    run, ended = drawn.run, bool(drawn.run.ended[group] >= 0)
    at_peak = ended or int(run.size[group]) > run.groups["members"][group].as_py()
    return Place(run.name(group), run.size[group], drawn.tints[group], ended, at_peak)


def _members(run: GroupedRun) -> Members:
    stored, labelled = run.run.state["strongest_ties"], np.flatnonzero(run.latest >= 0)
    ties = np.column_stack([stored["source"], stored["target"]])
    ties = np.searchsorted(labelled, ties[(run.latest[ties] >= 0).all(1)])
    marks = np.where(np.isin(labelled, run.bridges), "bridge", "").astype(object)
    marks[~run.present[labelled]] += " gone"
    place = np.argsort(run.largest)[run.latest[labelled]]
    return Members(place, run.member_names(labelled), list(marks), ties)


def _size_classes(run: GroupedRun) -> Html:
    bounds = [factor * 10**power for power in range(9) for factor in (1, 2, 5)]
    counts = np.histogram(run.size, bounds)[0].tolist()
    axis, rows = Axis(0, max(counts)), []
    for (low, high), count in zip(pairwise(bounds), counts, strict=True):
        if run.size.min() < high and low <= run.size.max():
            bar = Plot(axis, Axis(-1, 1)).band([0, count], [-0.6] * 2, [0.6] * 2, "solid c0")
            name = f"{low:,} to {high - 1:,} members" if low > 1 else "1 member"
            rows.append((name, bar, counted(count, "group")))
    return figure(strips(rows, axis), caption=f"The sizes of all {run.K:,} groups.")


def level_section(drawn: DrawnGroups) -> Html | None:
    run, nesting = drawn.run, drawn.run.run.state.get("nesting")
    levels = nesting.columns if nesting else []
    counts = [len(np.unique(level)) for level in levels]
    if run.K not in counts:
        return None
    own = counts.index(run.K)
    rows = (
        [n, f"{count:,}", "on this page" if count == run.K else f"fit-dpl --level {n}"]
        for n, count in enumerate(counts, 1)
    )
    parts = [
        note("Small groups nest in larger ones."),
        grid(["level", "groups", "to see it"], rows),
    ]
    if above := [n for n in range(own + 1, len(levels)) if counts[n] > 1]:
        level = next((n for n in above if counts[n] <= MOST_PLACES), above[-1])
        parent = np.zeros(run.K, np.int64)
        parent[run.group_of(levels[own])] = levels[level]
        parts += _higher_level(drawn, np.unique(parent, return_inverse=True)[1], level + 1)
    if own > 0:
        _, distinct = np.unique(levels[own - 1], return_index=True)
        pieces = np.bincount(run.group_of(levels[own])[distinct] + 1, minlength=run.K + 1)[1:]
        parted = run.largest[pieces[run.largest] > 1][:MOST_ROWS]
        cells = ([exactly(run.name(group)), f"{pieces[group]:,}"] for group in parted)
        parts.append(grid(["group", f"its parts at level {own}"], cells))
    return section("Levels", *parts)


def _higher_level(drawn: DrawnGroups, parent: np.ndarray, level: int) -> Iterator[Html]:
    """A map and a list of its largest groups, which `parent` numbers from 0."""
    run = drawn.run
    sizes = np.bincount(parent, run.size * (run.ended < 0)).astype(int)
    shown = np.argsort(-sizes, kind="stable")[: min(MOST_PLACES, np.count_nonzero(sizes))]
    place, M = np.full(len(sizes), len(shown)), len(shown) + 1  # the last place takes the rest
    place[shown] = np.arange(len(shown))
    place, ties = np.append(place[parent], M - 1), np.zeros(M * M)
    for own, other, ends in run.tie_ends():
        ties += np.bincount(place[own] * M + place[other], ends, M * M)
    places, rows = [], []
    for n, size in enumerate(sizes[shown]):
        groups = run.largest[place[run.largest] == n]
        name, tints = exactly(run.name(groups[0]), 32), {drawn.tints[g] for g in groups}
        name += f" +{len(groups) - 1:,}" if len(groups) > 1 else ""
        places.append(Place(name, size, tints.pop() if len(tints) == 1 else "grey"))
        names = [exactly(run.spoken(group)) for group in groups]
        rows.append([f"{size:,}", listed(names, _MOST_PARTS)])
    which = f"{len(shown)} largest groups" if len(shown) < len(sizes) else "groups"
    if len(places) > 1:
        caption = f"The {which} of level {level}, each named for its largest part; +2 is two more."
        yield figure(group_map(places, ties.reshape(M, M)[:-1, :-1]), caption=caption)
    yield folded(f"What the {which} of level {level} are made of", grid(["members", "parts"], rows))


def tie_shares(drawn: DrawnGroups) -> Html | None:
    """A table, shaded as a heat map."""
    run, groups = drawn.run, drawn.run.largest[:_MOST_COLUMNS]
    totals = np.array([sum(drawn.ties[group].values()) for group in groups])
    if run.K == 1 or not totals.any():
        return None
    letters = ascii_uppercase[: len(groups)]
    rows = [tag("tr", tag("th"), *(tag("th", letter) for letter in letters))]
    shares = drawn.between(groups) / np.where(totals > 0, totals, 1)[:, None]
    for letter, group, row in zip(letters, groups, shares, strict=True):
        name = tag("th", tag("b", letter), " ", exactly(run.name(group)))
        rows.append(tag("tr", name, *map(_shaded, row)))
    caption = _those_that_hold(
        ("Where each row's ties go, in percent, over the whole period.", True),
        (f"These are the {len(groups)} largest groups.", len(groups) < run.K),
    )
    return figure(tag("table", *rows, class_="heat"), caption=caption)


def _shaded(share: float) -> Html:
    return tag("td", f"{100 * share:.0f}", style=f"background:rgb(86 180 233/{share**0.5:.2f})")

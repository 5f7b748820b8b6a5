"""The page's sections on the groups: maps, cards, levels, bridges and moves."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from dynsbm_cli.report import listings
from dynsbm_cli.report.charts.maps import MOST_PLACES, Members, Place, group_map, member_map
from dynsbm_cli.report.charts.plot import TINTS, Axis, Plot, figure, panels, strips, tick_names
from dynsbm_cli.report.findings import describe_event, describe_wave, listed, waves
from dynsbm_cli.report.grouped_run import GroupedRun
from dynsbm_cli.report.histories import core_members, group_facts
from dynsbm_cli.report.listings import Listing
from dynsbm_cli.report.markup import Html, bullets, exactly, folded, grid, note, section, tag
from dynsbm_cli.report.terminal import counted

_OPEN_CARDS, _MOST_CARDS, _CARD_BYTES = 24, 500, 1_100_000
_LISTED_NODES = 2000  # a run up to this size lists every member
_MOST_ROWS, _MOST_STREAMS, _MOST_COLUMNS = 15, 25, 10


class GroupSections:
    def __init__(self, run: GroupedRun, events: list[int]) -> None:
        """`events` are the snapshots to mark."""
        self.run, self._events = run, np.array(events) - 0.5
        self._time = Axis.of_time(run.times)
        self.ties = run.ties_of(run.largest[:_MOST_CARDS])

    def __iter__(self) -> Iterator[Html]:
        yield from self._maps()
        yield self._cards()
        yield from self._levels()
        if len(self.run.bridges):
            lead = "These members have far more ties outside their group than is usual in it."
            yield section(
                "Bridges", note(lead), _table(listings.bridge_listing(self.run, _MOST_ROWS))
            )
        if len(self.run.times) > 1:
            yield self._membership()
        if len(self.run.moves.snapshot):
            yield self._movers()

    @cached_property
    def _tints(self) -> list[str]:
        """A colour for each group, or else for each parent, if there are enough colours."""
        run, parents = self.run, self.run.groups["parent"].to_pylist()
        kinds = list(range(run.K)) if run.K <= TINTS else parents
        rank = {kind: n for n, kind in enumerate(dict.fromkeys(kinds[g] for g in run.largest))}
        return [f"c{rank[kind] if len(rank) <= TINTS else 0}" for kind in kinds]

    def _between(self, groups: np.ndarray) -> np.ndarray:
        return np.array([[self.ties[a].get(b, 0) for b in groups] for a in groups], float)

    def _place(self, group: int) -> Place:
        run, ended = self.run, bool(self.run.ended[group] >= 0)
        at_peak = ended or int(run.size[group]) > run.groups["members"][group].as_py()
        return Place(run.name(group), run.size[group], self._tints[group], ended, at_peak)

    def _maps(self) -> Iterator[Html]:
        run, groups = self.run, self.run.largest[:MOST_PLACES]
        places = list(map(self._place, groups))
        ties, maps = self._between(groups), []
        if run.K > 1:
            caption = f"The {len(groups)} largest of {run.K:,} groups. " * (len(groups) < run.K)
            caption += "A disc's area shows its members"
            caption += ", and a line's width the ties between two groups" * bool(ties.any())
            caption += (
                "; each group's strongest two are drawn." if ties.any() and run.K > 6 else "."
            )
            caption += " Hollow groups have ended." * any(place.ended for place in places)
            if run.K > TINTS and len(set(self._tints)) > 1:
                caption += " Groups of one colour form a larger group."
            maps.append(figure(group_map(places, ties), caption=caption))
        if "strongest_ties" in run.run.state and run.K <= MOST_PLACES:
            caption = "Each dot is a member, with lines to its four most frequent contacts."
            caption += " Ringed dots are bridges." * bool(len(run.bridges))
            caption += " Pale dots are no longer seen." * (not run.present.all())
            maps.append(figure(member_map(places, ties, self._members(groups)), caption=caption))
        if maps:
            yield section("Map", tag("div", *maps, class_="side-by-side" * (run.K <= 6)))

    def _members(self, groups: np.ndarray) -> Members:
        run, stored = self.run, self.run.run.state["strongest_ties"]
        drawn = np.flatnonzero(run.latest >= 0)
        ties = np.column_stack([stored["source"], stored["target"]])
        ties = np.searchsorted(drawn, ties[(run.latest[ties] >= 0).all(1)])
        marks = np.where(np.isin(drawn, run.bridges), "bridge", "").astype(object)
        marks[~run.present[drawn]] += " gone"
        place = np.argsort(groups)[run.latest[drawn]]
        return Members(place, run.member_names(drawn), list(marks), ties)

    def _cards(self) -> Html:
        run, cards, room = self.run, list[Html](), _CARD_BYTES
        groups = run.largest[:_MOST_CARDS]
        for group, core in zip(groups.tolist(), core_members(run, groups), strict=True):
            cards.append(self._card(group, core, len(cards) < _OPEN_CARDS))
            if (room := room - len(cards[-1].encode(errors="replace"))) < 0:
                break
        parts = [tag("div", *cards[:_OPEN_CARDS], class_="cards")]
        if rest := cards[_OPEN_CARDS:]:
            title = counted(len(rest), "more group")
            parts.append(folded(title, tag("div", *rest, class_="cards")))
        if len(cards) < run.K or len(run.nodes) > _LISTED_NODES:
            unshown = f"The {run.K - len(cards):,} smallest have no card. " * (len(cards) < run.K)
            parts.append(note(f"{unshown}dynsbm show RUN --group LABEL lists any group's members."))
        return section("The groups", *parts)

    def _card(self, group: int, core: list[str], in_full: bool) -> Html:
        run, name, label = self.run, self.run.name(group), self.run.labels[group]
        key = tag("small", f"label {label}") if name not in (label, f"group {label}") else ""
        first, *history = group_facts(run, group, most_events=3)
        parts = [tag("h3", exactly(name), key), tag("p", first)]
        if len(run.times) > 1:
            peak = run.sizes[:, group].max()
            chart = self._stream(group, Axis(0, peak), 0, 80 if in_full else 30).strip()
            parts += [note(f"Members over time, up to {peak:,}"), chart, tick_names(self._time)]
            parts.append(tag("p", " ".join(history)))
        ties = self.ties[group]
        total, closest = sum(ties.values()), [other for other in ties if other != group][:3]
        shares = [f"{exactly(run.spoken(g))} ({ties[g] / total:.1%})" for g in closest]
        facts = {"Core": core, "Closest": shares}
        if len(run.nodes) <= _LISTED_NODES:
            present, silent = (run.member_names(np.sort(part)) for part in run.members_of(group))
            facts |= {"Members": present, "No longer seen": silent}
        for title, items in facts.items():
            if len(items) > 60:
                parts.append(folded(f"{title} ({len(items):,})", _names("", items)))
            elif items:
                parts.append(_names(title, items))
        for title, end, omit in (
            ("Arrivals", run.moves.joined, "to"),
            ("Leavers", run.moves.left, "from"),
        ):
            if in_full and (rows := np.flatnonzero(end == group)[::-1]).size:
                moves = listings.move_listing(run, title, rows, 20, omit)
                parts.append(folded(f"{title} ({len(rows):,})", _table(moves)))
        return tag("article", *parts, class_=self._tints[group])

    def _stream(self, group: int, axis: Axis, below: float, points: int) -> Plot:
        """The group's size over time, of which the share `below` lies under 0."""
        sizes, times = self.run.sizes[:, group], np.arange(len(self.run.times))
        plot = Plot(self._time, axis, points)
        plot.band(times, -below * sizes, (1 - below) * sizes, f"solid {self._tints[group]}")
        return plot.rules(self._events, "event") if self._events.size else plot

    def _levels(self) -> Iterator[Html]:
        run, nesting = self.run, self.run.run.state.get("nesting")
        if nesting is None:
            return
        levels = [np.asarray(level) for level in nesting.columns]
        own = next(
            (n for n, level in enumerate(levels) if np.array_equal(np.unique(level), run.labels)),
            -1,
        )
        rows = [
            [
                n + 1,
                f"{len(np.unique(level)):,}",
                "on this page" if n == own else f"--level {n + 1}",
            ]
            for n, level in enumerate(levels)
        ]
        lead = "Small groups nest in larger ones."
        parts = [note(lead), grid(["level", "groups", "to see it"], rows)]
        if 0 <= own < len(levels) - 1:
            above = range(own + 1, len(levels))
            level = next((n for n in above if len(np.unique(levels[n])) <= MOST_PLACES), above[-1])
            parent = np.empty(run.K, np.int64)
            parent[np.searchsorted(run.labels, levels[own])] = levels[level]
            parts += self._families(parent, level + 1)
        elif own > 0:
            pairs = np.unique(np.column_stack([levels[own], levels[own - 1]]), axis=0)
            counts = np.bincount(np.searchsorted(run.labels, pairs[:, 0]), minlength=run.K)
            parted = [g for g in run.largest if counts[g] > 1][:_MOST_ROWS]
            cells = ([exactly(run.name(g)), f"{counts[g]:,}"] for g in parted)
            parts.append(grid(["group", f"parts at level {own}"], cells))
        yield section("Levels", *parts)

    def _families(self, parent: np.ndarray, level: int) -> Iterator[Html]:
        """A map and a list of the largest groups of a higher level."""
        run, family = self.run, np.unique(parent, return_inverse=True)[1]
        sizes = np.bincount(family, run.size * (run.ended < 0)).astype(int)
        shown = np.argsort(-sizes, kind="stable")[: min(MOST_PLACES, np.count_nonzero(sizes))]
        place, M = np.full(len(sizes), len(shown)), len(shown) + 1
        place[shown] = np.arange(len(shown))
        place, ties = np.append(place[family], M - 1), np.zeros(M * M)
        for own, other, ends in run.tie_ends():
            ties += np.bincount(place[own] * M + place[other], ends, M * M)
        places, rows = [], []
        for n, size in enumerate(sizes[shown]):
            groups = run.largest[place[run.largest] == n]
            more = f" + {len(groups) - 1:,} more" * (len(groups) > 1)
            tints = {self._tints[g] for g in groups}
            tint = tints.pop() if len(tints) == 1 else "grey"
            places.append(Place(exactly(run.name(groups[0]), 25) + more, size, tint))
            names = [exactly(run.spoken(g)) for g in groups[:8]]
            rows.append(
                [f"{size:,}", listed(names + [f"{len(groups) - 8:,} more"] * (len(groups) > 8))]
            )
        if len(places) > 1:
            caption = f"The groups of level {level}, each named for its largest part."
            yield figure(group_map(places, ties.reshape(M, M)[:-1, :-1]), caption=caption)
        yield folded(
            f"What the groups of level {level} are made of", grid(["members", "parts"], rows)
        )

    def _membership(self) -> Html:
        run = self.run
        events = sorted(sorted(run.events, key=lambda event: -event.nodes)[:_MOST_ROWS])
        changed = [g for event in events for g in (event.block_from, event.block_to) if g >= 0]
        wanted = dict.fromkeys([*run.largest[:10].tolist(), *changed, *run.largest.tolist()])
        groups = run.largest[np.isin(run.largest, list(wanted)[:_MOST_STREAMS])]
        half = run.sizes[:, groups].max() / 2
        rows = (
            (
                exactly(run.name(g)),
                self._stream(g, Axis(-half, half), 0.5, 150),
                "ended" if run.ended[g] >= 0 else f"{run.groups['members'][g].as_py():,}",
            )
            for g in groups
        )
        caption = "A band's height shows the group's members; their last number is on the right."
        caption += f" {len(groups)} of the {run.K:,} groups are drawn." * (len(groups) < run.K)
        told = [(event.snapshot, describe_event(run, event)) for event in events]
        told += [(wave.snapshot, describe_wave(run, wave)) for wave in waves(run)[:_MOST_ROWS]]
        story = bullets(sentence for _, sentence in sorted(told)) if told else ""
        return section(
            "Membership over time", figure(strips(rows, self._time), caption=caption), story
        )

    def _movers(self) -> Html:
        run, counts = self.run, np.asarray(self.run.nodes["moves"])
        top = np.argsort(-counts, kind="stable")[: min(_MOST_ROWS, np.count_nonzero(counts))]
        rows = []
        for member, name in zip(top, run.member_names(top), strict=True):
            own = run.moves_of(member)
            steps = [
                f"{exactly(run.name(run.moves.joined[m]), 40)} ({run.times[run.moves.snapshot[m]]})"
                for m in own[-4:]
            ]
            start = "…" if len(own) > 4 else exactly(run.name(run.moves.left[own[0]]), 40)
            rows.append([name, len(own), " → ".join([start, *steps])])
        by_time = np.bincount(run.moves.snapshot, minlength=len(run.times))[1:]
        chart = Plot(self._time, Axis.around(np.append(by_time, 4))).rules(self._events, "event")
        chart.line(np.arange(1, len(run.times)), by_time, "c0")
        moves = panels([chart.panel("moves")], "Members who changed group, over time.")
        return section("Top movers", grid(["member", "moves", "path"], rows), moves)

    def tie_shares(self) -> Html | None:
        """A table, shaded as a heat map."""
        run, groups = self.run, self.run.largest[:_MOST_COLUMNS]
        totals = np.array([sum(self.ties[g].values()) for g in groups])
        if run.K == 1 or not totals.any():
            return None
        letters = [chr(ord("A") + n) for n in range(len(groups))]
        rows = [tag("tr", tag("th"), *(tag("th", letter) for letter in letters))]
        shares = self._between(groups) / np.where(totals > 0, totals, 1)[:, None]
        for letter, group, row in zip(letters, groups, shares, strict=True):
            cells = (
                tag(
                    "td", f"{100 * share:.0f}", style=f"background:rgb(86 180 233/{share**0.5:.2f})"
                )
                for share in row
            )
            rows.append(
                tag("tr", tag("th", tag("b", letter), " ", exactly(run.name(group))), *cells)
            )
        caption = "Where each row's ties go, in percent, over the whole period."
        caption += f" These are the {len(groups)} largest groups." * (len(groups) < run.K)
        return figure(tag("table", *rows, class_="heat"), caption=caption)


def _names(title: str, names: list[str]) -> Html:
    """Names may hold commas, so the style sheet sets them apart."""
    spaced = (part for name in names for part in (" ", tag("bdi", name)))
    return tag("p", tag("b", title), *spaced, class_="names")


def _table(listing: Listing) -> Html:
    columns = {header: cells for header, cells in listing.columns.items() if any(cells)}
    rows = list(zip(*columns.values(), strict=True))
    rest = note(f"The first {len(rows)} of {listing.total:,}.") if len(rows) < listing.total else ""
    return tag("div", grid(columns, rows), rest)

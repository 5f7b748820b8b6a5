"""A card for each group, with its members and its history."""

import numpy as np

from dynsbm_cli.report.charts.groups import MOST_GROUPS, DrawnGroups, listing_table
from dynsbm_cli.report.charts.plot import Axis, tick_names
from dynsbm_cli.report.histories import core_members, group_facts
from dynsbm_cli.report.listings import move_listing
from dynsbm_cli.report.markup import Html, exactly, folded, note, section, tag
from dynsbm_cli.report.terminal import counted

_OPEN_CARDS, _OPEN_NAMES, _MOST_MOVES = 24, 60, 20
_MOST_BYTES = 1_100_000
_LISTED_NODES = 2000  # a run up to this size lists every member


def card_section(drawn: DrawnGroups) -> Html:
    run, cards, room = drawn.run, list[Html](), _MOST_BYTES
    groups = run.largest[:MOST_GROUPS]
    for group, core in zip(groups.tolist(), core_members(run, groups), strict=True):
        cards.append(_card(drawn, group, core, len(cards) < _OPEN_CARDS))
        if (room := room - len(cards[-1].encode(errors="replace"))) < 0:
            break
    parts = [tag("div", *cards[:_OPEN_CARDS], class_="cards")]
    if rest := cards[_OPEN_CARDS:]:
        parts.append(folded(counted(len(rest), "more group"), tag("div", *rest, class_="cards")))
    if len(cards) < run.K:
        parts.append(note(f"The other {run.K - len(cards):,} are in groups.parquet."))
    if len(cards) < run.K or len(run.nodes) > _LISTED_NODES:
        parts.append(note("dynsbm show RUN --group LABEL lists any group's members."))
    return section("The groups", *parts)


def _card(drawn: DrawnGroups, group: int, core: list[str], in_full: bool) -> Html:
    run = drawn.run
    name, label = run.name(group), run.labels[group]
    key = "" if name in (label, f"group {label}") else tag("small", f"label {label}")
    first, *history = group_facts(run, group, most_events=3)
    parts = [tag("h3", exactly(name), key), tag("p", first)]
    if len(run.times) > 1:
        peak = run.sizes[:, group].max()
        chart = drawn.stream(group, Axis(0, peak), 80 if in_full else 30).strip()
        parts += [note(f"Members over time, up to {peak:,}"), chart, tick_names(drawn.time)]
        parts.append(tag("p", " ".join(history)))
    ties = drawn.ties[group]
    total, closest = sum(ties.values()), [other for other in ties if other != group][:3]
    shares = [f"{exactly(run.name(other))} ({100 * ties[other] / total:.2g}%)" for other in closest]
    lists = {"Core": core, "Other ties go to": shares}
    if len(run.nodes) <= _LISTED_NODES:
        present, silent = (run.member_names(np.sort(part)) for part in run.members_of(group))
        lists |= {"Members": present, "No longer seen": silent}
    parts += [_names(title, names) for title, names in lists.items() if names]
    ends = {"Arrivals": (run.moves.joined, "to"), "Leavers": (run.moves.left, "from")}
    for title, (end, omit) in ends.items():
        if in_full and (rows := np.flatnonzero(end == group)[::-1]).size:
            table = listing_table(move_listing(run, title, rows, _MOST_MOVES, omit))
            parts.append(folded(f"{title} ({len(rows):,})", table))
    return tag("article", *parts, class_=drawn.tints[group])


def _names(title: str, names: list[str]) -> Html:
    """Names may hold commas, so the style sheet sets them apart."""
    spaced = [part for name in names for part in (" ", tag("bdi", name))]
    if len(names) > _OPEN_NAMES:
        return folded(f"{title} ({len(names):,})", tag("p", *spaced, class_="names"))
    return tag("p", tag("b", title), *spaced, class_="names")

"""What `show` prints: a run's groups, one group, or one member's history."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc
from rich.cells import cell_len

from dynsbm_cli.report import listings
from dynsbm_cli.report.findings import describe_event, describe_groups, describe_size, listed
from dynsbm_cli.report.grouped_run import GroupedRun
from dynsbm_cli.report.listings import Listing, percent
from dynsbm_cli.report.markup import exactly
from dynsbm_cli.report.terminal import counted

_MOST_ROWS, _MOST_GROUPS, _MOST_OTHERS = 1000, 50, 10


def overview(run: GroupedRun) -> Iterator[str]:
    yield from run.run.info.get("findings") or describe_groups(run)
    yield from _aligned(listings.group_listing(run, _MOST_GROUPS))
    yield from _aligned(listings.bridge_listing(run, _MOST_OTHERS))


def member_history(run: GroupedRun, member: int) -> Iterator[str]:
    [row], [name] = run.nodes.slice(member, 1).to_pylist(), run.member_names(np.array([member]))
    yield name + (f" ({row['side']})" if "side" in row else "")
    if row["first"] is None:
        yield "Has no ties."
    else:
        yield f"Seen from {exactly(row['first'])} to {exactly(row['last'])}."
    if (group := run.latest[member]) < 0:
        yield "Is in no group."
    else:
        tense = "Is" if run.present[member] else "Was last"
        core = row["node"] in run.groups["core"][group].as_py()
        yield f"{tense} in {_titled(run, group)}{', as one of its core members' * core}."
    inside = run.groups["inside_share"][group].as_py() if group >= 0 else None
    if row["outside_share"] is not None and inside is not None:
        yield f"Has {row['theta']:.1f} times the ties of a typical member."
        yield (
            f"{percent(row['outside_share'])} of them go to other groups; {percent(1 - inside)} "
            f"is usual there.{' That makes it a bridge.' * (member in run.bridges)}"
        )
    rows = run.moves_of(member)
    if group >= 0 and not rows.size:
        yield "Never changed group."
    yield from _aligned(listings.move_listing(run, "Moves", rows, _MOST_ROWS, "member"))


def group_history(run: GroupedRun, group: int) -> Iterator[str]:
    yield _titled(run, group)
    yield from group_facts(run, group)
    if core := core_members(run, np.array([group]))[0]:
        yield f"Its core members are {listed(core)}."
    ties = run.ties_of(np.array([group]))[group]
    present, silent = run.members_of(group)
    arrivals, leavers = (np.flatnonzero(end == group) for end in (run.moves.joined, run.moves.left))
    for listing in (
        listings.closest_listing(run, group, ties, _MOST_OTHERS),
        listings.move_listing(run, "Arrivals", arrivals[::-1], _MOST_ROWS, "to"),
        listings.move_listing(run, "Leavers", leavers[::-1], _MOST_ROWS, "from"),
        listings.member_listing(run, "Members", present, _MOST_ROWS),
        listings.member_listing(run, "No longer seen", silent, _MOST_ROWS),
    ):
        yield from _aligned(listing)


def group_facts(run: GroupedRun, group: int, most_events: int = _MOST_ROWS) -> Iterator[str]:
    [row] = run.groups.slice(group, 1).to_pylist()
    size, inside = describe_size(run, group), percent(row["inside_share"])
    yield f"{size[0].upper()}{size[1:]}." + f" {inside} of its ties stay inside." * bool(inside)
    joined, left = (int(np.sum(end == group)) for end in (run.moves.joined, run.moves.left))
    traffic = f"{counted(joined, 'arrival')} from other groups and {counted(left, 'leaver')}"
    born = run.times.at(run.times.place(run.groups["born"])[group])
    yield f"First seen {born}" + (f", it has had {traffic}." if joined or left else ".")
    events = [event for event in run.events if group in (event.block_from, event.block_to)]
    yield from (describe_event(run, event) for event in events[-most_events:])
    if row["parent"] is not None:
        family = np.asarray(pc.equal(run.groups["parent"], row["parent"]).fill_null(False))
        if others := [run.spoken(g) for g in run.largest[family[run.largest]] if g != group]:
            yield f"It forms a larger group with {listed(others, 3)}."


def core_members(run: GroupedRun, groups: np.ndarray) -> list[list[str]]:
    cores = run.groups["core"].take(groups)
    ids = pc.list_flatten(cores)
    names = [exactly(node) for node in ids.to_pylist()]
    if run.personal_names is not None and "side" not in run.nodes.column_names:
        names = run.member_names(np.asarray(pc.index_in(ids, run.nodes["node"])))
    ends = np.cumsum(pc.list_value_length(cores))
    return [names[first:end] for first, end in zip([0, *ends], ends, strict=False)]


def _titled(run: GroupedRun, group: int) -> str:
    name, label = run.name(group), run.labels[group]
    return name if name in (label, f"group {label}") else f"{name} (label {label})"


def _aligned(listing: Listing) -> Iterator[str]:
    columns = [[header, *cells] for header, cells in listing.columns.items() if any(cells)]
    if not columns:
        return
    shown = len(columns[0]) - 1
    yield ""
    part = f"the first {shown:,} of " * (shown < listing.total)
    yield f"{listing.title} ({part}{listing.total:,})"
    widths = [max(map(cell_len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        cells = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        yield f"  {'  '.join(cells)}".rstrip()

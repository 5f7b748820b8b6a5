"""Lists of groups, members and moves, as both `show` and the page give them."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.report.grouped_run import GroupedRun, numbers
from dynsbm_cli.report.markup import exactly


class Listing(NamedTuple):
    title: str
    columns: dict[str, list[str]]
    total: int  # rows, of which `columns` may hold the first few


def percent(share: float | None) -> str:
    return "" if share is None or np.isnan(share) else f"{share:.0%}"


def group_listing(run: GroupedRun, most: int) -> Listing:
    rows = run.groups.take(run.largest[:most]).to_pydict()
    columns = {
        "label": [exactly(label) for label in rows["label"]],
        "name": [exactly(name) for name in rows["name"]],
        "members": [f"{members:,}" for members in rows["members"]],
        "ties inside": [percent(share) for share in rows["inside_share"]],
        "since": [exactly(time) for time in rows["born"]],
        "until": [exactly(time) for time in rows["ended"]],
    }
    return Listing("Groups", columns, run.K)


def member_listing(run: GroupedRun, title: str, members: np.ndarray, most: int) -> Listing:
    rows = run.nodes.take(members[:most]).to_pydict()
    columns = {
        "member": run.member_names(members[:most]),
        "side": rows.get("side", []),
        "first seen": [exactly(time) for time in rows["first"]],
        "last seen": [exactly(time) for time in rows["last"]],
        "ties outside": [percent(share) for share in rows["outside_share"]],
    }
    return Listing(title, columns, len(members))


def bridge_listing(run: GroupedRun, most: int) -> Listing:
    members = run.bridges[:most]
    groups = run.latest[members]
    columns = {
        "member": run.member_names(members),
        "group": [exactly(run.name(group)) for group in groups],
        "ties outside": list(map(percent, numbers(run.nodes, "outside_share")[members])),
        "usual there": list(map(percent, 1 - numbers(run.groups, "inside_share")[groups])),
    }
    return Listing("Bridges", columns, len(run.bridges))


def move_listing(run: GroupedRun, title: str, moves: np.ndarray, most: int, omit: str) -> Listing:
    """`moves` are rows of that table, and `omit` is the column that they all share."""
    table = run.tables["moves"].take(moves[:most])
    columns = {
        "when": [exactly(time) for time in table["time"].to_pylist()],
        "member": run.member_names(run.members_named_in(table)),
        "from": [exactly(run.name(group)) for group in run.moves.left[moves[:most]]],
        "to": [exactly(run.name(group)) for group in run.moves.joined[moves[:most]]],
        "sure": [percent(chance) for chance in table["probability"].to_pylist()],
    }
    return Listing(title, {k: v for k, v in columns.items() if k != omit}, len(moves))


def closest_listing(run: GroupedRun, group: int, ties: dict[int, float], most: int) -> Listing:
    """`ties` is as `GroupedRun.ties_of` gives it."""
    others, total = [other for other in ties if other != group], sum(ties.values())
    columns = {
        "group": [exactly(run.name(other)) for other in others[:most]],
        "share of its ties": [f"{100 * ties[other] / total:.2g}%" for other in others[:most]],
    }
    return Listing("Closest groups", columns, len(others))
